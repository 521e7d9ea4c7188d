import type { Clock } from '../api/clock.js'
import type { Credential, CredentialSource } from '../api/connection.js'
import { closedError, messageOf, VigilError } from '../api/errors.js'
import { isRecord } from '../api/objects.js'
import { cleanToken } from './headers.js'
import { keyPair } from '../config/pem.js'

const callerDeadlineMs = 60_000
const firstPauseMs = 1000
const longestPauseMs = 10_000
/** After this long with no run, earlier trouble is forgotten. */
const calmMs = 60_000

/** Our own sources say what to call them in errors, and how long they may take. */
export type DescribedSource = CredentialSource & { about?: { name: string; timeoutMs: number; ifLate: string } }

const callersFunction = {
  name: 'The credentials function',
  timeoutMs: callerDeadlineMs,
  ifLate: 'Make it settle sooner, and honour its signal.',
}

export function credentialsError(message: string, cause?: unknown): VigilError {
  return new VigilError('VIGIL_CREDENTIALS', message, { cause })
}

function checked(result: unknown): Credential {
  const { token, cert, key, expiresAt } = (isRecord(result) ? result : {}) as Credential
  if (!token && !cert && !key) throw new Error('it has neither a token nor a certificate')
  if ([token, cert, key].some(text => text && typeof text !== 'string')) throw new Error('its parts must be strings')
  if (!cert !== !key) throw new Error('a certificate and its key must come together')
  const expiry = Number(expiresAt ?? Infinity)
  if (Number.isNaN(expiry)) throw new Error('its expiry is not a Date or a number')
  return { token: token ? cleanToken(token) : undefined, ...(cert && keyPair(cert, key!)), expiresAt: expiry }
}

/** The credential from a source: one shared run at a time, and growing pauses between runs that do not help. */
export class Renewing {
  readonly #source: DescribedSource
  readonly #clock: Clock
  #credential: Credential | undefined
  #refused = false
  #running: Promise<Credential> | undefined
  #controller: AbortController | undefined
  #failure: VigilError | undefined
  #lastRunAt = -Infinity
  #pauseMs = 0

  constructor(source: DescribedSource, clock: Clock) {
    this.#source = source
    this.#clock = clock
  }

  async get(): Promise<Credential> {
    if (this.#running) return this.#running
    const held = this.#credential
    if (held && !this.#refused && this.#clock.wallTime() < Number(held.expiresAt)) return held
    const sinceMs = this.#clock.now() - this.#lastRunAt
    if (sinceMs < this.#pauseMs) {
      if (this.#failure) throw this.#failure
      return held!
    }
    if (sinceMs >= calmMs) this.#pauseMs = 0
    return (this.#running = this.#renew())
  }

  /** Makes `get()` run the source again, as soon as the pause allows. */
  refuse(): void {
    this.#refused = true
  }

  close(): void {
    this.#controller?.abort(closedError())
  }

  async #renew(): Promise<Credential> {
    let troubled = true
    try {
      const credential = await this.#run()
      troubled = this.#refused || Number(credential.expiresAt) <= this.#clock.wallTime()
      this.#refused = false
      this.#failure = undefined
      return (this.#credential = credential)
    } catch (error) {
      throw (this.#failure = error as VigilError)
    } finally {
      this.#pauseMs = troubled ? Math.min(this.#pauseMs * 2 || firstPauseMs, longestPauseMs) : 0
      this.#lastRunAt = this.#clock.now()
      this.#running = this.#controller = undefined
    }
  }

  async #run(): Promise<Credential> {
    const source = this.#source
    const { name, timeoutMs, ifLate } = source.about ?? callersFunction
    const controller = (this.#controller = new AbortController())
    const { signal } = controller
    const cancel = this.#clock.setTimer(
      () => controller.abort(credentialsError(`${name} gave no answer in ${timeoutMs} ms. ${ifLate}`)),
      timeoutMs,
    )
    const result = await new Promise((resolve, reject) => {
      signal.addEventListener('abort', () => reject(signal.reason))
      Promise.resolve({ signal, refused: this.#refused })
        .then(context => (signal.aborted ? {} : source(context)))
        .then(resolve, (thrown: unknown) => {
          const ours = thrown instanceof VigilError && thrown.code === 'VIGIL_CREDENTIALS'
          reject(ours ? thrown : credentialsError(`${name} failed: ${messageOf(thrown)}`, thrown))
        })
    }).finally(cancel)
    try {
      return checked(result)
    } catch (thrown) {
      throw credentialsError(`${name} gave a credential that cannot be used: ${messageOf(thrown)}. Correct its result.`)
    }
  }
}
