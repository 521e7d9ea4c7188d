import type { Clock } from '../../api/clock.js'
import type { Liveness } from '../portable/exchange.js'

export interface PingSettings {
  /** How long a connection may be silent before it is sent a PING. */
  intervalMs: number
  /** How much longer it may stay silent before it counts as dead. */
  timeoutMs: number
  /** The server has complained of too many, so uploads go without. */
  unwelcome?: boolean
}

export type HeartbeatClock = Pick<Clock, 'now' | 'setTimer'>

export interface HeartbeatTarget {
  /** A count that grows whenever anything arrives. */
  received(): number
  ping(onAnswer: () => void): void
  dead(): void
  /** Whether to send a PING although bytes flow, as a marker. */
  wantsMarker?(): boolean
  /** Called with every sample, for checks of its own. */
  examine?(isReceiving: boolean): void
}

/**
 * Finds a connection that died silently. It samples a byte count, so a busy connection pays nothing per chunk.
 * A late sample counts for little: time in which this process could not listen is not the server's silence.
 */
export class Heartbeat implements Liveness {
  readonly staleBoundMs: number
  /** The last PING's round trip. */
  pingMs: number | null = null
  readonly #settings: PingSettings
  readonly #tickMs: number
  readonly #clock: HeartbeatClock
  readonly #target: HeartbeatTarget
  #received: number
  #receivedAtAnswer: number
  #sampledAt: number
  #heardAt: number
  #tickedAt = 0
  /** How long the PING under way has gone unanswered. */
  #unansweredMs: number | undefined
  #cancelTimer: (() => void) | undefined

  constructor(settings: PingSettings, clock: HeartbeatClock, target: HeartbeatTarget) {
    this.#settings = { ...settings }
    this.#clock = clock
    this.#target = target
    this.staleBoundMs = settings.intervalMs + settings.timeoutMs
    this.#tickMs = Math.min(settings.intervalMs / 4, settings.timeoutMs / 6)
    this.#received = this.#receivedAtAnswer = target.received()
    this.#sampledAt = this.#heardAt = clock.now()
  }

  get silentMs(): number {
    this.#sample()
    return this.#clock.now() - this.#heardAt
  }

  start(): void {
    if (this.#cancelTimer) return
    // A PING still unanswered stays so, or requests that each give up early would never find the link dead.
    this.#tickedAt = this.#clock.now()
    this.#tick()
  }

  stop(): void {
    this.#sample()
    this.#cancelTimer?.()
    this.#cancelTimer = undefined
  }

  /** Starts no deadline. */
  ping(onAnswer?: () => void): void {
    const sentAt = this.#clock.now()
    this.#target.ping(() => {
      this.#sample()
      this.#unansweredMs = undefined
      this.#receivedAtAnswer = this.#received
      this.#heardAt = this.#sampledAt
      this.pingMs = this.#heardAt - sentAt
      onAnswer?.()
    })
  }

  #sample(): void {
    const received = this.#target.received()
    if (received !== this.#received) {
      this.#received = received
      // The earliest that these bytes can have come, which keeps the bound.
      this.#heardAt = this.#sampledAt
      this.#unansweredMs = undefined
    }
    this.#sampledAt = this.#clock.now()
  }

  #tick(): void {
    const { intervalMs, timeoutMs } = this.#settings
    const silentMs = this.silentMs
    const now = this.#sampledAt
    const isSilent = silentMs >= intervalMs - Math.max(1, this.#tickMs / 10)
    if (this.#unansweredMs !== undefined) this.#unansweredMs += Math.min(now - this.#tickedAt, 2 * this.#tickMs)
    else if (isSilent) {
      this.#unansweredMs = 0
      this.ping()
    } else if (this.#received !== this.#receivedAtAnswer && this.#target.wantsMarker?.()) this.ping()
    this.#tickedAt = now
    const leftMs = this.#unansweredMs === undefined ? intervalMs - silentMs : timeoutMs - this.#unansweredMs
    const next = (): void => (leftMs > 0 ? this.#tick() : this.#judge())
    // Waking the process costs more than the work, so all connections tick, and mostly send their PINGs, together.
    const toTickMs = this.#tickMs * Math.round(now / this.#tickMs + 1) - now
    // Even the verdict waits a turn of the event loop, in which pending I/O runs.
    this.#cancelTimer = this.#clock.setTimer(next, Math.max(0, Math.min(leftMs, toTickMs)))
    this.#target.examine?.(!isSilent)
  }

  #judge(): void {
    this.#sample()
    if (this.#unansweredMs === undefined) this.#tick()
    else this.#target.dead()
  }
}
