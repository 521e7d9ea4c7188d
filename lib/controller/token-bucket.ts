import type { Clock } from '../api/clock.js'

/** Starts full, and gains a token every `refillMs`. */
export class TokenBucket {
  readonly #burst: number
  readonly #refillMs: number
  readonly #clock: Clock
  #fullAt = -Infinity

  constructor(burst: number, refillMs: number, clock: Clock) {
    this.#burst = burst
    this.#refillMs = refillMs
    this.#clock = clock
  }

  /** Takes a token, on credit if need be, and gives the time until it is there. */
  reserve(): number {
    const waitMs = this.#waitMs()
    this.#fullAt = Math.max(this.#fullAt, this.#clock.now()) + this.#refillMs
    return waitMs
  }

  tryTake(): boolean {
    return this.#waitMs() === 0 && this.reserve() === 0
  }

  #waitMs(): number {
    return Math.max(0, this.#fullAt - this.#clock.now() - (this.#burst - 1) * this.#refillMs)
  }
}
