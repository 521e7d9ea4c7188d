import type { AnyObject, Delivered, KubeObject } from '../api/objects.js'
import type { ObjectKey } from '../resource/writes-types.js'
import type { Selected } from '../source/field-types.js'
import type { WatchOptions } from '../watch/open.js'
import type { SyncedEvent, WatchStatus } from '../watch/types.js'

/** `Stored` is the object as the cache holds it. An inferred delete carries the last one known. */
export type InformerEvent<Stored = Delivered<AnyObject>> =
  | { type: 'ADDED'; object: Stored; initial: boolean }
  | { type: 'MODIFIED'; object: Stored; previous: Stored }
  | { type: 'DELETED'; object: Stored; inferred: boolean }
  | SyncedEvent

/** The values under which an object is filed: one, several or none. */
export type Indexer<Stored> = (object: Stored) => string | readonly string[] | undefined | null

// Names are checked only when declared: inference loses those that are spread in, and would refuse correct programs.
type Uninferred<Index extends string> = [Index][Index extends unknown ? 0 : never]

export interface InformerOptions<
  T extends KubeObject = AnyObject,
  Stored = Delivered<T>,
  Index extends string = string,
> extends Omit<WatchOptions<T>, 'resumeFrom' | 'ack' | 'ackWindow'> {
  /** Runs once per object, before it is stored. It may change its argument. */
  transform?: (object: Delivered<T>) => Stored
  /** Each is a function, or a path as in `fields`. */
  indexes?: Record<Uninferred<Index>, Indexer<Stored> | string | readonly string[]>
  /** Keeps each object as bytes outside the heap, and decodes it when it is read. */
  packed?: boolean
}

export interface FieldsInformerOptions<
  T extends KubeObject,
  F extends readonly unknown[],
  Stored,
  Index extends string,
> extends Omit<InformerOptions<T, Stored, Index>, 'transform'> {
  fields: F
  transform?: (object: Delivered<Selected<T, F>>) => Stored
  /** Leaves out a `MODIFIED` in which none of the fields changed. */
  skipUnchanged?: boolean
}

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
  /** `name` may also be `namespace/name`. */
  get(name: string, namespace?: string): Stored | undefined
  /** Resolves once the cache reflects that write, or something newer. For a key: what the server has under it now. */
  seen(written: Written, options?: { signal?: AbortSignal }): Promise<void>
  list(query?: InformerQuery): Stored[]
  byIndex(index: Index, value: string): Stored[]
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
  relist(): void
  close(): Promise<void>
  [Symbol.asyncDispose](): Promise<void>
}
