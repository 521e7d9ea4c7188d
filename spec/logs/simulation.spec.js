import t from 'tap'
import { simulate } from '../../scripts/simulate-logs/simulation.js'

t.test('the first seeds of the simulation pass, with cuts and gaps among them', async t => {
  const results = []
  for (let seed = 1; seed <= 12; seed++) results.push(await simulate(seed))
  t.strictSame(
    results.flatMap(({ failure }) => failure ?? []),
    [],
  )
  t.ok(results.some(({ server }) => server.cuts > 0))
  t.ok(results.some(({ events }) => events.some(({ type }) => type === 'GAP')))
  t.strictSame((await simulate(7)).events, results[6].events, 'and a seed repeats')
})
