import type { Clock } from '../../api/clock.js'
import type { VigilError } from '../../api/errors.js'
import type { Mark } from './ledger.js'
import type { WatchEvent } from '../types.js'

/** An event, and what the ledger held before it, so that a checkpoint can leave it out. */
export interface Posting {
  readonly event: WatchEvent
  readonly key: string | undefined
  readonly markBefore: Mark | undefined
  readonly versionBefore: string | null
  readonly syncedBefore: boolean
}

type Result = IteratorResult<WatchEvent, undefined>

/** The method by which a merged watch starts a machine and reads its outbox. */
export const openOutbox = Symbol.for('kubevigil.openOutbox')

export const done = { done: true, value: undefined } as const

/** Hands events to the consumer one at a time. The producer posts one chunk's worth, then waits for `emptied()`. */
export class Outbox {
  delivered = 0
  syncDelivered = false
  /** When the oldest waiting event was posted. */
  waitingSince: number | null = null

  readonly #clock: Clock
  readonly #onFirstSync: () => void
  readonly #takers: ((result: Result | Promise<Result>) => void)[] = []
  #queue: (Posting | undefined)[] = []
  #head = 0
  #inHand: Posting | undefined
  #onEmptied: (() => void) | undefined
  #onReady: (() => void) | undefined
  #failure: VigilError | undefined
  #closed = false

  constructor(clock: Clock, onFirstSync: () => void) {
    this.#clock = clock
    this.#onFirstSync = onFirstSync
  }

  post(posting: Posting): void {
    const taker = this.#takers.shift()
    if (taker) return taker(this.#hand(posting))
    this.waitingSince ??= this.#clock.now()
    this.#queue.push(posting)
    this.#signalReady()
  }

  next(): Promise<Result> {
    this.#inHand = undefined
    if (!this.#isReady()) return new Promise(resolve => this.#takers.push(resolve))
    const result = this.poll()
    return result instanceof Error ? Promise.reject(result) : Promise.resolve(result)
  }

  /** For a reader of several outboxes: takes the event in hand, and calls back once when `poll()` may be called. */
  whenReady(listener: () => void): void {
    this.#inHand = undefined
    this.#onReady = listener
    if (this.#isReady()) this.#signalReady()
  }

  poll(): Result | VigilError {
    if (this.#closed) return done
    const posting = this.#queue[this.#head]
    if (!posting) {
      this.close()
      return this.#failure!
    }
    this.#queue[this.#head++] = undefined
    if (this.#head === this.#queue.length) this.#reset()
    return this.#hand(posting)
  }

  /** Undefined when there is nothing to wait for, which spares the hot path a promise. */
  emptied(): Promise<void> | undefined {
    if (this.waitingSince === null || this.#closed) return undefined
    return new Promise(resolve => (this.#onEmptied = resolve))
  }

  /** The consumer gets the events that wait, then the error. */
  fail(error: VigilError): void {
    this.#failure = error
    for (const taker of this.#takers.splice(0)) taker(this.next())
    this.#signalReady()
  }

  /** Waiting events are kept, though never delivered: a checkpoint must still leave them out. */
  close(): void {
    this.#closed = true
    for (const taker of this.#takers.splice(0)) taker(done)
    this.#signalReady()
    this.#onEmptied?.()
  }

  /** Postings that the consumer has not seen, oldest first. */
  undelivered(): Posting[] {
    return this.#queue.slice(this.#head) as Posting[]
  }

  /** The same, after the one in hand unless that is `handled`. */
  untaken(handled: unknown): Posting[] {
    const inHand = this.#inHand
    return inHand && inHand.event !== handled ? [inHand, ...this.undelivered()] : this.undelivered()
  }

  #isReady(): boolean {
    return this.waitingSince !== null || this.#closed || this.#failure !== undefined
  }

  #signalReady(): void {
    const listener = this.#onReady
    this.#onReady = undefined
    listener?.()
  }

  #reset(): void {
    this.#queue = []
    this.#head = 0
    this.waitingSince = null
    this.#onEmptied?.()
    this.#onEmptied = undefined
  }

  #hand(posting: Posting): Result {
    this.#inHand = posting
    if (posting.event.type !== 'SYNCED') {
      this.delivered++
    } else if (!this.syncDelivered) {
      this.syncDelivered = true
      this.#onFirstSync()
    }
    return { done: false, value: posting.event }
  }
}
