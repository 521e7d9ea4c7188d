import { VigilError } from '../api/errors.js'
import { done, Takers } from '../api/iteration.js'
import { keyOfSaved, type Saved } from './checkpoint.js'
import type { Delivery } from './state.js'
import type { LogEvent } from './types.js'

interface Batch {
  readonly uid: string
  readonly deliveries: readonly Delivery[]
  readonly postedAt: number
  /** How many have been handed over. */
  taken: number
  /** Called when the last has been handled. */
  handled(): void
}

/** Hands events to the consumer in the order posted, and keeps the place up to which each container has been handled. */
export class Outbox {
  readonly counts = { LINE: 0, GAP: 0, STARTED: 0, ENDED: 0 }
  readonly #saved: Map<string, Saved>
  readonly #takers = new Takers<LogEvent>(() => this.#poll())
  #batches: Batch[] = []
  /** Whether the consumer holds the latest event, and has not asked for the next. */
  #inHand = false
  #end: { error?: VigilError } | undefined

  constructor(saved: readonly Saved[]) {
    this.#saved = new Map(saved.map(each => [keyOfSaved(each), each]))
  }

  /** When the oldest event that the consumer has not taken was posted. */
  get waitingSince(): number | undefined {
    return this.#batches.find(({ taken, deliveries }) => taken < deliveries.length)?.postedAt
  }

  get isOver(): boolean {
    return this.#end !== undefined && this.waitingSince === undefined
  }

  post(uid: string, deliveries: readonly Delivery[], now: number): Promise<void> {
    return new Promise(handled => {
      if (!this.#end) this.#batches.push({ uid, deliveries, postedAt: now, taken: 0, handled })
      this.#takers.serve()
    })
  }

  /** Drops a container from later checkpoints, once what has been posted so far is handled. */
  forget(uid: string, container: string): void {
    const handled = (): void => void this.#saved.delete(keyOfSaved({ uid, container }))
    this.#batches.push({ uid, deliveries: [], postedAt: 0, taken: 0, handled })
    this.#takers.serve()
  }

  next(): Promise<IteratorResult<LogEvent, undefined>> {
    this.#inHand = false
    return this.#takers.next()
  }

  /** What has been posted still comes first. */
  end(error?: VigilError): void {
    this.#end ??= { error }
    this.#takers.serve()
  }

  /** What has not been taken never will be. */
  close(): void {
    const [first] = this.#batches
    this.#batches = first ? [{ ...first, deliveries: first.deliveries.slice(0, first.taken), handled() {} }] : []
    this.#end = {}
    this.#takers.serve()
  }

  saved(event: LogEvent | undefined): Saved[] {
    const saved = new Map(this.#saved)
    const [batch] = this.#batches
    const isInHand = this.#inHand && event === batch?.deliveries[batch.taken - 1]?.event
    if (event && this.#inHand && !isInHand) {
      throw new VigilError(
        'VIGIL_CHECKPOINT',
        'A checkpoint can be taken only at the event in hand, since later ones would be lost.',
      )
    }
    if (batch) record(saved, batch, batch.taken - Number(this.#inHand && !isInHand))
    return [...saved.values()]
  }

  #poll(): IteratorResult<LogEvent, undefined> | Promise<never> | undefined {
    for (let batch; (batch = this.#batches[0]);) {
      if (batch.taken < batch.deliveries.length) {
        const { event } = batch.deliveries[batch.taken++]!
        this.counts[event.type]++
        this.#inHand = true
        return { done: false, value: event }
      }
      record(this.#saved, batch, batch.taken)
      this.#batches.shift()
      this.#inHand = false
      batch.handled()
    }
    const error = this.#end?.error
    if (error) this.#end = {}
    return error ? Promise.reject(error) : this.#end && done
  }
}

function record(saved: Map<string, Saved>, { uid, deliveries }: Batch, handled: number): void {
  const { event, place } = deliveries[handled - 1] ?? {}
  if (!event || !place) return
  const { namespace, pod, container } = event
  saved.set(keyOfSaved({ uid, container }), { namespace, pod, container, uid, place })
}
