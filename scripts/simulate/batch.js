import { once } from 'node:events'
import { Worker } from 'node:worker_threads'

const hangMs = 60_000

/** Runs every `step`th seed from `first` to `last` in a thread, so that even an endless loop is reported with its seed. */
export async function runBatch(source, { first, last, step = 1, maxFailures, bugName }) {
  const progress = new Uint32Array(new SharedArrayBuffer(4))
  const worker = new Worker(new URL('worker.js', import.meta.url), {
    workerData: { source, first, last, step, maxFailures, bugName, progress },
    resourceLimits: { maxYoungGenerationSizeMb: 96 },
  })
  let watchdog
  const hung = new Promise(resolve => {
    let seen
    watchdog = setInterval(() => {
      const seed = Atomics.load(progress, 0)
      const failure = { seed, check: 'hang', message: `The run did not end in ${hangMs / 1000} s of real time` }
      if (seed === seen) resolve([{ seeds: 0, virtualMs: 0, requests: 0, counts: new Map(), failures: [failure] }])
      seen = seed
    }, hangMs)
  })
  try {
    return (await Promise.race([once(worker, 'message'), hung]))[0]
  } finally {
    clearInterval(watchdog)
    await worker.terminate()
  }
}
