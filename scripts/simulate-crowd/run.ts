// npm run simulate:crowd: a controller with up to 100 caches on the real code, then each planted bug.
import { parseArgs } from 'node:util'
import { bundleLibrary, importLibrary } from '../simulate/library.js'
import { bugs } from './bugs.js'
import { judge } from './judge.js'
import { planOf } from './plan.js'
import type { Library } from './play.js'

const moreExports = `
  export * from './controller/index.js'
  export { systemClock } from './api/clock.js'`

const load = async (planted: typeof bugs): Promise<Library> => importLibrary(await bundleLibrary(planted, moreExports))

const { values } = parseArgs({ options: { seeds: { type: 'string' }, from: { type: 'string' } } })
const [seeds, from] = [values.seeds ?? '12', values.from ?? '1'].map(Number) as [number, number]
if (![seeds, from].every(number => Number.isSafeInteger(number) && number > 0)) {
  console.error('Usage: npm run simulate:crowd -- [--seeds COUNT] [--from SEED]. With either, no bug is planted.')
  process.exit(2)
}
if (seeds > 1) Error.stackTraceLimit = 0

const library = await load([])
let failed = 0
let caches = 0
for (let seed = from; seed < from + seeds; seed++) {
  const plan = planOf(seed)
  const failure = await judge(library, plan)
  caches += plan.resources
  if (failure && failed++ < 20) console.log(`Seed ${seed} (${plan.kind}, ${plan.resources} caches) failed. ${failure}`)
}
console.log(`${seeds} seeds with ${caches} caches, ${failed} failed.`)

async function verdictOn(bug: (typeof bugs)[number]): Promise<string> {
  const plan = planOf(bug.seed)
  const failure = await judge(await load([bug]), plan)
  if (!failure) return `NOT CAUGHT at seed ${bug.seed}. If the plans have changed, find it another.`
  // A patch that only breaks the code, or a seed that fails anyway, shows nothing about the checks.
  if (failure.startsWith('start')) return `UNPROVEN: ${failure}`
  if (await judge(library, plan)) return `UNPROVEN: seed ${bug.seed} fails without the bug too`
  return `caught at seed ${bug.seed} by "${failure.split(':')[0]}"`
}

if (!values.seeds && !values.from) {
  let caught = 0
  for (const bug of bugs) {
    const verdict = await verdictOn(bug)
    if (verdict.startsWith('caught')) caught++
    console.log(`${bug.name.padEnd(54)}${verdict}`)
  }
  console.log(`${caught} of ${bugs.length} planted bugs were caught.`)
  failed += bugs.length - caught
}
process.exitCode = failed > 0 ? 1 : 0
