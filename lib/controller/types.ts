import type { Clock } from '../api/clock.js'
import type { VigilError } from '../api/errors.js'
import type { AnyObject, Delivered, KubeObject } from '../api/objects.js'
import type { Indexer, Informer, InformerOptions } from '../cache/types.js'
import type { Resource } from '../resource/reference.js'
import type { ObjectKey, ResourceClient } from '../resource/writes-types.js'
import type { Fields, Uninferred } from '../source/field-types.js'
import type { Shard } from '../source/shard.js'
import type { StaleReason, WatchStatus } from '../watch/types.js'
import type { Election, ElectionOptions } from './election/types.js'
import type { WorkQueueOptions } from './work-queue.js'

/** What an informer takes, but for what would hide an object's metadata, and what serves the whole controller. */
export type Selection<T extends KubeObject = AnyObject> = Omit<
  InformerOptions<T>,
  'transform' | 'table' | 'shard' | 'startAttempts' | 'onError' | 'signal' | 'clock' | 'indexes'
>

/** An event of one of the caches. Its objects are shared. */
export interface Change<T = AnyObject> {
  readonly type: 'ADDED' | 'MODIFIED' | 'DELETED'
  readonly object: Delivered<T>
  /** Only in a `MODIFIED`. */
  readonly previous?: Delivered<T>
}

/**
 * A function whose first parameter is a `First`, unless it is annotated. The compiler takes the types of parameters
 * from the first member alone, since the signatures of the second disagree.
 */
type Annotatable<First, Result, Rest extends unknown[] = []> =
  | ((first: First, ...rest: Rest) => Result)
  // eslint-disable-next-line @typescript-eslint/no-unused-vars
  | { (first: never, ...rest: Rest): Result; <_>(first: never, ...rest: Rest): Result }

/** `namespace` and `namespaceSelector` default to the controller's. */
export interface OwnedResource extends Selection {
  resource: Resource
  /** Whether a change wakes anything. */
  filter?: Annotatable<Change, boolean>
  indexes?: Record<string, Annotatable<Delivered<AnyObject>, ReturnType<Indexer<never>>> | Fields[number]>
}

export interface WatchedResource extends OwnedResource {
  /** The objects to reconcile when this one changes. It is asked about the old state and the new. */
  map: Annotatable<Delivered<AnyObject>, ObjectKey | readonly ObjectKey[] | undefined | null, [context: MapContext]>
}

export type CacheView<Stored> = Pick<Informer<Stored>, 'get' | 'list' | 'byIndex'>

export interface MapContext {
  /** The controller's caches of a resource, named as in its options. The objects are shared. */
  cache<T extends KubeObject = AnyObject>(resource: Resource): CacheView<Delivered<T>>
}

export interface ReconcileContext extends MapContext {
  /** Aborts at the deadline, when the lease is lost, and when `close()` stops waiting. Writes are then refused. */
  readonly signal: AbortSignal
  /** Like `client.resource()`, but the next reconcile of this object waits until the caches have the writes. */
  resource<T extends KubeObject = AnyObject>(resource: Resource): ResourceClient<T>
  /** Copies of the cached objects that this one controls. Name the resource as in `owns`. */
  owned<T extends KubeObject = AnyObject>(resource: Resource): Delivered<T>[]
}

export interface ReconcileResult {
  requeueAfterMs?: number
}

/** What `onReconciled` is told. */
export interface Reconciled {
  /** `namespace/name`, or `name`. */
  readonly key: string
  /** `requeue` is a success that returned `requeueAfterMs`. */
  readonly outcome: 'success' | 'requeue' | 'error' | 'timeout'
  readonly durationMs: number
  /** From when it was due until it started. A backoff does not count. */
  readonly waitedMs: number
}

export interface ControllerOptions<T extends KubeObject = AnyObject> extends Selection<Uninferred<T>> {
  /** Gets a copy of the cached object. If it throws, it is called again after a backoff. */
  reconcile(object: Delivered<T>, context: ReconcileContext): ReconcileResult | void | Promise<ReconcileResult | void>
  /** One share of the reconciled objects. Each has a Lease of its own. */
  shard?: Shard
  /** Whether an add or a change reconciles the object. */
  filter?: (change: Change<T>) => boolean
  /** For `context.cache(resource).byIndex()`. */
  indexes?: Record<string, Indexer<Delivered<T>> | Fields<Uninferred<T>>[number]>
  /** Reconciles every object this often. */
  resyncMs?: number
  onReconciled?: (reconciled: Reconciled) => void
  /** A change to one of these reconciles the object that its controller owner reference names. */
  owns?: readonly (Resource | OwnedResource)[]
  watches?: readonly WatchedResource[]
  /** Default 1. */
  concurrency?: number
  /** Options for an election of its own, or an election that several controllers share. */
  leaderElection?: Omit<ElectionOptions, 'lead' | 'signal'> | Election
  backoff?: Omit<WorkQueueOptions, 'clock'>
  /** Default 120,000. */
  reconcileTimeoutMs?: number
  /** How long `close()` waits for reconciles before it aborts them. Default 20,000. */
  drainTimeoutMs?: number
  /** How long a write with an unknown outcome is given to appear. Default 5,000. */
  lateWriteMs?: number
  /** For the reconciled resource's cache. With it, reconciles also pause for any cache that is merely `unproven`. */
  maxLagMs?: number
  /** Goes on reconciling while a cache is stale, whatever the reason. */
  reconcileWhileStale?: boolean
  /** As for a watch, but by default only what a retry cannot fix is fatal. */
  startAttempts?: number
  onError?: (error: VigilError) => void
  /** Closes the controller. */
  signal?: AbortSignal
  clock?: Clock
}

/** A cache that keeps reconciles from starting. */
export interface StaleCache {
  /** As it is named in the controller's options. */
  readonly resource: string
  readonly staleReason: StaleReason
  readonly staleSince: number
}

export interface ControllerStatus {
  /** `standby` while another process leads, `syncing` until the caches are complete. */
  readonly phase: 'standby' | 'syncing' | 'running' | 'draining' | 'stopped'
  /** Who held the Lease when it was last read. Null until it has been, while it is free, and with no election. */
  readonly leader: string | null
  /** The earliest `staleSince` of its caches; null while all are current, or there are none. */
  readonly staleSince: number | null
  /** Of the caches that keep reconciles from starting, the one that has been stale longest; else null. */
  readonly pausedBy: StaleCache | null
  /** Objects that wait for their turn. */
  readonly queued: number
  /** Reconciles under way, the oldest first. One that is `overdue` has not returned though its deadline has passed. */
  readonly active: readonly { readonly key: string; readonly runningMs: number; readonly overdue: boolean }[]
  /** Objects that wait for the caches to show what their last reconcile wrote. */
  readonly awaitingWrites: number
  /** Reconciles that have ended, and those of them that failed. */
  readonly reconciles: number
  readonly failures: number
  readonly lastError: WatchStatus['lastError']
}

export interface Controller {
  readonly status: ControllerStatus
  /** Resolves once it has closed, and rejects if it stopped because a cache could not start, or the Lease is forbidden. */
  readonly done: Promise<void>
  /** Asks for a reconcile, for a cause outside the cluster. */
  enqueue(key: ObjectKey): void
  /** Starts no more reconciles, waits for those under way, then frees the caches and its own lease. */
  close(): Promise<void>
  [Symbol.asyncDispose](): Promise<void>
}
