import type { Clock } from '../../api/clock.js'
import type { WatchPhase } from '../../api/errors.js'
import type { Link } from '../../api/transport.js'
import type { Journal } from '../events/journal.js'
import type { Reporter } from './reporter.js'
import type { Explanation } from '../transitions.js'
import type { ReconnectCause, RelistCause, Transition, WatchStatus } from '../types.js'

// A reconnect or a backlog shorter than this is part of normal running.
const graceMs = 1000
// Longer than a round trip for flow control: a stream this quiet had nothing more to send.
const caughtUpMs = 250

/** Keeps what `status` shows, and tells its listeners of changes. */
export class Health {
  phase: WatchPhase
  readonly #reconnects: Record<ReconnectCause, number> = {
    ended: 0,
    goaway: 0,
    idle: 0,
    dead: 0,
    network: 0,
    refused: 0,
  }
  readonly #relists: Record<RelistCause, number> = {
    expired: 0,
    future: 0,
    stuck: 0,
    moved: 0,
    requested: 0,
    interval: 0,
  }

  readonly #journal: Journal
  readonly #reporter: Reporter
  readonly #clock: Clock
  readonly #idleTimeoutMs: number
  readonly #createdAt: number
  #listeners: Set<(status: WatchStatus) => void> | undefined
  #link: Link | undefined
  #boundMs: number | undefined
  #bytes = 0
  #heardAt: number | null = null
  #lastError: WatchStatus['lastError'] = null
  /** With no accepted stream: since when, and from when `status` says so. */
  #gap: { since: number; showAt: number } | undefined
  #behindSince: number | null = null
  #catchUpMs = 0
  #listenedAt = 0
  /** How long the stream's latest bytes may have lain unread. */
  #unreadMs = 0
  #wallOffset = 0
  #announcedStaleSince: number | null = null
  /** A passing staleness can reach listeners in another namespace's announcement, and its end must reach them too. */
  #shownUnannounced = false
  #cancelRecheck: (() => void) | undefined

  constructor(phase: WatchPhase, journal: Journal, reporter: Reporter, clock: Clock, idleTimeoutMs: number) {
    this.phase = phase
    this.#journal = journal
    this.#reporter = reporter
    this.#clock = clock
    this.#idleTimeoutMs = idleTimeoutMs
    this.#createdAt = clock.now()
    this.#gap = { since: this.#createdAt, showAt: this.#createdAt }
  }

  get bytes(): number {
    return this.#bytes
  }

  heard(byteCount: number): void {
    this.#bytes += byteCount
    this.#heardAt = this.#clock.now()
  }

  /** `boundMs` replaces the link's own bound, for a watch that stays on a draining connection. */
  linked(link: Link | undefined, boundMs?: number): void {
    this.#link = link
    this.#boundMs = boundMs
  }

  accepted(): void {
    this.#gap = undefined
    this.#unreadMs = 0
    this.#reporter.endEpisode()
    this.announce()
  }

  moved({ from, to, cause, error }: Transition, explanation: Explanation): void {
    this.phase = to
    if (explanation.countsAs === 'relist') this.#relists[explanation.cause]++
    if (explanation.countsAs === 'reconnect') this.#reconnects[explanation.cause]++
    if (error) this.#lastError = Object.freeze({ code: error.code, message: error.message, at: this.#clock.wallTime() })

    const now = this.#clock.now()
    // A connection found dead may have been so for the whole bound in force.
    const foundDead = cause === 'dead' || cause === 'idle'
    const since = foundDead ? Math.max(now - this.#staleBoundMs(), this.#heardAt ?? 0) : now
    const routine = from === 'watching' && to === 'watching' && !error
    this.#gap ??= { since, showAt: now + graceMs }
    if (!routine) this.#gap.showAt = now
    this.linked(undefined, this.#staleBoundMs())
  }

  /** After each wait for the consumer. It stays behind until the network has taken as long as it last did. */
  waitedForConsumer(waitMs: number): void {
    this.#behindSince ??= this.#clock.now() - waitMs
    this.#catchUpMs = Math.min(waitMs, caughtUpMs)
    this.#unreadMs += waitMs
  }

  /** After each wait for a stream. One event may take many chunks, so the waits add up. */
  waitedForNetwork(waitMs: number): void {
    this.#listenedAt = this.#clock.now()
    if (waitMs > caughtUpMs) this.#unreadMs = 0
    if ((this.#catchUpMs -= waitMs) <= 0) this.#behindSince = null
  }

  /** How long the server could have been down without our seeing a failure. */
  get unattendedMs(): number {
    return this.#unreadMs + this.#clock.now() - Math.max(this.#heardAt ?? 0, this.#listenedAt)
  }

  snapshot(): WatchStatus {
    const { outbox, size } = this.#journal
    const silences = [
      this.#heardAt === null ? Infinity : this.#clock.now() - this.#heardAt,
      this.#link?.silentMs ?? Infinity,
    ]
    const silentMs = Math.min(...silences)
    const staleSince = this.#staleSince()
    this.#shownUnannounced ||= staleSince !== this.#announcedStaleSince
    return Object.freeze({
      phase: this.phase,
      synced: outbox.syncDelivered,
      staleSince,
      staleBoundMs: this.#staleBoundMs(),
      silentMs: silentMs === Infinity ? null : Math.round(silentMs),
      lastError: this.#lastError,
      objects: size,
      events: outbox.delivered,
      bytes: this.#bytes,
      reconnects: Object.freeze({ ...this.#reconnects }),
      relists: Object.freeze({ ...this.#relists }),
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
    if (this.phase === 'stopped') this.#cancelRecheck?.()
    if (!this.#listeners?.size) return
    const status = this.snapshot()
    this.#announcedStaleSince = status.staleSince
    this.#shownUnannounced = false
    for (const listener of [...this.#listeners]) this.#reporter.attempt('onStatus listener', () => listener(status))
    this.expectChange()
  }

  /** Staleness can begin by time alone. A timer looks out for that, but only while someone listens. */
  expectChange(): void {
    if (!this.#listeners?.size || this.#cancelRecheck || this.phase === 'stopped') return
    const { syncDelivered, waitingSince } = this.#journal.outbox
    const inGrace = this.#gap !== undefined && this.#announcedStaleSince === null
    const backlogged = waitingSince !== null || (!this.#gap && this.#announcedStaleSince !== null)
    if (!syncDelivered || !(inGrace || backlogged)) return
    this.#cancelRecheck = this.#clock.setTimer(() => {
      this.#cancelRecheck = undefined
      if (!this.#shownUnannounced && this.#staleSince() === this.#announcedStaleSince) this.expectChange()
      else this.announce()
    }, graceMs / 2)
  }

  #staleBoundMs(): number {
    return Math.min(this.#boundMs ?? this.#link?.staleBoundMs ?? Infinity, this.#idleTimeoutMs)
  }

  #staleSince(): number | null {
    const now = this.#clock.now()
    const { syncDelivered, waitingSince } = this.#journal.outbox
    let since = syncDelivered ? Infinity : this.#createdAt
    if (this.#gap && now >= this.#gap.showAt) since = Math.min(since, this.#gap.since)
    const heldSince = waitingSince === null ? Infinity : (this.#behindSince ?? waitingSince)
    if (now - heldSince >= graceMs) since = Math.min(since, heldSince)
    if (since === Infinity) return null

    // The two clocks are read at slightly different moments; only a real jump should move the answer.
    const offset = this.#clock.wallTime() - now
    if (Math.abs(offset - this.#wallOffset) > graceMs) this.#wallOffset = offset
    return Math.round(since + this.#wallOffset)
  }
}
