import { setTimeout as delay } from 'node:timers/promises'
import { createClient } from 'kubevigil'
import { MiB, peakMiB } from '../meter.js'

interface Job {
  kubeconfig: string
  count: number
  events: number
  packed?: boolean
}

/** What an informer holds, on the heap and outside it, while `events` changes replace its objects again and again. */
export default async function turnover({ kubeconfig, count, events, packed }: Job): Promise<object> {
  const client = await createClient({ kubeconfig })
  const informer = client.informer('pods', { packed })
  const usageAfter = async (changes: number): Promise<NodeJS.MemoryUsage> => {
    while (informer.status.events < count + changes) await delay(10)
    // The second collection waits for the first to have freed its buffers.
    for (let round = 0; round < 2; round++) globalThis.gc!()
    return process.memoryUsage()
  }
  const first = await usageAfter(count)
  const last = await usageAfter(events)
  const figures = {
    peakMiB: peakMiB(),
    firstHeapMiB: first.heapUsed / MiB,
    lastHeapMiB: last.heapUsed / MiB,
    storeMiB: last.arrayBuffers / MiB,
  }
  const liveBytes = informer.list().reduce((sum, object) => sum + Buffer.byteLength(JSON.stringify(object)), 0)
  return { ...figures, liveMiB: liveBytes / MiB }
}
