import { monitorEventLoopDelay } from 'node:perf_hooks'
import { peakMiB, startMeter } from '../meter.js'

/** The first sync of `count` objects. Imports and reading the kubeconfig are outside the times. */
export default async function sync(job) {
  const { prepare } = await import(`../clients/${job.client}.js`)
  const start = await prepare(job)
  // Sampling the loop costs CPU time of its own, so only the jobs that ask for it do.
  const delays = job.sampleLoop ? monitorEventLoopDelay({ resolution: 1 }) : undefined
  delays?.enable()
  const read = startMeter()
  let firstMs
  let seen = 0
  let sum = 0
  await new Promise((resolve, reject) => {
    const onObject = ({ metadata: { name } }) => {
      firstMs ??= read().wallMs
      sum += Number(name.slice(name.lastIndexOf('-') + 1))
      if (++seen === job.count) resolve()
    }
    start(onObject).then(() => job.drainOnly && resolve(), reject)
  })
  const figures = { ...read(), firstMs, peakMiB: peakMiB() }
  // Names end in the numbers from 0 up, so a count and a sum check them with no set to weigh on the memory.
  if (!job.drainOnly && sum !== (job.count * (job.count - 1)) / 2) throw new Error('It did not see every object once.')
  if (!delays) return figures
  await new Promise(resolve => setTimeout(resolve, 2))
  return { ...figures, loopP99Ms: delays.percentile(99) / 1e6, loopMaxMs: delays.max / 1e6 }
}
