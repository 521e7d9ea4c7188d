import type { Clock } from './clock.js'
import { abortedError, messageOf, VigilError } from './errors.js'
import { onAbort } from './signals.js'
import type { RawResponse, Transport, TransportRequest } from './transport.js'

/**
 * One request under an idle timer. The timer runs only while the caller waits, so a slow reader is never a dead server.
 * Waits end at once on `close()` or abort, and fail with a `VigilError`, whatever the transport does.
 */
export class GuardedRequest {
  readonly #controller = new AbortController()
  readonly #idleTimeoutMs: number
  readonly #clock: Clock
  #chunks: AsyncIterator<Uint8Array> | undefined
  #waitingSince = 0
  #rejectWait: ((error: VigilError) => void) | undefined
  #cancelTimer: (() => void) | undefined
  #unsubscribe: (() => void) | undefined
  #failure: VigilError | undefined
  #ended = false

  constructor(idleTimeoutMs: number, clock: Clock) {
    this.#idleTimeoutMs = idleTimeoutMs
    this.#clock = clock
  }

  /** Read the response's body through `read()` or by iterating this object. */
  async open(transport: Transport, request: TransportRequest): Promise<RawResponse> {
    const { signal } = request
    if (signal) this.#unsubscribe = onAbort(signal, () => this.close(abortedError(signal)))
    return this.#wait(async () => {
      const response = await transport.request({ ...request, signal: this.#controller.signal })
      this.#chunks = response.body[Symbol.asyncIterator]()
      if (this.#failure) this.#cancelBody()
      return response
    })
  }

  /** The next chunk, or undefined at the body's end. */
  async read(): Promise<Uint8Array | undefined> {
    const result = await this.#wait(() => this.#chunks!.next())
    if (!result.done) return result.value
    this.#ended = true
    this.close()
    return undefined
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Uint8Array, void> {
    try {
      for (let chunk; (chunk = await this.read());) yield chunk
    } finally {
      this.close()
    }
  }

  /** Frees the stream and the timer. A wait under way, and any later one, fails with `reason`. */
  close(reason?: VigilError): void {
    if (this.#failure) return
    this.#failure = reason ?? new VigilError('VIGIL_CLOSED', 'The request is closed.')
    this.#cancelTimer?.()
    this.#unsubscribe?.()
    this.#rejectWait?.(this.#failure)
    if (this.#ended) return
    this.#controller.abort(this.#failure)
    this.#cancelBody()
  }

  #cancelBody(): void {
    Promise.resolve(this.#chunks)
      .then(chunks => chunks?.return?.())
      .catch(() => {})
  }

  #wait<T>(start: () => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.#failure) return reject(this.#failure)
      this.#rejectWait = reject
      this.#waitingSince = this.#clock.now()
      // One timer serves many chunks: it checks the real silence when it fires.
      this.#cancelTimer ??= this.#clock.setTimer(() => this.#check(false), this.#idleTimeoutMs)
      start().then(
        value => {
          this.#rejectWait = undefined
          resolve(value)
        },
        (thrown: unknown) => this.close(asNetworkError(thrown)),
      )
    })
  }

  #check(ioHasRun: boolean): void {
    this.#cancelTimer = undefined
    if (!this.#rejectWait) return
    const leftMs = this.#waitingSince + this.#idleTimeoutMs - this.#clock.now()
    if (leftMs > 0 || !ioHasRun) {
      // After a blocked event loop, timers fire before the bytes that arrived meanwhile are read.
      this.#cancelTimer = this.#clock.setTimer(() => this.#check(leftMs <= 0), Math.max(leftMs, 1))
    } else {
      const message = `The server sent nothing for ${this.#idleTimeoutMs} ms. Check it and any proxy before it, or raise idleTimeoutMs.`
      this.close(new VigilError('VIGIL_IDLE', message))
    }
  }
}

/** A caller's own transport may throw anything. */
export function asNetworkError(thrown: unknown): VigilError {
  if (thrown instanceof VigilError) return thrown
  return new VigilError('VIGIL_CONNECTION_LOST', `The request failed: ${messageOf(thrown)}`, { cause: thrown })
}
