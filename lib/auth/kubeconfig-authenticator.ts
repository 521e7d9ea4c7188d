import { type Clock, systemClock } from '../api/clock.js'
import type { Authenticator, CredentialSettings, Identity } from '../api/connection.js'
import { announce, createAuthenticator, refusedPollMs, setBackgroundTimer } from './authenticator.js'
import type { Reread } from './reread-user.js'

// Longer than a refused watch's backoff, so polling lasts for as long as refusals do.
const pollForMs = 60_000

/** Takes up what a new sign-in wrote into the kubeconfig, once the credentials in use have failed. */
export class KubeconfigAuthenticator implements Authenticator {
  readonly #reread: Reread
  readonly #clock: Clock
  readonly #listeners = new Set<() => void>()
  #inUse: Authenticator
  #looking: Promise<void> | undefined
  #pollUntil = -Infinity
  #cancelPoll: (() => void) | undefined
  #closed = false

  constructor(settings: CredentialSettings, reread: Reread, clock: Clock = systemClock) {
    this.#reread = reread
    this.#clock = clock
    this.#inUse = this.#create(settings)
  }

  async current(): Promise<Identity> {
    const asked = this.#inUse
    try {
      return await asked.current()
    } catch (error) {
      // A failing plugin sends no request, so no 401 would tell of its replacement.
      await this.#look()
      if (this.#inUse !== asked) return this.#inUse.current()
      this.#keepLooking()
      throw error
    }
  }

  async refused(identity: Identity): Promise<boolean> {
    await this.#look()
    const renewed = await this.#inUse.refused(identity)
    if (!renewed) this.#keepLooking()
    return renewed
  }

  invalidate(): void {
    this.#inUse.invalidate()
    // A gateway refuses an expired client certificate in the handshake.
    this.#keepLooking()
  }

  authorities(): Promise<string | undefined> {
    return this.#inUse.authorities()
  }

  onChange(listener: () => void): () => void {
    this.#listeners.add(listener)
    return () => void this.#listeners.delete(listener)
  }

  close(): void {
    this.#closed = true
    this.#cancelPoll?.()
    this.#listeners.clear()
    this.#inUse.close()
  }

  #create(settings: CredentialSettings): Authenticator {
    const authenticator = createAuthenticator(settings, this.#clock)
    authenticator.onChange(() => announce(this.#listeners))
    return authenticator
  }

  /** One reading serves everyone who asks while it lasts. */
  async #look(): Promise<void> {
    if (this.#closed) return
    await (this.#looking ??= this.#reread()
      .then(settings => settings && this.#replace(settings))
      // A file that is missing, half written or wrong leaves the credentials, and their own failure, as they are.
      .catch(() => {})
      .finally(() => (this.#looking = undefined)))
  }

  #replace(settings: CredentialSettings): void {
    if (this.#closed) return
    const previous = this.#inUse
    this.#inUse = this.#create(settings)
    this.#pollUntil = -Infinity
    previous.close()
    announce(this.#listeners)
  }

  /** A refused watch waits in its backoff, and would not notice a new sign-in. */
  #keepLooking(): void {
    this.#pollUntil = this.#clock.now() + pollForMs
    this.#poll()
  }

  #poll(): void {
    if (this.#closed || this.#clock.now() >= this.#pollUntil) return
    const look = async (): Promise<void> => {
      await this.#look()
      this.#cancelPoll = undefined
      this.#poll()
    }
    this.#cancelPoll ??= setBackgroundTimer(this.#clock, () => void look(), refusedPollMs)
  }
}
