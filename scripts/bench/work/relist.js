import { once } from 'node:events'
import { setTimeout as delay } from 'node:timers/promises'
import { createClient } from 'kubevigil'
import { peakMiB, residentMiB, startMeter } from '../meter.js'

async function* expiring(moment) {
  await moment
  yield Buffer.from(`${JSON.stringify({ type: 'ERROR', object: { kind: 'Status', code: 410, reason: 'Expired' } })}\n`)
}

/** A sync, then a relist that finds 1% of the pods changed. An informer compares content in one that is `requested`. */
export default async function relist({ kubeconfig, count, informer, options, requested }) {
  const { transport } = await createClient({ kubeconfig })
  // Watch requests select nothing, so that the changes are news to the relist.
  const expiry = Promise.withResolvers()
  let watches = 0
  const request = async draft => {
    if (!draft.query?.watch) return transport.request(draft)
    if (watches++ === 0 && !requested) return { status: 200, headers: {}, body: expiring(expiry.promise) }
    return transport.request({ ...draft, query: { ...draft.query, labelSelector: 'none' } })
  }
  const client = await createClient({ transport: { request } })

  let read = startMeter()
  const source = informer ? client.informer('pods', options) : client.watch('pods', options)
  const events = source[Symbol.asyncIterator]()
  async function expectUntilSynced(type, expected, first = events.next()) {
    let seen = 0
    for (let step = await first; step.value.type !== 'SYNCED'; step = await events.next()) {
      if (step.value.type !== type) throw new Error(`It saw a ${step.value.type} event.`)
      seen++
    }
    if (seen !== expected) throw new Error(`It saw ${seen} ${type} events, not ${expected}.`)
    return read().cpuMs
  }
  const syncCpuMs = await expectUntilSynced('ADDED', count)

  const waiting = events.next()
  process.send('change')
  await Promise.all([once(process, 'message'), delay(1000)])
  const steadyMiB = residentMiB()
  const peakBeforeMiB = peakMiB()
  let sampledMiB = steadyMiB
  setInterval(() => (sampledMiB = Math.max(sampledMiB, residentMiB())), 20)
  read = startMeter()
  if (requested) source.relist()
  else expiry.resolve()
  const relistCpuMs = await expectUntilSynced('MODIFIED', count / 100, waiting)
  // The system's own peak is exact, but belongs to the relist only if it has risen.
  return { syncCpuMs, relistCpuMs, steadyMiB, relistPeakMiB: peakMiB() > peakBeforeMiB ? peakMiB() : sampledMiB }
}
