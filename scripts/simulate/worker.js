import { parentPort, workerData } from 'node:worker_threads'
import { bugs } from './bugs.js'
import { importLibrary } from './library.js'
import { planOf } from './plan.js'
import { simulate } from './simulation.js'

const { source, first, last, step, maxFailures, bugName, progress } = workerData
const library = await importLibrary(source)
const suits = bugs.find(bug => bug.name === bugName)?.suits
const result = { seeds: 0, virtualMs: 0, requests: 0, counts: new Map(), failures: [] }
const count = name => void result.counts.set(name, (result.counts.get(name) ?? 0) + 1)

// Stack traces are a large part of the cost, and a replay has them.
Error.stackTraceLimit = 0
for (let seed = first; seed <= last && result.failures.length < maxFailures; seed += step) {
  Atomics.store(progress, 0, seed)
  if (suits && !suits(planOf(seed))) continue
  const { failure, virtualMs, requests } = await simulate(library, seed, { count })
  result.seeds++
  result.virtualMs += virtualMs
  result.requests += requests
  if (failure) result.failures.push(failure)
}
parentPort.postMessage(result)
