import type { Status } from './objects.js'

export type ErrorCode =
  // The program's own mistakes and choices
  | 'VIGIL_INVALID_OPTION'
  | 'VIGIL_ALREADY_CONSUMED'
  | 'VIGIL_NOT_SYNCED'
  | 'VIGIL_CLOSED'
  | 'VIGIL_ABORTED'
  | 'VIGIL_TIMEOUT'
  | 'VIGIL_CALLBACK'
  | 'VIGIL_CHECKPOINT'
  | 'VIGIL_NOT_LEADER'
  | 'VIGIL_RECONCILE_LOOP'
  | 'VIGIL_FINALIZER_LEFT'
  // Settings
  | 'VIGIL_CONFIG'
  | 'VIGIL_CREDENTIALS'
  | 'VIGIL_UNSUPPORTED_RUNTIME'
  // The network
  | 'VIGIL_CONNECT'
  | 'VIGIL_TLS'
  | 'VIGIL_PROXY'
  | 'VIGIL_CONNECTION_LOST'
  | 'VIGIL_CONNECTION_DEAD'
  | 'VIGIL_IDLE'
  | 'VIGIL_STALE'
  // The server's refusals
  | 'VIGIL_BAD_REQUEST'
  | 'VIGIL_UNAUTHORIZED'
  | 'VIGIL_FORBIDDEN'
  | 'VIGIL_NOT_FOUND'
  | 'VIGIL_CONFLICT'
  | 'VIGIL_ALREADY_EXISTS'
  | 'VIGIL_EXPIRED'
  | 'VIGIL_FUTURE_VERSION'
  | 'VIGIL_THROTTLED'
  | 'VIGIL_SERVER'
  | 'VIGIL_HTTP'
  // What the server offers and sends
  | 'VIGIL_UNKNOWN_RESOURCE'
  | 'VIGIL_NOT_WATCHABLE'
  | 'VIGIL_BAD_RESPONSE'
  | 'VIGIL_LIMIT'
  | 'VIGIL_LIST_TOO_SLOW'

export type WatchPhase = 'listing' | 'watching' | 'backoff' | 'relisting' | 'stopped'

/** A watch's phase, or `setup` for options and files, or `request` for a call outside any watch. */
export type ErrorPhase = WatchPhase | 'setup' | 'request'

export interface VigilErrorDetails {
  phase?: ErrorPhase
  status?: Status
  retryAfterMs?: number
  mayHaveApplied?: boolean
  key?: string
  fatal?: boolean
  cause?: unknown
}

const brand = Symbol.for('kubevigil.VigilError')

export class VigilError extends Error {
  override readonly name = 'VigilError'
  readonly code: ErrorCode
  readonly phase: ErrorPhase
  /** True when this error also ends the watch or informer. */
  readonly fatal: boolean
  /** What the server said, if it answered. */
  declare readonly status?: Status
  /** How long the server asked us to wait. */
  declare readonly retryAfterMs?: number
  /** On a failed write through `client.resource()`: false only if it is certain to have had no effect. */
  declare readonly mayHaveApplied?: boolean
  /** From a controller: the object that it is about, as `namespace/name` or `name`. */
  declare readonly key?: string

  constructor(code: ErrorCode, message: string, details: VigilErrorDetails = {}) {
    super(message, details.cause === undefined ? undefined : { cause: details.cause })
    this.code = code
    this.phase = details.phase ?? 'request'
    this.fatal = details.fatal ?? false
    if (details.status) this.status = details.status
    if (details.retryAfterMs !== undefined) this.retryAfterMs = details.retryAfterMs
    if (details.mayHaveApplied !== undefined) this.mayHaveApplied = details.mayHaveApplied
    if (details.key) this.key = details.key
    Object.defineProperty(this, brand, { value: true })
  }

  // A program may load the ESM and the CommonJS build side by side.
  static override [Symbol.hasInstance](value: unknown): boolean {
    if (Object.getPrototypeOf(this) !== Error) return Function.prototype[Symbol.hasInstance].call(this, value)
    return typeof value === 'object' && value !== null && brand in value
  }
}

/** A copy with some parts changed. One failed dial reaches many watches, so errors are never edited in place. */
export function amend(
  error: VigilError,
  changes: VigilErrorDetails & { code?: ErrorCode; message?: string },
): VigilError {
  const details = { ...error, cause: error.cause, ...changes }
  return new VigilError(changes.code ?? error.code, changes.message ?? error.message, details)
}

export function messageOf(thrown: unknown): string {
  try {
    const message = (thrown as { message?: unknown } | null | undefined)?.message
    if (typeof message === 'string') return message
  } catch {
    // A getter or a revoked proxy must not break the report of the first exception.
  }
  return typeof thrown === 'object' && thrown !== null ? 'an object with no message' : String(thrown)
}

export function callbackError(
  name: string,
  thrown: unknown,
  details?: VigilErrorDetails,
  said = messageOf(thrown),
): VigilError {
  return new VigilError('VIGIL_CALLBACK', `Your ${name} failed: ${said}`, { ...details, cause: thrown })
}

export function invalidOption(message: string): VigilError {
  return new VigilError('VIGIL_INVALID_OPTION', message, { phase: 'setup' })
}

export function abortedError(signal: AbortSignal): VigilError {
  return new VigilError('VIGIL_ABORTED', 'The call was aborted by its signal.', { cause: signal.reason })
}

export function closedError(what = 'client'): VigilError {
  return new VigilError('VIGIL_CLOSED', `The ${what} is closed. Create a new one to go on.`)
}

/** A caller's own transport or source may throw anything. */
export function asNetworkError(thrown: unknown): VigilError {
  if (thrown instanceof VigilError) return thrown
  return new VigilError('VIGIL_CONNECTION_LOST', `The request failed: ${messageOf(thrown)}`, { cause: thrown })
}
