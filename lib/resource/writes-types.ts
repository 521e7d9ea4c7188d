import type { AnyObject, Delivered, KubeObject, StandardMeta } from '../api/objects.js'

/** Names one object. An object's own `metadata` will do. */
export interface ObjectKey {
  /** Required for a namespaced resource, unless the resource was given as a path with a namespace. */
  namespace?: string
  name: string
  /** With it, a patch or a delete reaches only that very object, and not a later one of the same name. */
  uid?: string
}

/** What the object must still be. Otherwise the write fails with `VIGIL_CONFLICT`. */
export interface Preconditions {
  uid?: string
  resourceVersion?: string
}

export interface GetOptions {
  /** Such as `status`, `scale` or `eviction`. */
  subresource?: string
  signal?: AbortSignal
  /** For the whole call, with its discovery and retries. Default 60,000. */
  timeoutMs?: number
}

export interface CreateOptions extends GetOptions {
  /** The server checks the write and answers as usual, but stores nothing. */
  dryRun?: boolean
  /** Who owns the fields that this write sets. */
  fieldManager?: string
  /** What the server does about a field that it does not know. Default `Strict`: it refuses the write. */
  fieldValidation?: 'Strict' | 'Warn' | 'Ignore'
}

export interface UpdateOptions extends CreateOptions {
  preconditions?: Preconditions
}

export interface ApplyOptions extends UpdateOptions {
  fieldManager: string
  /** Takes over fields that another manager owns. */
  force?: boolean
}

export interface PatchOptions extends UpdateOptions {
  /** By default `json` for an array, and `merge` for an object. On a built-in kind, a list of objects needs it. */
  type?: 'merge' | 'json' | 'strategic'
}

export interface DeleteOptions extends Omit<UpdateOptions, 'fieldManager' | 'fieldValidation'> {
  /** Default `Background`, as in kubectl. */
  propagationPolicy?: 'Background' | 'Foreground' | 'Orphan'
  gracePeriodSeconds?: number
}

/**
 * What `delete` resolves to, whether the server answered with a Status or with the object. `informer.seen` takes it.
 * It is told from the result of any other write by having no `kind`, and a boolean `gone`.
 */
export interface Deletion<T = AnyObject> {
  /** False while finalizers or a grace period keep the object, which now has a `deletionTimestamp`. */
  gone: boolean
  /** A Status gives no version, and from an extension server perhaps no uid. */
  metadata: ObjectKey & { uid?: string; resourceVersion?: string }
  /** Its last state, if the server sent that. It always does when `gone` is false. */
  object?: Delivered<T>
}

/** `T` with every field optional, at any depth. */
export type DeepPartial<T> = T extends Date ? T : T extends object ? { [Field in keyof T]?: DeepPartial<T[Field]> } : T

/** A `$` key is a directive of a strategic patch. It is a union, since an interface suits no index signature. */
type OrDirected<T> = T | (T & { [directive: `$${string}`]: unknown })

/** Some of a value's fields. `null` removes one. */
type Changes<T> = unknown extends T
  ? T
  : T extends Date
    ? Date | string
    : T extends number
      ? T | bigint
      : T extends readonly (infer Element)[]
        ? readonly Changes<Element>[]
        : T extends object
          ? string extends keyof T
            ? { [key: string]: Changes<T[string]> | null | undefined }
            : OrDirected<{ [Field in keyof T]?: Changes<T[Field]> | null }>
          : T

/** A merge or strategic patch to a `T`. Any object will do for a `T` that has any field. */
export type Patch<T> = string extends keyof T ? object : Changes<Omit<T, 'metadata'> & { metadata?: StandardMeta }>

/** Reads and writes single objects of one resource. A failed write's error has `mayHaveApplied`. */
export interface ResourceClient<T extends KubeObject = AnyObject> {
  /** Asks the server, and gives undefined for a 404. */
  get(key: ObjectKey, options?: GetOptions): Promise<Delivered<T> | undefined>
  /** Fails with `VIGIL_ALREADY_EXISTS` if the name is taken. */
  create(object: T, options?: CreateOptions): Promise<Delivered<T>>
  /** Replaces the object, provided that it still has the uid and version that `object` names. */
  update(object: T, options?: UpdateOptions): Promise<Delivered<T>>
  /** Server-side apply: `object` holds every field that this manager cares about, and no other. */
  apply(object: DeepPartial<T>, options: ApplyOptions): Promise<Delivered<T>>
  patch(
    key: ObjectKey,
    patch: Patch<T> | { metadata: Changes<StandardMeta> } | readonly object[],
    options?: PatchOptions,
  ): Promise<Delivered<T>>
  /** Fails with `VIGIL_NOT_FOUND` if there is no such object. */
  delete(key: ObjectKey, options?: DeleteOptions): Promise<Deletion<T>>
}
