import type { Clock } from '../../api/clock.js'
import { invalidOption, type VigilError } from '../../api/errors.js'
import { defaultLimits } from '../../api/limits.js'
import { type AnyObject, type Delivered, keyOf, splitKey } from '../../api/objects.js'
import { isHopeless, retry } from '../../api/retry.js'
import { onAbort, orAbort } from '../../api/signals.js'
import type { Written } from '../../cache/types.js'
import type { Client } from '../../client/client.js'
import { parseResource, type ResolvedResource } from '../../resource/reference.js'
import type { ObjectKey } from '../../resource/writes-types.js'
import type { CacheSpec } from '../options.js'
import { Cache } from './cache.js'
import { type InformerUser, joinInformer, listAgain } from './shared-informers.js'
import { followCaches, type Listener } from './triggers.js'

type Item = Delivered<AnyObject>

export interface CachesOwner extends Omit<Listener, 'relisted'> {
  readonly client: Client
  readonly specs: readonly CacheSpec[]
  readonly clock: Clock
  readonly startAttempts: number | undefined
  readonly resyncMs: number | undefined
  /** The caches became complete, stale or current. */
  changed(): void
  /** A cache could not start, or the client was closed. */
  ended(error?: VigilError): void
}

/**
 * A controller's caches for one term. They are listed after the term has begun,
 * so they hold whatever the last leader wrote.
 */
export class Caches {
  readonly term: AbortSignal | undefined
  /** The reconciled resource's comes first. */
  readonly all: Cache[] = []
  complete = false
  /** Lists that have ended since then. */
  relists = 0
  readonly #owner: CachesOwner
  readonly #closing = new AbortController()
  #cancelResync: (() => void) | undefined

  constructor(owner: CachesOwner, term: AbortSignal | undefined) {
    this.#owner = owner
    this.term = term
    this.#open().catch((error: VigilError) => {
      if (!this.#closing.signal.aborted) owner.ended(error.code === 'VIGIL_CLOSED' ? undefined : error)
    })
  }

  /** The object to reconcile under this key. */
  find(key: string): Item | undefined {
    const { name, namespace } = splitKey(key)
    const { informer } = this.all[0]!
    return informer.covers(namespace) ? informer.get(name, namespace) : undefined
  }

  /** One key for each object, however it was named, or two reconciles of it could run at once. */
  keyOf({ name, namespace }: ObjectKey): string {
    const { resolved, spec } = this.all[0]!
    if (!resolved.namespaced) return name
    const scope = namespace || (spec.selection.namespace ?? parseResource(spec.resource).namespace)
    if (typeof scope === 'string') return keyOf(name, scope)
    throw invalidOption(`A ${resolved.kind} to reconcile needs a namespace beside its name.`)
  }

  /** Waits until each cache of that kind reflects the write, and says whether one of them then holds the object. */
  async seen(groupKind: string, written: Written & { metadata: ObjectKey }, signal: AbortSignal): Promise<boolean> {
    const { name, namespace } = written.metadata
    const holds = async ({ informer }: Cache): Promise<boolean> => {
      await informer.seen(written, { signal })
      return informer.covers(namespace) && informer.get(name, namespace) !== undefined
    }
    const caches = this.all.filter(cache => cache.groupKind === groupKind)
    // A cache that has closed needs no waiting for: the next will be listed later.
    return (await Promise.all(caches.map(cache => holds(cache).catch(() => false)))).includes(true)
  }

  close(): void {
    this.#closing.abort()
    this.#cancelResync?.()
  }

  async #open(): Promise<void> {
    const { client, specs, clock, errors, startAttempts = Number.MAX_SAFE_INTEGER } = this.#owner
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
      const everywhere = { namespace: undefined, namespaceSelector: undefined }
      const selection = { ...spec.selection, ...(!resolved.namespaced && everywhere) }
      const { informer, predatesTerm } = joinInformer(client, [spec.resource, resolved], selection, user)
      const cache = new Cache(spec, resolved, informer, clock)
      this.all.push(cache)
      await orAbort(informer.synced, signal)
      cache.statusChanged()
      const unsubscribe = informer.onStatus(({ phase }) => {
        cache.statusChanged()
        if (signal.aborted) return
        if (phase === 'stopped') this.#owner.ended()
        else this.#owner.changed()
      })
      onAbort(signal, unsubscribe)
      if (predatesTerm) await listAgain(informer, clock, signal)
    }
    await Promise.all(specs.map((spec, index) => fill(spec, resolutions[index]!)))
    signal.throwIfAborted()

    // Each subscription begins with all that is cached, and a mapping may read any cache.
    this.complete = true
    for (const unsubscribe of followCaches(this.all, { ...this.#owner, relisted: () => this.relists++ })) {
      onAbort(signal, unsubscribe)
    }
    this.#resyncLater()
    this.#owner.changed()
  }

  #resyncLater(): void {
    const { resyncMs, clock } = this.#owner
    if (!resyncMs) return
    this.#cancelResync = clock.setTimer(() => {
      // A new subscription gives them one by one, where `list()` would hold all of a packed cache decoded.
      const unsubscribe: () => void = this.all[0]!.informer.on('*', event =>
        event.type === 'SYNCED' ? unsubscribe() : this.#owner.enqueue(event.object.metadata, 'unchanged'),
      )
      this.#resyncLater()
    }, resyncMs)
  }
}
