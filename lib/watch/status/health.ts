import type { Clock } from '../../api/clock.js'
import type { VigilError, WatchPhase } from '../../api/errors.js'
import { SilenceTimer } from '../../api/silence-timer.js'
import { type Link, unguardedBoundMs } from '../../api/transport.js'
import type { Journal } from '../events/journal.js'
import type { FreshnessDriver } from '../freshness/driver.js'
import { graceMs, provenAt, stalenessOf } from '../freshness/rules.js'
import type { State, Step } from '../state.js'
import type { WatchStatus } from '../types.js'
import type { Reporter } from './reporter.js'

interface Observed {
  readonly journal: Journal
  readonly freshness: FreshnessDriver
  readonly reporter: Reporter
  readonly collection: { readonly clock: Clock; readonly idleTimeoutMs: number }
}

type Staleness = Pick<WatchStatus, 'staleSince' | 'staleReason'>

/** Keeps the counts that `status` shows, and tells its listeners of changes. `freshness/rules.ts` decides. */
export class Health {
  /** That of the latest transition. */
  phase: WatchPhase
  bytes = 0
  heardAt: number | null = null
  /** What the last stream took to open. Over HTTP/1.1 each costs a dial, which from afar outlasts the grace. */
  handshakeMs = 0

  readonly #counts = {
    reconnects: { ended: 0, goaway: 0, idle: 0, dead: 0, network: 0, refused: 0 },
    relists: { expired: 0, future: 0, stuck: 0, moved: 0, requested: 0, interval: 0 },
  }
  readonly #observed: Observed
  readonly #clock: Clock
  readonly #wallOffset: number
  #state: State
  #listeners: Set<(status: WatchStatus) => void> | undefined
  #link: Link | undefined
  /** The last link's bound, which serves until the next has answered. */
  #lastBoundMs = Infinity
  #lastError: WatchStatus['lastError'] = null
  #announced: Staleness = { staleSince: null, staleReason: null }
  #cancelRecheck: (() => void) | undefined
  #expiry: SilenceTimer | undefined

  constructor(observed: Observed, state: State) {
    this.#observed = observed
    this.#state = state
    this.phase = state.place.phase
    this.#clock = observed.collection.clock
    this.#wallOffset = this.#clock.wallTime() - this.#clock.now()
  }

  get staleBoundMs(): number {
    const boundMs = isUnguarded(this.#state) ? unguardedBoundMs : (this.#link?.staleBoundMs ?? this.#lastBoundMs)
    return Math.min(boundMs, this.#observed.collection.idleTimeoutMs)
  }

  heard(byteCount: number): void {
    this.bytes += byteCount
    this.heardAt = this.#clock.now()
  }

  linked(link: Link | undefined, handshakeMs = this.handshakeMs): void {
    this.#link = link
    this.#lastBoundMs = Infinity
    this.handshakeMs = handshakeMs
    this.heard(0)
  }

  failed({ code, message }: VigilError): void {
    this.#lastError = Object.freeze({ code, message, at: this.#clock.wallTime() })
  }

  /** Sees every step, and says whether the listeners should be told. */
  observe({ state, cause, countsAs }: Step, error: VigilError | undefined, hasCaughtUp: boolean): boolean {
    const before = this.#state
    const isRoutine = this.phase === 'watching' && state.place.phase === 'watching' && !error
    if (cause) {
      if (countsAs) (this.#counts[countsAs] as Record<string, number>)[cause]!++
      if (error) this.failed(error)
      this.#lastBoundMs = this.staleBoundMs
      this.#link = undefined
      this.phase = state.place.phase
    }
    this.#state = state
    // Streams that come and go during one staleness are no news.
    const staysStale = isRoutine && this.#announced.staleSince !== null && !this.#hasNews()
    return (
      ((Boolean(cause) || hasCaughtUp) && !staysStale) ||
      state.probeRefused !== before.probeRefused ||
      isUnguarded(state) !== isUnguarded(before)
    )
  }

  snapshot(): WatchStatus {
    const { journal, freshness } = this.#observed
    const { outbox } = journal
    const { state } = freshness
    const silentMs = Math.min(this.#clock.now() - (this.heardAt ?? -Infinity), this.#link?.silentMs ?? Infinity)
    return Object.freeze({
      phase: this.phase,
      synced: outbox.syncDelivered,
      ...this.#staleness(),
      staleBoundMs: this.staleBoundMs,
      lagBoundMs: outbox.syncDelivered && this.#expiresAt() !== undefined ? state.boundMs : null,
      checks: Object.freeze({
        connection: this.#state.polls ? 'off' : state.verdict,
        restore: this.#state.probeRefused ? 'off' : 'on',
      }),
      silentMs: silentMs === Infinity ? null : Math.round(silentMs),
      lastError: this.#lastError,
      objects: journal.size,
      events: outbox.delivered,
      bytes: this.bytes,
      reconnects: Object.freeze({ ...this.#counts.reconnects }),
      relists: Object.freeze({ ...this.#counts.relists }),
    })
  }

  subscribe(listener: (status: WatchStatus) => void): () => void {
    const own = (status: WatchStatus): void => listener(status)
    const listeners = (this.#listeners ??= new Set()).add(own)
    this.#announced = this.#staleness()
    this.expectChange()
    return () => void listeners.delete(own)
  }

  announce(): void {
    if (this.phase === 'stopped') {
      this.#cancelRecheck?.()
      this.#expiry?.stop()
    }
    if (!this.#listeners?.size) return
    const status = this.snapshot()
    this.#announced = { staleSince: status.staleSince, staleReason: status.staleReason }
    const { reporter } = this.#observed
    for (const listener of [...this.#listeners]) reporter.attempt('onStatus listener', () => listener(status))
    this.expectChange()
  }

  /** Announces only if the staleness has changed. */
  recheck(): void {
    if (this.#listeners?.size && this.#hasNews()) this.announce()
    else this.expectChange()
  }

  /** Staleness can begin and end by time alone. Timers look out for that, but only while someone listens. */
  expectChange(): void {
    const { journal, freshness } = this.#observed
    if (!this.#listeners?.size || this.#cancelRecheck || this.phase === 'stopped') return
    if (!journal.outbox.syncDelivered) return
    const expiresAt = (): number | undefined => (this.#announced.staleReason ? undefined : this.#expiresAt())
    ;(this.#expiry ??= new SilenceTimer(this.#clock, expiresAt, () => this.recheck())).start()
    const { gap, linkBehindSince } = freshness.state
    const { staleReason } = this.#announced
    const isSteady = gap
      ? staleReason === 'disconnected'
      : !staleReason && linkBehindSince === null && freshness.readings().heldSince === Infinity
    if (isSteady) return
    this.#cancelRecheck = this.#clock.setTimer(() => {
      this.#cancelRecheck = undefined
      this.recheck()
    }, graceMs / 2)
  }

  #expiresAt(): number | undefined {
    const { freshness } = this.#observed
    const proof = provenAt(freshness.state, freshness.readings())
    return proof === undefined ? undefined : proof + freshness.state.boundMs
  }

  /** A staleness that lasts is announced once for each reason, however its date moves on. */
  #hasNews(): boolean {
    const { staleSince, staleReason } = this.#staleness()
    return staleReason !== this.#announced.staleReason || staleSince! < this.#announced.staleSince! - graceMs
  }

  #staleness(): Staleness {
    const { freshness } = this.#observed
    const readings = freshness.readings()
    const staleness = stalenessOf(freshness.state, readings)
    if (!staleness) return { staleSince: null, staleReason: null }
    // The two clocks are read at slightly different moments; only a real jump should move the answer.
    const jumpMs = this.#clock.wallTime() - readings.now - this.#wallOffset
    const offset = this.#wallOffset + (Math.abs(jumpMs) > graceMs ? Math.round(jumpMs / 100) * 100 : 0)
    return { staleSince: Math.round(staleness.since + offset), staleReason: staleness.reason }
  }
}

function isUnguarded({ place }: State): boolean {
  return place.phase === 'watching' && place.unguarded
}
