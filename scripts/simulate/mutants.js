import { availableParallelism } from 'node:os'
import { runBatch } from './batch.js'
import { bugs } from './bugs.js'
import { bundleLibrary, importLibrary } from './library.js'
import { simulate } from './simulation.js'

// Most are skipped for a bug that only some plans can show.
const maxSeedsFor = bug => (bug.suits ? 30_000 : 3000)

// All are planted first, so that a patch that no longer applies fails at once.
const sources = new Map()
for (const bug of bugs) sources.set(bug, await bundleLibrary([bug]))

async function firstFailure(bug, first, last) {
  return (await runBatch(sources.get(bug), { first, last, maxFailures: 1, bugName: bug.name })).failures[0]
}

const failures = new Map()
const waiting = [...bugs]
async function hunt() {
  for (let bug; (bug = waiting.shift());) {
    const failure = bug.likelySeed && (await firstFailure(bug, bug.likelySeed, bug.likelySeed))
    failures.set(bug, failure ?? (await firstFailure(bug, 1, maxSeedsFor(bug))))
  }
}
await Promise.all(Array.from({ length: availableParallelism() }, hunt))

const library = await importLibrary(await bundleLibrary())
const width = Math.max(...bugs.map(bug => bug.name.length))
let caught = 0
for (const bug of bugs) {
  const failure = failures.get(bug)
  let verdict = `NOT CAUGHT in ${maxSeedsFor(bug)} seeds`
  if (failure) {
    const control = await simulate(library, failure.seed, { count() {} })
    // A patch that only breaks the code, or a seed that fails anyway, shows nothing about the checks.
    if (control.failure) verdict = `UNPROVEN: seed ${failure.seed} fails without the bug too`
    else if (failure.check === 'crash') verdict = `UNPROVEN: the patch crashes with ${failure.message}`
    else verdict = `caught at seed ${failure.seed} by "${failure.check}"`
  }
  if (verdict.startsWith('caught')) caught++
  console.log(`${bug.name.padEnd(width)}  ${verdict}`)
}
console.log(`${caught} of ${bugs.length} planted bugs were caught.`)
process.exitCode = caught === bugs.length ? 0 : 1
