import { peakMiB, startMeter } from '../meter.js'

/** `events` live changes, timed from the first to the last. Their versions count up from that of the list. */
export default async function events(job) {
  const { prepare } = await import(`../clients/${job.client}.js`)
  const start = await prepare(job)
  let read
  let seen = 0
  let sum = 0
  await new Promise((resolve, reject) => {
    const onChange = ({ metadata: { resourceVersion } }) => {
      read ??= startMeter()
      sum += resourceVersion - job.listVersion
      if (++seen === job.events) resolve()
    }
    start(() => {}, onChange).catch(reject)
  })
  if (sum !== (job.events * (job.events + 1)) / 2) throw new Error('It did not see every event once.')
  return { perCpuSecond: (job.events * 1000) / read().cpuMs, peakMiB: peakMiB() }
}
