import type { Clock } from '../api/clock.js'
import type { ErrorCode, VigilError, WatchPhase } from '../api/errors.js'
import type { AnyObject, Delivered, ObjectStub } from '../api/objects.js'
import type { ClusterIdentity } from '../api/transport.js'
import type { Sharing } from '../source/collection.js'
import type { SelectOptions, Source } from '../source/types.js'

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

/** Why a view is stale. The first that applies is given. `unproven` alone means that nothing is known to be wrong. */
export type StaleReason = 'syncing' | 'disconnected' | 'server' | 'link' | 'consumer' | 'unproven'

export interface WatchStatus {
  readonly phase: WatchPhase
  /** Whether the first `SYNCED` has been delivered. */
  readonly synced: boolean
  /** When the view may have fallen behind, in milliseconds since the epoch; null while it is current. */
  readonly staleSince: number | null
  /** Null whenever `staleSince` is. */
  readonly staleReason: StaleReason | null
  /** How long a dead connection could go unnoticed now. */
  readonly staleBoundMs: number
  /** A change committed longer ago than this has been delivered, or else `staleSince` is set. Null if none can be given. */
  readonly lagBoundMs: number | null
  readonly checks: {
    /** Whether the server behind the connection serves current data. `off` if that is not asked, or is refused. */
    readonly connection: 'passing' | 'failing' | 'off'
    /** `off` while the server refuses the probe that finds an etcd restore. */
    readonly restore: 'on' | 'off'
  }
  /** The time since the server was last heard; null if it never was. */
  readonly silentMs: number | null
  /** The latest failure. It stays after recovery. */
  readonly lastError: { readonly code: ErrorCode; readonly message: string; readonly at: number } | null
  readonly objects: number
  readonly events: number
  readonly bytes: number
  readonly reconnects: Readonly<Record<ReconnectCause, number>>
  readonly relists: Readonly<Record<RelistCause, number>>
  /** An informer's subscribers: the events that wait for the slowest, and the longest that one has waited. */
  readonly backlog?: { readonly events: number; readonly oldestMs: number }
  /** Present for several namespaces. */
  readonly namespaces?: Readonly<Record<string, WatchStatus>>
}

export interface CheckpointScope {
  /** Null for all namespaces. */
  namespace: string | null
  /** Null in mid-list: resuming lists. */
  resourceVersion: string | null
  synced: boolean
  objects: [key: string, uid: string, resourceVersion: string][]
}

/** A watch's place, safe to store as JSON. Treat it as opaque: any edit breaks its checksum. */
export interface Checkpoint {
  format: 1
  /** Null if the transport cannot tell, or the watch never reached the server. */
  cluster: ClusterIdentity | null
  /** Null if the watch never reached the server. */
  resource: string | null
  selection: { name: string; labelSelector: string; fieldSelector: string; shard: string }
  scopes: CheckpointScope[]
  checksum: string
}

/** @internal */
export interface ScopeDraft extends Omit<CheckpointScope, 'objects'> {
  readonly isEmpty: boolean
  /** It can be read once. */
  readonly batches: Iterable<CheckpointScope['objects']>
}

/** @internal A checkpoint whose place is fixed, and whose objects are still to be written out. */
export interface Draft extends Pick<Checkpoint, 'cluster' | 'resource' | 'selection'> {
  readonly scopes: ScopeDraft[]
}

export interface ListOptions<T = AnyObject> extends SelectOptions<T> {
  /** Omitted means all; a list means several as one. */
  namespace?: string | readonly string[]
  /** The namespaces that match this label selector. A watch follows them as they come and go. */
  namespaceSelector?: string
}

export interface MachineOptions<T = AnyObject> extends SelectOptions<T> {
  namespace?: string
  startAttempts?: number
  resumeFrom?: Checkpoint
  relistIntervalMs?: number
  streamingList?: boolean
  /** Follows the resource by listing it this often, and sends no watch. */
  pollIntervalMs?: number
  /** The `status.lagBoundMs` to keep, from 5,000. */
  maxLagMs?: number
  /** For worker pools: a checkpoint covers only the events that were passed to `ack()`. */
  ack?: 'manual'
  /** How many events may be out, counted from the oldest unacknowledged one. Defaults to 1,000. */
  ackWindow?: number
  onError?: (error: VigilError) => void
  onTransition?: (transition: Transition) => void
  clock?: Clock
  /** @internal It is an option so that it survives a factory's `{ ...options }`. */
  owner?: Owner
}

/** @internal What passes between a machine and the client, informer or merged watch that has made it. */
export interface Owner extends Sharing {
  readonly closing?: AbortSignal
  /** Whether an object differs from what the owner has under the same version. */
  readonly differs?: (object: Delivered<AnyObject>) => boolean
  /** For an owner that passes events on: each counts as delivered only when it calls `deliver`. */
  readonly onOffer?: (deliver: () => boolean) => void
  /** Stands between the machine and its source. `prepare` has the server say what type the objects are. */
  readonly wrap?: (source: Source, prepare: (signal: AbortSignal) => Promise<void>) => Source
  /** Since when a consumer that also reads other machines has kept the event loop too busy for all of them. */
  readonly blockedSince?: () => number | null
  /** Set by the machine: drops the work under way, and lists. */
  restart?: () => void
  /** Set by the machine: fixes the place of a checkpoint. */
  draft?: (event: WatchEvent | undefined) => Draft
  /** Called when `versionIn()` may have moved. */
  readonly onProgress?: () => void
  readonly onClose?: () => void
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
  /** The JSON of what `checkpoint(event)` would give now, made piece by piece so that it never holds up the event loop. */
  checkpointChunks(event?: WatchEvent<T>): AsyncIterable<string>
  /** With `ack: 'manual'`: says that this event is finished. Any order will do. */
  ack(event: WatchEvent<T>): void
  /** Lists again and delivers the net changes, then `SYNCED`. */
  relist(): void
  close(): Promise<void>
  [Symbol.asyncDispose](): Promise<void>
  /** @internal The version up to which every event has been taken. Null in mid-list. */
  versionIn(namespace?: string): string | null
  /** @internal The status of the part that covers a namespace, if any does. */
  statusIn(namespace: string): WatchStatus | undefined
}
