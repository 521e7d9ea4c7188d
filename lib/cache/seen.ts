import { type Clock, sleep } from '../api/clock.js'
import { abortedError, invalidOption } from '../api/errors.js'
import type { ObjectMeta } from '../api/objects.js'
import { aSignal, checkOptions } from '../api/options.js'
import { isPathSegment } from '../api/paths.js'
import { retry } from '../api/retry.js'
import { onAbort, orAbort } from '../api/signals.js'
import { compareVersions } from '../api/versions.js'
import { dryRuns } from '../resource/dry-runs.js'
import type { Watch } from '../watch/types.js'
import { isEventOf, type NameLookup, type Target } from './name-lookup.js'
import type { Store } from './store.js'
import type { Written } from './types.js'

const recentEvents = 256
const firstPauseMs = 50
const longestPauseMs = 1000
const quietMs = 1000
const overdueMs = 10_000

type Metadata = ObjectMeta & { deletionTimestamp?: unknown; deletionGracePeriodSeconds?: number; finalizers?: string[] }

export interface CacheView {
  readonly watch: Watch
  readonly clock: Clock
  readonly lookup: NameLookup
  readonly synced: Promise<void>
  readonly store: Pick<Store<unknown>, 'get'>
}

interface Waiter {
  readonly target: Target
  /** The states that the cache has held under this name since the call. */
  readonly held: Set<string>
  /** The state that the server had when it was asked, some time after the call. */
  read?: string
  /** No list was under way at some time after the call, so the next to end began after it. */
  nextListCounts?: boolean
  finish(error?: Error): void
}

const absent = 'absent'
const stateOf = ({ uid, resourceVersion }: ObjectMeta): string => `${uid} ${resourceVersion}`
const reaches = (version?: string | null, wanted?: string): boolean => (compareVersions(version, wanted) ?? -1) >= 0

/**
 * Decides when a cache reflects a write. The proofs, cheapest first: the write's own event; a later version;
 * the state that a read of that one name gave; a replay of that name's events; a list begun after the call.
 */
export class SeenWrites {
  readonly #cache: CacheView
  readonly #waitersByName = new Map<string, Set<Waiter>>()
  // An event often outruns the answer to its write. Each takes three slots: uid, version, and whether it deleted.
  readonly #recent: unknown[] = []
  #slot = 0
  #end: Error | undefined

  constructor(cache: CacheView) {
    this.#cache = cache
  }

