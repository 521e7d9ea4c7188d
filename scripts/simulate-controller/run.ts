// npm run simulate:controller: seeds on the real code, then each planted bug until a seed catches it.
import { parseArgs } from 'node:util'
import { bundleLibrary, importLibrary } from '../simulate/library.js'
import { bugs } from './bugs.js'
import { playOperator } from './operator.js'
import { playPacing } from './pacing.js'
import { playReader } from './reader.js'
import { type Failure, simulate } from './simulation.js'
import type { Library } from './world.js'

const maxSeedsPerBug = 1000
const moreExports = `
  export * from './controller/index.js'
  export { systemClock } from './api/clock.js'`

const load = async (planted: typeof bugs): Promise<Library> => importLibrary(await bundleLibrary(planted, moreExports))
const describe = ({ seed, check, message }: Failure): string => `Seed ${seed} failed the check "${check}": ${message}`

const { values } = parseArgs({ options: { seeds: { type: 'string' }, from: { type: 'string' } } })
const [seeds, from] = [values.seeds ?? '40', values.from ?? '1'].map(Number) as [number, number]
if (![seeds, from].every(number => Number.isSafeInteger(number) && number > 0)) {
  console.error('Usage: npm run simulate:controller -- [--seeds COUNT] [--from SEED]. With either, no bug is planted.')
  process.exit(2)
}
// Stack traces are a large part of the cost, and a replay of one seed has them.
if (seeds > 1) Error.stackTraceLimit = 0

const library = await load([])
const counts = new Map<string, number>()
let failed = 0
for (let seed = from; seed < from + seeds; seed++) {
  for (const scene of [playOperator, playReader, playPacing]) {
    const failure = await simulate(library, scene, seed, name => counts.set(name, (counts.get(name) ?? 0) + 1))
    if (failure && failed++ < 20) console.log(describe(failure))
  }
}
const covered = [...counts].sort().map(([name, count]) => `${name} ${count}`)
console.log(`${seeds} seeds, ${failed} failed. ${covered.join(', ')}.`)

async function verdictOn(bug: (typeof bugs)[number]): Promise<string> {
  const scene = bug.isOfPacing ? playPacing : bug.file.startsWith('cache/') ? playReader : playOperator
  const mutant = await load([bug])
  for (let seed = 1; seed <= maxSeedsPerBug; seed++) {
    const failure = await simulate(mutant, scene, seed, () => {})
    if (!failure) continue
    // A patch that only breaks the code, or a seed that fails anyway, shows nothing about the checks.
    if (failure.check === 'crash') return `UNPROVEN: the patch crashes with ${failure.message}`
    if (await simulate(library, scene, seed, () => {})) return `UNPROVEN: seed ${seed} fails without the bug too`
    return `caught at seed ${seed} by "${failure.check}"`
  }
  return `NOT CAUGHT in ${maxSeedsPerBug} seeds`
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
