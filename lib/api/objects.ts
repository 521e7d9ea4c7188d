export interface ObjectMeta {
  name?: string
  namespace?: string
  uid?: string
  resourceVersion?: string
  labels?: Record<string, string>
  annotations?: Record<string, string>
}

/** The least that a type must have to stand for a Kubernetes object. */
export interface KubeObject {
  apiVersion?: string
  kind?: string
  metadata?: ObjectMeta
}

/** The default object type: any field can be read, and none is trusted. */
export interface AnyObject extends KubeObject {
  metadata?: ObjectMeta & Record<string, unknown>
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
