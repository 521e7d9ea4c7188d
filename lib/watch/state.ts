import type { Backoff } from '../api/retry.js'
import type { ReconnectCause, RelistCause, SyncedEvent, Transition } from './types.js'

export interface Listing {
  readonly phase: 'listing' | 'relisting'
}

export interface Watching {
  readonly phase: 'watching'
  /** Where this stream starts. It is empty for a resource whose lists have no version. */
  readonly resourceVersion: string
  /** `open` has its 200, and `settled` has had no 410 after it. Only `accepted` counts as following the server. */
  readonly stream: 'asking' | 'open' | 'settled' | 'accepted'
  /** `over` once a probe has had an answer, even a refusal. */
  readonly probe: 'unsent' | 'sent' | 'over'
  readonly probeFailures: number
  /** Nothing has failed since the stream before, so it is accepted without waiting for a probe. */
  readonly trusted: boolean
  /** It stays on a draining connection that nothing guards. */
  readonly unguarded: boolean
}

export interface BackingOff extends Backoff {
  readonly phase: 'backoff'
  readonly resume: Listing | Watching
}

export type Place = Listing | Watching | BackingOff | { readonly phase: 'stopped' }

/** Runs of bad luck. Each has its own count, so that a long outage does not stretch the first refusal after it. */
export interface Streaks {
  readonly network: number
  readonly refusal: number
  readonly relist: number
  /** Watches in a row that the server accepted at this version and then could not serve. */
  readonly strikes: number
  /** Lists in a row whose continue token expired. */
  readonly expiries: number
}

export interface State {
  readonly place: Place
  readonly streaks: Streaks
  /** It follows by listing alone. */
  readonly polls: boolean
  /** Whether a `SYNCED` has been posted. From then on, only its owner ends the watch. */
  readonly synced: boolean
  /** Failures left before a watch that has not synced gives up. */
  readonly attemptsLeft: number
  /** How much longer the server may tell such a watch to wait, before that counts as a failure. */
  readonly waitLeftMs: number
  /** A `SYNCED` that waits for the watch after it, so that rights to list alone, or a bad checkpoint, fail the start. */
  readonly heldSync: SyncedEvent['cause'] | undefined
  /** Our version may be one that the server no longer has, or does not have yet: after an outage or a restart of ours. */
  readonly doubtful: boolean
  /** The last probe was refused in a way that a retry does not mend. */
  readonly probeRefused: boolean
  /** A relist that was asked for during a list or a backoff, which run their course first. */
  readonly wanted: RelistCause | undefined
  /** The next list cannot trust an unchanged version to mean unchanged content. */
  readonly comparesContent: boolean
  /** A restore has been found, and the list after it is not complete yet. */
  readonly restored: boolean
  /** How many lists go by pages before one is streamed, and how many streamed ones have stalled. */
  readonly pagedLists: number
  readonly stalls: number
  /** When GOAWAY has lately moved the watch. */
  readonly movedAt: readonly number[]
}

/** How far one watch request got. */
export interface WatchAttempt {
  readonly resourceVersion: string
  /** It was answered with 200, and then stayed open for a while. */
  readonly lasted: boolean
}

export interface Failure {
  readonly type: 'failed'
  readonly cause: Exclude<ReconnectCause, 'ended' | 'goaway'>
  /** A bad frame or an in-stream 500, which the same version may well bring again. */
  readonly poisoned?: boolean
  /** The server had begun to send a list, so unlike a redial, a retry costs it dearly. */
  readonly costly?: boolean
  /** Retrying cannot fix it. */
  readonly hopeless?: boolean
  /** It shows that there can be no watch at all. */
  readonly unwatchable?: boolean
  /** The server told us to wait this long. */
  readonly waitMs?: number
  /** Where we were is no longer valid. */
  readonly relist?: RelistCause
}

/** The inputs that end the work under way. */
export type Ending = { readonly attempt?: WatchAttempt } & (
  | { readonly type: 'listed'; readonly resourceVersion: string; readonly again: boolean }
  | { readonly type: 'polled' | 'woke' | 'closed' }
  | { readonly type: 'unstreamable'; readonly stalled: boolean }
  | {
      readonly type: 'ended'
      readonly cause: 'ended' | 'goaway' | 'idle'
      /** The next stream is open already. */
      readonly renewed?: boolean
      /** Checks have shown that the server kept our version all the while that the stream was silent. */
      readonly vouched?: boolean
    }
  | { readonly type: 'relist'; readonly cause: RelistCause }
  | Failure
)

/** The inputs that come while it goes on. */
export type News =
  | { readonly type: 'wanted'; readonly cause: RelistCause }
  /** `unattendedMs` is how long the server could have been down without our seeing a failure. */
  | { readonly type: 'asking'; readonly unattendedMs: number; readonly unproven: boolean }
  | { readonly type: 'listing' | 'opened' | 'settled' | 'syncDue' | 'probeDue' | 'probeOverdue' }
  /** With `hasLandmarks`, the probe can tell more than a frame does. */
  | { readonly type: 'heard'; readonly hasLandmarks?: boolean }
  | { readonly type: 'probed'; readonly outcome: ProbeOutcome; readonly jitter: number }
  | {
      readonly type: 'draining'
      readonly guarded: boolean
      readonly now: number
      readonly jitter: number
    }

/** `rejected` is for a server that will never answer the question. */
export type ProbeOutcome = 'passed' | 'rejected' | 'failed' | 'refused' | RelistCause

export type Input = Ending | News

/** The next state, and what the driver is to do about it. */
export interface Step {
  readonly state: State
  /** Present for a transition that is shown to the program. */
  readonly cause?: Transition['cause']
  readonly countsAs?: 'reconnects' | 'relists'
  /** Post this `SYNCED`. */
  readonly sync?: SyncedEvent['cause']
  /** Send a probe: at once for 0, else after the backoff for that many failures. */
  readonly probe?: number
  /** Feed this back after the delay, unless the work under way has ended by then. */
  readonly later?: { readonly delayMs: number } & ({ readonly news: News } | { readonly ending: Ending })
}
