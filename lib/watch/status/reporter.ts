import type { Clock } from '../../api/clock.js'
import { callbackError, type VigilError, type WatchPhase } from '../../api/errors.js'
import type { Host } from '../../api/transport.js'
import type { WatchStatus } from '../types.js'

const episodeMs = 30_000

/** Tells `onError` of failures. With no `onError` it warns, sparingly, of those that would otherwise go unseen. */
export class Reporter {
  /** The latest that was given to `report` or `callbackFailed`. */
  last: WatchStatus['lastError'] = null
  readonly #onError: ((error: VigilError) => unknown) | undefined
  readonly #host: Host | undefined
  readonly #clock: Clock
  readonly #phase: (() => WatchPhase) | undefined
  #lastWarned: Map<string, number> | undefined
  #episode: { latest: VigilError; cancel: () => void } | undefined

  constructor(
    onError: ((error: VigilError) => unknown) | undefined,
    host: Host | undefined,
    clock: Clock,
    phase?: () => WatchPhase,
  ) {
    this.#onError = onError
    this.#host = host
    this.#clock = clock
    this.#phase = phase
  }

  /** For a failure that no retry will hide. It warns at once, of each code at most every 30 s. */
  report(error: VigilError): void {
    this.#note(error)
    if (this.#onError) return this.#tell(error)
    if (!error.fatal && this.#hasWarned(error.code)) return
    ;(this.#lastWarned ??= new Map()).set(error.code, this.#clock.now())
    this.#warn(error)
  }

  /** For a failure that a retry may mend. It warns once, if the episode lasts. */
  failure(error: VigilError): void {
    if (this.#onError) return this.#tell(error)
    if (this.#phase?.() === 'stopped') return
    if (this.#episode) this.#episode.latest = error
    else
      this.#episode = {
        latest: error,
        cancel: this.#clock.setTimer(() => this.#warn(this.#episode!.latest), episodeMs),
      }
  }

  endEpisode(): void {
    this.#episode?.cancel()
    this.#episode = undefined
  }

  /** For a fatal error that no loop is sure to catch. */
  warnIfUnheard(error: VigilError): void {
    if (!this.#onError) this.#warn(error)
  }

  /** Runs the caller's code. If that throws or later rejects, it is reported and the result is undefined. */
  attempt<T>(name: string, call: () => T): T | undefined {
    try {
      const result = call()
      if (result instanceof Promise) result.catch((thrown: unknown) => this.callbackFailed(name, thrown))
      return result
    } catch (thrown) {
      this.callbackFailed(name, thrown)
      return undefined
    }
  }

  callbackFailed(name: string, thrown: unknown, said?: string): void {
    const error = callbackError(name, thrown, { phase: this.#phase?.() }, said)
    if (name !== 'onError') this.#note(error)
    if (this.#onError && name !== 'onError') return this.#tell(error)
    if (!this.#hasWarned(name)) this.#warn(error)
    ;(this.#lastWarned ??= new Map()).set(name, this.#clock.now())
  }

  #note({ code, message }: VigilError): void {
    this.last = { code, message, at: this.#clock.wallTime() }
  }

  #hasWarned(of: string): boolean {
    return this.#clock.now() - (this.#lastWarned?.get(of) ?? -Infinity) < episodeMs
  }

  #tell(error: VigilError): void {
    this.attempt('onError', () => this.#onError!(error))
  }

  #warn(error: VigilError): void {
    if (this.#host) this.#host.warn(error)
    else console.warn(`[${error.code}] ${error.message}`)
  }
}
