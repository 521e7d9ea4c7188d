import type { Clock } from '../../api/clock.js'
import type { VigilError } from '../../api/errors.js'
import { done, Takers } from '../../api/iteration.js'
import type { WatchEvent } from '../types.js'
import type { Mark } from './ledger.js'

/** An event, and what the ledger held before it, so that a checkpoint can leave it out. */
export interface Posting {
  readonly event: WatchEvent
  readonly key: string | undefined
  readonly markBefore: Mark | undefined
  readonly versionBefore: string | null
  readonly syncedBefore: boolean
}

export interface OutboxSettings {
  /** With manual acknowledgement: how many events may be out, counted from the oldest that is unfinished. */
  readonly ackWindow?: number
  /** For a reader that passes events on: each counts as delivered only when `deliver` is called, or the next is asked for. */
  readonly onOffer?: (deliver: () => boolean) => void
  onFirstSync(): void
  /** An event has had to wait, where none did. */
  onBacklog(): void
}

type Result = IteratorResult<WatchEvent, undefined>

/** Hands events to the consumer one at a time. The producer posts one batch, then waits for `emptied()`. */
export class Outbox {
  delivered = 0
  syncDelivered = false
  /** When the oldest waiting event was posted. */
  waitingSince: number | null = null
  /** Since when the consumer has been waiting for an event, if it is. */
  askedAt = Infinity
  /** With manual acknowledgement, every event that was handed out. */
  readonly given: WeakSet<WatchEvent> | undefined

  readonly #clock: Clock
  readonly #settings: OutboxSettings
  readonly #takers = new Takers<WatchEvent>(() => this.#poll())
  #queue: (Posting | undefined)[] = []
  #head = 0
  /** Delivered, and still open to being left out of a checkpoint: the last two, or all from the oldest unfinished. */
  readonly #recent: Posting[] = []
  readonly #unfinished: Set<unknown> | undefined
  #inHand = false
  #offered = false
  #onEmptied: (() => void) | undefined
  #failure: VigilError | undefined
  #closed = false

  constructor(clock: Clock, settings: OutboxSettings) {
    this.#clock = clock
    this.#settings = settings
    if (!settings.ackWindow) return
    this.#unfinished = new Set()
    this.given = new WeakSet()
  }

  post(posting: Posting): void {
    this.askedAt = Infinity
    this.#queue.push(posting)
    this.#takers.serve()
    if (this.#head === this.#queue.length || this.waitingSince !== null) return
    this.waitingSince = this.#clock.now()
    this.#settings.onBacklog()
  }

  next(): Promise<Result> {
    if (!this.#closed) this.#deliverOffer()
    this.#inHand = false
    if (this.waitingSince === null) this.askedAt = this.#clock.now()
    return this.#takers.next()
  }

  ack(event: unknown): void {
    if (this.#offered && this.#queue[this.#head]!.event === event) this.#deliverOffer()
    if (!this.#unfinished?.delete(event)) return
    this.#dropFinished()
    this.#takers.serve()
  }

  /** Undefined when there is nothing to wait for, which spares the hot path a promise. */
  emptied(): Promise<void> | undefined {
    if (this.waitingSince === null || this.#closed) return undefined
    const before = this.#onEmptied
    return new Promise(resolve => (this.#onEmptied = () => (before?.(), resolve())))
  }

  /** The consumer gets the events that wait, then the error. */
  fail(error: VigilError): void {
    this.#failure = error
    this.#takers.serve()
  }

  /** Waiting events are kept, though never delivered: a checkpoint must still leave them out. */
  close(): void {
    this.#closed = true
    this.#takers.serve()
    this.#onEmptied?.()
  }

  /** The oldest posting that the consumer has not seen, or with `orInHand` has not finished with. */
  oldest(orInHand: boolean): Posting | undefined {
    return (orInHand && this.#inHand && this.#recent.at(-1)) || this.#queue[this.#head]
  }

  /** Postings that the consumer has not seen, oldest first. */
  undelivered(): Posting[] {
    return this.#queue.slice(this.#head) as Posting[]
  }

  /** All that a checkpoint must leave out, when `handled` is the last event that the consumer has finished. */
  unfinished(handled: unknown): Posting[] {
    const recent = this.#recent
    const after = recent.findIndex(posting => posting.event === handled) + 1
    const from = this.#unfinished ? 0 : after || recent.length - Number(this.#inHand)
    return [...recent.slice(from), ...this.undelivered()]
  }

  /** The events that a checkpoint can be taken after. */
  get recent(): WatchEvent[] {
    return this.#recent.map(posting => posting.event)
  }

  #poll(): Result | Promise<never> | undefined {
    if (this.#closed) return done
    this.#deliverOffer()
    const posting = this.#queue[this.#head]
    if (!posting) {
      if (!this.#failure) return undefined
      this.#closed = true
      return Promise.reject(this.#failure)
    }
    const { ackWindow = Infinity, onOffer } = this.#settings
    if (this.#recent.length >= ackWindow) return undefined
    this.#offered = true
    this.given?.add(posting.event)
    const deliver = (): boolean => {
      if (!this.#closed && this.#queue[this.#head] === posting) this.#deliverOffer()
      return !this.#closed
    }
    if (onOffer) onOffer(deliver)
    else this.#deliverOffer()
    return { done: false, value: posting.event }
  }

  #deliverOffer(): void {
    if (!this.#offered) return
    this.#offered = false
    const posting = this.#queue[this.#head]!
    const isChange = posting.event.type !== 'SYNCED'
    this.#queue[this.#head++] = undefined
    this.#inHand = true
    this.#recent.push(posting)
    if (isChange) this.#unfinished?.add(posting.event)
    this.#dropFinished()
    if (isChange) {
      this.delivered++
    } else if (!this.syncDelivered) {
      this.syncDelivered = true
      this.#settings.onFirstSync()
    }
    if (this.#head < this.#queue.length) return
    this.#queue = []
    this.#head = 0
    this.waitingSince = null
    this.#onEmptied?.()
    this.#onEmptied = undefined
  }

  #dropFinished(): void {
    const recent = this.#recent
    const unfinished = this.#unfinished
    while (unfinished ? recent[0] && !unfinished.has(recent[0].event) : recent.length > 2) recent.shift()
  }
}
