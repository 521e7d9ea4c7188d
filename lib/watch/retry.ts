import { type Clock, sleep } from '../api/clock.js'
import type { VigilError } from '../api/errors.js'
import type { Limits } from '../api/limits.js'
import { defaultVerdict, failureCause, suggestDelayMs } from './policy.js'

/** For the calls that end by themselves: a list until its first object, and `resolve()`. */
export const maxAttempts = 5

export function isWorthRetrying(error: VigilError): boolean {
  return defaultVerdict(error) !== 'fail' && error.code !== 'VIGIL_INVALID_OPTION' && error.code !== 'VIGIL_CLOSED'
}

export function pauseAfter(
  error: VigilError,
  attempt: number,
  { clock, limits }: { clock: Clock; limits: Readonly<Limits> },
  signal: AbortSignal,
): Promise<void> {
  const kind = failureCause(error) === 'refused' ? 'refusal' : 'network'
  const delayMs = suggestDelayMs({ kind, attempt }, error.retryAfterMs, limits.maxRetryAfterMs, clock.random())
  return sleep(clock, delayMs, signal)
}
