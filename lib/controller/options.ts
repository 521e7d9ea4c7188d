import { invalidOption } from '../api/errors.js'
import { isRecord } from '../api/objects.js'
import { aBoolean, aCount, aDuration, aFunction, anObject, aSignal, checkOptions, type Rule } from '../api/options.js'
import type { Client } from '../client/client.js'
import { parseResource, type Resource } from '../resource/reference.js'
import { watchRules } from '../watch/open.js'
import { aClock, checkCall } from './rules.js'
import type { ControllerOptions, OwnedResource, Selection, WatchedResource } from './types.js'

/** One cache that a controller needs, and what a change in it means. */
export interface CacheSpec {
  readonly role: 'reconciled' | 'owned' | 'watched'
  readonly resource: Resource
  readonly selection: Selection
  readonly map?: WatchedResource['map']
}

const aList: Rule = ['a list', Array.isArray]

function selectionRules(): Record<keyof Selection, Rule> {
  const { namespace, labelSelector, fieldSelector, metadataOnly, omitManagedFields } = watchRules
  return { namespace, labelSelector, fieldSelector, metadataOnly, omitManagedFields }
}

/** Always in one order, so that equal selections are equal as JSON. */
function selectionOf(options: Selection): Selection {
  return Object.fromEntries(Object.keys(selectionRules()).map(name => [name, options[name as keyof Selection]]))
}

/** Checks the options, and lists the caches that they call for, the reconciled resource's first. */
export function cacheSpecsOf(client: Client, resource: Resource, options: ControllerOptions): CacheSpec[] {
  const rules = {
    reconcile: aFunction,
    ...selectionRules(),
    owns: aList,
    watches: aList,
    concurrency: aCount,
    leaderElection: anObject,
    backoff: anObject,
    reconcileTimeoutMs: aDuration,
    drainTimeoutMs: aDuration,
    lateWriteMs: aDuration,
    maxLagMs: watchRules.maxLagMs,
    reconcileWhileStale: aBoolean,
    startAttempts: watchRules.startAttempts,
    onError: aFunction,
    signal: aSignal,
    clock: aClock,
  }
  checkCall('controller()', client, options, rules, 'reconcile')

  const related = (role: 'owned' | 'watched', entry: OwnedResource & Partial<WatchedResource>): CacheSpec => {
    const owner = `an entry of "${role === 'owned' ? 'owns' : 'watches'}"`
    const aResource: Rule = ['a resource', () => true]
    checkOptions(owner, entry, {
      resource: aResource,
      ...selectionRules(),
      ...(role === 'watched' && { map: aFunction }),
    })
    if (role === 'watched' && !entry.map) throw invalidOption(`Give ${owner} a "map" function.`)
    // A path may name a namespace too.
    const inherited = options.namespace ?? parseResource(resource).namespace
    const selection = selectionOf({ namespace: parseResource(entry.resource).namespace ?? inherited, ...entry })
    return { role, resource: entry.resource, selection, map: entry.map }
  }
  // `{ group, version, resource }` has a `resource` too.
  const isEntry = (owned: unknown): owned is OwnedResource => isRecord(owned) && 'resource' in owned && !owned.version
  const specs: CacheSpec[] = [
    { role: 'reconciled', resource, selection: selectionOf(options) },
    ...(options.owns ?? []).map(owned => related('owned', isEntry(owned) ? owned : { resource: owned })),
    ...(options.watches ?? []).map(watched => related('watched', watched)),
  ]
  for (const spec of specs) parseResource(spec.resource)
  return specs
}
