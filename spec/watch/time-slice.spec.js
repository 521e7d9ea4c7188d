import t from 'tap'
import { object, scripted } from '../support/scripted.js'

const count = 40

/** Makes reading the clock cost 1 ms, as if each chunk were real work. Answers how many events got ahead of a timer. */
async function eventsAheadOfTimer(t, { clock, watch }, sendChunk) {
  const now = clock.now.bind(clock)
  let workedMs = 0
  clock.now = () => now() + workedMs++
  let seen = 0
  let ahead
  void (async () => {
    while (seen < count && !(await watch.next()).done) seen++
  })()
  clock.setTimer(() => (ahead = seen), 0)
  for (let index = 0; index < count; index++) sendChunk(object(`pod-${index}`, `v${index + 2}`))
  await clock.advance()
  t.equal(seen, count, 'every event arrives')
  return ahead
}

t.test('a flood of list items lets a timer in', async t => {
  const rig = scripted(t)
  const first = rig.watch.next()
  await rig.clock.advance()
  const page = rig.transport.last('list').open()
  page.write(`{"kind":"PodList","items":[${JSON.stringify(object('first', 'v1'))}`)
  await first
  t.ok((await eventsAheadOfTimer(t, rig, item => page.write(`,${JSON.stringify(item)}`))) < count / 2)
})

t.test('a flood of frames lets a timer in', async t => {
  const rig = scripted(t)
  const synced = rig.watch.next()
  await rig.clock.advance()
  rig.transport.last('list').list([], { resourceVersion: 'v1' })
  await rig.clock.advance()
  const stream = rig.transport.last('watch').open()
  await synced
  t.ok((await eventsAheadOfTimer(t, rig, item => stream.send('ADDED', item))) < count / 2)
})
