import { amend, type VigilError } from '../api/errors.js'
import { failureCause, isToldToWait } from '../api/retry.js'
import type { Collection } from '../source/collection.js'
import { listTooSlow } from '../source/paged-list.js'
import { isPoison, type Verdict } from './policy.js'
import type { Ending, ProbeOutcome, State } from './state.js'
import { isExpiryRoutine, isIdleRoutine } from './transitions.js'

/** How some work ended. `error` is absent when that was routine. */
export interface Outcome {
  readonly ending: Ending
  readonly error?: VigilError
}

export interface Trial {
  readonly collection: Collection
  readonly state: State
  /** Whether any of a list had arrived. */
  readonly served: boolean
  readonly signal: AbortSignal
  readonly hooks: { classify(error: VigilError): Verdict }
}

/** Says which watch an error belongs to, and what that was doing. */
export function inContext(error: VigilError, collection: Collection, { place }: State): VigilError {
  const isListing = place.phase !== 'watching' && collection.location && error.code !== 'VIGIL_NOT_WATCHABLE'
  const message = `Cannot ${isListing ? 'list' : 'watch'} ${collection.description}. ${error.message}`
  return amend(error, { phase: place.phase, message })
}

/** Turns an error into an input for the transitions. */
export async function judge(thrown: VigilError, trial: Trial): Promise<Outcome> {
  const { collection, state } = trial
  const isWatching = state.place.phase === 'watching'
  const isIdle = thrown.code === 'VIGIL_IDLE'
  if (isIdle && isIdleRoutine(state)) return { ending: { type: 'ended', cause: 'idle' } }
  if (!isWatching && state.pagedLists === 0 && (isIdle || thrown.code === 'VIGIL_BAD_REQUEST')) {
    return { ending: { type: 'unstreamable', stalled: isIdle } }
  }

  const keepsExpiring = thrown.code === 'VIGIL_EXPIRED' && !isExpiryRoutine(state)
  const error = inContext(keepsExpiring && !isWatching ? listTooSlow(thrown) : thrown, collection, state)
  const { code } = error
  // No amount of waiting mends the caller's own mistake, or a transport that its owner has closed.
  const isMisuse = !state.synced && (code === 'VIGIL_CHECKPOINT' || code === 'VIGIL_INVALID_OPTION')
  if (isMisuse || code === 'VIGIL_CLOSED') return { ending: { type: 'closed' }, error }

  const verdict = trial.hooks.classify(error)
  if (verdict === 'relist' && (code === 'VIGIL_EXPIRED' || code === 'VIGIL_FUTURE_VERSION')) {
    const cause = code === 'VIGIL_EXPIRED' ? 'expired' : 'future'
    return { ending: { type: 'relist', cause }, error: keepsExpiring ? error : undefined }
  }

  const whereabouts = code === 'VIGIL_NOT_FOUND' ? await collection.lookAgain(trial.signal) : 'same'
  const ending: Ending = {
    type: 'failed',
    cause: failureCause(error),
    poisoned: isPoison(error),
    costly: (!isWatching || state.polls) && trial.served,
    hopeless: verdict === 'fail' && whereabouts !== 'elsewhere',
    unwatchable: code === 'VIGIL_FORBIDDEN' || code === 'VIGIL_NOT_WATCHABLE',
    waitMs: isToldToWait(error) ? Math.max(error.retryAfterMs ?? 0, 1000) : undefined,
    relist: whereabouts !== 'same' ? 'moved' : verdict === 'relist' ? 'requested' : undefined,
  }
  return { ending, error }
}

/** The same for a probe. */
export function judgeProbe({ code }: VigilError, verdict: Verdict): ProbeOutcome {
  if (verdict === 'relist') return code === 'VIGIL_FUTURE_VERSION' ? 'future' : 'requested'
  if (code === 'VIGIL_BAD_REQUEST') return 'rejected'
  return verdict === 'fail' ? 'refused' : 'failed'
}
