import type { Clock } from '../api/clock.js'
import { type ErrorCode, messageOf, VigilError } from '../api/errors.js'
import type { Host } from '../api/transport.js'
import type { WatchStatus } from '../watch/types.js'

const warnEveryMs = 30_000

/** Keeps the last error and tells `onError`. With no `onError` it warns, of each code at most every 30 s. */
export class ErrorLog {
  last: WatchStatus['lastError'] = null
  readonly #onError: ((error: VigilError) => unknown) | undefined
  readonly #host: Host | undefined
  readonly #clock: Clock
  readonly #warnedAt = new Map<ErrorCode, number>()

  constructor(onError: ((error: VigilError) => unknown) | undefined, host: Host | undefined, clock: Clock) {
    this.#onError = onError
    this.#host = host
    this.#clock = clock
  }

  report(error: VigilError): void {
    this.last = { code: error.code, message: error.message, at: this.#clock.wallTime() }
    if (!this.#onError) return this.#warn(error)
    const tell = async (): Promise<unknown> => this.#onError!(error)
    tell().catch((thrown: unknown) => this.#warn(callbackError('onError', thrown)))
  }

  /** Calls the user's code, and resolves when that has settled. A failure is reported. */
  async attempt(name: string, call: () => unknown): Promise<void> {
    try {
      await call()
    } catch (thrown) {
      this.report(callbackError(name, thrown))
    }
  }

  #warn(error: VigilError): void {
    const now = this.#clock.now()
    if (!error.fatal && now - (this.#warnedAt.get(error.code) ?? -Infinity) < warnEveryMs) return
    this.#warnedAt.set(error.code, now)
    if (this.#host) this.#host.warn(error)
    else console.warn(`[${error.code}] ${error.message}`)
  }
}

export function callbackError(name: string, thrown: unknown): VigilError {
  return new VigilError('VIGIL_CALLBACK', `Your ${name} failed: ${messageOf(thrown)}`, { cause: thrown })
}
