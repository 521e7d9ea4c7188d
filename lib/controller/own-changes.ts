// Tells the events that a reconcile's own writes have caused from those of other writers.
import { jsonCopy } from '../api/json-body.js'
import { type AnyObject, isRecord, type ObjectMeta } from '../api/objects.js'
import { sameContent } from '../watch/events/content-hash.js'
import type { Change } from './types.js'

/** What a body names, as a tree of keys. Undefined if it cannot be read, which the write itself will say. */
export function shapeOf(body: object | undefined): object | undefined {
  try {
    const copy = jsonCopy(body) as AnyObject | { path: string }[]
    if (!Array.isArray(copy)) return copy.stringData ? { ...copy, data: null } : copy
    // Of an operation, the member at the top is near enough.
    return Object.fromEntries(copy.map(({ path }) => [path.split('/')[1], null]))
  } catch {
    return undefined
  }
}

/** `shape` is given for a write that may have changed nothing. It is then answered with another writer's version. */
export function isMadeBy(
  { metadata, gone }: { metadata: ObjectMeta; gone?: boolean },
  shape: object | undefined,
  { type, object, previous }: Change,
): boolean {
  if (object.metadata.uid !== metadata.uid) return false
  if (gone) return type === 'DELETED'
  if (object.metadata.resourceVersion !== metadata.resourceVersion) return false
  if (!shape || !previous) return true
  const [before, after] = [previous, object].map(withoutBookkeeping) as [AnyObject, AnyObject]
  // A cache of some fields may not show the change at all.
  return differsWithin(shape, before, after) || sameContent(before, after)
}

function withoutBookkeeping(object: AnyObject): AnyObject {
  return { ...object, metadata: { ...object.metadata, resourceVersion: '', managedFields: null } }
}

function differsWithin(shape: unknown, before: unknown, after: unknown): boolean {
  if (!isRecord(shape) || !isRecord(before) || !isRecord(after)) return JSON.stringify(before) !== JSON.stringify(after)
  return Object.keys(shape).some(key => differsWithin(shape[key], before[key], after[key]))
}
