import type { VigilError } from '../api/errors.js'
import type { Query } from '../api/paths.js'
import type { Line } from './lines.js'
import type { Life, Lives } from './lives.js'
import type { Position, Seek } from './position.js'
import type { LogEvent, LogSource } from './types.js'

/** How far a container has been delivered. A checkpoint holds this and no more. */
export interface Place {
  readonly life: Omit<Life, 'exit'>
  /** `chosen` is before the life's STARTED. After its ENDED, it is `last` if no other life will follow. */
  readonly stage: 'chosen' | 'started' | 'ended' | 'last'
  readonly position?: Position
  /** The time of the current file's first line, which tells files apart. Null for an empty file. */
  readonly head?: string | null
  /** Every line before this time has been delivered, or is within a GAP. */
  readonly checkedTo: string
}

/** A look at the file's first line, and if that has changed, at the pod. */
export interface Check {
  readonly previous: boolean
  /** How far lines had come when it was asked. */
  readonly reached: string
  readonly head?: string | null
  readonly seenAt?: string
}

export interface Stream {
  readonly previous: boolean
  readonly follows: boolean
  /** Whether PING vouches for its connection. */
  readonly guarded?: boolean
  readonly seek?: Seek
  readonly hadNews?: boolean
  /** Ticks in a row in which nothing came. */
  readonly quietTicks: number
  /** Checks still owed for the latest lines. The kubelet may rotate a file up to 10 s after it has grown. */
  readonly checksOwed: number
  /** The start of a newer file than the one that this stream may be in. */
  readonly behind?: string
}

export type Step =
  | { readonly is: 'waiting' | 'backoff' | 'done' }
  | { readonly is: 'locating'; readonly what: 'start' | 'end' }
  | { readonly is: 'opening'; readonly stream: Stream }
  | { readonly is: 'checking'; readonly stream: Stream; readonly check: Check }
  | { readonly is: 'reading'; readonly stream: Stream; readonly check?: Check }

export interface Settings {
  readonly source: LogSource
  readonly follow: boolean
  readonly since?: string
}

export interface State {
  readonly settings: Settings
  readonly lives: Lives
  readonly place?: Place
  readonly step: Step
  /** The exit of the place's life, kept since a status forgets it two lives later. */
  readonly exit?: Life['exit']
  /** Until the first life has started. */
  readonly tailLines?: number
  /** Without `follow`: the life that was current at the call, and the time of its last line then. */
  readonly until?: { readonly restartCount: number; readonly time?: string }
  /** When an open stream last showed the file to be empty. */
  readonly emptyAt?: string
  /** How the last read ended, if it ended cleanly. */
  readonly lastEnd?: string
  /** Attempts in a row that came to nothing, and how many of the last were told that there is no such log. */
  readonly failures: number
  readonly denials: number
}

export type Input =
  | { readonly type: 'pod'; readonly lives: Lives }
  | { readonly type: 'opened'; readonly guarded: boolean }
  | { readonly type: 'peeked'; readonly line: Line | null }
  | { readonly type: 'podChecked' }
  | { readonly type: 'lines'; readonly lines: readonly Line[] }
  | { readonly type: 'ended'; readonly bytes: number; readonly tail?: Line }
  | { readonly type: 'failed'; readonly error: VigilError; readonly of: 'stream' | 'peek' }
  /** `isHeld` while the stream waits for the consumer, and not for the server. */
  | { readonly type: 'timer'; readonly isHeld: boolean }

/** What the machine cannot know by itself. */
export interface Context {
  /** By the server's clock, in milliseconds since the epoch. */
  readonly now: number
  readonly jitter: number
  /** Whether any log of this call has been served. */
  readonly hasWorked: boolean
  readonly maxRetryAfterMs: number
}

export type Action =
  /** Drops every request and the timer. */
  | { readonly do: 'close' }
  /** Sends a request whose body waits for `read`. */
  | { readonly do: 'open'; readonly query: Query }
  | { readonly do: 'read' }
  /** Asks for the start of one line. */
  | { readonly do: 'peek'; readonly query: Query }
  /** After the delay, makes sure that `lives` is as new as the server's. */
  | { readonly do: 'checkPod'; readonly delayMs: number }
  | { readonly do: 'setTimer'; readonly delayMs: number }
  | { readonly do: 'report' | 'fail'; readonly error: VigilError }

/** An event, and the place once it has been handled. */
export interface Delivery {
  readonly event: LogEvent
  readonly place: Place
}

export interface Outcome {
  readonly state: State
  readonly deliveries: Delivery[]
  readonly actions: Action[]
}
