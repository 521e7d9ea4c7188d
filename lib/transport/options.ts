import type { LookupFunction } from 'node:net'
import type { ConnectionSettings } from '../api/connection.js'
import type { Limits } from '../api/limits.js'
import { aBoolean, aDuration, aFunction, anObject, aText, aTextList, type Rule } from '../api/options.js'
import { credentialRules } from '../auth/authenticator.js'
import { isHeaderValue } from './portable/request.js'

export interface TransportOptions extends ConnectionSettings {
  /** PING after `intervalMs` of silence (2,000); the connection is dead `timeoutMs` later (3,000). */
  ping?: { intervalMs?: number; timeoutMs?: number }
  /** For a whole dial: DNS, TCP, any proxy, TLS and the server's SETTINGS. Defaults to 10,000. */
  connectTimeoutMs?: number
  limits?: Partial<Limits>
  userAgent?: string
  /** Stands in for `dns.lookup`. */
  lookup?: LookupFunction
  /** Names the cluster in checkpoints, in place of its URLs and authorities. */
  clusterId?: string
}

export const transportRules: Readonly<Record<keyof TransportOptions, Rule>> = {
  server: aText,
  servers: aTextList,
  tlsServerName: aText,
  insecureSkipTlsVerify: aBoolean,
  proxyUrl: aText,
  disableCompression: aBoolean,
  allowPlainHttp: aBoolean,
  ...credentialRules,
  ping: anObject,
  connectTimeoutMs: aDuration,
  limits: anObject,
  userAgent: ['one line of text', value => value !== '' && isHeaderValue(value)],
  lookup: aFunction,
  clusterId: aText,
}

export const pingRules = { intervalMs: aDuration, timeoutMs: aDuration }
