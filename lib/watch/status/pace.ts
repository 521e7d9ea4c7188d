import type { Clock } from '../../api/clock.js'

// A reader keeps up if it waits for the network at least this share of the time that it works.
const idleShare = 1 / 8
// Longer than a round trip for flow control: a stream this quiet had nothing more to send.
const caughtUpMs = 250
const tickMs = 10

/**
 * Measures whether a stream's reader keeps up. One that does has to wait for the network now and then.
 * Time spent waiting for a chunk is not enough to tell, since a handler that blocks runs inside that wait.
 */
export class Pace {
  /** When the reader was last seen with nothing left to read. */
  caughtUpAt: number
  /** When the latest chunk came. */
  arrivedAt: number

  readonly #clock: Clock
  readonly #consumer: { readonly askedAt: number }
  readonly #blockedSince: (() => number | null) | undefined
  /** The wait that it still takes to show that the reader has caught up. */
  #owedMs = 0
  #readingSince = Infinity
  /** When the event loop was first seen free during this read. */
  #tickedAt = Infinity
  #cancelTick: (() => void) | undefined

  constructor(clock: Clock, consumer: { readonly askedAt: number }, blockedSince?: () => number | null) {
    this.#blockedSince = blockedSince
    this.#clock = clock
    this.#consumer = consumer
    this.caughtUpAt = this.arrivedAt = clock.now()
  }

  /** Since when more has kept arriving than the reader has got through. Null if it keeps up. */
  get behindSince(): number | null {
    const own = this.#owedMs > 0 && this.#owed(this.#clock.now()) > 0 ? this.caughtUpAt : null
    const shared = this.#blockedSince?.() ?? null
    return shared === null ? own : Math.min(shared, own ?? shared)
  }

  /** Nothing before this moment can lie unread. */
  reset(at: number): void {
    this.caughtUpAt = this.arrivedAt = at
    this.#owedMs = 0
  }

  /** The time between two streams is neither work nor waiting. */
  streamOpened(): void {
    const now = this.#clock.now()
    if (this.#owedMs > 0) this.arrivedAt = now
    else this.reset(now)
  }

  reading(): void {
    this.#readingSince = this.#clock.now()
    this.#tickedAt = Infinity
    this.#cancelTick ??= this.#clock.setTimer(() => {
      this.#cancelTick = undefined
      this.#tickedAt = this.#clock.now()
    }, tickMs)
  }

  /** The read has ended. Only the first call counts. */
  arrived(): void {
    if (this.#readingSince === Infinity) return
    const now = this.#clock.now()
    this.#owedMs = Math.max(0, this.#owed(now))
    if (this.#owedMs === 0) this.caughtUpAt = now
    this.arrivedAt = now
    this.#readingSince = Infinity
  }

  streamClosed(): void {
    this.arrived()
    this.#cancelTick?.()
    this.#cancelTick = undefined
  }

  #owed(now: number): number {
    const idleSince = Math.min(now, Math.max(this.#readingSince, Math.min(this.#consumer.askedAt, this.#tickedAt)))
    return Math.min(this.#owedMs + (idleSince - this.arrivedAt) * idleShare, caughtUpMs) - (now - idleSince)
  }
}
