import type { Clock } from '../../api/clock.js'
import { invalidOption, type VigilError } from '../../api/errors.js'
import { defaultLimits } from '../../api/limits.js'
import { type AnyObject, type Delivered, keyOf, splitKey } from '../../api/objects.js'
import { isHopeless, retry } from '../../api/retry.js'
import { onAbort, orAbort } from '../../api/signals.js'
import type { Informer, Written } from '../../cache/types.js'
import type { Client } from '../../client/client.js'
import { parseResource, type ResolvedResource, type Resource } from '../../resource/reference.js'
import type { ObjectKey } from '../../resource/writes-types.js'
import type { ErrorLog } from '../error-log.js'
import { controllerOf, groupKindOf } from '../helpers/owners.js'
import type { CacheSpec } from '../options.js'
import type { StaleCache } from '../types.js'
import { type InformerUser, joinInformer, listAgain } from './shared-informers.js'

type Item = Delivered<AnyObject>

export interface CachesOwner {
  readonly client: Client
  readonly specs: readonly CacheSpec[]
  readonly clock: Clock
  readonly errors: ErrorLog
  readonly startAttempts: number | undefined
  readonly maxLagMs: number | undefined
  enqueue(key: ObjectKey): void
  /** The caches became complete, stale or current. */
  changed(): void
  /** A cache could not start, or the client was closed. */
  ended(error?: VigilError): void
}

interface Cache {
  readonly spec: CacheSpec
  readonly resolved: ResolvedResource
  readonly informer: Informer
}

/**
 * A controller's caches for one term. They are listed after the term has begun,
 * so they hold whatever the last leader wrote.
 */
export class Caches {
  readonly term: AbortSignal | undefined
  complete = false
  /** Lists that have ended since then. */
  relists = 0
  readonly #owner: CachesOwner
  readonly #closing = new AbortController()
  readonly #caches: Cache[] = []

