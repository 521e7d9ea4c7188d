import type { Clock } from '../api/clock.js'
import type { ErrorCode, VigilError, WatchPhase } from '../api/errors.js'
import type { AnyObject, Delivered, ObjectStub } from '../api/objects.js'
import type { Checkpoint } from './events/checkpoint.js'
import type { Shard } from '../source/shard.js'

/** A stub of a `T`. Its other fields are `unknown`, so that it cannot pass for a whole object. */
export type StubOf<T> = ObjectStub & { [Field in Exclude<keyof T, keyof ObjectStub>]?: unknown }

export interface SyncedEvent {
  type: 'SYNCED'
  cause: 'initial' | 'relist' | 'resume'
  /** In a watch of several namespaces, the one that has listed again. */
  namespace?: string
}

export type WatchEvent<T = AnyObject> =
  | { type: 'ADDED'; object: Delivered<T>; initial: boolean }
  | { type: 'MODIFIED'; object: Delivered<T> }
  | { type: 'DELETED'; object: Delivered<T>; inferred: false }
  | { type: 'DELETED'; object: StubOf<T>; inferred: true }
  | SyncedEvent

export type ReconnectCause = 'ended' | 'goaway' | 'idle' | 'dead' | 'network' | 'refused'

export type RelistCause = 'expired' | 'future' | 'stuck' | 'moved' | 'requested' | 'interval'

export interface Transition {
  readonly from: WatchPhase
  readonly to: WatchPhase
  readonly cause: ReconnectCause | RelistCause | 'listed' | 'woke' | 'closed' | 'failed'
  /** The resource as the caller named it. */
  readonly resource: string
  readonly namespace?: string
  /** On the way into `watching`: where the stream starts. */
  readonly resourceVersion?: string
  /** On the way into `backoff`: how long it lasts. */
  readonly delayMs?: number
  readonly error?: VigilError
}

export interface WatchStatus {
  readonly phase: WatchPhase
  /** Whether the first `SYNCED` has been delivered. */
  readonly synced: boolean
  /** When the view may have fallen behind, in milliseconds since the epoch; null while it is current. */
  readonly staleSince: number | null
  /** How long a dead connection could go unnoticed now. */
  readonly staleBoundMs: number
  /** The time since the server was last heard; null if it never was. */
  readonly silentMs: number | null
  /** The latest failure. It stays after recovery. */
  readonly lastError: { readonly code: ErrorCode; readonly message: string; readonly at: number } | null
  readonly objects: number
  readonly events: number
  readonly bytes: number
  readonly reconnects: Readonly<Record<ReconnectCause, number>>
  readonly relists: Readonly<Record<RelistCause, number>>
  /** Present when `namespace` is a list. */
  readonly namespaces?: Readonly<Record<string, WatchStatus>>
}

/** Which objects, and in what form. */
export interface SelectOptions {
  name?: string
  labelSelector?: string
  fieldSelector?: string
  shard?: Shard
  metadataOnly?: boolean
  omitManagedFields?: boolean
  pageSize?: number
  idleTimeoutMs?: number
  signal?: AbortSignal
}

export interface ListOptions extends SelectOptions {
  namespace?: string | readonly string[]
}

export interface MachineOptions extends SelectOptions {
  namespace?: string
  startAttempts?: number
  resumeFrom?: Checkpoint
  relistIntervalMs?: number
  streamingList?: boolean
  onError?: (error: VigilError) => void
  onTransition?: (transition: Transition) => void
  clock?: Clock
}

export interface Watch<T = AnyObject> extends AsyncIterable<WatchEvent<T>> {
  [Symbol.asyncIterator](): AsyncIterableIterator<WatchEvent<T>>
  /** Takes the event in hand and waits for the next. */
  next(): Promise<IteratorResult<WatchEvent<T>, undefined>>
  readonly status: WatchStatus
  /** Calls back when the phase, staleness or last error changes, and returns a function that unsubscribes. */
  onStatus(listener: (status: WatchStatus) => void): () => void
  /** Whether the events delivered so far leave this object present. */
  has(name: string, namespace?: string): boolean
  /** The place to resume from. The event in hand is left out unless it is passed. */
  checkpoint(event?: WatchEvent<T>): Checkpoint
  /** Lists again and delivers the net changes, then `SYNCED`. */
  relist(): void
  close(): Promise<void>
  [Symbol.asyncDispose](): Promise<void>
}
