import { setTimeout as delay } from 'node:timers/promises'
import { createClient } from 'kubevigil'
import { MiB, peakMiB } from '../meter.js'

/** What a packed informer holds outside the heap once `events` changes have replaced its objects again and again. */
export default async function turnover(job: { kubeconfig: string; events: number }): Promise<object> {
  const client = await createClient({ kubeconfig: job.kubeconfig })
  const informer = client.informer('pods', { packed: true })
  while (informer.status.events < informer.status.objects + job.events) await delay(100)
  const peak = peakMiB()
  // The second collection waits for the first to have freed its buffers.
  for (let count = 0; count < 2; count++) globalThis.gc!()
  const storeMiB = process.memoryUsage().arrayBuffers / MiB
  const liveBytes = informer.list().reduce((sum, object) => sum + Buffer.byteLength(JSON.stringify(object)), 0)
  return { peakMiB: peak, storeMiB, liveMiB: liveBytes / MiB }
}
