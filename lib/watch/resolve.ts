import { systemClock } from '../api/clock.js'
import { closedError } from '../api/errors.js'
import { asNetworkError } from '../api/idle.js'
import { defaultLimits } from '../api/limits.js'
import { aString, checkOptions } from '../api/options.js'
import { defaultIdleTimeoutMs, type Transport } from '../api/transport.js'
import type { Entry } from './catalogue.js'
import { discover } from './discovery.js'
import {
  apiVersionOf,
  parseResource,
  pathOf,
  type PathParts,
  type ResolvedResource,
  type Resource,
  type ResourceRef,
} from './resource.js'
import { isWorthRetrying, maxAttempts, pauseAfter } from './retry.js'

export async function resolveResource(
  transport: Transport,
  resource: Resource,
  clientClosing: AbortSignal,
): Promise<ResolvedResource> {
  const ref = parseResource(resource)
  const entry = await discoverWithRetries(transport, ref, clientClosing)
  const path = (parts: PathParts = {}): string => {
    checkOptions('path()', parts, { namespace: aString, name: aString, subresource: aString })
    return pathOf(entry, { ...parts, namespace: parts.namespace ?? ref.namespace })
  }
  return Object.freeze({ apiVersion: apiVersionOf(entry), kind: entry.kind, namespaced: entry.namespaced, path })
}

async function discoverWithRetries(transport: Transport, ref: ResourceRef, signal: AbortSignal): Promise<Entry> {
  const { limits = defaultLimits } = transport
  for (let attempt = 1; ; attempt++) {
    try {
      return await discover(transport, ref, { clock: systemClock, signal, idleTimeoutMs: defaultIdleTimeoutMs })
    } catch (thrown) {
      const error = signal.aborted ? closedError() : asNetworkError(thrown)
      if (attempt === maxAttempts || !isWorthRetrying(error)) throw error
      await pauseAfter(error, attempt, { clock: systemClock, limits }, signal)
    }
  }
}
