import type { VigilError } from '../api/errors.js'
import { isHopeless } from '../api/retry.js'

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

export function defaultVerdict(error: VigilError): Verdict {
  if (error.code === 'VIGIL_EXPIRED' || error.code === 'VIGIL_FUTURE_VERSION') return 'relist'
  return isHopeless(error) ? 'fail' : 'retry'
}

/** Whether an error inside a stream may be tied to the version that the stream started from. */
export function isPoison({ code, status }: VigilError): boolean {
  return code === 'VIGIL_BAD_RESPONSE' || code === 'VIGIL_LIMIT' || status?.code === 500
}
