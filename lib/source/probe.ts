import type { VigilError } from '../api/errors.js'
import type { Transport } from '../api/transport.js'
import type { Collection } from './collection.js'
import { qualifiedName } from '../resource/reference.js'
import { sharedBy, SharedWork } from '../api/shared-work.js'

// Newer servers wait 3 s for their cache before they answer.
const patienceMs = 5000

const probes = new WeakMap<Transport, SharedWork<void>>()

/**
 * After an etcd restore, a watch from a version that is yet to come gets 200 and silence. Only a list at it tells.
 * Resolves to `VIGIL_FUTURE_VERSION` for such a version, to another error if the question is still open, else to nothing.
 */
export async function probeVersion(
  collection: Collection,
  version: string,
  signal: AbortSignal,
): Promise<VigilError | undefined> {
  const shared = sharedBy(probes, collection.transport, () => new SharedWork<void>())
  try {
    await shared.join(`${qualifiedName(collection.location!)} ${version}`, signal, async own => {
      const { body } = await collection.openProbe(version, 'Exact', own, patienceMs).catch((error: VigilError) => {
        // Older servers pass etcd's refusal on as a bare 500. NotOlderThan comes second, as a lagging cache also fails it.
        if (error.status?.code !== 500) throw error
        return collection.openProbe(version, 'NotOlderThan', own, patienceMs)
      })
      body.close()
    })
    return undefined
  } catch (thrown) {
    const error = thrown as VigilError
    // A compacted version is in the past, and a server that rejects the question will never answer it.
    return error.code === 'VIGIL_EXPIRED' || error.code === 'VIGIL_BAD_REQUEST' ? undefined : error
  }
}
