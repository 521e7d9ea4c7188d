import { type Clock, systemClock } from '../api/clock.js'
import type { Authenticator, Credential, CredentialSettings, Identity } from '../api/connection.js'
import { closedError } from '../api/errors.js'
import { basicAuthorization, cleanToken, impersonationHeaders } from './headers.js'
import { certificatesIn, keyPair } from '../config/pem.js'
import { type Material, Reloading, rereadMs } from './reloading.js'
import { Renewing } from './renewing.js'
import { checkCredentialSettings } from './settings.js'

export { credentialRules } from './settings.js'

export const refusedPollMs = 1000

/** Refuses contradictory settings. Nothing is read or run until the first `current()`. */
export function createAuthenticator(settings: CredentialSettings, clock: Clock = systemClock): Authenticator {
  checkCredentialSettings(settings)
  return new FreshAuthenticator(settings, clock)
}

function samePrincipal(one: Identity, other: Identity): boolean {
  return one.headers.authorization === other.headers.authorization && one.cert === other.cert
}

/** Looking at files must not keep the process alive. */
export function setBackgroundTimer(clock: Clock, callback: () => void, delayMs: number): () => void {
  if (clock !== systemClock) return clock.setTimer(callback, delayMs)
  const timer = setTimeout(callback, delayMs)
  timer.unref?.()
  return () => clearTimeout(timer)
}

export function announce(listeners: Set<() => void>): void {
  for (const listener of [...listeners]) {
    try {
      listener()
    } catch {
      // One listener must not keep the news from the others, or fail a request.
    }
  }
}

class FreshAuthenticator implements Authenticator {
  readonly #clock: Clock
  readonly #fixedHeaders: Identity['headers']
  readonly #ca: Reloading<string> | undefined
  readonly #pair: Reloading<Credential> | undefined
  readonly #token: Reloading<string> | undefined
  readonly #source: Renewing | undefined
  readonly #hasPairFiles: boolean
  readonly #hasTokenFile: boolean
  readonly #listeners = new Set<() => void>()
  #issued: Credential | undefined
  #identity: Identity | undefined
  /** Whether the server has refused `#identity`. */
  #awaitingChange = false
  #cancelPoll: (() => void) | undefined
  #closed = false

  constructor(settings: CredentialSettings, clock: Clock) {
    const { ca, caFile, cert, certFile, key, keyFile, token, tokenFile, username, credentials } = settings
    const load = <T>(material: Material<T>): Reloading<T> | undefined =>
      material.parts.some(part => part.file ?? part.data) ? new Reloading(material, clock) : undefined
    this.#clock = clock
    this.#fixedHeaders = {
      ...impersonationHeaders(settings.impersonate),
      ...(username && { authorization: basicAuthorization(username, settings.password) }),
    }
    this.#ca = load({
      what: 'certificate authority',
      code: 'VIGIL_CONFIG',
      parts: [{ file: caFile, data: ca }],
      parse: ([text], replacing) => certificatesIn(text!, replacing),
    })
    this.#pair = load({
      what: 'client certificate',
      code: 'VIGIL_CONFIG',
      parts: [
        { file: certFile, data: cert },
        { file: keyFile, data: key },
      ],
      parse: ([certText, keyText], replacing) => keyPair(certText!, keyText!, replacing),
    })
    this.#token = load({
      what: 'token',
      code: 'VIGIL_CREDENTIALS',
      parts: [{ file: tokenFile, data: token }],
      parse: ([text]) => cleanToken(text!),
    })
    this.#source = credentials && new Renewing(credentials, clock)
    this.#hasPairFiles = Boolean(certFile ?? keyFile)
    this.#hasTokenFile = Boolean(tokenFile)
  }

  async current(): Promise<Identity> {
    if (this.#source && !this.#closed) this.#issued = await this.#source.get()
    if (this.#closed) throw closedError()
    return this.#assemble()
  }

  async refused(identity: Identity): Promise<boolean> {
    if (this.#identity && samePrincipal(identity, this.#identity)) {
      if (!this.#awaitingChange) this.#stopPolling()
      this.#awaitingChange = true
      this.#expireFiles()
      this.#source?.refuse()
    }
    // A source that fails now is reported by the next `current()`.
    return this.current().then(
      next => !samePrincipal(identity, next),
      () => false,
    )
  }

  invalidate(): void {
    this.#ca?.expire()
    this.#pair?.expire()
  }

  async authorities(): Promise<string | undefined> {
    return this.#ca?.get()
  }

  onChange(listener: () => void): () => void {
    this.#listeners.add(listener)
    return () => void this.#listeners.delete(listener)
  }

  close(): void {
    this.#closed = true
    this.#stopPolling()
    this.#listeners.clear()
    this.#source?.close()
  }

  /** Returns the same object for as long as nothing changes. */
  #assemble(): Identity {
    const previous = this.#identity
    const token = this.#issued?.token ?? this.#token?.get()
    const { cert, key } = (this.#issued?.cert ? this.#issued : this.#pair?.get()) ?? {}
    const headers = token ? { ...this.#fixedHeaders, authorization: `Bearer ${token}` } : this.#fixedHeaders
    const next: Identity = { headers, ca: this.#ca?.get(), cert, key }
    const replaced = previous !== undefined && !samePrincipal(previous, next)
    if (!previous || replaced || previous.ca !== next.ca) this.#identity = next
    if (replaced && (this.#awaitingChange || previous.cert !== cert)) {
      this.#awaitingChange = false
      this.#stopPolling()
      announce(this.#listeners)
    }
    this.#poll()
    return this.#identity!
  }

  /** An open watch makes no requests, and a refused one waits in its backoff, so neither would notice a new file. */
  #poll(): void {
    if (this.#closed || !(this.#hasPairFiles || (this.#hasTokenFile && this.#awaitingChange))) return
    const look = (): void => {
      this.#cancelPoll = undefined
      this.#expireFiles()
      this.#assemble()
    }
    this.#cancelPoll ??= setBackgroundTimer(this.#clock, look, this.#awaitingChange ? refusedPollMs : rereadMs)
  }

  #stopPolling(): void {
    this.#cancelPoll?.()
    this.#cancelPoll = undefined
  }

  #expireFiles(): void {
    this.#token?.expire()
    this.#pair?.expire()
  }
}
