import { type Clock, sleep } from './clock.js'
import { abortedError, asNetworkError, type ErrorCode, type VigilError } from './errors.js'

export interface Backoff {
  readonly kind: 'network' | 'refusal'
  /** Failures of this kind in a row, from 1. */
  readonly attempt: number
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

/** Whether it takes a person, and not a retry, to mend this. */
export function isHopeless({ code }: VigilError): boolean {
  return hopeless.includes(code)
}

export function failureCause({ code }: VigilError): 'dead' | 'idle' | 'network' | 'refused' {
  if (code === 'VIGIL_CONNECTION_DEAD' || code === 'VIGIL_STALE') return 'dead'
  if (code === 'VIGIL_IDLE') return 'idle'
  return /CONNECT|PROXY|TLS/.test(code) ? 'network' : 'refused'
}

// A redial costs the server nothing. The transport adds up to 0.5 s between dials, which makes the cap 2 s in all.
const ranges = { network: { leastMs: 50, mostMs: 1500 }, refusal: { leastMs: 250, mostMs: 30_000 } }

export function suggestDelayMs(
  { kind, attempt }: Backoff,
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

interface Pacing {
  readonly clock: Clock
  readonly limits: { readonly maxRetryAfterMs: number }
}

/** The wait after the `attempt`th failure in a row. */
export function delayAfter(error: VigilError, attempt: number, { clock, limits }: Pacing): number {
  const kind = failureCause(error) === 'refused' ? 'refusal' : 'network'
  return suggestDelayMs({ kind, attempt }, error.retryAfterMs, limits.maxRetryAfterMs, clock.random())
}

export const maxAttempts = 5
/** A server whose cache is filling, or whose queues are full, may tell a client to wait for minutes. */
export const maxToldToWaitMs = 300_000

export function isToldToWait({ code, retryAfterMs }: VigilError): boolean {
  return code === 'VIGIL_THROTTLED' || retryAfterMs !== undefined
}

/** The rule for calls that end by themselves: a list until its first object, and `resolve()`. */
export function isWorthRetrying(error: VigilError, attempt: number, hasBudget = attempt < maxAttempts): boolean {
  return hasBudget && !isHopeless(error) && error.code !== 'VIGIL_INVALID_OPTION' && error.code !== 'VIGIL_CLOSED'
}

/**
 * Calls until it succeeds or `goesOn` says no, and then throws the last failure.
 * `hasBudget` holds for `maxAttempts` failures, not counting those that said to wait, which have a budget of time.
 */
export async function retry<T>(
  call: () => Promise<T>,
  pacing: Pacing,
  signal: AbortSignal,
  goesOn: (error: VigilError, attempt: number, hasBudget: boolean) => boolean | Promise<boolean> = isWorthRetrying,
): Promise<T> {
  let failures = 0
  let waitedMs = 0
  for (let attempt = 1; !signal.aborted; attempt++) {
    try {
      return await call()
    } catch (thrown) {
      const error = asNetworkError(thrown)
      if (signal.aborted) break
      const delayMs = delayAfter(error, attempt, pacing)
      if (isToldToWait(error) && waitedMs < maxToldToWaitMs) waitedMs += delayMs
      else failures++
      if (!(await goesOn(error, attempt, failures < maxAttempts))) throw error
      await sleep(pacing.clock, delayMs, signal)
    }
  }
  throw abortedError(signal)
}
