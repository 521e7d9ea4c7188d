import { type Clock, systemClock } from '../../api/clock.js'
import { alreadyConsumed, done, iteratorOver, Overlap, Takers } from '../../api/iteration.js'
import type { Host } from '../../api/transport.js'
import { checkCovered } from '../../source/coverage.js'
import { checkHonourable, checkOneAtATime, selectionOf } from '../events/checkpoint.js'
import { chunksOf, seal } from '../events/sealing.js'
import { ackWindowOf, checkAck } from '../options.js'
import type { Checkpoint, Draft, MachineOptions, SyncedEvent, Watch, WatchEvent, WatchStatus } from '../types.js'
import { Pace } from '../status/pace.js'
import { Reporter } from '../status/reporter.js'
import type { Member } from './member.js'
import { MergedStatus } from './merged-status.js'

type Result = IteratorResult<WatchEvent, undefined>

/** An event as its machine gave it, or with no member the first `SYNCED`. */
type Arrival = { member?: Member; result: Result } | { error: unknown }

interface Delivery {
  readonly member: Member | undefined
  readonly given: WatchEvent
  readonly delivered: WatchEvent
}

/**
 * One watch over several namespaces, which take turns. Each machine is read through its own `next()`, and counts an
 * event as delivered only when the consumer gets it, so its status, `has()` and checkpoint stay exact.
 */
export class MergedWatch implements Watch {
  protected readonly members = new Map<string, Member>()
  protected readonly statuses: MergedStatus

  readonly #options: MachineOptions
  readonly #takers = new Takers<WatchEvent>(() => this.#poll())
  readonly #overlap = new Overlap()
  readonly #arrivals: Arrival[] = []
  /** What the first `SYNCED` waits for: members, and with undefined the set of members itself. */
  readonly #unsynced = new Set<Member | undefined>([undefined])
  readonly #firstCauses = new Set<SyncedEvent['cause']>()
  readonly #unfinished = new Map<WatchEvent, Delivery>()
  readonly #delivered = new WeakSet<WatchEvent>()
  /** A late member's `SYNCED` that came before the first one, and follows it. */
  readonly #earlySyncs: Arrival[] = []
  /** Members that have left, and stay only until their last events are finished. */
  readonly #leaving = new Set<Member>()
  readonly #clock: Clock
  readonly #consumer = { askedAt: Infinity }
  /** A handler that blocks holds up every namespace, and each alone would take that time for waiting. */
  readonly #pace: Pace
  #recent: Delivery[] = []
  #inHand: Delivery | undefined
  #started = false
  #iterated = false
  #closed = false

  constructor(options: MachineOptions, members: Member[], host: Host | undefined) {
    this.#options = options
    const { clock = systemClock, onError } = options
    this.#clock = clock
    this.#pace = new Pace(clock, this.#consumer)
    this.statuses = new MergedStatus(this.members, clock, new Reporter(onError, host, clock, () => this.status.phase))
    for (const member of members) this.add(member)
  }

  get status(): WatchStatus {
    return this.statuses.snapshot()
  }

  onStatus(listener: (status: WatchStatus) => void): () => void {
    return this.statuses.subscribe(listener)
  }

  has(name: string, namespace?: string): boolean {
    const watched = this.fixedNamespaces
    if (namespace === undefined && watched?.length === 1) [namespace] = watched
    checkCovered('has()', namespace, watched)
    return this.members.get(namespace!)?.machine.has(name) === true
  }

