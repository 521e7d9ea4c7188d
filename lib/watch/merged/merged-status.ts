import type { Clock } from '../../api/clock.js'
import type { WatchPhase } from '../../api/errors.js'
import { checkListener } from '../options.js'
import { firstReason } from '../status/reasons.js'
import type { Reporter } from '../status/reporter.js'
import type { Watch, WatchStatus } from '../types.js'
import type { Member } from './member.js'

const worstFirst: readonly WatchPhase[] = ['stopped', 'backoff', 'listing', 'relisting', 'watching']
// A status costs time for each namespace, and each namespace has changes to announce. Past this many they are batched.
const maxUnbatched = 16
const lookAgainMs = 500

/** The status of several namespaces as one, and its listeners. */
export class MergedStatus {
  readonly #members: ReadonlyMap<string, Member>
  readonly #clock: Clock
  readonly #reporter: Reporter
  readonly #listeners = new Set<(status: WatchStatus) => void>()
  /** Machines are listened to only while we are, since that costs them timers. */
  readonly #subscriptions = new Map<Watch, (() => void) | undefined>()
  /** Those whose latest announcement said stale. */
  readonly #stale = new Set<Watch>()
  /** The watch that finds the namespaces. It can be stale, but has no objects to count. */
  #leader: Watch | undefined
  /** What the members that have left had counted, so that no count goes down. */
  #departed: WatchStatus[] = []
  #synced = false
  #cancelBatch: (() => void) | undefined

  constructor(members: ReadonlyMap<string, Member>, clock: Clock, reporter: Reporter) {
    this.#members = members
    this.#clock = clock
    this.#reporter = reporter
  }

  snapshot(): WatchStatus {
    const namespaces = Object.fromEntries([...this.#members].map(([name, { machine }]) => [name, machine.status]))
    const isChanging = [...this.#members.values()].some(member => member.isChanging)
    return merge(namespaces, this.#leader?.status, this.#synced, isChanging, this.#departed)
  }

  subscribe(listener: (status: WatchStatus) => void): () => void {
    checkListener(listener)
    const own = (status: WatchStatus): void => listener(status)
    this.#listeners.add(own)
    for (const [machine, subscription] of this.#subscriptions) if (!subscription) this.follow(machine)
    return () => {
      if (!this.#listeners.delete(own) || this.#listeners.size > 0) return
      for (const [machine, unsubscribe] of this.#subscriptions) this.#subscriptions.set(machine, void unsubscribe?.())
      this.flush()
    }
  }

  lead(machine: Watch): void {
    this.follow((this.#leader = machine))
  }

  follow(machine: Watch): void {
    const note = ({ staleSince }: WatchStatus): void =>
      void (staleSince === null ? this.#stale.delete(machine) : this.#stale.add(machine))
    const isHeard = this.#listeners.size > 0
    if (isHeard) note(machine.status)
    this.#subscriptions.set(machine, isHeard ? machine.onStatus(status => (note(status), this.#changed())) : undefined)
    if (this.#synced) this.#changed()
  }

  unfollow(machine: Watch): void {
    this.#subscriptions.get(machine)?.()
    this.#subscriptions.delete(machine)
    this.#stale.delete(machine)
    this.#departed = [merge({ last: machine.status }, undefined, true, false, this.#departed)]
    this.#changed()
  }

  synced(): void {
    this.#synced = true
    if (this.#leader) queueMicrotask(() => this.#changed())
  }

  /** Announces now what a batch holds. */
  flush(): void {
    if (!this.#cancelBatch) return
    this.#cancelBatch()
    this.#cancelBatch = undefined
    this.#announce()
  }

  #changed(): void {
    const { size } = this.#members
    if (size <= maxUnbatched) this.#announce()
    else if (this.#listeners.size > 0) this.#cancelBatch ??= this.#clock.setTimer(() => this.flush(), size / 5)
  }

  #announce(): void {
    if (this.#listeners.size === 0) return
    const status = this.snapshot()
    // A machine may never announce a change that soon passes. If we have shown one, we must look again ourselves.
    if (status.phase !== 'stopped' && (status.staleSince !== null) !== this.#stale.size > 0) {
      this.#cancelBatch ??= this.#clock.setTimer(() => this.flush(), lookAgainMs)
    }
    for (const listener of [...this.#listeners]) this.#reporter.attempt('onStatus listener', () => listener(status))
  }
}

/** Counts add up, and for the rest the worst one speaks. */
function merge(
  namespaces: Record<string, WatchStatus>,
  leader: WatchStatus | undefined,
  synced: boolean,
  isChanging: boolean,
  departed: WatchStatus[],
): WatchStatus {
  const members = Object.values(namespaces)
  const all = leader ? [leader, ...members] : members
  const counted = [...members, ...departed]
  const total = (count: (status: WatchStatus) => number): number => counted.reduce((sum, each) => sum + count(each), 0)
  const totals = <Cause extends string>(
    counts: (status: WatchStatus) => Record<Cause, number>,
  ): Record<Cause, number> => {
    const causes = Object.keys(counts(all[0]!)) as Cause[]
    const sums = causes.map(cause => [cause, total(each => counts(each)[cause])])
    return Object.freeze(Object.fromEntries(sums) as Record<Cause, number>)
  }
  const finite = (value: number): number | null => (Number.isFinite(value) ? value : null)
  const worst = <T>(order: readonly T[], of: (status: WatchStatus) => T): T =>
    order.find(value => all.some(each => of(each) === value))!
  const errors = all.flatMap(each => each.lastError ?? []).sort((a, b) => b.at - a.at)
  // While a namespace joins or leaves it is stale, but only since we heard of that, so no bound holds.
  const bounds = all.map(each => each.lagBoundMs ?? Infinity)
  return Object.freeze({
    phase: worst(worstFirst, each => each.phase),
    synced,
    staleSince: finite(Math.min(...all.map(each => each.staleSince ?? Infinity))),
    staleReason: firstReason(all.map(each => each.staleReason)),
    staleBoundMs: Math.max(...all.map(each => each.staleBoundMs)),
    lagBoundMs: synced && !isChanging ? finite(Math.max(...bounds)) : null,
    checks: Object.freeze({
      connection: worst(['failing', 'off', 'passing'] as const, each => each.checks.connection),
      restore: worst(['off', 'on'] as const, each => each.checks.restore),
    }),
    silentMs: finite(Math.max(...all.map(each => each.silentMs ?? Infinity))),
    lastError: errors[0] ?? null,
    objects: total(each => each.objects),
    events: total(each => each.events),
    bytes: total(each => each.bytes),
    reconnects: totals(each => each.reconnects),
    relists: totals(each => each.relists),
    namespaces: Object.freeze(namespaces),
  })
}
