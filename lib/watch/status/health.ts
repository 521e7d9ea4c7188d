import type { Clock } from '../../api/clock.js'
import type { VigilError, WatchPhase } from '../../api/errors.js'
import { SilenceTimer } from '../../api/silence-timer.js'
import { type Link, unguardedBoundMs } from '../../api/transport.js'
import type { Journal } from '../events/journal.js'
import type { State, Step } from '../state.js'
import type { MachineOptions, StaleReason, WatchStatus } from '../types.js'
import type { Evidence } from './evidence.js'
import type { Pace } from './pace.js'
import type { Reporter } from './reporter.js'

// A reconnect or a backlog shorter than this is part of normal running.
const graceMs = 1000

interface Observed {
  readonly options: MachineOptions
  readonly journal: Journal
  readonly evidence: Evidence
  readonly pace: Pace
  readonly reporter: Reporter
  readonly collection: { readonly clock: Clock; readonly idleTimeoutMs: number }
}

/** Keeps what `status` shows, and tells its listeners of changes. It decides nothing. */
export class Health {
  /** That of the latest transition. */
  phase: WatchPhase
  bytes = 0
  heardAt: number | null = null
  /** Since when the stream's bytes have been queued on a slow link. */
  backlogSince: number | null = null
  /** What the last stream took to open. Over HTTP/1.1 each costs a dial, which from afar outlasts the grace. */
  handshakeMs = 0