  checkpoint(event?: WatchEvent): Checkpoint {
    return seal(this.#draft(event))
  }

  checkpointChunks(event?: WatchEvent): AsyncIterable<string> {
    return chunksOf(this.#draft(event), this.#clock)
  }

  ack(event: WatchEvent): void {
    checkAck(this.#options, event, this.#delivered)
    const delivery = this.#unfinished.get(event)
    this.#unfinished.delete(event)
    delivery?.member?.machine.ack(delivery.given)
    this.#dropLeavers()
    this.#takers.serve()
  }

  relist(): void {
    for (const { machine } of this.members.values()) machine.relist()
  }

  async close(): Promise<void> {
    this.#closed = true
    this.#pace.streamClosed()
    this.#takers.serve()
    await Promise.all([...this.members.values()].map(member => member.machine.close()))
    this.statuses.flush()
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }

  next(): Promise<Result> {
    if (!this.#started) {
      this.#started = true
      this.begin()
    }
    this.#consumer.askedAt = this.#clock.now()
    this.#take()
    return this.#overlap.note(this.#takers.next())
  }

  [Symbol.asyncIterator](): AsyncIterableIterator<WatchEvent> {
    if (this.#iterated) throw alreadyConsumed('watch')
    this.#iterated = true
    return iteratorOver(
      () => this.next(),
      () => this.close(),
    )
  }

  versionIn(namespace = ''): string | null {
    return this.members.get(namespace)?.machine.versionIn() ?? null
  }

  statusIn(namespace: string): WatchStatus | undefined {
    const member = this.members.get(namespace)
    if (!member || member.isEmptied) return undefined
    const { status } = member.machine
    return member.isChanging ? { ...status, synced: false } : status
  }

  protected get fixedNamespaces(): string[] | undefined {
    return [...this.members.keys()]
  }

  /** Called by the first `next()`. */
  protected begin(): void {
    for (const member of this.members.values()) this.start(member)
    this.complete()
  }

  protected add(member: Member): void {
    this.members.set(member.namespace, member)
    member.blockedSince = () => this.#pace.behindSince
    if (!member.isLate) this.#unsynced.add(member)
    // With a full window, no machine is being read, so none could say that it has ended.
    member.onClose = () => {
      if (!this.#closed && this.members.get(member.namespace) === member) void this.#end(done)
    }
    this.statuses.follow(member.machine)
  }

  protected start(member: Member): void {
    this.#leaving.delete(member)
    if (member.isStarted) return
    member.isStarted = true
    void this.#pull(member)
  }

  /** The first set of members is known. */
  protected complete(): void {
    this.arrive({ result: { done: false, value: { type: 'SYNCED', cause: 'resume' } } })
  }

  protected arrive(arrival: Arrival): void {
    this.#arrivals.push(arrival)
    this.#takers.serve()
  }

  #draft(event: WatchEvent | undefined): Draft {
    if (!this.#options.ack) checkOneAtATime(this.#overlap)
    const inHand = this.#inHand
    // Only the event in hand can still be left out, so once that is taken only the last one can be honoured.
    const [before, last] = this.#recent.map(each => each.delivered)
    if (!this.#options.ack && last) checkHonourable(event, [inHand ? before! : last, last])
    const handled = event && event === inHand?.delivered ? inHand : undefined
    const each = [...this.members.values()].map(member =>
      member.draft(member === handled?.member ? handled.given : undefined),
    )
    const { cluster = null, resource = null } = each.find(draft => draft.resource !== null) ?? {}
    const selection = each[0]?.selection ?? selectionOf(this.#options)
    // One that has joined and given nothing yet is left to join again, or its missing rights would fail the restart.
    const scopes = each
      .flatMap(draft => draft.scopes)
      .filter(scope => scope.synced || !scope.isEmpty || !this.members.get(scope.namespace!)?.isLate)
    return { cluster, resource, selection, scopes }
  }

  async #pull(member: Member): Promise<void> {
    try {
      this.arrive({ member, result: await member.machine.next() })
    } catch (error) {
      this.arrive({ error })
    }
  }

  #take(): void {
    const member = this.#inHand?.member
    this.#inHand = undefined
    if (member && !this.#closed) void this.#pull(member)
  }

  #poll(): Result | Promise<never> | undefined {
    while (!this.#closed) {
      this.#take()
      if (this.#unfinished.size >= (ackWindowOf(this.#options) ?? Infinity)) return undefined
      const arrival = this.#arrivals.shift()
      if (!arrival) return undefined
      if ('error' in arrival) return this.#end(Promise.reject(arrival.error))
      const { member, result } = arrival
      // A member that has left is closed, and its end is not ours.
      if (member && this.members.get(member.namespace) !== member) continue
      if (result.done || member?.deliver() === false) return this.#end(done)

      const given = result.value
      const delivered = this.#translate(member, given)
      this.#inHand = { member, given, delivered: delivered ?? given }
      if (!delivered) continue
      this.#recent = [...this.#recent.slice(-1), this.#inHand]
      if (this.#options.ack && given.type !== 'SYNCED') {
        this.#unfinished.set(delivered, this.#inHand)
        this.#delivered.add(delivered)
      }
      this.#startWork(delivered)
      return { done: false, value: delivered }
    }
    return done
  }

  #startWork({ type }: WatchEvent): void {
    this.#consumer.askedAt = Infinity
    this.#pace.arrived()
    // The time that a list took is no backlog.
    if (type === 'SYNCED') this.#pace.reset(this.#clock.now())
    this.#pace.reading()
  }

  #end<T>(result: T): T {
    this.#closed = true
    // Not from here: a status listener may call back in while takers are being served.
    queueMicrotask(() => void this.close())
    return result
  }

  /** Undefined for a `SYNCED` that must wait for the other namespaces, or that only ends a member. */
  #translate(member: Member | undefined, event: WatchEvent): WatchEvent | undefined {
    const wasSynced = this.#unsynced.size === 0
    if (event.type === 'ADDED' && event.initial && (wasSynced || member?.isLate)) return { ...event, initial: false }
    if (event.type !== 'SYNCED') return event
    if (member) member.isChanging = false
    if (member?.isEmptied) {
      this.#leaving.add(member)
      queueMicrotask(() => this.#dropLeavers())
    }
    if (wasSynced || member?.isLate) {
      if (member?.isEmptied) return undefined
      const value = { ...event, namespace: member?.namespace ?? event.namespace }
      if (wasSynced) return value
      return void this.#earlySyncs.push({ result: { done: false, value } })
    }
    this.#unsynced.delete(member)
    if (member) this.#firstCauses.add(event.cause)
    if (this.#unsynced.size > 0) return undefined
    this.statuses.synced()
    this.#arrivals.unshift(...this.#earlySyncs.splice(0))
    const fallback = this.#firstCauses.size > 0 ? 'resume' : 'initial'
    return {
      type: 'SYNCED',
      cause: (['initial', 'relist'] as const).find(each => this.#firstCauses.has(each)) ?? fallback,
    }
  }

  #dropLeavers(): void {
    for (const member of this.#leaving) {
      if ([...this.#unfinished.values()].some(delivery => delivery.member === member)) continue
      this.#leaving.delete(member)
      this.members.delete(member.namespace)
      this.statuses.unfollow(member.machine)
      void member.machine.close()
    }
  }
}
