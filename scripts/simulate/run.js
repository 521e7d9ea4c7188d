import { availableParallelism } from 'node:os'
import { parseArgs } from 'node:util'
import { runBatch } from './batch.js'
import { bundleLibrary, importLibrary } from './library.js'
import { simulate } from './simulation.js'

const usage = 'Usage: npm run simulate -- [--seeds COUNT] [--from SEED] [--jobs COUNT] [--counts] | --seed SEED'
const defaultSeeds = 1000

function readArguments() {
  const number = { type: 'string' }
  const options = { seed: number, seeds: number, from: number, jobs: number, counts: { type: 'boolean' } }
  const { counts, ...numbers } = parseArgs({ options }).values
  for (const [name, text] of Object.entries(numbers)) {
    if (!/^[1-9]\d{0,8}$/.test(text)) throw new Error(`--${name} takes a whole number from 1 to 999999999.`)
    numbers[name] = Number(text)
  }
  return { counts, ...numbers }
}

async function replay(source, seed) {
  const { failure } = await simulate(await importLibrary(source), seed, { count() {}, trace: console.log })
  console.log(failure ? describe(failure) : `Seed ${seed} passed.`)
  return !failure
}

async function runMany(source, { seeds = defaultSeeds, from = 1, jobs = availableParallelism(), counts }) {
  const startedAt = performance.now()
  const batches = await Promise.all(
    Array.from({ length: Math.min(jobs, seeds) }, (_, job) =>
      runBatch(source, { first: from + job, last: from + seeds - 1, step: jobs, maxFailures: 20 }),
    ),
  )
  const total = read => batches.reduce((sum, batch) => sum + (read(batch) ?? 0), 0)
  const names = [...new Set(batches.flatMap(batch => [...batch.counts.keys()]))].sort()
  const countOf = name => total(batch => batch.counts.get(name))
  const sumOf = prefix => names.reduce((sum, name) => sum + (name.startsWith(prefix) ? countOf(name) : 0), 0)
  const show = number => Math.round(number).toLocaleString('en')
  if (counts) for (const name of names) console.log(show(countOf(name)).padStart(12), name)

  const failures = batches.flatMap(batch => batch.failures).sort((a, b) => a.seed - b.seed)
  for (const failure of failures) console.log(describe(failure))
  console.log(
    `${show(total(batch => batch.seeds))} seeds, ${failures.length} failed, in ${show((performance.now() - startedAt) / 1000)} s:`,
    `${show(total(batch => batch.virtualMs) / 3_600_000)} virtual hours, ${show(sumOf('fault:'))} faults,`,
    `${show(total(batch => batch.requests))} requests, ${show(sumOf('event:'))} events,`,
    `${show(sumOf('checkpoint:'))} checkpoints, ${show(sumOf('stop:'))} stops.`,
  )
  if (failures.length > 0) console.log(`Replay one with: npm run simulate -- --seed ${failures[0].seed}`)
  return failures.length === 0
}

function describe({ seed, check, message }) {
  return `Seed ${seed} failed the check "${check}": ${message}`
}

let settings
try {
  settings = readArguments()
} catch (error) {
  console.error(`${error.message}\n${usage}`)
  process.exit(2)
}
const source = await bundleLibrary()
const passed = settings.seed ? await replay(source, settings.seed) : await runMany(source, settings)
process.exitCode = passed ? 0 : 1
