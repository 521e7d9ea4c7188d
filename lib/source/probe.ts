import { consistentRead } from '../api/consistent-read.js'
import type { VigilError } from '../api/errors.js'
import { sharedBy, SharedWork } from '../api/shared-work.js'
import type { Transport } from '../api/transport.js'
import { compareVersions } from '../api/versions.js'
import { qualifiedName } from '../resource/reference.js'
import type { Collection } from './collection.js'

/** Newer servers wait 3 s for their cache before they answer. */
export const probeTimeoutMs = 5000

const probes = new WeakMap<Transport, SharedWork<void>>()

/** After an etcd restore, a watch from a version that is yet to come gets 200 and silence. Only a list at it tells. */
export function probeVersion(collection: Collection, version: string, signal: AbortSignal): Promise<void> {
  const { transport, nameSelector, location } = collection
  const shared = sharedBy(probes, transport, () => new SharedWork<void>())
  return shared.join([qualifiedName(location!), nameSelector, version].join(' '), signal, async own => {
    const ask = async (resourceVersionMatch: string): Promise<void> => {
      // With no other selector, `limit=1` costs the server one object. RBAC may allow only the name.
      const query = { limit: 1, resourceVersion: version, resourceVersionMatch }
      const selected = nameSelector ? { ...query, fieldSelector: nameSelector } : query
      ;(await collection.open('probe', selected, own, probeTimeoutMs)).close()
    }
    try {
      // Older servers pass etcd's refusal on as a bare 500. NotOlderThan comes second, as a lagging cache also fails it.
      await ask('Exact').catch((error: VigilError) =>
        error.status?.code === 500 ? ask('NotOlderThan') : Promise.reject(error),
      )
    } catch (thrown) {
      const { code } = thrown as VigilError
      // A compacted version is in the past.
      if (code === 'VIGIL_EXPIRED') return
      if (code !== 'VIGIL_FUTURE_VERSION' || !(await storeHasReached(collection, version, own))) throw thrown
    }
  })
}

/** A cache that lags also calls a version too large. The store knows better, where versions can be compared. */
async function storeHasReached(collection: Collection, version: string, signal: AbortSignal): Promise<boolean> {
  const { transport, clock, watchTarget } = collection
  // A program's own transport may be a script, which expects no further request.
  if (!watchTarget || !(transport.identify ?? transport.checkClock) || compareVersions(version, version) === undefined)
    return false
  const latest = await consistentRead(transport, watchTarget, { clock, signal, timeoutMs: probeTimeoutMs })
  return compareVersions(latest, version)! >= 0
}
