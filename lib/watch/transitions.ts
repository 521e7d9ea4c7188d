import type { ReconnectCause, RelistCause, Transition } from './types.js'

export type Work =
  { readonly phase: 'listing' | 'relisting' } | { readonly phase: 'watching'; readonly resourceVersion: string }

/** Runs of bad luck. Each has its own count, so that a long outage does not stretch the first refusal after it. */
export interface Streaks {
  readonly network: number
  readonly refusal: number
  readonly relist: number
  /** Watches in a row that the server accepted at this version and then could not serve. */
  readonly strikes: number
}

export interface Backoff {
  readonly phase: 'backoff'
  readonly kind: 'network' | 'refusal'
  readonly attempt: number
  readonly resume: Work
}

export type State = (Work | Backoff | { readonly phase: 'stopped' }) & {
  readonly streaks: Streaks
  /** Failures left before giving up; Infinity once synced. */
  readonly attemptsLeft: number
}

/** How far one watch request got. */
export interface Spell {
  readonly resourceVersion: string
  /** The server answered 200. */
  readonly opened: boolean
  /** It then stayed open for a while. */
  readonly lasted: boolean
}

export type Input =
  | { readonly type: 'listed'; readonly resourceVersion: string }
  | { readonly type: 'synced' }
  | { readonly type: 'ended'; readonly cause: 'ended' | 'goaway' | 'idle'; readonly spell: Spell }
  | {
      readonly type: 'failed'
      readonly cause: Exclude<ReconnectCause, 'ended' | 'goaway'>
      /** A bad frame or an in-stream 500, which the same version may well bring again. */
      readonly poisoned?: boolean
      /** The server had begun to send a list, so unlike a redial, a retry costs it dearly. */
      readonly costly?: boolean
      /** Retrying cannot fix it. */
      readonly hopeless?: boolean
      /** Where we were is no longer valid. */
      readonly relist?: RelistCause
      readonly spell?: Spell
    }
  | { readonly type: 'relist'; readonly cause: RelistCause; readonly spell?: Spell }
  | { readonly type: 'woke' }
  | { readonly type: 'closed' }

const strikesBeforeRelist = 3
const calm: Streaks = { network: 0, refusal: 0, relist: 0, strikes: 0 }
const relisting: Work = { phase: 'relisting' }

export function initial(work: Work, startAttempts: number): State {
  return { ...work, streaks: calm, attemptsLeft: startAttempts }
}

/** The whole state machine. No sockets, clocks or randomness: whatever varies arrives in the input. */
export function next(state: State, input: Input): State {
  if (state.phase === 'stopped') return state
  const { attemptsLeft } = state
  if (input.type === 'closed') return { phase: 'stopped', streaks: state.streaks, attemptsLeft }
  if (input.type === 'synced') return { ...state, attemptsLeft: Infinity }
  if (state.phase === 'backoff') {
    return input.type === 'woke' ? { ...state.resume, streaks: state.streaks, attemptsLeft } : state
  }

  const spell = 'spell' in input ? input.spell : undefined
  const advanced = state.phase === 'watching' && spell !== undefined && spell.resourceVersion !== state.resourceVersion
  const healthy = advanced || spell?.lasted === true
  const streaks = streaksAfter(state.streaks, advanced, spell)
  const work: Work =
    state.phase === 'watching'
      ? { phase: 'watching', resourceVersion: spell?.resourceVersion ?? state.resourceVersion }
      : { phase: state.phase }

  switch (input.type) {
    case 'woke':
      return state
    case 'listed':
      return {
        phase: 'watching',
        resourceVersion: input.resourceVersion,
        streaks: { ...calm, relist: streaks.relist },
        attemptsLeft,
      }
    case 'relist':
      if (work.phase !== 'watching') return wait('refusal', work, streaks, attemptsLeft)
      if (input.cause === 'requested' || input.cause === 'interval') return { ...relisting, streaks, attemptsLeft }
      return relist(streaks, attemptsLeft)
    case 'ended':
      if (healthy || input.cause !== 'ended') return { ...work, streaks, attemptsLeft }
      return strike(work, streaks, attemptsLeft)
    case 'failed': {
      const left = input.hopeless && attemptsLeft !== Infinity ? 0 : attemptsLeft - 1
      if (left <= 0) return { phase: 'stopped', streaks, attemptsLeft: 0 }
      if (input.relist && work.phase === 'watching') return wait('refusal', relisting, streaks, left)
      if (input.poisoned && spell?.opened && !advanced) {
        // However long the stream lasted first, the same frame will come again.
        return strike(work, { ...streaks, strikes: state.streaks.strikes }, left)
      }
      if (input.cause === 'refused' || input.costly) return wait('refusal', work, streaks, left)
      return healthy ? { ...work, streaks, attemptsLeft: left } : wait('network', work, streaks, left)
    }
  }
}

export type Explanation =
  | { readonly countsAs: 'relist'; readonly cause: RelistCause }
  | { readonly countsAs: 'reconnect'; readonly cause: ReconnectCause }
  | { readonly countsAs?: undefined; readonly cause: Transition['cause'] }

/** Why a transition happened, and what `status` counts it as. */
export function explain(from: State, to: State, input: Input): Explanation {
  if (input.type === 'listed' || input.type === 'woke') return { cause: input.type }
  if (to.phase === 'stopped' || !('cause' in input)) return { cause: 'closed' }
  if (from.phase !== 'watching') return { cause: input.cause }
  if (input.type === 'relist') return { countsAs: 'relist', cause: input.cause }
  if ((to.phase === 'backoff' ? to.resume : to).phase === 'watching')
    return { countsAs: 'reconnect', cause: input.cause }
  return { countsAs: 'relist', cause: (input.type === 'failed' && input.relist) || 'stuck' }
}

function streaksAfter(streaks: Streaks, advanced: boolean, spell: Spell | undefined): Streaks {
  if (spell?.lasted) return calm
  // One event and then another 410 is not yet health: the next relist still waits a little.
  return advanced ? { ...calm, relist: Math.min(streaks.relist, 1) } : streaks
}

function wait(kind: Backoff['kind'], resume: Work, streaks: Streaks, attemptsLeft: number): State {
  const attempt = streaks[kind] + 1
  return { phase: 'backoff', kind, attempt, resume, streaks: { ...streaks, [kind]: attempt }, attemptsLeft }
}

function strike(work: Work, before: Streaks, attemptsLeft: number): State {
  const streaks = { ...before, strikes: before.strikes + 1 }
  if (streaks.strikes >= strikesBeforeRelist) return relist(streaks, attemptsLeft)
  return wait('refusal', work, streaks, attemptsLeft)
}

function relist(before: Streaks, attemptsLeft: number): State {
  const streaks = { ...calm, relist: before.relist + 1 }
  if (before.relist === 0) return { ...relisting, streaks, attemptsLeft }
  return { phase: 'backoff', kind: 'refusal', attempt: before.relist, resume: relisting, streaks, attemptsLeft }
}
