/** A cap on how many holders are served at once. The others wait their turn. */
export class Slots {
  readonly #limit: number
  readonly #onFull: () => void
  readonly #holders = new Set<object>()
  readonly #waiting = new Map<object, () => void>()

  /** `onFull` is told when a queue forms. */
  constructor(limit: number, onFull: () => void) {
    this.#limit = limit
    this.#onFull = onFull
  }

  get held(): number {
    return this.#holders.size
  }

  get queued(): number {
    return this.#waiting.size
  }

  /** A second call by one that waits keeps its turn, and the first call never resolves. */
  async acquire(holder: object): Promise<void> {
    if (this.#holders.has(holder) || this.held < this.#limit) return void this.#holders.add(holder)
    if (this.queued === 0) this.#onFull()
    await new Promise<void>(resolve => this.#waiting.set(holder, resolve))
  }

  release(holder: object): void {
    this.#waiting.delete(holder)
    if (!this.#holders.delete(holder)) return
    for (const [first, resolve] of this.#waiting) {
      this.#waiting.delete(first)
      this.#holders.add(first)
      return resolve()
    }
  }
}
