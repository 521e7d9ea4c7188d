import { setTimeout as delay } from 'node:timers/promises'
import { startMeter } from '../meter.js'

const quietMs = 10_000

/** What each of many watches costs while nothing changes. */
export default async function quiet({ kubeconfig, watches, informer, library = 'kubevigil' }) {
  const { createClient } = await import(library)
  const client = await createClient({ kubeconfig })
  let failure
  const onError = error => (failure ??= error)
  const open = index =>
    new Promise((resolve, reject) => {
      const follow = async () => {
        const options = { namespace: 'default', labelSelector: `shard=${index}`, onError }
        if (informer) return resolve(client.informer('configmaps', options).synced)
        for await (const event of client.watch('configmaps', options)) if (event.type === 'SYNCED') resolve()
      }
      follow().catch(reject)
    })
  const allOpen = async streams => {
    while (client.transport.status.streams < streams) await delay(50)
    await delay(1000)
  }
  const weigh = async () => {
    const untouched = process.memoryUsage.rss()
    // This kind of collection also gives V8's spare pages back to the system.
    globalThis.gc({ type: 'major', execution: 'sync', flavor: 'last-resort' })
    await delay(200)
    return { untouched, ...process.memoryUsage() }
  }

  // The first watch pays for the code and the TLS library, which all share.
  await open(0)
  await allOpen(1)
  const before = await weigh()
  await Promise.all(Array.from({ length: watches - 1 }, (_, index) => open(index + 1)))
  await allOpen(watches)
  const read = startMeter()
  await delay(quietMs)
  const { wallMs, cpuMs } = read()
  const after = await weigh()
  if (failure) throw failure
  const eachKB = size => (size(after) - size(before)) / (watches - 1) / 1000
  return {
    connections: client.transport.status.sessions.length,
    heapKB: eachKB(usage => usage.heapUsed + usage.external),
    residentKB: eachKB(usage => usage.rss),
    untouchedKB: eachKB(usage => usage.untouched),
    corePercent: (100 * cpuMs) / wallMs,
  }
}
