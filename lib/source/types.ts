import type { Clock } from '../api/clock.js'
import type { VigilError } from '../api/errors.js'
import type { AnyObject, WatchFrame } from '../api/objects.js'
import type { PartialMark } from '../api/partial.js'
import type { FrameReader } from '../wire/frame-reader.js'
import type { ListDecoder } from '../wire/list.js'
import type { Parser } from '../wire/options.js'
import type { FieldPath } from './field-types.js'
import type { Shard } from './shard.js'

/** Which objects, and in what form. */
export interface SelectOptions<T = AnyObject> {
  name?: string
  labelSelector?: string
  fieldSelector?: string
  shard?: Shard
  metadataOnly?: boolean
  omitManagedFields?: boolean
  /** Builds only these. For a type of just these fields, give `Selected<V1Pod, typeof fields>` as the object's type. */
  fields?: readonly FieldPath<T>[]
  /** Gives a `TableRow`, with the server's own columns, in place of each object. */
  table?: boolean
  pageSize?: number
  idleTimeoutMs?: number
  signal?: AbortSignal
}

/** @internal Another form in which to ask for objects, or to decode them. */
export interface Representation {
  readonly accept?: string
  readonly List: typeof ListDecoder
  readonly Frames: typeof FrameReader
  readonly parser?: Parser
  /** The option for which it leaves something out. */
  readonly partial?: PartialMark['by']
}

/** Some of a list's objects. The last batch that has a version gives the version of the whole list. */
export interface ListBatch<T = AnyObject> {
  readonly items: readonly T[]
  readonly resourceVersion?: string
}

export interface SourceListRequest {
  readonly signal: AbortSignal
  /** Whether to ask for a streaming list. Throwing `VIGIL_BAD_REQUEST` or `VIGIL_IDLE` then falls back on pages. */
  readonly streaming?: boolean
  /** The last list expired before its end, so this one should not wait for the consumer. */
  readonly hurry?: boolean
}

/** @internal A late change that a watch has seen. A server with the same history shows it at the watch's version. */
export interface Landmark {
  readonly name: string
  readonly namespace?: string
  readonly uid: string
  readonly resourceVersion: string
  /** The change was a delete. */
  readonly isGone?: boolean
}

export interface SourceProbeRequest {
  readonly signal: AbortSignal
  readonly resourceVersion: string
  /** @internal */
  readonly landmarks?: readonly Landmark[]
}

export interface SourceWatchRequest extends SourceProbeRequest {
  /** When the stream should end by itself. */
  readonly timeoutSeconds: number
}

/** Where a machine gets its objects. Each call's signal aborts when the machine has no more use for it. */
export interface Source<T = AnyObject> {
  /** Every object. It must throw, and not just end, if it cannot give them all. */
  list(request: SourceListRequest): AsyncIterable<ListBatch<T>>
  /** Resolves once the watch is accepted, to the frames after that version, in batches. */
  watch(request: SourceWatchRequest): Promise<AsyncIterable<readonly WatchFrame<T>[]>>
  /** Rejects with `VIGIL_FUTURE_VERSION` if the source has gone back to before that version. */
  probe?(request: SourceProbeRequest): Promise<void>
}

/** @internal Who asks for a turn. */
export interface Lister {
  readonly ref: { readonly label: string }
  readonly clock: Clock
  readonly limits: { readonly maxRetryAfterMs: number }
}

/** @internal Gives a client's lists their turns. */
export interface Admission {
  /** Resolves to a function that ends the turn. A list that is `underWay` goes before those that have not begun. */
  enter(lister: Lister, signal: AbortSignal, underWay: boolean): Promise<() => void>
  /** Hears of each request of a list that fails. */
  failed(lister: Lister, error: VigilError): void
}
