import type { Clock } from '../../api/clock.js'
import { messageOf, VigilError, type WatchPhase } from '../../api/errors.js'
import type { Host } from '../../api/transport.js'

const episodeMs = 30_000

/** Tells `onError` of failures; with no `onError`, warns once per episode of those that would otherwise go unseen. */
export class Reporter {
  readonly #onError: ((error: VigilError) => unknown) | undefined
  readonly #host: Host | undefined
  readonly #clock: Clock
  readonly #phase: () => WatchPhase
  #lastWarned: Map<string, number> | undefined
  #episode: { latest: VigilError; cancel: () => void } | undefined

  constructor(
    onError: ((error: VigilError) => unknown) | undefined,
    host: Host | undefined,
    clock: Clock,
    phase: () => WatchPhase,
  ) {
    this.#onError = onError
    this.#host = host
    this.#clock = clock
    this.#phase = phase
  }

  failure(error: VigilError): void {
    if (this.#onError) return this.#tell(error)
    if (this.#phase() === 'stopped') return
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

  callbackFailed(name: string, thrown: unknown, said = messageOf(thrown)): void {
    const error = new VigilError('VIGIL_CALLBACK', `Your ${name} failed: ${said}`, {
      phase: this.#phase(),
      cause: thrown,
    })
    if (this.#onError && name !== 'onError') return this.#tell(error)
    const now = this.#clock.now()
    this.#lastWarned ??= new Map()
    if (now - (this.#lastWarned.get(name) ?? -Infinity) > episodeMs) this.#warn(error)
    this.#lastWarned.set(name, now)
  }

  #tell(error: VigilError): void {
    this.attempt('onError', () => this.#onError!(error))
  }

  #warn(error: VigilError): void {
    if (this.#host) this.#host.warn(error)
    else console.warn(`[${error.code}] ${error.message}`)
  }
}
