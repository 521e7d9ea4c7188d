import { type Clock, sleep } from '../api/clock.js'
import { abortedError } from '../api/errors.js'
import { onAbort } from '../api/signals.js'
import type { Admission } from '../source/types.js'

/** Lets a client's lists go a few at a time. A 429 holds them all back, and halves how many go at once. */
export class ListAdmission implements Admission {
  readonly #maxLists: number
  readonly #underWay = new Set<() => void>()
  readonly #notBegun = new Set<() => void>()
  #allowed: number
  #running = 0
  #pause: { until: number; clock: Clock } | undefined

  constructor(maxLists = 8) {
    this.#maxLists = this.#allowed = maxLists
  }

  async enter(signal: AbortSignal, underWay: boolean): Promise<() => void> {
    for (;;) {
      while (this.#pausedMs > 0 && !signal.aborted) await sleep(this.#pause!.clock, this.#pausedMs, signal)
      const leave = await this.#turn(signal, underWay ? this.#underWay : this.#notBegun)
      if (this.#pausedMs <= 0) return leave
      leave()
    }
  }

  slowDown(waitMs: number, clock: Clock): void {
    // Lists that were sent together are refused together, which is one sign of overload and not many.
    if (this.#pausedMs <= 0) this.#allowed = Math.max(1, this.#allowed / 2)
    if (waitMs > this.#pausedMs) this.#pause = { until: clock.now() + waitMs, clock }
  }

  get #pausedMs(): number {
    return this.#pause ? this.#pause.until - this.#pause.clock.now() : 0
  }

  #turn(signal: AbortSignal, queue: Set<() => void>): Promise<() => void> {
    return new Promise((resolve, reject) => {
      let unsubscribe = (): void => {}
      let isOver = false
      const leave = (): void => {
        if (isOver) return
        isOver = true
        unsubscribe()
        this.#running--
        // Slowly, as TCP does: by one list for each round of them that passes.
        if (this.#pausedMs <= 0) this.#allowed = Math.min(this.#maxLists, this.#allowed + 0.25 / this.#allowed)
        this.#admit()
      }
      const begin = (): void => resolve(leave)
      queue.add(begin)
      unsubscribe = onAbort(signal, () => (queue.delete(begin) ? reject(abortedError(signal)) : leave()))
      this.#admit()
    })
  }

  #admit(): void {
    for (const queue of [this.#underWay, this.#notBegun]) {
      for (const begin of queue) {
        if (this.#running + 1 > this.#allowed) return
        queue.delete(begin)
        this.#running++
        begin()
      }
    }
  }
}
