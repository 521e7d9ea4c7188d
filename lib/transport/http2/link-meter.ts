import type { Clock } from '../../api/clock.js'
import { longestBurstMs } from '../../api/transport.js'

/** A watch whose backlog is to be reported. */
export interface MeteredStream {
  /** How much of its body has arrived. */
  readonly receivedBytes: number
  /** Present once it has been answered. */
  readonly headers?: object
}

interface Gauge {
  readonly onBacklog: (since: number | null) => void
  /** All that the server had for it by this time has arrived. */
  caughtUpAt: number
  /** What the last marker found. */
  behind: boolean
  /** What the watch was last told. Until then it goes by what it heard of the stream before. */
  reported?: 'behind' | 'clear'
}

export interface LinkMeterOptions {
  readonly clock: Clock
  readonly intervalMs: number
  readonly streamWindowBytes: number
}

const fewBytes = 16 * 1024
const maxMarkersInFlight = 4
const patienceMs = 3000

/**
 * Measures a connection by its PINGs: the delay that the link adds, and each watch's backlog. A PING's answer queues
 * behind what the server has already sent, so a stream of which little comes before it was caught up when it left.
 */
export class LinkMeter {
  readonly #options: LinkMeterOptions
  readonly #clock: Clock
  readonly #limitMs: number
  readonly #gauges = new Map<MeteredStream, Gauge>()
  /** When each unanswered PING left, the oldest first. */
  readonly #inFlight: number[] = []
  #sentAt: number
  #lastMs: number | undefined
  #leastMs = Infinity
  #anyBehind = false
  #tickedAt = -Infinity
  #excusedUntil = -Infinity

  constructor(options: LinkMeterOptions) {
    this.#options = options
    this.#clock = options.clock
    this.#limitMs = Math.max(longestBurstMs, options.intervalMs + patienceMs)
    this.#sentAt = options.clock.now()
  }

  /** The last round trip, or the age of an unanswered PING if that is more. */
  get delayMs(): number | undefined {
    const [oldest] = this.#inFlight
    return oldest === undefined ? this.#lastMs : Math.max(this.#lastMs ?? 0, this.#clock.now() - oldest)
  }

  /** One burst must not pass for a backlog, so a marker that finds a stream behind is soon followed by another. */
  get wantsMarker(): boolean {
    if (this.#inFlight.length === 0 && this.#anyBehind) return true
    return (
      this.#inFlight.length < maxMarkersInFlight && this.#clock.now() - this.#sentAt >= this.#options.intervalMs - 1
    )
  }

  add(stream: MeteredStream, onBacklog: Gauge['onBacklog']): void {
    this.#gauges.set(stream, { onBacklog, caughtUpAt: this.#clock.now(), behind: false })
  }

  /** A server ends a stream that it cannot get its bytes out to, and the next one starts as far behind. */
  remove(stream: MeteredStream): void {
    const gauge = this.#gauges.get(stream)
    if (gauge?.behind) gauge.onBacklog(gauge.caughtUpAt)
    this.#gauges.delete(stream)
  }

  /**
   * Notes a PING, and returns what to call on its answer. `dialMs` caps the least round trip, should all be slow.
   * While streams are `held` on our account, few bytes prove nothing.
   */
  mark(dialMs: number, held: boolean): () => void {
    const sentAt = (this.#sentAt = this.#clock.now())
    const before = Array.from(this.#gauges.keys(), stream => [stream, stream.receivedBytes, stream.headers] as const)
    this.#inFlight.push(sentAt)
    return () => {
      this.#inFlight.shift()
      const roundTripMs = (this.#lastMs = this.#clock.now() - sentAt)
      const leastMs = (this.#leastMs = Math.min(this.#leastMs, roundTripMs, dialMs))
      // With no queue on the link, only its window can hold a stream back, and that lets half of it through or more.
      const isQuick = roundTripMs <= leastMs + Math.max(100, leastMs / 2)
      const allowedBytes = isQuick ? (this.#options.streamWindowBytes * 3) / 8 : fewBytes
      const caughtUp: Gauge[] = []
      this.#anyBehind = false
      for (const [stream, bytes, wasAnswered] of before) {
        const gauge = this.#gauges.get(stream)
        if (!gauge) continue
        gauge.behind = (held && gauge.behind) || stream.receivedBytes - bytes >= allowedBytes
        if (gauge.behind) this.#anyBehind = true
        else if (wasAnswered) caughtUp.push(gauge)
        else gauge.caughtUpAt = sentAt
      }
      // After a slow answer, or while another stream fills the link's queue, it would soon be reported again.
      const isClear = roundTripMs < patienceMs && (isQuick || !this.#anyBehind)
      for (const gauge of caughtUp) this.#catchUp(gauge, sentAt, isClear)
    }
  }

  /** Call several times an interval. Silence is for the heartbeat to judge. */
  tick(isReceiving: boolean): void {
    const now = this.#clock.now()
    const { intervalMs } = this.#options
    // No marker left while our own event loop was blocked.
    if (now - this.#tickedAt > Math.max(intervalMs / 2, 1000)) this.#excusedUntil = now + patienceMs / 2
    this.#tickedAt = now
    if (!isReceiving || now < this.#excusedUntil) return
    for (const gauge of this.#gauges.values()) {
      if (gauge.reported === 'behind' || now - gauge.caughtUpAt < this.#limitMs) continue
      gauge.reported = 'behind'
      gauge.onBacklog(gauge.caughtUpAt)
    }
  }

  #catchUp(gauge: Gauge, sentAt: number, isClear: boolean): void {
    gauge.caughtUpAt = sentAt
    if (gauge.reported === 'clear' || !isClear) return
    gauge.reported = 'clear'
    gauge.onBacklog(null)
  }
}
