// npm run simulate:logs -- [--seeds COUNT] [--every-byte COUNT] | --seed SEED
import { parseArgs } from 'node:util'
import { makePlan } from './plan.js'
import { cutAtEveryByte, type Result, simulate } from './simulation.js'

const number = { type: 'string' } as const
const { values } = parseArgs({ options: { seed: number, seeds: number, 'every-byte': number } })
for (const [name, text] of Object.entries(values)) {
  if (!/^\d{1,9}$/.test(text)) throw new Error(`--${name} takes a whole number.`)
}

const totals = { runs: 0, failed: 0, lines: 0, gaps: 0, cuts: 0 }

function count(name: string, { failure, events, server }: Result): void {
  totals.runs++
  totals.lines += events.filter(({ type }) => type === 'LINE').length
  totals.gaps += events.filter(({ type }) => type === 'GAP').length
  totals.cuts += server.cuts
  if (failure && totals.failed++ < 20) console.log(`${name}: ${failure}`)
}

if (values.seed) {
  const seed = Number(values.seed)
  const result = await simulate(seed)
  console.log(JSON.stringify({ ...makePlan(seed, 'any'), lives: undefined }))
  for (const { namespace, pod, container, ...event } of result.events) console.log(JSON.stringify(event))
  count(`Seed ${seed}`, result)
} else {
  for (let seed = 1; seed <= Number(values.seeds ?? 1000); seed++) count(`Seed ${seed}`, await simulate(seed))
  for (let seed = 1; seed <= Number(values['every-byte'] ?? 1); seed++) {
    for await (const result of cutAtEveryByte(seed))
      count(`Small plan ${seed}, cut ${JSON.stringify(result.cut)}`, result)
  }
}
console.log(
  Object.entries(totals)
    .map(([name, total]) => `${total.toLocaleString('en')} ${name}`)
    .join(', '),
)
process.exitCode = totals.failed > 0 ? 1 : 0
