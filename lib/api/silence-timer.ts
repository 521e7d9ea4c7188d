import type { Clock } from './clock.js'

/** Fires when a wait has passed its deadline. One timer serves many waits, since it asks for the deadline anew. */
export class SilenceTimer {
  readonly #clock: Clock
  readonly #deadline: () => number | undefined
  readonly #onSilence: () => void
  #cancel: (() => void) | undefined

  /** `deadline` gives undefined while nobody waits. */
  constructor(clock: Clock, deadline: () => number | undefined, onSilence: () => void) {
    this.#clock = clock
    this.#deadline = deadline
    this.#onSilence = onSilence
  }

  /** Call when a wait begins. */
  start(): void {
    if (!this.#cancel) this.#check(false)
  }

  stop(): void {
    this.#cancel?.()
    this.#cancel = undefined
  }

  #check(ioHasRun: boolean): void {
    this.#cancel = undefined
    const leftMs = (this.#deadline() ?? Infinity) - this.#clock.now()
    if (leftMs === Infinity) return
    if (leftMs <= 0 && ioHasRun) return this.#onSilence()
    // After a blocked event loop, timers fire before the bytes that arrived meanwhile are read.
    this.#cancel = this.#clock.setTimer(() => this.#check(leftMs <= 0), Math.max(leftMs, 1))
  }
}
