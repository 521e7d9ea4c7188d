import { readJson } from '../api/body.js'
import { consistentRead, oneName } from '../api/consistent-read.js'
import { VigilError } from '../api/errors.js'
import type { KubeObject } from '../api/objects.js'
import { sharedBy, SharedWork } from '../api/shared-work.js'
import type { Transport } from '../api/transport.js'
import { compareVersions } from '../api/versions.js'
import { qualifiedName } from '../resource/reference.js'
import type { Collection } from './collection.js'
import type { Landmark, SourceProbeRequest } from './types.js'

interface ExactList {
  readonly metadata?: { readonly resourceVersion?: string; readonly continue?: string }
  readonly items?: readonly KubeObject[] | null
}

const probes = new WeakMap<Transport, SharedWork<void>>()

/**
 * After an etcd restore, a watch from a version that is yet to come gets 200 and silence, and one from a version that
 * has come again gets the wrong history. Only a list at that version tells.
 */
export async function probeVersion(collection: Collection, request: SourceProbeRequest): Promise<void> {
  const { resourceVersion, landmarks = [], signal } = request
  for (const landmark of landmarks.length > 0 ? landmarks : [undefined]) {
    await probe(collection, resourceVersion, landmark, signal)
  }
}

function probe(
  collection: Collection,
  version: string,
  landmark: Landmark | undefined,
  signal: AbortSignal,
): Promise<void> {
  const { transport, selectors, location, limits } = collection
  // With no selector, `limit=1` costs the server one object. With one, only a single name in a namespace is as cheap.
  const isPlain = !landmark && !selectors.labelSelector && !selectors.fieldSelector
  const selection = isPlain ? { limit: 1 } : oneName(selectors, landmark?.name)
  const narrowed = !isPlain && location!.namespaced ? 'default' : undefined
  const namespace = landmark?.namespace ?? collection.namespace ?? narrowed
  const id = JSON.stringify([qualifiedName(location!), version, !isPlain && [namespace, selection, landmark]])
  return sharedBy(probes, transport, () => new SharedWork<void>()).join(id, signal, async own => {
    const ask = async (resourceVersionMatch: string): Promise<ExactList | null> => {
      const query = { ...selection, resourceVersion: version, resourceVersionMatch }
      const body = await collection.open('probe', query, own, timeoutOf(collection), namespace)
      if (landmark) return readJson({ status: 200, headers: {}, body }, body, limits)
      return (body.close(), null)
    }
    let list
    try {
      // Older servers pass etcd's refusal on as a bare 500. NotOlderThan comes second, as a lagging cache also fails it.
      list = await ask('Exact').catch((error: VigilError) =>
        error.status?.code === 500 ? ask('NotOlderThan') : Promise.reject(error),
      )
    } catch (thrown) {
      const { code } = thrown as VigilError
      // A compacted version is in the past.
      if (code === 'VIGIL_EXPIRED') return
      if (code !== 'VIGIL_FUTURE_VERSION' || !(await storeHasReached(collection, version, own))) throw thrown
    }
    // An extension server may ignore the version that it was asked for.
    if (list?.metadata?.resourceVersion !== version || !contradicts(list, landmark!)) return
    const message = 'The server has another history than the one that was watched, as after a restore. List again.'
    throw new VigilError('VIGIL_FUTURE_VERSION', message)
  })
}

/** Long enough to wait out a queue. */
function timeoutOf({ idleTimeoutMs }: Collection): number {
  return Math.min(idleTimeoutMs, 20_000)
}

function contradicts({ items, metadata }: ExactList, landmark: Landmark): boolean {
  const found = items?.[0]?.metadata
  if (!found) return !landmark.isGone && !metadata?.continue
  // The selector has been ignored.
  if (found.name !== landmark.name || found.namespace !== landmark.namespace) return false
  const isSame = (found.uid ?? '') === landmark.uid
  if (!landmark.isGone) return !isSame || found.resourceVersion !== landmark.resourceVersion
  // A later namesake may be in another shard, so that the watch has not seen it.
  const order = compareVersions(found.resourceVersion, landmark.resourceVersion)
  return order === undefined ? isSame : order < 0
}

/** A cache that lags also calls a version too large. The store knows better, where versions can be compared. */
async function storeHasReached(collection: Collection, version: string, signal: AbortSignal): Promise<boolean> {
  const { transport, clock, watchTarget } = collection
  if (!watchTarget || compareVersions(version, version) === undefined) return false
  const latest = await consistentRead(transport, watchTarget, { clock, signal, timeoutMs: timeoutOf(collection) })
  return compareVersions(latest, version)! >= 0
}