  async wait(written: Written, options: { signal?: AbortSignal } = {}): Promise<void> {
    checkOptions('informer.seen()', options, { signal: aSignal })
    if (dryRuns.has(written)) throw invalidOption('informer.seen() cannot wait for a dry run, which stores nothing.')
    const target = targetOf(written)
    if (this.#end) throw this.#end
    const waiters = this.#waitersByName.get(target.name) ?? new Set()
    const over = new AbortController()
    const waiter: Waiter = { target, held: new Set(), finish: error => over.abort(error ?? null) }
    this.#waitersByName.set(target.name, waiters.add(waiter))
    const unsubscribe = onAbort(options.signal, () => waiter.finish(abortedError(options.signal!)))
    const wasDelivered = this.#wasDelivered(target)
    const proof = this.#cache.synced.then(() => (wasDelivered ? undefined : this.#prove(waiter, over.signal)))
    proof.then(() => waiter.finish(), waiter.finish)
    await new Promise<void>(resolve => onAbort(over.signal, resolve))
    unsubscribe()
    if (waiters.delete(waiter) && waiters.size === 0) this.#waitersByName.delete(target.name)
    if (over.signal.reason) throw over.signal.reason
    // A repeat of this write that changes nothing will have the same version, and no event.
    if (!wasDelivered) this.#remember(target, false)
    await orAbort(this.#cache.synced, options.signal)
  }

  /** Call for each event, in the same turn in which the cache takes it, and before a transform can change it. */
  folded(metadata: ObjectMeta, deleted: boolean): void {
    this.#remember(metadata, deleted)
    if (this.#waitersByName.size === 0) return
    for (const waiter of this.#waitersByName.get(metadata.name!) ?? []) {
      const { target, held } = waiter
      if (metadata.namespace && metadata.namespace !== this.#cache.lookup.namespaceOf(target)) continue
      const state = deleted ? absent : stateOf(metadata)
      if (held.size < recentEvents) held.add(state)
      if (isEventOf(target, metadata.uid, metadata.resourceVersion, deleted) || state === waiter.read) waiter.finish()
    }
  }

  /** A list has ended: of one namespace among several, or of the whole scope. */
  listed(namespace: string | undefined): void {
    for (const waiter of this.#waiters()) {
      const own = this.#cache.lookup.namespaceOf(waiter.target)
      if ((namespace ?? own) !== own) continue
      if (waiter.nextListCounts) waiter.finish()
      waiter.nextListCounts = true
    }
  }

  end(error: Error): void {
    this.#end = error
    for (const waiter of this.#waiters()) waiter.finish(error)
  }

  #remember({ uid, resourceVersion }: ObjectMeta, deleted: boolean): void {
    this.#recent[this.#slot] = uid
    this.#recent[this.#slot + 1] = resourceVersion
    this.#recent[this.#slot + 2] = deleted
    this.#slot = (this.#slot + 3) % (recentEvents * 3)
  }

  #waiters(): Waiter[] {
    return [...this.#waitersByName.values()].flatMap(waiters => [...waiters])
  }

  #wasDelivered(target: Target): boolean {
    const recent = this.#recent
    for (let slot = -1; (slot = recent.indexOf(target.uid, slot + 1)) >= 0;) {
      // An object that left the selector may have come back, so an old delete counts only while it is away.
      if (isEventOf(target, target.uid, recent[slot + 1], recent[slot + 2]))
        return !!target.resourceVersion || !this.#cached(target)
    }
    return false
  }

  /** Empty if a transform dropped the metadata. */
  #cached(target: Target): ObjectMeta | undefined {
    const { store, lookup } = this.#cache
    const stored = store.get(target.name, lookup.namespaceOf(target)) ?? store.get(target.name)
    return stored === undefined ? undefined : ((stored as { metadata?: ObjectMeta }).metadata ?? {})
  }

  /** Returns once the write is proved by anything but an event, or the wait is over. */
  async #prove(waiter: Waiter, signal: AbortSignal): Promise<void> {
    const { watch, clock, lookup } = this.#cache
    const { target, held } = waiter
    const namespace = lookup.namespaceOf(target)
    const cached = this.#cached(target)
    if (signal.aborted || lookup.excludes(target)) return
    if (cached && isEventOf(target, cached.uid, cached.resourceVersion, false)) return
    if (reaches(cached?.resourceVersion, target.resourceVersion)) return
    held.add(cached ? stateOf(cached) : absent)

    let version = target.resourceVersion
    // Where versions compare, an event that the selectors let through is sure to come, or to be overtaken.
    const askAt = clock.now() + (reaches(version, version) && (cached || lookup.selectsAll) ? overdueMs : 0)
    let asking: Promise<void> | undefined
    let askedAt = Infinity
    // Another try is far cheaper than the list that comes otherwise.
    const persist = <T>(call: () => Promise<T>): Promise<T> => retry(call, { clock, limits: lookup.limits }, signal)
    const ask = async (): Promise<void> => {
      try {
        const { metadata, listVersion } = await persist(() => lookup.read(target, signal))
        version ??= listVersion
        await sleep(clock, 0, signal)
        const now = this.#cached(target)
        if (metadata || !target.uid) {
          waiter.read = metadata ? stateOf(metadata) : absent
          // A state with a version comes once. Absence may also be an old one, from before the object was made.
          if (metadata ? held.has(waiter.read) : !now) return waiter.finish()
        }
        const from = !now && !metadata && watch.versionIn(namespace)
        if (from && (await persist(() => lookup.staysOutside(target, from, signal)))) return waiter.finish()
      } catch {
        // The list below needs no right or route that the watch does not need itself.
      }
      askedAt = clock.now()
    }

    // The first look comes at once, so that even a quick relist is known to have begun after the call.
    for (let pauseMs = 0; ; pauseMs = Math.min(pauseMs * 2 || firstPauseMs, longestPauseMs)) {
      // After a timer, every event that the watch has delivered is in the cache.
      await sleep(clock, pauseMs, signal)
      const delivered = watch.versionIn(namespace)
      if (signal.aborted || reaches(delivered, version) || (delivered && delivered === version)) return
      const status = namespace ? watch.statusIn(namespace) : watch.status
      if (!status) return
      const isWatching = status.phase === 'watching'
      // The phase alone does not tell: a list's `SYNCED` is held back until the stream after it is open.
      waiter.nextListCounts ||= isWatching && delivered !== null
      if (clock.now() >= askAt && (pauseMs > 0 || !target.uid)) asking ??= ask()
      const now = this.#cached(target)
      const isEventDue = now ? now.resourceVersion : waiter.read && waiter.read !== absent
      const lateMs = clock.now() - askedAt - (isEventDue ? overdueMs : quietMs)
      // The larger the cache, the longer it is worth waiting for a bookmark instead.
      if (isWatching && lateMs >= 0 && lateMs >= watch.status.objects) {
        askedAt = clock.now()
        watch.relist()
      }
    }
  }
}

function targetOf(written: Written): Target {
  const { metadata = written, gone } = Object(written) as { metadata?: Metadata; gone?: boolean }
  const { name, namespace, uid, resourceVersion, ...rest } = Object(metadata) as Metadata
  if (!isPathSegment(name) || (namespace && !isPathSegment(namespace))) {
    throw invalidOption('informer.seen() takes the result of a write, or { namespace, name }.')
  }
  // The write that removes the last finalizer deletes the object, and is answered with the version before it.
  const finalized = rest.deletionTimestamp && !rest.finalizers?.length && !rest.deletionGracePeriodSeconds
  const deleted = gone === true || finalized
  return { name: name!, namespace: namespace || undefined, uid, resourceVersion: deleted ? undefined : resourceVersion }
}
