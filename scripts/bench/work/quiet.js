import { setTimeout as delay } from 'node:timers/promises'
import { startMeter } from '../meter.js'

const quietMs = 10_000

/** What each of many watches costs while nothing changes. */
export default async function quiet({ kubeconfig, watches, entry = 'kubevigil' }) {
  const { createClient } = await import(entry)
  const client = await createClient({ kubeconfig })
  const open = index =>
    new Promise((resolve, reject) => {
      const follow = async () => {
        const options = { namespace: 'default', labelSelector: `shard=${index}` }
        for await (const event of client.watch('configmaps', options)) if (event.type === 'SYNCED') resolve()
      }
      follow().catch(reject)
    })
  const settle = async streams => {
    while (client.transport.status.streams < streams) await delay(50)
    await delay(1000)
    globalThis.gc()
    return process.memoryUsage()
  }

  // The first watch pays for the code and the TLS library, which all share.
  await open(0)
  const before = await settle(1)
  await Promise.all(Array.from({ length: watches - 1 }, (_, index) => open(index + 1)))
  await settle(watches)
  const read = startMeter()
  await delay(quietMs)
  const { wallMs, cpuMs } = read()
  const after = await settle(watches)
  const eachKB = size => (size(after) - size(before)) / (watches - 1) / 1000
  return {
    connections: client.transport.status.sessions.length,
    heapKB: eachKB(usage => usage.heapUsed + usage.external),
    residentKB: eachKB(usage => usage.rss),
    corePercent: (100 * cpuMs) / wallMs,
  }
}
