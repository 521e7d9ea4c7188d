import { type Clock, systemClock } from '../api/clock.js'
import { invalidOption } from '../api/errors.js'
import { done, Takers } from '../api/iteration.js'
import { aCount, aDuration, checkOptions } from '../api/options.js'
import { aClock } from './rules.js'
import { TokenBucket } from './token-bucket.js'

export interface WorkQueueOptions {
  /** A key's delay after its first failure. It doubles with each further one. Default 5. */
  baseDelayMs?: number
  /** Default 1,000,000. */
  maxDelayMs?: number
  /** Retries over all keys, once `burst` is spent. Default 10. */
  retriesPerSecond?: number
  /** Default 100. */
  burst?: number
  clock?: Clock
}

const rules = {
  baseDelayMs: aDuration,
  maxDelayMs: aDuration,
  retriesPerSecond: ['a number above 0', aDuration[1]],
  burst: aCount,
  clock: aClock,
} as const

/** While both lines have keys, one in this many comes from the slow line. */
const slowShare = 10

/** Keys, with when each came. */
class Line<Key> {
  readonly #since = new Map<Key, number>()
  // A fresh iterator for each key would rescan the holes that earlier ones left.
  #cursor: Iterator<[Key, number]> | undefined

  get size(): number {
    return this.#since.size
  }

  has(key: Key): boolean {
    return this.#since.has(key)
  }

  add(key: Key, since: number): void {
    if (!this.has(key)) this.#since.set(key, since)
  }

  delete(key: Key): void {
    if (this.#since.delete(key) && this.size === 0) this.#cursor = undefined
  }

  shift(): [Key, number] {
    const first = (this.#cursor ??= this.#since.entries()).next().value as [Key, number]
    this.delete(first[0])
    return first
  }
}

/** Keys in order of arrival. A key is queued at most once, and is with at most one worker. */
export class WorkQueue<Key = string> {
  readonly #clock: Clock
  readonly #baseDelayMs: number
  readonly #maxDelayMs: number
  readonly #bucket: TokenBucket
  #fast = new Line<Key>()
  #slow = new Line<Key>()
  #slowPassedOver = 0
  /** Keys with a worker: since when each was queued, and the line that it was added to again meanwhile. */
  readonly #processing = new Map<Key, { since: number; again?: 'fast' | 'slow' }>()
  readonly #delayed = new Map<Key, { dueAt: number; cancel: () => void }>()
  readonly #failures = new Map<Key, number>()
  readonly #takers = new Takers<Key>(() => this.#take())
  #closed = false

  constructor(options: WorkQueueOptions = {}) {
    checkOptions('a work queue', options, rules)
    this.#clock = options.clock ?? systemClock
    this.#baseDelayMs = options.baseDelayMs ?? 5
    this.#maxDelayMs = options.maxDelayMs ?? 1_000_000
    this.#bucket = new TokenBucket(options.burst ?? 100, 1000 / (options.retriesPerSecond ?? 10), this.#clock)
  }

  /** The keys that a worker could take now. */
  get size(): number {
    return this.#fast.size + this.#slow.size
  }

  /** A key that is with a worker goes to the back when that worker is done. */
  add(key: Key): void {
    if (key === undefined) throw invalidOption('A key of a work queue cannot be undefined.')
    if (this.#closed) return
    const withWorker = this.#processing.get(key)
    if (withWorker) return void (withWorker.again = 'fast')
    this.#slow.delete(key)
    this.#fast.add(key, this.#clock.now())
    this.#takers.serve()
  }

  /** @internal For a key with no change behind it. Others go ahead of it, but it does not starve. */
  addUnhurried(key: Key): void {
    if (this.#closed || this.#fast.has(key)) return
    const withWorker = this.#processing.get(key)
    if (withWorker) return void (withWorker.again ??= 'slow')
    this.#slow.add(key, this.#clock.now())
    this.#takers.serve()
  }

  /** @internal When a key that is with a worker was queued. */
  queuedAt(key: Key): number | undefined {
    return this.#processing.get(key)?.since
  }

  /** Of several delayed adds of one key, the earliest stands. */
  addAfter(key: Key, delayMs: number): void {
    if (!Number.isFinite(delayMs)) throw invalidOption('addAfter() takes a key, then a number of milliseconds.')
    if (delayMs <= 0 || key === undefined || this.#closed) return this.add(key)
    const dueAt = this.#clock.now() + delayMs
    const earlier = this.#delayed.get(key)
    if (earlier && earlier.dueAt <= dueAt) return
    earlier?.cancel()
    const cancel = this.#clock.setTimer(() => {
      this.#delayed.delete(key)
      this.add(key)
    }, delayMs)
    this.#delayed.set(key, { dueAt, cancel })
  }

  /** Counts a failure, and adds the key after its backoff. */
  addRateLimited(key: Key): void {
    if (this.#closed) return
    const failures = this.failures(key)
    this.#failures.set(key, failures + 1)
    const backoffMs = Math.min(this.#baseDelayMs * 2 ** failures, this.#maxDelayMs)
    this.addAfter(key, Math.max(backoffMs, this.#bucket.reserve()))
  }

  /** Calls of `addRateLimited` since the last `forget`. */
  failures(key: Key): number {
    return this.#failures.get(key) ?? 0
  }

  /** Resets the key's backoff. Call it on success, or the count is kept for ever. */
  forget(key: Key): void {
    this.#failures.delete(key)
  }

  /** The next key, or undefined once the queue is closed. Call `done` with it afterwards. */
  async get(): Promise<Key | undefined> {
    return (await this.#takers.next()).value
  }

  done(key: Key): void {
    const again = this.#processing.get(key)?.again
    this.#processing.delete(key)
    if (again === 'fast') this.add(key)
    else if (again) this.addUnhurried(key)
  }

  /** Drops the keys that wait, and takes no more. */
  close(): void {
    this.#closed = true
    for (const { cancel } of this.#delayed.values()) cancel()
    for (const keys of [this.#delayed, this.#failures]) keys.clear()
    this.#fast = new Line()
    this.#slow = new Line()
    this.#takers.serve()
  }

  #take(): IteratorResult<Key, undefined> | undefined {
    if (this.#closed) return done
    if (this.size === 0) return undefined
    const isSlow = this.#slow.size > 0 && (this.#fast.size === 0 || ++this.#slowPassedOver === slowShare)
    if (isSlow) this.#slowPassedOver = 0
    const [key, since] = (isSlow ? this.#slow : this.#fast).shift()
    this.#processing.set(key, { since })
    return { done: false, value: key }
  }
}