  constructor(owner: CachesOwner, term: AbortSignal | undefined) {
    this.#owner = owner
    this.term = term
    this.#open().catch((error: VigilError) => {
      if (!this.#closing.signal.aborted) owner.ended(error.code === 'VIGIL_CLOSED' ? undefined : error)
    })
  }

  /** The caches that are stale, the longest first. */
  get stale(): StaleCache[] {
    const stale = this.#caches.flatMap(({ spec, informer }) => {
      const { staleSince, staleReason } = informer.status
      return staleReason ? { resource: parseResource(spec.resource).label, staleReason, staleSince: staleSince! } : []
    })
    return stale.sort((a, b) => a.staleSince - b.staleSince)
  }

  /** The object to reconcile under this key. */
  find(key: string): Item | undefined {
    const { name, namespace } = splitKey(key)
    const { informer } = this.#caches[0]!
    return informer.covers(namespace) ? informer.get(name, namespace) : undefined
  }

  /** One key for each object, however it was named, or two reconciles of it could run at once. */
  keyOf({ name, namespace }: ObjectKey): string {
    const { resolved, spec } = this.#caches[0]!
    if (!resolved.namespaced) return name
    const scope = namespace || (spec.selection.namespace ?? parseResource(spec.resource).namespace)
    if (typeof scope === 'string') return keyOf(name, scope)
    throw invalidOption(`A ${resolved.kind} to reconcile needs a namespace beside its name.`)
  }

  owned(resource: Resource, ownerUid: string): Item[] {
    return unionOf(this.#informersOf(resource, 'owned').map(informer => informer.byIndex('owner', ownerUid)))
  }

  /** A resource may be named several times, with different selectors. Its caches are read as one. */
  viewOf(resource: Resource): Pick<Informer, 'get' | 'list'> {
    const informers = this.#informersOf(resource)
    // Where none covers the namespace, the first says so.
    const covering = (namespace: string | undefined): Informer[] => {
      const found = informers.filter(informer => informer.covers(namespace))
      return found[0] ? found : informers
    }
    return {
      get: (name, namespace) =>
        covering(splitKey(String(name)).namespace ?? namespace).reduce<Item | undefined>(
          (found, informer) => found ?? informer.get(name, namespace),
          undefined,
        ),
      list: query => unionOf(covering(query?.namespace).map(informer => informer.list(query))),
    }
  }

  /** Waits until each cache of that kind reflects the write, and says whether one of them then holds the object. */
  async seen(groupKind: string, written: Written & { metadata: ObjectKey }, signal: AbortSignal): Promise<boolean> {
    const { name, namespace } = written.metadata
    const informers = this.#caches.flatMap(cache => (groupKindOf(cache.resolved) === groupKind ? cache.informer : []))
    const holds = async (informer: Informer): Promise<boolean> => {
      await informer.seen(written, { signal })
      return informer.covers(namespace) && informer.get(name, namespace) !== undefined
    }
    // A cache that has closed needs no waiting for: the next will be listed later.
    return (await Promise.all(informers.map(informer => holds(informer).catch(() => false)))).includes(true)
  }

  close(): void {
    this.#closing.abort()
  }

  /** Those with whole objects come first. `role` narrows the search. */
  #informersOf(resource: Resource, role?: CacheSpec['role']): Informer[] {
    const labelOf = (each: Resource): string => parseResource(each).label
    const candidates = this.#caches.filter(({ spec }) => spec.role === (role ?? spec.role))
    const found = candidates.filter(({ spec }) => labelOf(spec.resource) === labelOf(resource))
    const rankOf = ({ spec }: Cache): number => (spec.selection.metadataOnly ? 1 : 0)
    if (found.length > 0) return found.sort((a, b) => rankOf(a) - rankOf(b)).map(({ informer }) => informer)
    const known = candidates.map(({ spec }) => labelOf(spec.resource)).join(', ') || 'none'
    const what = role ? 'in option "owns"' : "one of the controller's resources"
    throw invalidOption(`${labelOf(resource)} is not ${what}. Name it as it is named there: ${known}.`)
  }

  async #open(): Promise<void> {
    const { client, specs, clock, errors, maxLagMs, startAttempts = Number.MAX_SAFE_INTEGER } = this.#owner
    const { signal } = this.#closing
    const goesOn = (error: VigilError, attempt: number): boolean => {
      const isFinal = startAttempts !== Infinity && (isHopeless(error) || attempt >= startAttempts)
      if (isFinal || error.code === 'VIGIL_CLOSED') return false
      errors.report(error)
      return true
    }
    const resolveAll = (): Promise<ResolvedResource[]> =>
      orAbort(Promise.all(specs.map(spec => client.resolve(spec.resource))), signal)
    const resolutions = await retry(
      resolveAll,
      { clock, limits: client.transport.limits ?? defaultLimits },
      signal,
      goesOn,
    )
    signal.throwIfAborted()

    const user: InformerUser = { signal, term: this.term, clock, startAttempts, onError: error => errors.report(error) }
    const fill = async (spec: CacheSpec, resolved: ResolvedResource): Promise<void> => {
      const selection = { ...spec.selection, namespace: resolved.namespaced ? spec.selection.namespace : undefined }
      const { informer, predatesTerm } = joinInformer(
        client,
        [spec.resource, resolved],
        { ...selection, maxLagMs },
        user,
      )
      this.#caches.push({ spec, resolved, informer })
      await orAbort(informer.synced, signal)
      const stopped = (): void => this.#owner.ended()
      onAbort(
        signal,
        informer.onStatus(({ phase }) => signal.aborted || (phase === 'stopped' ? stopped() : this.#owner.changed())),
      )
      if (predatesTerm) await listAgain(informer, clock, signal)
    }
    await Promise.all(specs.map((spec, index) => fill(spec, resolutions[index]!)))
    signal.throwIfAborted()

    // Each subscription begins with all that is cached, and a mapping may read any cache.
    this.complete = true
    for (const cache of this.#caches) this.#follow(cache)
    this.#owner.changed()
  }

  #follow({ spec, informer }: Cache): void {
    const enqueueFor = (object: Item): void => {
      if (spec.role === 'reconciled') return this.#owner.enqueue(object.metadata)
      if (spec.role === 'watched') {
        const mapAll = (): void => [spec.map!(object) ?? []].flat().forEach(key => this.#owner.enqueue(key))
        return void this.#owner.errors.attempt(`map() of ${parseResource(spec.resource).label}`, mapAll)
      }
      const owner = controllerOf(object)
      const { resolved } = this.#caches[0]!
      if (!owner || groupKindOf(owner) !== groupKindOf(resolved)) return
      const { namespace } = object.metadata
      if (namespace || !resolved.namespaced) this.#owner.enqueue({ name: owner.name, namespace })
    }
    const unsubscribe = informer.on('*', event => {
      if (event.type === 'MODIFIED' && spec.role !== 'reconciled') enqueueFor(event.previous)
      if (event.type !== 'SYNCED') enqueueFor(event.object)
      else if (event.cause === 'relist') this.relists++
    })
    onAbort(this.#closing.signal, unsubscribe)
  }
}

/** Of several objects with one name, the first stands. */
function unionOf(lists: Item[][]): Item[] {
  if (lists.length === 1) return lists[0]!
  const byKey = new Map<string, Item>()
  for (const item of lists.flat()) {
    const key = keyOf(item.metadata.name, item.metadata.namespace)
    if (!byKey.has(key)) byKey.set(key, item)
  }
  return [...byKey.values()]
}
