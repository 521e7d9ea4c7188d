import { type Clock, sleep, systemClock } from '../api/clock.js'
import { amend, callbackError, invalidOption, type VigilError } from '../api/errors.js'
import { type AnyObject, type Delivered, keyOf, type KubeObject } from '../api/objects.js'
import { isPathSegment } from '../api/paths.js'
import { onAbort } from '../api/signals.js'
import type { Transport } from '../api/transport.js'
import type { Client } from '../client/client.js'
import type { Resource } from '../resource/reference.js'
import { shareTrimmed } from '../resource/trimmed.js'
import type { ObjectKey } from '../resource/writes-types.js'
import type { Cache } from './caches/cache.js'
import { Caches, type CachesOwner } from './caches/caches.js'
import { joinElection } from './election/shared-elections.js'
import type { Election } from './election/types.js'
import { Reporter } from '../watch/status/reporter.js'
import { controllerOf } from './helpers/owners.js'
import { cacheSpecsOf } from './options.js'
import { OwnFinalizers } from './own-finalizers.js'
import { type Outcome, Reconciliation } from './reconciliation.js'
import { type Cause, Schedule } from './schedule.js'
import type { Controller, ControllerOptions, ControllerStatus, Reconciled, StaleCache } from './types.js'
import { settlesWithin } from './waiting.js'
import type { Expectation, UnsettledNames } from './write-log.js'

const timeSliceMs = 50
const staleRecheckMs = 1000
const joiningRecheckMs = 250

/** Calls `reconcile` for each object whenever it, or something that it owns or watches, has changed. */
export function controller<T extends KubeObject = AnyObject>(
  client: Client,
  resource: Resource,
  options: ControllerOptions<T>,
): Controller {
  return new ReconcileLoop(client, resource, options as unknown as ControllerOptions)
}

/**
 * Takes one key after another from the schedule, and gives each a turn: its reconcile, then the wait until the caches
 * show what that wrote. A key has one turn at a time, and none starts unless this process leads, with current caches.
 */
class ReconcileLoop implements Controller {
  readonly done: Promise<void>

  readonly #options: ControllerOptions
  readonly #clock: Clock
  readonly #errors: Reporter
  readonly #schedule: Schedule
  readonly #finalizers: OwnFinalizers
  readonly #cachesOwner: CachesOwner
  readonly #transport: Transport
  readonly #election: Election | undefined
  readonly #leaveElection: ((release: boolean) => Promise<void>) | undefined
  readonly #active = new Map<string, Reconciliation>()
  readonly #namesByKey = new Map<string, UnsettledNames>()
  /** One for each key that is out of the queue: being reconciled, or waiting for its writes. */
  readonly #turns = new Set<Promise<void>>()
  readonly #stopped = new AbortController()
  #caches: Caches | undefined
  #keyInHand = false
  #wake: (() => void) | undefined
  #end: { error?: VigilError } | undefined
  #awaitingWrites = 0
  #reconciles = 0
  #failures = 0

