import { setImmediate as settle } from 'node:timers/promises'

/** A `Clock` whose time moves only when a test says so. */
export class FakeClock {
  #now = 0
  #timers = new Set()

  constructor(random = () => 0.5) {
    this.random = random
  }

  now() {
    return this.#now
  }

  wallTime() {
    return Date.UTC(2030, 0, 1) + this.#now
  }

  setTimer(callback, delayMs) {
    const timer = { at: this.#now + delayMs, callback }
    this.#timers.add(timer)
    return () => void this.#timers.delete(timer)
  }

  get pendingTimers() {
    return this.#timers.size
  }

  /** Moves time on with no timer firing, as a handler that blocks the event loop does. */
  block(ms) {
    this.#now += ms
  }

  /** Moves time on, firing timers in order and letting promises settle between them. */
  async advance(ms = 0) {
    const end = this.#now + ms
    for (;;) {
      await settle()
      let first
      for (const timer of this.#timers) if (timer.at <= end && (!first || timer.at < first.at)) first = timer
      if (!first) break
      this.#timers.delete(first)
      this.#now = Math.max(this.#now, first.at)
      first.callback()
    }
    this.#now = Math.max(this.#now, end)
  }
}
