import { amend, type VigilError } from '../api/errors.js'
import { failureCause } from '../api/retry.js'
import type { Collection } from '../source/collection.js'
import { isPoison, type Verdict } from './policy.js'
import type { Input, Spell, State } from './transitions.js'

/** How one step ended. `error` is absent when it was routine. */
export interface Outcome {
  readonly input: Input
  readonly error?: VigilError
}

export interface Trial {
  readonly collection: Collection
  readonly phase: State['phase']
  /** False until discovery and the checkpoint's origin have passed. */
  readonly identified: boolean
  readonly spell: Spell | undefined
  /** Whether any of a list or a stream had arrived. */
  readonly served: boolean
  readonly signal: AbortSignal
  classify(error: VigilError): Verdict
}

/** Turns a step's error into an input for the transitions. */
export async function judge(thrown: VigilError, trial: Trial): Promise<Outcome> {
  const { collection, phase, identified, spell } = trial
  const { code } = thrown
  const verb = phase === 'watching' || !identified || code === 'VIGIL_NOT_WATCHABLE' ? 'watch' : 'list'
  const error = amend(thrown, { phase, message: `Cannot ${verb} ${collection.description}. ${thrown.message}` })

  // No amount of waiting mends the caller's own mistake, or a transport that its owner has closed.
  const isMisuse = !identified && (code === 'VIGIL_CHECKPOINT' || code === 'VIGIL_INVALID_OPTION')
  if (isMisuse || code === 'VIGIL_CLOSED') return { input: { type: 'closed' }, error }

  const verdict = trial.classify(error)
  if (verdict === 'relist' && (code === 'VIGIL_EXPIRED' || code === 'VIGIL_FUTURE_VERSION')) {
    return { input: { type: 'relist', cause: code === 'VIGIL_EXPIRED' ? 'expired' : 'future', spell } }
  }

  const whereabouts = code === 'VIGIL_NOT_FOUND' && identified ? await lookAgain(collection, trial.signal) : 'same'
  const input: Input = {
    type: 'failed',
    cause: failureCause(error),
    poisoned: isPoison(error),
    costly: phase !== 'watching' && trial.served,
    hopeless: verdict === 'fail' && whereabouts !== 'elsewhere',
    relist: whereabouts !== 'same' ? 'moved' : verdict === 'relist' ? 'requested' : undefined,
    spell,
  }
  return { input, error }
}

/** After a 404: asks discovery whether the resource has gone, or is now served at another version. */
export async function lookAgain(collection: Collection, signal: AbortSignal): Promise<'same' | 'gone' | 'elsewhere'> {
  const { version } = collection.location!
  try {
    return (await collection.relocate(signal)).version === version ? 'same' : 'elsewhere'
  } catch (error) {
    return (error as VigilError).code === 'VIGIL_UNKNOWN_RESOURCE' ? 'gone' : 'same'
  }
}
