import { systemClock } from '../api/clock.js'
import { closedError } from '../api/errors.js'
import { defaultLimits } from '../api/limits.js'
import { aString, checkOptions } from '../api/options.js'
import { retry } from '../api/retry.js'
import { defaultIdleTimeoutMs, type Transport } from '../api/transport.js'
import { discover } from './discovery.js'
import {
  apiVersionOf,
  namespaceWithin,
  parseResource,
  pathOf,
  type PathParts,
  type ResolvedResource,
  type Resource,
} from './reference.js'

export async function resolveResource(
  transport: Transport,
  resource: Resource,
  clientClosing: AbortSignal,
): Promise<ResolvedResource> {
  const ref = parseResource(resource)
  const { limits = defaultLimits } = transport
  const lookup = { clock: systemClock, signal: clientClosing, idleTimeoutMs: defaultIdleTimeoutMs }
  const entry = await retry(
    () => discover(transport, ref, lookup),
    { clock: systemClock, limits },
    clientClosing,
  ).catch((error: unknown) => Promise.reject(clientClosing.aborted ? closedError() : error))
  const path = (parts: PathParts = {}): string => {
    checkOptions('path()', parts, { namespace: aString, name: aString, subresource: aString })
    return pathOf(entry, { ...parts, namespace: namespaceWithin(ref, parts.namespace) })
  }
  return Object.freeze({ apiVersion: apiVersionOf(entry), kind: entry.kind, namespaced: entry.namespaced, path })
}
