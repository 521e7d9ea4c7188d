import { type Clock, sleep } from '../api/clock.js'
import { abortedError, type VigilError } from '../api/errors.js'
import { onAbort } from '../api/signals.js'
import type { Admission, Lister } from '../source/types.js'

interface Turn {
  readonly resource: string
  begin(): void
  isSlow?: boolean
}

// One resource can hang by itself, behind a conversion webhook or an aggregated server.
const slowAfterMs = 3000

/** Lets a client's lists go a few at a time. A 429 holds them all back, and halves how many go at once. */
export class ListAdmission implements Admission {
  readonly #maxLists: number
  readonly #underWay = new Set<Turn>()
  readonly #notBegun = new Set<Turn>()
  readonly #running = new Set<Turn>()
  #allowed: number
  #pause: { until: number; clock: Clock } | undefined

  constructor(maxLists = 8) {
    this.#maxLists = this.#allowed = maxLists
  }

  async enter(lister: Lister, signal: AbortSignal, underWay: boolean): Promise<() => void> {
    for (;;) {
      while (this.#pausedMs > 0 && !signal.aborted) await sleep(this.#pause!.clock, this.#pausedMs, signal)
      const leave = await this.#turn(lister, signal, underWay ? this.#underWay : this.#notBegun)
      if (this.#pausedMs <= 0) return leave
      leave()
    }
  }

  failed({ clock, limits }: Lister, { status, retryAfterMs = 1000, message }: VigilError): void {
    // A cache that is filling is no overload. It concerns one resource, and under a broken webhook it never ends.
    if (status?.code !== 429 || message.includes('storage is (re)initializing')) return
    const waitMs = Math.min(retryAfterMs, limits.maxRetryAfterMs)
    // Lists that were sent together are refused together, which is one sign of overload and not many.
    if (this.#pausedMs <= 0) this.#allowed = Math.max(1, this.#allowed / 2)
    if (waitMs > this.#pausedMs) this.#pause = { until: clock.now() + waitMs, clock }
  }

  get #pausedMs(): number {
    return this.#pause ? this.#pause.until - this.#pause.clock.now() : 0
  }

  #turn({ ref, clock }: Lister, signal: AbortSignal, queue: Set<Turn>): Promise<() => void> {
    return new Promise((resolve, reject) => {
      let unsubscribe = (): void => {}
      let cancelTimer: () => void
      const leave = (): void => {
        if (!this.#running.delete(turn)) return
        unsubscribe()
        cancelTimer()
        // Slowly, as TCP does: by one list for each round of them that passes.
        if (this.#pausedMs <= 0) this.#allowed = Math.min(this.#maxLists, this.#allowed + 0.25 / this.#allowed)
        this.#admit()
      }
      const turn: Turn = {
        resource: ref.label,
        begin: () => {
          cancelTimer = clock.setTimer(() => {
            turn.isSlow = true
            this.#admit()
          }, slowAfterMs)
          resolve(leave)
        },
      }
      queue.add(turn)
      unsubscribe = onAbort(signal, () => (queue.delete(turn) ? reject(abortedError(signal)) : leave()))
      this.#admit()
    })
  }

  #admit(): void {
    for (const queue of [this.#underWay, this.#notBegun]) {
      for (const turn of queue) {
        if (!this.#hasRoomFor()) return
        if (!this.#hasRoomFor(turn.resource)) continue
        queue.delete(turn)
        this.#running.add(turn)
        turn.begin()
      }
    }
  }

  /** A slow turn counts only against its own resource. */
  #hasRoomFor(resource?: string): boolean {
    let count = 1
    for (const turn of this.#running) if (!turn.isSlow || turn.resource === resource) count++
    return count <= this.#allowed
  }
}
