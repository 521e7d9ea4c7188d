export interface ObjectMeta {
  name?: string
  namespace?: string
  uid?: string
  resourceVersion?: string
  labels?: Record<string, string>
  annotations?: Record<string, string>
}

export interface OwnerReference {
  apiVersion: string
  kind: string
  name: string
  uid: string
  controller?: boolean
  blockOwnerDeletion?: boolean
}

/** An RFC 3339 string. It is not typed as one, so that an object still fits client-node's models, which say `Date`. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
type Timestamp = any

/** All the standard fields. `ObjectMeta` has fewer, because every object type of a caller's must fit it. */
export interface StandardMeta extends ObjectMeta {
  generateName?: string
  generation?: number
  creationTimestamp?: Timestamp
  deletionTimestamp?: Timestamp
  deletionGracePeriodSeconds?: number
  finalizers?: string[]
  ownerReferences?: OwnerReference[]
}

/** The least that a type must have to stand for a Kubernetes object. */
export interface KubeObject {
  apiVersion?: string
  kind?: string
  metadata?: ObjectMeta
}

/** The default object type: any field can be read, and only standard metadata has a type. */
export interface AnyObject extends KubeObject {
  metadata?: StandardMeta & Record<string, unknown>
  [field: string]: unknown
}

/** All that a plain watch remembers of an object. */
export interface ObjectStub {
  apiVersion: string
  kind: string
  metadata: { name: string; namespace?: string; uid: string; resourceVersion: string }
}

/** `T` with the fields that every delivered object has. */
export type Delivered<T> = T & ObjectStub

/** The server's account of a failure. */
export interface Status {
  kind?: 'Status'
  code: number
  reason?: string
  message?: string
  details?: {
    name?: string
    group?: string
    kind?: string
    retryAfterSeconds?: number
    causes?: { reason?: string; message?: string; field?: string }[]
  }
}

/** One frame of a watch stream, as the server sent it. */
export type WatchFrame<T = AnyObject> =
  { type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; object: T } | { type: 'ERROR'; object: Status }

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** Names hold no slash, so the first one splits a key again. */
export function keyOf(name: string, namespace?: string): string {
  // `join` makes one flat string, where `+` would keep both parts alive beside it.
  return namespace ? [namespace, name].join('/') : name
}

export function splitKey(key: string): { name: string; namespace?: string } {
  const slash = key.indexOf('/')
  return slash < 0 ? { name: key } : { name: key.slice(slash + 1), namespace: key.slice(0, slash) }
}
