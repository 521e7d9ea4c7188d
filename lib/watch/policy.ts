import type { ErrorCode, VigilError } from '../api/errors.js'
import type { Backoff } from './transitions.js'

/** `fail` gives up on a watch that has not synced yet; afterwards it means `retry`. */
export type Verdict = 'retry' | 'relist' | 'fail'

export interface DelayContext {
  /** Failures of this kind in a row, from 1. */
  readonly attempt: number
  /** Absent when the wait follows a routine event, such as a second 410. */
  readonly error?: VigilError
  /** The default: jittered, and `Retry-After` when the server sent one. */
  readonly suggestedMs: number
}

const hopeless: readonly ErrorCode[] = [
  'VIGIL_BAD_REQUEST',
  'VIGIL_CONFIG',
  'VIGIL_FORBIDDEN',
  'VIGIL_HTTP',
  'VIGIL_LIMIT',
  'VIGIL_NOT_FOUND',
  'VIGIL_NOT_WATCHABLE',
  'VIGIL_TLS',
  'VIGIL_UNKNOWN_RESOURCE',
  'VIGIL_UNSUPPORTED_RUNTIME',
]

export function defaultVerdict({ code }: VigilError): Verdict {
  if (code === 'VIGIL_EXPIRED' || code === 'VIGIL_FUTURE_VERSION') return 'relist'
  return hopeless.includes(code) ? 'fail' : 'retry'
}

export function failureCause({ code }: VigilError): 'dead' | 'idle' | 'network' | 'refused' {
  switch (code) {
    case 'VIGIL_CONNECTION_DEAD':
      return 'dead'
    case 'VIGIL_IDLE':
      return 'idle'
    case 'VIGIL_CONNECT':
    case 'VIGIL_CONNECTION_LOST':
    case 'VIGIL_PROXY':
    case 'VIGIL_TLS':
      return 'network'
    default:
      return 'refused'
  }
}

/** Whether an error inside a stream may be tied to the version that the stream started from. */
export function isPoison({ code, status }: VigilError): boolean {
  return code === 'VIGIL_BAD_RESPONSE' || code === 'VIGIL_LIMIT' || status?.code === 500
}

// A redial costs the server nothing. The transport adds up to 0.5 s between dials, which makes the cap 2 s in all.
const ranges = { network: { leastMs: 50, mostMs: 1500 }, refusal: { leastMs: 250, mostMs: 30_000 } }

export function suggestDelayMs(
  { kind, attempt }: Pick<Backoff, 'kind' | 'attempt'>,
  retryAfterMs: number | undefined,
  maxRetryAfterMs: number,
  jitter: number,
): number {
  const { leastMs, mostMs } = ranges[kind]
  if (retryAfterMs !== undefined) {
    return Math.round(Math.min(Math.max(retryAfterMs, leastMs) * (1 + jitter / 5), maxRetryAfterMs))
  }
  return Math.round((Math.min(leastMs * 2 ** attempt, mostMs) * (1 + jitter)) / 2)
}
