import { readFailure, succeeded } from './body.js'
import type { Clock } from './clock.js'
import { abortedError, asNetworkError, VigilError } from './errors.js'
import { defaultLimits } from './limits.js'
import { onAbort } from './signals.js'
import { SilenceTimer } from './silence-timer.js'
import type { RawResponse, Transport, TransportRequest } from './transport.js'

/**
 * One stream under an idle timer. The timer runs only while the caller waits, so a slow reader is never a dead server.
 * Waits end at once on `close()` or abort, and fail with a `VigilError`, whatever the other end does.
 */
export class Guard<T> {
  /** If set, it is called in place of failing a wait that has lasted too long. */
  onIdle: (() => void) | undefined
  readonly #controller = new AbortController()
  readonly #clock: Clock
  readonly #timer: SilenceTimer
  #iterator: AsyncIterator<T> | undefined
  #waitingSince = 0
  #rejectWait: ((error: VigilError) => void) | undefined
  #unsubscribe: (() => void) | undefined
  #failure: VigilError | undefined
  #ended = false

  constructor(idleTimeoutMs: number, clock: Clock, signal?: AbortSignal) {
    this.#clock = clock
    this.#timer = new SilenceTimer(
      clock,
      () => this.#rejectWait && this.#waitingSince + idleTimeoutMs,
      () => (this.onIdle ? this.onIdle() : this.close(idleError(idleTimeoutMs))),
    )
    if (signal) this.#unsubscribe = onAbort(signal, () => this.close(abortedError(signal)))
  }

  /** Read the stream through `read()` or by iterating this object. */
  open(start: (signal: AbortSignal) => AsyncIterable<T> | Promise<AsyncIterable<T>>): Promise<void> {
    return this.#wait(async () => {
      this.#iterator = (await start(this.#controller.signal))[Symbol.asyncIterator]()
      if (this.#failure) this.#leave()
      return { value: undefined }
    })
  }

  /** The next value, or undefined at the stream's end. */
  read(): Promise<T | undefined> {
    return this.#wait(() => this.#iterator!.next())
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<T, void> {
    try {
      for (let value; (value = await this.read());) yield value
    } finally {
      this.close()
    }
  }

  /** Frees the stream and the timer. A wait under way, and any later one, fails with `reason`. */
  close(reason?: VigilError): void {
    if (this.#failure) return
    this.#failure = reason ?? new VigilError('VIGIL_CLOSED', 'The request is closed.')
    this.#timer.stop()
    this.#unsubscribe?.()
    this.#rejectWait?.(this.#failure)
    if (this.#ended) return
    this.#controller.abort(this.#failure)
    this.#leave()
  }

  #leave(): void {
    Promise.resolve(this.#iterator)
      .then(iterator => iterator?.return?.())
      .catch(() => {})
  }

  #wait<Value>(start: () => Promise<IteratorResult<Value>>): Promise<Value | undefined> {
    return new Promise((resolve, reject) => {
      if (this.#failure) return reject(this.#failure)
      this.#rejectWait = reject
      this.#waitingSince = this.#clock.now()
      this.#timer.start()
      start().then(
        result => {
          // A broken iterator must not pass for a stream that has ended.
          if (!result) return this.close(asNetworkError(new TypeError('next() gave no result.')))
          this.#rejectWait = undefined
          if (!result.done) return resolve(result.value)
          this.#ended = true
          this.close()
          resolve(undefined)
        },
        (thrown: unknown) => this.close(asNetworkError(thrown)),
      )
    })
  }
}

/** Sends a request whose body `guard` then reads. It resolves only for a success, and throws any other answer. */
export async function requestThrough(
  guard: Guard<Uint8Array>,
  transport: Pick<Transport, 'request' | 'limits'>,
  request: Omit<TransportRequest, 'signal'>,
  onAnswer?: (response: RawResponse) => void,
): Promise<RawResponse> {
  let response!: RawResponse
  await guard.open(async signal => (response = await transport.request({ ...request, signal })).body)
  onAnswer?.(response)
  if (succeeded(response)) return response
  throw await readFailure(response, guard, transport.limits ?? defaultLimits)
}

function idleError(idleTimeoutMs: number): VigilError {
  const advice = 'Check it and any proxy before it, or raise idleTimeoutMs.'
  return new VigilError('VIGIL_IDLE', `The server sent nothing for ${idleTimeoutMs} ms. ${advice}`)
}
