import type { VigilError } from '../api/errors.js'
import type { Transport } from '../api/transport.js'
import type { Collection } from './collection.js'
import { qualifiedName } from './resource.js'
import { sharedBy, SharedWork } from './shared-work.js'

// Newer servers wait 3 s for their cache before they answer.
const patienceMs = 5000

/** The server's 504 if the version lies in its future, or whether the question got an answer at all. */
export type ProbeResult = VigilError | 'answered' | 'unanswered'

const probes = new WeakMap<Transport, SharedWork<ProbeResult>>()

/** After an etcd restore, a watch from a version that is yet to come gets 200 and silence. Only an exact list tells. */
export async function probeVersion(collection: Collection, version: string, signal: AbortSignal): Promise<ProbeResult> {
  const shared = sharedBy(probes, collection.transport, () => new SharedWork<ProbeResult>())
  try {
    return await shared.join(`${qualifiedName(collection.location!)} ${version}`, signal, async own => {
      const { body } = await collection.openProbe(version, own, patienceMs)
      body.close()
      return 'answered'
    })
  } catch (thrown) {
    const error = thrown as VigilError
    if (error.code === 'VIGIL_FUTURE_VERSION') return error
    return error.status && error.status.code < 500 && error.code !== 'VIGIL_THROTTLED' ? 'answered' : 'unanswered'
  }
}
