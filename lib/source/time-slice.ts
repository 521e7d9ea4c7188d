import type { Clock } from '../api/clock.js'

const longestSliceMs = 5

/**
 * Says when a reader should let timers and other sockets run. Waiting for a chunk does not let them:
 * one wake-up of a socket can bring megabytes, which would all be parsed before the event loop went on.
 */
export class TimeSlice {
  readonly #clock: Clock
  #workingSince: number | undefined
  #workedMs = 0

  constructor(clock: Clock) {
    this.#clock = clock
  }

  startWork(at = this.#clock.now()): void {
    this.#workingSince = at
  }

  stopWork(): void {
    if (this.#workingSince !== undefined) this.#workedMs += this.#clock.now() - this.#workingSince
    this.#workingSince = undefined
  }

  /** True when it is time to wait for a timer, which starts the next slice. */
  endIfLong(): boolean {
    if (this.#workedMs < longestSliceMs) return false
    this.#workedMs = 0
    return true
  }
}
