import type { Clock } from '../../lib/api/clock.js'
import type { World } from './world.js'

/** Where one process runs: its clock, and the freezing of everything that would call into it. */
export class Machine implements Clock {
  pendingTimers = 0
  readonly #world: World
  readonly #skewMs: number
  #held: (() => void)[] | undefined
  /** Time spent asleep, which a steady clock does not count. */
  #sleptMs = 0

  constructor(world: World) {
    this.#world = world
    this.#skewMs = world.random.between(-3_600_000, 3_600_000)
  }

  get isFrozen(): boolean {
    return this.#held !== undefined
  }

  now(): number {
    return this.#world.timeline.now - this.#sleptMs
  }

  wallTime(): number {
    return Date.UTC(2030, 0, 1) + this.#skewMs + this.#world.timeline.now
  }

  random(): number {
    return this.#world.random.next()
  }

  setTimer(callback: () => void, delayMs: number): () => void {
    const dueAt = this.now() + delayMs
    let pending = 1
    const settle = (): void => {
      this.pendingTimers -= pending
      pending = 0
    }
    const fire = (): void => {
      if (!pending) return
      if (this.now() < dueAt - 0.001) return void this.after(dueAt - this.now(), fire)
      settle()
      callback()
    }
    this.pendingTimers++
    const cancel = this.after(delayMs, fire)
    return () => (settle(), cancel())
  }

  /** Calls into the process after the delay, or when it wakes. */
  after(delayMs: number, callback: () => void): () => void {
    const call = (): void => void (this.#held ? this.#held.push(call) : callback())
    return this.#world.timeline.after(delayMs, call)
  }

  /** On waking, timers and I/O run in any order. `asleep` is a suspended machine, and not a stopped process. */
  freeze(durationMs: number, asleep: boolean): void {
    if (this.#held) return
    const held: (() => void)[] = (this.#held = [])
    this.#world.timeline.after(durationMs, () => {
      this.#held = undefined
      if (asleep) this.#sleptMs += durationMs
      for (const call of held) this.#world.timeline.after(this.random() / 1000, call)
    })
  }
}
