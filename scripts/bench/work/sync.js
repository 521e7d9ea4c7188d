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
  const count = ({ metadata: { name } }) => {
    sum += Number(name.slice(name.lastIndexOf('-') + 1))
    return ++seen
  }
  const cache = await new Promise((resolve, reject) => {
    const onObject = object => {
      firstMs ??= read().wallMs
      if (count(object) === job.count) resolve()
    }
    start(onObject).then(started => (job.drainOnly || job.unsubscribed) && resolve(started), reject)
  })
  const figures = { ...read(), firstMs, peakMiB: peakMiB() }
  if (delays) {
    await new Promise(resolve => setTimeout(resolve, 2))
    Object.assign(figures, { loopP99Ms: delays.percentile(99) / 1e6, loopMaxMs: delays.max / 1e6 })
  }
  // With no subscriber, the objects are read only now, after the measurement.
  if (job.unsubscribed) cache.list().forEach(count)
  // Names end in the numbers from 0 up, so a count and a sum check them with no set to weigh on the memory.
  const isWhole = seen === job.count && sum === (job.count * (job.count - 1)) / 2
  if (!job.drainOnly && !isWhole) throw new Error('It did not see every object once.')
  return figures
}