  constructor(client: Client, resource: Resource, options: ControllerOptions) {
    const specs = cacheSpecsOf(client, resource, options)
    const { clock = systemClock, onError, leaderElection, startAttempts, resyncMs } = (this.#options = { ...options })
    this.#clock = clock
    const errors = (this.#errors = new Reporter(onError, client.transport.host, clock))
    this.#schedule = new Schedule({ ...options.backoff, clock }, errors)
    this.#finalizers = new OwnFinalizers(client, specs[0]!, errors, this.#stopped.signal)
    this.#cachesOwner = {
      client,
      specs,
      clock,
      errors,
      startAttempts,
      resyncMs,
      enqueue: (key, cause) => this.#enqueue(key, cause),
      departed: object => this.#departed(object),
      changed: () => this.#wake?.(),
      ended: error => this.#stop(error),
    }
    // A write may wait for discovery or a Retry-After, and the process may be frozen meanwhile.
    this.#transport = {
      limits: client.transport.limits,
      checkClock: client.transport.checkClock,
      request: request => (this.#checkTerm(), client.transport.request(request)),
    }
    shareTrimmed(client.transport, this.#transport)
    if (!leaderElection || 'onStatus' in leaderElection) this.#election = leaderElection
    else {
      const user = { clock, shard: options.shard, onError: (error: VigilError) => this.#end || errors.report(error) }
      ;[this.#election, this.#leaveElection] = joinElection(client, leaderElection, user)
    }

    const unsubscribes = [
      this.#election?.onStatus(() => this.#followElection()),
      onAbort(options.signal, () => this.#stop()),
    ]
    this.#followElection()
    this.done = this.#dispatch().then(async () => {
      await this.#drain()
      for (const unsubscribe of unsubscribes) unsubscribe?.()
      if (this.#end?.error) throw this.#end.error
    })
    this.done.catch(() => {})
  }

  get status(): ControllerStatus {
    this.#checkTerm()
    const caches = this.#caches
    const now = this.#clock.now()
    const working = caches ? (caches.complete ? 'running' : 'syncing') : 'standby'
    return {
      phase: this.#stopped.signal.aborted ? 'stopped' : this.#end ? 'draining' : working,
      leader: this.#election?.status.holder ?? null,
      staleSince: this.#longestStale(() => true)?.staleSince ?? null,
      pausedBy: this.#pausedBy(),
      queued: this.#schedule.size + Number(this.#keyInHand),
      active: [...this.#active].map(([key, { startedAt, overdue }]) => ({ key, runningMs: now - startedAt, overdue })),
      awaitingWrites: this.#awaitingWrites,
      reconciles: this.#reconciles,
      failures: this.#failures,
      lastError: this.#errors.last,
    }
  }

  enqueue(key: ObjectKey): void {
    this.#enqueue(key, 'changed')
  }

  async close(): Promise<void> {
    this.#stop()
    await this.done.catch(() => {})
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }

  #enqueue(key: ObjectKey, cause: Cause): void {
    if (!isPathSegment(key?.name) || (key.namespace && !isPathSegment(key.namespace))) {
      throw invalidOption('An object to reconcile is named by { namespace, name }.')
    }
    // Caches that are yet to come begin with every object anyway.
    if (this.#caches?.complete) this.#schedule.wake(this.#caches.keyOf(key), cause)
  }

  #departed(object: Delivered<AnyObject>): void {
    const key = keyOf(object.metadata.name, object.metadata.namespace)
    this.#schedule.forget(key)
    this.#namesByKey.delete(key)
    void this.#finalizers.checkLeft(key, object)
  }

  #stop(error?: VigilError): void {
    if (this.#end) return
    this.#end = { error: error && amend(error, { fatal: true }) }
    if (this.#end.error) this.#errors.report(this.#end.error)
    this.#schedule.close()
    this.#wake?.()
  }

  #checkTerm(): void {
    void this.#election?.signal
  }

  #followElection(): void {
    const term = this.#election?.signal
    if (this.#caches?.term?.aborted) this.#closeCaches()
    const { status, refusal } = this.#election ?? {}
    if (refusal && this.#options.startAttempts !== Infinity) this.#stop(refusal)
    if (status?.phase === 'stopped') this.#stop()
    if (!this.#caches && !this.#end && !term?.aborted) this.#caches = new Caches(this.#cachesOwner, term)
  }

  #closeCaches(): void {
    this.#caches?.close()
    this.#caches = undefined
  }

  async #dispatch(): Promise<void> {
    let sliceStart = systemClock.now()
    while (!this.#end) {
      // A key that is taken early would be reconciled twice if it changed while it waited.
      while (this.#mustWait()) await this.#changed()
      const key = await this.#schedule.next()
      this.#keyInHand = true
      // Reconciles that do no I/O would otherwise keep the lease's renewals from running.
      if (systemClock.now() - sliceStart > timeSliceMs) {
        await sleep(systemClock, 0, this.#stopped.signal)
        sliceStart = systemClock.now()
      }
      while (this.#mustWait()) await this.#changed()
      this.#keyInHand = false
      if (this.#end) return
      const turn = this.#takeTurn(key!, this.#caches!).finally(() => this.#turns.delete(turn))
      this.#turns.add(turn)
    }
  }

  #mustWait(): boolean {
    this.#checkTerm()
    if (this.#end) return false
    const { concurrency = 1 } = this.#options
    if (!this.#caches?.complete) return true
    // An overdue reconcile keeps its own object waiting, and no other.
    const busy = [...this.#active.values()].filter(({ overdue }) => !overdue).length
    return busy >= concurrency || this.#pausedBy() !== null
  }

  /** A late proof alone is no sign that a cache is behind, so it counts only where the program has set a bound. */
  #pausedBy(): StaleCache | null {
    const { reconcileWhileStale, maxLagMs } = this.#options
    if (reconcileWhileStale) return null
    return this.#longestStale(
      ({ staleReason }, { spec }) => staleReason !== 'unproven' || (maxLagMs ?? spec.selection.maxLagMs) !== undefined,
    )
  }

  #longestStale(counts: (stale: StaleCache, cache: Cache) => boolean): StaleCache | null {
    let longest: StaleCache | null = null
    for (const cache of this.#caches?.all ?? []) {
      const stale = cache.staleness()
      if (stale && counts(stale, cache) && stale.staleSince < (longest?.staleSince ?? Infinity)) longest = stale
    }
    return longest
  }

  async #changed(): Promise<void> {
    const cancel = this.#caches?.complete ? this.#clock.setTimer(() => this.#wake?.(), staleRecheckMs) : undefined
    await new Promise<void>(resolve => (this.#wake = resolve))
    cancel?.()
  }

  async #takeTurn(key: string, caches: Caches): Promise<void> {
    const schedule = this.#schedule
    const object = caches.find(key)
    if (!object) {
      this.#namesByKey.delete(key)
      return schedule.skip(key)
    }
    if (!caches.all.every(cache => cache.hasListed(object.metadata.namespace)))
      return schedule.skip(key, joiningRecheckMs)
    const names = this.#namesByKey.get(key) ?? new Map<string, string>()
    const reconciliation = new Reconciliation({
      transport: this.#transport,
      clientTransport: this.#cachesOwner.client.transport,
      closing: this.#stopped.signal,
      clock: this.#clock,
      names,
      caches,
      finalizers: this.#finalizers,
      timeoutMs: this.#options.reconcileTimeoutMs ?? 120_000,
      checkTerm: () => this.#checkTerm(),
      onOverdue: error => {
        this.#errors.report(error)
        this.#wake?.()
      },
    })
    this.#active.set(key, reconciliation)
    const { relists } = caches
    const waitedMs = reconciliation.startedAt - schedule.begin(key)
    const outcome = await reconciliation.run(key, object, this.#options.reconcile)
    this.#active.delete(key)
    this.#conclude(key, outcome, reconciliation, waitedMs)
    this.#wake?.()

    this.#awaitingWrites++
    const cached = await Promise.all(outcome.expectations.map(expectation => this.#await(expectation, names)))
    this.#awaitingWrites--
    // A relist has no event for a child that was made and deleted before it.
    const isLostChild = ({ written }: Expectation, index: number): boolean =>
      !cached[index] && controllerOf(written)?.uid === object.metadata.uid
    if (caches.relists > relists && outcome.expectations.some(isLostChild)) schedule.wake(key, 'changed')
    if (names.size > 0) this.#namesByKey.set(key, names)
    else this.#namesByKey.delete(key)
    schedule.end(key, change => outcome.expectations.some(({ made }) => made?.(change)))
  }

  #conclude(key: string, { failure, requeueAfterMs }: Outcome, run: Reconciliation, waitedMs: number): void {
    const { aborted, overdue, startedAt } = run
    this.#reconciles++
    if (failure || overdue) {
      this.#failures++
      this.#schedule.failed(key)
      // The cause of an abort has been reported already.
      if (failure && !aborted) this.#errors.report(callbackError(`reconcile of ${key}`, failure.thrown, { key }))
    } else {
      this.#schedule.succeeded(key, requeueAfterMs)
    }
    const { onReconciled } = this.#options
    if (!onReconciled) return
    const outcome = overdue ? 'timeout' : failure ? 'error' : requeueAfterMs === undefined ? 'success' : 'requeue'
    const report: Reconciled = { key, outcome, durationMs: this.#clock.now() - startedAt, waitedMs }
    this.#errors.attempt('onReconciled', () => onReconciled(report))
  }

  /** Resolves to whether the object is then cached. */
  async #await({ groupKind, written, unknownSince, isCreate }: Expectation, names: UnsettledNames): Promise<boolean> {
    const { signal } = this.#stopped
    const isCached = async (): Promise<boolean> => (await this.#caches?.seen(groupKind, written, signal)) ?? false
    if (unknownSince === undefined) return isCached()
    if (!(isCreate && (await isCached()))) {
      const { lateWriteMs = 5000 } = this.#options
      await sleep(this.#clock, Math.max(unknownSince + lateWriteMs - this.#clock.now(), 0), signal)
      if (!(await isCached())) return false
    }
    names.delete(written.metadata.name)
    return true
  }

  async #drain(): Promise<void> {
    const { drainTimeoutMs = 20_000 } = this.#options
    const finish = async (): Promise<void> => {
      while (this.#active.size > 0) await new Promise<void>(resolve => (this.#wake = resolve))
      // What is left to wait for is late writes, and caches that other controllers go on using.
      this.#closeCaches()
      await Promise.all(this.#turns)
    }
    const drained = await settlesWithin(finish(), drainTimeoutMs, this.#clock)
    for (const reconciliation of this.#active.values()) reconciliation.abandon()
    this.#closeCaches()
    this.#stopped.abort()
    // With work or writes still at large, the next leader had better wait for the lease to run out.
    await this.#leaveElection?.(drained)
  }
}
