import { setTimeout as sleep } from 'node:timers/promises'
import type { Exchange } from './exchange.js'
import type { Store } from './storage/store.js'

export type Ailment = 'store' | 'upstream' | 'cache' | 'shutdown'

interface Outage {
  ailment: Ailment
  /** It holds for the connections up to this one, in the order of their arrival. */
  lastConnection: number
  /** The newest revision that the replica's cache holds. */
  revision: number
}

const lagSampleMs = 10
const cacheWaitMs = 3000

/** Lets one server play several replicas, by making it unwell on some connections only. */
export class Replicas {
  onCacheAdvance: () => void = () => {}
  readonly #store: Store
  readonly #timers = new Set<NodeJS.Timeout>()
  readonly #held = new Set<() => void>()
  #outages: Outage[] = []

  constructor(store: Store) {
    this.#store = store
  }

  /** With `delayMs`, the cache follows the store that far behind. */
  afflict(ailment: Ailment, lastConnection: number, delayMs?: number): void {
    const stopsCache = ailment === 'store' || ailment === 'cache'
    const outage = { ailment, lastConnection, revision: stopsCache ? this.#store.revision : Infinity }
    this.#outages.push(outage)
    if (delayMs !== undefined) this.#trail(outage, delayMs)
  }

  suffers(exchange: Exchange, ailment: Ailment): boolean {
    return this.#outagesOf(exchange).some(outage => outage.ailment === ailment)
  }

  /** The newest revision that this request's watch cache knows. */
  cachedRevision(exchange: Exchange): number {
    return this.#outagesOf(exchange).reduce((least, { revision }) => Math.min(least, revision), this.#store.revision)
  }

  /** Answers the request once the store is back, unless its client has left by then. */
  holdUntilHealed({ response }: Exchange, answer: () => void): void {
    this.#held.add(answer)
    response.once('close', () => this.#held.delete(answer))
  }

  /** As a real server does before a consistent read: waits for its cache to reach the store, but not for long. */
  async awaitCache(exchange: Exchange): Promise<void> {
    const { revision } = this.#store
    const until = performance.now() + cacheWaitMs
    while (this.cachedRevision(exchange) < revision && performance.now() < until) {
      await sleep(lagSampleMs, undefined, { ref: false })
    }
  }

  heal(): void {
    this.stop()
    this.#outages = []
    this.onCacheAdvance()
    for (const answer of this.#held) answer()
    this.#held.clear()
  }

  stop(): void {
    for (const timer of this.#timers) clearInterval(timer)
    this.#timers.clear()
  }

  #outagesOf({ connection }: Exchange): Outage[] {
    return this.#outages.filter(({ lastConnection }) => connection <= lastConnection)
  }

  #trail(outage: Outage, delayMs: number): void {
    const samples: { dueAt: number; revision: number }[] = []
    const sample = (): void => {
      const now = performance.now()
      const { revision } = this.#store
      if (revision !== (samples.at(-1) ?? outage).revision) samples.push({ dueAt: now + delayMs, revision })
      const before = outage.revision
      while (samples[0] && samples[0].dueAt <= now) outage.revision = samples.shift()!.revision
      if (outage.revision !== before) this.onCacheAdvance()
    }
    this.#timers.add(setInterval(sample, lagSampleMs))
  }
}
