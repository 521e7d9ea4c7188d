import { readJson } from './body.js'
import type { Clock } from './clock.js'
import type { VigilError } from './errors.js'
import { Guard, requestThrough } from './guard.js'
import { defaultLimits } from './limits.js'
import type { KubeObject } from './objects.js'
import type { Query } from './paths.js'
import type { ReadTarget, Transport } from './transport.js'

/** A server whose cache lags waits this long for it, and then answers from its store. */
export const cacheWaitMs = 3000

/**
 * The store's current version, by a list of one name: a single key for the server, however large the collection.
 * It needs only the watch's own right to list, and hangs while the store is out of reach.
 * With `cached`, the same request takes whatever version the server's cache has.
 */
export async function consistentRead(
  transport: Pick<Transport, 'request' | 'limits'>,
  target: ReadTarget,
  wait: { clock: Clock; signal: AbortSignal; timeoutMs: number },
  cached = false,
): Promise<string> {
  // Over all namespaces the same selector would walk every object.
  const narrows = target.namespaced !== false && !/\/namespaces($|\/[^/]+\/)/.test(target.path)
  const guard = new Guard<Uint8Array>(wait.timeoutMs, wait.clock, wait.signal)
  try {
    const response = await requestThrough(guard, transport, {
      path: narrows ? target.path.replace(/\/[^/]+\/?$/, '/namespaces/default$&') : target.path,
      // The server ignores the last parameter, which tells a check from a list in its audit log.
      query: { ...oneName(target.query), ...(cached && { resourceVersion: '0' }), kubevigil: 'check' },
      headers: { ...target.headers, accept: acceptMetadata('PartialObjectMetadataList') },
    })
    const list = await readJson<KubeObject | null>(response, guard, transport.limits ?? defaultLimits)
    return String(list?.metadata?.resourceVersion ?? '')
  } catch (error) {
    if (!narrows || target.namespaced || (error as VigilError).code !== 'VIGIL_NOT_FOUND') throw error
    target.namespaced = false
    return consistentRead(transport, target, wait, cached)
  }
}

/** A list of a single name within these selectors. RBAC `resourceNames` and the Node authorizer both look at them. */
export function oneName({ labelSelector, fieldSelector }: Query = {}, name = 'kubevigil-check'): Query {
  const isNamed = /(^|,)metadata\.name=/.test(String(fieldSelector))
  const terms = [fieldSelector, !isNamed && nameSelector(name)]
  return { limit: 1, ...(labelSelector && { labelSelector }), fieldSelector: terms.filter(Boolean).join(',') }
}

export function nameSelector(name: string): string {
  return `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`
}

export function acceptMetadata(kind: string): string {
  return `application/json;as=${kind};g=meta.k8s.io;v=v1,application/json`
}
