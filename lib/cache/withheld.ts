import { onAbort } from '../api/signals.js'
import type { WatchStatus } from '../watch/types.js'
import { firstReason } from '../watch/status/reasons.js'

/** The objects whose latest state a `transform` has failed on. While there is one, the cache is behind. */
export class Withheld {
  readonly #sinceByKey = new Map<string, number>()
  readonly #listeners = new Set<() => void>()

  has(key: string): boolean {
    return this.#sinceByKey.has(key)
  }

  get isEmpty(): boolean {
    return this.#sinceByKey.size === 0
  }

  add(key: string, wallTime: number): void {
    if (this.has(key)) return
    this.#sinceByKey.set(key, wallTime)
    if (this.#sinceByKey.size === 1) this.#changed()
  }

  delete(key: string): void {
    if (this.#sinceByKey.delete(key)) this.#changed()
  }

  shownIn(status: WatchStatus): WatchStatus {
    const [since] = this.#sinceByKey.values()
    if (since === undefined) return status
    const staleSince = Math.min(since, status.staleSince ?? since)
    return { ...status, staleSince, staleReason: firstReason([status.staleReason, 'consumer']) }
  }

  /** Hears of the first to be withheld, and of each that no longer is. */
  onChange(listener: () => void): () => void {
    this.#listeners.add(listener)
    return () => void this.#listeners.delete(listener)
  }

  /** Resolves once the key is not withheld, or one of the signals has aborted. */
  async released(key: string, signals: (AbortSignal | undefined)[]): Promise<void> {
    let unsubscribes: (() => void)[] = []
    await new Promise<void>(resolve => {
      unsubscribes = [this.onChange(() => this.has(key) || resolve()), ...signals.map(each => onAbort(each, resolve))]
    })
    for (const unsubscribe of unsubscribes) unsubscribe()
  }

  #changed(): void {
    // Once the event in hand has been folded.
    queueMicrotask(() => this.#listeners.forEach(listener => listener()))
  }
}
