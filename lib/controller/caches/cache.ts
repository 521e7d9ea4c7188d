import type { Clock } from '../../api/clock.js'
import type { Informer } from '../../cache/types.js'
import { parseResource, type ResolvedResource } from '../../resource/reference.js'
import { firstReason } from '../../watch/status/reasons.js'
import type { WatchStatus } from '../../watch/types.js'
import { groupKindOf } from '../helpers/owners.js'
import type { CacheSpec } from '../options.js'
import type { StaleCache } from '../types.js'

/** One of a controller's informers, and whether a reconcile may rely on it. */
export class Cache {
  readonly spec: CacheSpec
  readonly resolved: ResolvedResource
  readonly informer: Informer
  readonly label: string
  readonly groupKind: string
  readonly #clock: Clock
  #reading: { stale: StaleCache | undefined; until: number } | undefined

  constructor(spec: CacheSpec, resolved: ResolvedResource, informer: Informer, clock: Clock) {
    this.spec = spec
    this.resolved = resolved
    this.informer = informer
    this.label = parseResource(spec.resource).label
    this.groupKind = groupKindOf(resolved)
    this.#clock = clock
  }

  /** Asked before each reconcile. A status costs time for each namespace, so one of many serves for 1 ms each. */
  staleness(): StaleCache | undefined {
    const now = this.#clock.now()
    if (this.#reading && now < this.#reading.until) return this.#reading.stale
    const { status } = this.informer
    const namespaces = Object.values(status.namespaces ?? {})
    // A namespace that is joining holds up only its own objects: see `hasListed`.
    const isJoining = status.synced && status.staleReason === 'syncing' && namespaces.length > 0
    const stale = this.#staleAmong(isJoining ? namespaces.filter(({ synced }) => synced) : [status])
    this.#reading = { stale, until: now + Math.min(namespaces.length, 500) }
    return stale
  }

  statusChanged(): void {
    this.#reading = undefined
  }

  /** Each cache learns by itself that a namespace has joined or left, and meanwhile lacks the objects in it. */
  hasListed(namespace: string | undefined): boolean {
    const { spec, resolved, informer } = this
    if (!namespace || !spec.sharesScope || !spec.selection.namespaceSelector || !resolved.namespaced) return true
    return informer.statusIn(namespace)?.synced === true
  }

  #staleAmong(statuses: WatchStatus[]): StaleCache | undefined {
    const staleReason = firstReason(statuses.map(each => each.staleReason))
    if (!staleReason) return undefined
    return {
      resource: this.label,
      staleReason,
      staleSince: Math.min(...statuses.flatMap(each => each.staleSince ?? [])),
    }
  }
}
