import { invalidOption } from '../api/errors.js'
import { isRecord } from '../api/objects.js'
import { aBoolean, aCount, aDuration, aFunction, anObject, type Rule, checkOptions } from '../api/options.js'
import { checkInformerOptions, informerRules, isPath, type Options } from '../cache/options.js'
import type { Client } from '../client/client.js'
import { parseResource, type Resource } from '../resource/reference.js'
import type { ObjectKey } from '../resource/writes-types.js'
import { checkSelection } from '../watch/options.js'
import { checkCall } from './rules.js'
import type { Change, ControllerOptions, MapContext, OwnedResource, WatchedResource } from './types.js'

/** One cache that a controller needs, and what a change in it means. */
export interface CacheSpec {
  readonly role: 'reconciled' | 'owned' | 'watched'
  readonly resource: Resource
  /** What its informer is given. */
  readonly selection: Options
  /** Whether its namespaces are the controller's own. */
  readonly sharesScope: boolean
  readonly filter?: (change: Change) => unknown
  readonly map?: (object: Change['object'], context: MapContext) => ObjectKey | readonly ObjectKey[] | undefined | null
}

const aList: Rule = ['a list', Array.isArray]
// What owner references, `generationChanged` and the finalizer helpers read.
const neededFields = ['ownerReferences', 'generation', 'deletionTimestamp', 'finalizers'].map(key => ['metadata', key])

/** Checks the options, and lists the caches that they call for, the reconciled resource's first. */
export function cacheSpecsOf(client: Client, resource: Resource, options: ControllerOptions): CacheSpec[] {
  // A transform or a table could hide what the controller needs. The next four serve all of its caches.
  const { transform, table, startAttempts, onError, signal, clock, shard, ...selectionRules } = informerRules()
  const rules = {
    reconcile: aFunction,
    ...selectionRules,
    ...{ shard, startAttempts, onError, signal, clock },
    filter: aFunction,
    owns: aList,
    watches: aList,
    concurrency: aCount,
    leaderElection: anObject,
    backoff: anObject,
    resyncMs: aDuration,
    reconcileTimeoutMs: aDuration,
    drainTimeoutMs: aDuration,
    lateWriteMs: aDuration,
    reconcileWhileStale: aBoolean,
    onReconciled: aFunction,
  }
  checkCall('controller()', client, options, rules, 'reconcile')
  if (options.shard && options.leaderElection && 'onStatus' in options.leaderElection) {
    throw invalidOption('Each shard needs a Lease of its own, so give "leaderElection" options, and not an election.')
  }

  /** Always in one order, so that equal selections are equal as JSON. */
  const selectionOf = (given: object, own?: Options): Options => {
    const names = Object.keys(selectionRules)
    const selection: Options = { ...Object.fromEntries(names.map(name => [name, given[name as never]])), ...own }
    const { fields, indexes = {} } = selection
    if (fields) selection.fields = [...fields, ...neededFields, ...Object.values(indexes).filter(isPath)]
    checkInformerOptions(selection)
    return selection
  }

  const related = (role: 'owned' | 'watched', entry: OwnedResource & Partial<WatchedResource>): CacheSpec => {
    const owner = `an entry of "${role === 'owned' ? 'owns' : 'watches'}"`
    if (entry?.['shard' as never]) {
      throw invalidOption(`Leave "shard" out of ${owner}: its objects hash by their own uids, not by their owner's.`)
    }
    const aResource: Rule = ['a resource', () => true]
    const mapRule = role === 'watched' && { map: aFunction }
    checkOptions(owner, entry, { resource: aResource, ...selectionRules, filter: aFunction, ...mapRule })
    if (role === 'watched' && !entry.map) throw invalidOption(`Give ${owner} a "map" function.`)
    // A path may name a namespace too.
    const inherits = !('namespace' in entry || 'namespaceSelector' in entry || parseResource(entry.resource).namespace)
    const { namespace = parseResource(resource).namespace, namespaceSelector } = options
    const selection = selectionOf(inherits ? { namespace, namespaceSelector, ...entry } : entry)
    const { filter, map } = entry as Pick<CacheSpec, 'filter' | 'map'>
    return { role, resource: entry.resource, selection, sharesScope: inherits, filter, map }
  }
  // `{ group, version, resource }` has a `resource` too.
  const isEntry = (owned: unknown): owned is OwnedResource => isRecord(owned) && 'resource' in owned && !owned.version
  const selection = selectionOf(options, { shard: options.shard })
  const specs: CacheSpec[] = [
    { role: 'reconciled', resource, selection, sharesScope: true, filter: options.filter },
    ...(options.owns ?? []).map(owned => related('owned', isEntry(owned) ? owned : { resource: owned })),
    ...(options.watches ?? []).map(watched => related('watched', watched)),
  ]
  for (const spec of specs) checkSelection(parseResource(spec.resource), spec.selection)
  return specs
}