  readonly #counts = {
    reconnects: { ended: 0, goaway: 0, idle: 0, dead: 0, network: 0, refused: 0 },
    relists: { expired: 0, future: 0, stuck: 0, moved: 0, requested: 0, interval: 0 },
  }
  readonly #observed: Observed
  readonly #clock: Clock
  readonly #createdAt: number
  #state: State
  #listeners: Set<(status: WatchStatus) => void> | undefined
  #link: Link | undefined
  /** The last link's bound, which serves until the next has answered. */
  #lastBoundMs = Infinity
  #lastError: WatchStatus['lastError'] = null
  /** With no accepted stream: since when, and from when `status` says so. */
  #gap: { since: number; showAt: number } | undefined
  #wallOffset = 0
  #announcedStaleSince: number | null = null
  /** A passing staleness can reach listeners in another namespace's announcement, and its end must reach them too. */
  #shownUnannounced = false
  #cancelRecheck: (() => void) | undefined
  #expiry: SilenceTimer | undefined

  constructor(observed: Observed, state: State) {
    this.#observed = observed
    this.#state = state
    this.phase = state.place.phase
    this.#clock = observed.collection.clock
    this.#createdAt = this.#clock.now()
    this.#gap = { since: this.#createdAt, showAt: this.#createdAt }
  }

  heard(byteCount: number): void {
    this.bytes += byteCount
    this.heardAt = this.#clock.now()
  }

  linked(link: Link | undefined): void {
    this.#link = link
    this.#lastBoundMs = Infinity
    this.heard(0)
  }

  failed({ code, message }: VigilError): void {
    this.#lastError = Object.freeze({ code, message, at: this.#clock.wallTime() })
  }

  /** Sees every step, and says whether the listeners should be told. */
  observe({ state, cause, countsAs }: Step, error: VigilError | undefined): boolean {
    const { place } = state
    const before = this.#state
    const isWatching = place.phase === 'watching'
    const routine = this.phase === 'watching' && isWatching && !error
    if (cause) {
      if (countsAs) (this.#counts[countsAs] as Record<string, number>)[cause]!++
      if (error) this.failed(error)
      const now = this.#clock.now()
      this.#gap ??= { since: this.#blindSince(cause, error), showAt: now + graceMs + this.handshakeMs }
      if (!routine) this.#gap.showAt = now
      this.#lastBoundMs = this.#staleBoundMs()
      this.#link = undefined
      this.backlogSince = null
      this.phase = place.phase
    }
    this.#state = state
    const hasCaughtUp = isWatching && place.stream === 'accepted' && this.#gap !== undefined
    if (hasCaughtUp) {
      this.#gap = undefined
      this.#observed.reporter.endEpisode()
    }
    // Streams that come and go during one staleness are no news.
    const staysStale = routine && this.#announcedStaleSince !== null && !this.#isNews(this.#staleSince())
    return (
      ((Boolean(cause) || hasCaughtUp) && !staysStale) ||
      state.probeRefused !== before.probeRefused ||
      isUnguarded(state) !== isUnguarded(before)
    )
  }

  snapshot(): WatchStatus {
    const { journal, evidence } = this.#observed
    const { outbox } = journal
    const silentMs = Math.min(this.#clock.now() - (this.heardAt ?? -Infinity), this.#link?.silentMs ?? Infinity)
    const staleSince = this.#staleSince()
    this.#shownUnannounced ||= this.#isNews(staleSince)
    const isBounded = evidence.provenAt !== undefined && outbox.syncDelivered
    return Object.freeze({
      phase: this.phase,
      synced: outbox.syncDelivered,
      staleSince,
      staleReason: staleSince === null ? null : this.#staleReason(),
      staleBoundMs: this.#staleBoundMs(),
      lagBoundMs: isBounded ? evidence.boundMs : null,
      checks: Object.freeze({
        connection: this.#state.polls ? 'off' : evidence.verdict,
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
    this.#announcedStaleSince = this.#staleSince()
    this.#shownUnannounced = false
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
    this.#announcedStaleSince = status.staleSince
    this.#shownUnannounced = false
    const { reporter } = this.#observed
    for (const listener of [...this.#listeners]) reporter.attempt('onStatus listener', () => listener(status))
    this.expectChange()
  }

  /** Announces only if the staleness has changed. */
  recheck(): void {
    if (!this.#listeners?.size) return
    if (this.#shownUnannounced || this.#isNews(this.#staleSince())) this.announce()
    else this.expectChange()
  }

  /** Staleness can begin and end by time alone. Timers look out for that, but only while someone listens. */
  expectChange(): void {
    const { journal, evidence, pace } = this.#observed
    if (!this.#listeners?.size || this.#cancelRecheck || this.phase === 'stopped') return
    if (!journal.outbox.syncDelivered) return
    const isShown = this.#announcedStaleSince !== null
    const expiresAt = (): number | undefined =>
      this.#announcedStaleSince === null && evidence.provenAt !== undefined ? evidence.expiresAt : undefined
    ;(this.#expiry ??= new SilenceTimer(this.#clock, expiresAt, () => this.recheck())).start()
    const isBacklogged = journal.outbox.waitingSince !== null || pace.behindSince !== null
    if (!isBacklogged && isShown === (this.#gap !== undefined)) return
    this.#cancelRecheck = this.#clock.setTimer(() => {
      this.#cancelRecheck = undefined
      this.recheck()
    }, graceMs / 2)
  }

  /** A staleness that lasts is announced once, however its date moves on. */
  #isNews(staleSince: number | null): boolean {
    const announced = this.#announcedStaleSince
    return staleSince === null || announced === null ? staleSince !== announced : staleSince < announced - graceMs
  }

  /** How far back changes may be missing, when a stream has ended for this cause. */
  #blindSince(cause: Step['cause'], error: VigilError | undefined): number {
    const now = this.#clock.now()
    const { evidence } = this.#observed
    if (cause !== 'dead' && cause !== 'idle') return Math.min(now, this.#lagSince())
    // A connection found dead may have been so for the whole bound in force. One that was alive tells nothing.
    const wasAlive = cause === 'idle' || error?.code === 'VIGIL_STALE'
    const since = Math.max(now - this.#staleBoundMs(), this.heardAt ?? 0)
    return Math.min(since, this.#lagSince(), (wasAlive ? evidence.provenAt : undefined) ?? now)
  }

  #staleBoundMs(): number {
    const boundMs = isUnguarded(this.#state) ? unguardedBoundMs : (this.#link?.staleBoundMs ?? this.#lastBoundMs)
    return Math.min(boundMs, this.#observed.collection.idleTimeoutMs)
  }

  /** Since when a stream that is open may have lacked changes. Infinity if nothing says so. */
  #lagSince(): number {
    const { evidence, options } = this.#observed
    const { provenAt, verdict } = evidence
    const isUnproven =
      verdict === 'failing' ||
      (provenAt === undefined
        ? verdict !== 'off' && options.maxLagMs !== undefined
        : this.#clock.now() >= evidence.expiresAt)
    return Math.min(isUnproven ? (provenAt ?? this.#createdAt) : Infinity, this.backlogSince ?? Infinity)
  }

  #staleReason(): StaleReason {
    const now = this.#clock.now()
    const { journal, pace, evidence } = this.#observed
    if (!journal.outbox.syncDelivered) return 'syncing'
    if (this.#gap && now >= this.#gap.showAt) return 'disconnected'
    if (evidence.verdict === 'failing') return 'server'
    if (this.backlogSince !== null) return 'link'
    const heldSince = Math.min(journal.outbox.waitingSince ?? Infinity, pace.behindSince ?? Infinity)
    return now - heldSince >= graceMs ? 'consumer' : 'unproven'
  }

  #staleSince(): number | null {
    const now = this.#clock.now()
    const { journal, pace } = this.#observed
    const { syncDelivered, waitingSince } = journal.outbox
    let since = syncDelivered ? this.#lagSince() : this.#createdAt
    if (this.#gap && now >= this.#gap.showAt) since = Math.min(since, this.#gap.since)
    const heldSince = Math.min(waitingSince ?? Infinity, pace.behindSince ?? Infinity)
    if (now - heldSince >= graceMs) since = Math.min(since, heldSince)
    if (since === Infinity) return null

    // The two clocks are read at slightly different moments; only a real jump should move the answer.
    const offset = this.#clock.wallTime() - now
    if (Math.abs(offset - this.#wallOffset) > graceMs) this.#wallOffset = offset
    return Math.round(since + this.#wallOffset)
  }
}

function isUnguarded({ place }: State): boolean {
  return place.phase === 'watching' && place.unguarded
}
