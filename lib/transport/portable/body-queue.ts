import { abortedError, VigilError } from '../../api/errors.js'

type Result = IteratorResult<Uint8Array, undefined>

/** Where a body's bytes come from. */
export interface BodyProducer {
  /** The queue has room again. */
  resume(): void
  /** Nobody will read the rest. */
  cancel(): void
}

const pauseAtBytes = 64 * 1024

/** A response body: chunks pushed by a producer and pulled by one reader, with no copy and one promise each. */
export class BodyQueue implements AsyncIterableIterator<Uint8Array> {
  readonly #producer: BodyProducer
  readonly #signal: AbortSignal | undefined
  #chunks: Uint8Array[] = []
  #queuedBytes = 0
  #paused = false
  #taken = false
  #outcome: VigilError | 'ended' | undefined
  #wait: Promise<Result> | undefined
  #resolveWait!: (result: Result | Promise<Result>) => void
  /** Told each time that the reader starts to wait. */
  onWait: (() => void) | undefined

  constructor(producer: BodyProducer, signal: AbortSignal | undefined) {
    this.#producer = producer
    this.#signal = signal
  }

  get waiting(): boolean {
    return this.#wait !== undefined
  }

  /** False asks the producer to pause until its `resume()`. */
  push(chunk: Uint8Array): boolean {
    if (this.#outcome || chunk.length === 0) return true
    if (this.#wait) {
      this.#wait = undefined
      this.#resolveWait({ done: false, value: chunk })
      return true
    }
    this.#chunks.push(chunk)
    this.#queuedBytes += chunk.length
    this.#paused = this.#queuedBytes >= pauseAtBytes
    return !this.#paused
  }

  /** Ends the body after the chunks that have arrived, or at once if the failure is the program's own wish. */
  finish(failure?: VigilError): void {
    if (this.#outcome) return
    if (failure?.code === 'VIGIL_ABORTED' || failure?.code === 'VIGIL_CLOSED') this.#chunks = []
    this.#outcome = failure ?? 'ended'
    if (!this.#wait) return
    this.#wait = undefined
    this.#resolveWait(this.next())
  }

  next(): Promise<Result> {
    if (this.#wait) return this.#wait.then(() => this.next())
    const chunk = this.#chunks.shift()
    if (chunk) {
      if (this.#signal?.aborted) {
        this.#drop(abortedError(this.#signal))
        return this.next()
      }
      this.#queuedBytes -= chunk.length
      if (this.#paused && this.#queuedBytes === 0) {
        this.#paused = false
        this.#producer.resume()
      }
      return Promise.resolve({ done: false, value: chunk })
    }
    if (this.#outcome === 'ended') return Promise.resolve({ done: true, value: undefined })
    if (this.#outcome) return Promise.reject(this.#outcome)
    this.#wait = new Promise(resolve => (this.#resolveWait = resolve))
    this.onWait?.()
    return this.#wait
  }

  return(): Promise<Result> {
    this.#taken = true
    this.finish()
    this.#drop('ended')
    return this.next()
  }

  [Symbol.asyncIterator](): this {
    if (this.#taken) throw new VigilError('VIGIL_ALREADY_CONSUMED', 'A response body can be read only once.')
    this.#taken = true
    return this
  }

  #drop(outcome: VigilError | 'ended'): void {
    this.#chunks = []
    this.#outcome = outcome
    this.#producer.cancel()
  }
}
