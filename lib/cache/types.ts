import type { AnyObject, Delivered, KubeObject } from '../api/objects.js'
import type { ObjectKey } from '../resource/writes-types.js'
import type { FieldPath, Fields, Selected, Uninferred } from '../source/field-types.js'
import type { WatchOptions } from '../watch/open.js'
import type { SyncedEvent, WatchStatus } from '../watch/types.js'

/** `Stored` is the object as the cache holds it. An inferred delete carries the last one known. */
export type InformerEvent<Stored = Delivered<AnyObject>> =
  | { type: 'ADDED'; object: Stored; initial: boolean }
  | { type: 'MODIFIED'; object: Stored; previous: Stored }
  | { type: 'DELETED'; object: Stored; inferred: boolean }
  | SyncedEvent

/** Filed and found as text, so 15 and '15' are the same. */
export type IndexValue = string | number | boolean

/** The values under which an object is filed: one, several or none. */
export type Indexer<Stored> = (object: Stored) => IndexValue | readonly IndexValue[] | undefined | null

export interface InformerOptions<
  T extends KubeObject = AnyObject,
  Stored = Delivered<T>,
  Index extends string = string,
> extends Omit<WatchOptions<T>, 'resumeFrom' | 'ack' | 'ackWindow'> {
  /** Runs once per object, before it is stored. It may change its argument. */
  transform?: (object: Delivered<T>) => Stored
  // Names are checked only when declared: inference loses those that are spread in, and would refuse correct programs.
  indexes?: Record<Uninferred<Index>, Indexer<Stored> | FieldPath<Stored>>
  /** Keeps each object as bytes outside the heap, and decodes it when it is read. */
  packed?: boolean
  /** With `fields`: leaves out a `MODIFIED` in which none of them changed. */
  skipUnchanged?: boolean
}

/** What an informer stores: a transform's own type, or else what fields `F` leave of a `T`. */
export type StoredWith<T, Stored, F extends Fields<T>> = [F] extends [never]
  ? Stored
  : [Fields<T>] extends [F]
    ? Stored
    : [Stored, Delivered<T>] extends [Delivered<T>, Stored]
      ? Uninferred<Delivered<Selected<T, F>>>
      : Stored

export interface InformerQuery {
  namespace?: string
  labelSelector?: string
}

/** The result of a write through `client.resource()`, or the key of one whose result is not known. */
export type Written = KubeObject | ObjectKey

export interface Informer<Stored = Delivered<AnyObject>, Index extends string = string> extends AsyncIterable<
  InformerEvent<Stored>
> {
  /** Resolves when the cache is first complete, and rejects on a failed start. Reads before it throw. */
  readonly synced: Promise<void>
  /** `name` may also be `namespace/name`. It throws for a namespace that is missing, or is not watched. */
  get(name: string, namespace?: string): Stored | undefined
  /** Resolves once the cache reflects that write, or something newer. For a key: what the server has under it now. */
  seen(written: Written, options?: { signal?: AbortSignal }): Promise<void>
  list(query?: InformerQuery): Stored[]
  byIndex(index: Index, value: IndexValue): Stored[]
  /** Calls are awaited in order. Returns a function that unsubscribes. */
  on<Type extends InformerEvent['type'] | '*'>(
    type: Type,
    handler: (
      event: Type extends '*' ? InformerEvent<Stored> : Extract<InformerEvent<Stored>, { type: Type }>,
    ) => unknown,
  ): () => void
  /** Each iteration is a subscription of its own. */
  [Symbol.asyncIterator](): AsyncIterableIterator<InformerEvent<Stored>>
  readonly status: WatchStatus
  onStatus(listener: (status: WatchStatus) => void): () => void
  /** @internal As a watch's: null from the start of a list until its `SYNCED`. */
  versionIn(namespace?: string): string | null
  /** @internal As a watch's. */
  statusIn(namespace: string): WatchStatus | undefined
  /** @internal Whether reads can answer for this namespace. */
  covers(namespace: string | undefined): boolean
  relist(): void
  close(): Promise<void>
  [Symbol.asyncDispose](): Promise<void>
}
