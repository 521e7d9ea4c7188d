import { isDeepStrictEqual } from 'node:util'
import { type Fields, isObject } from '../json.js'
import { Refusal } from '../refusal.js'
import type { Item } from '../storage/collection.js'
import type { Resource } from '../storage/resources.js'

/** The metadata that only the server sets. */
export const systemFields = [
  'uid',
  'resourceVersion',
  'generation',
  'creationTimestamp',
  'deletionTimestamp',
  'deletionGracePeriodSeconds',
]

/** What is common to all resources, and the one check on Leases that an elector can get wrong unnoticed. */
export function validate({ kind, custom }: Resource, item: Item, before?: Item): void {
  const { finalizers = [], ownerReferences = [] } = item.metadata
  if (!isListOf(finalizers, name => typeof name === 'string') || !isListOf(ownerReferences, isObject)) {
    throw new Refusal(400, 'metadata.finalizers must be a list of strings, and metadata.ownerReferences of objects')
  }
  const invalid = (why: string): Refusal => new Refusal(422, `${kind} "${item.metadata.name}" is invalid: ${why}`)
  if (!ownerReferences.every(owner => owner.apiVersion && owner.kind && owner.name && owner.uid)) {
    throw invalid('metadata.ownerReferences: each needs apiVersion, kind, name and uid')
  }
  if (ownerReferences.filter(owner => owner.controller).length > 1) {
    throw invalid('metadata.ownerReferences: only one may be the controller')
  }
  if (before && item.metadata.uid && item.metadata.uid !== before.metadata.uid) {
    throw invalid('metadata.uid: Invalid value: field is immutable')
  }
  if (before?.metadata.deletionTimestamp && !finalizers.every(name => finalizersOf(before).includes(name))) {
    throw invalid('metadata.finalizers: Forbidden: none can be added while the object is being deleted')
  }
  const { acquireTime, renewTime } = kind === 'Lease' && !custom && isObject(item.spec) ? item.spec : ({} as Fields)
  if ([acquireTime, renewTime].some(time => time != null && !/:\d\d\.\d{6}(Z|[+-]\d\d:\d\d)$/.test(String(time)))) {
    throw new Refusal(400, 'the times of a Lease need six fractional digits')
  }
}

/** A real server keeps no empty list or map in metadata. */
export function dropEmptyMetadata({ metadata }: Item): void {
  for (const [name, value] of Object.entries(metadata)) {
    if (typeof value === 'object' && Object.keys(value ?? {}).length === 0) delete metadata[name]
  }
}

export function finalizersOf({ metadata }: Item): string[] {
  return (metadata.finalizers as string[] | undefined) ?? []
}

export function generationOf(
  { custom, kind, countsGenerations, hasStatus }: Resource,
  item: Item,
  before?: Item,
): unknown {
  const last = before?.metadata.generation
  if (!countsGenerations) return last
  if (!before) return 1
  const counted = ({ metadata, status, ...rest }: Item): unknown => [
    rest,
    !hasStatus && status,
    // A Deployment copies its annotations to its ReplicaSets.
    !custom && kind === 'Deployment' && metadata.annotations,
  ]
  return isDeepStrictEqual(counted(item), counted(before)) ? last : Number(last ?? 1) + 1
}

export function checkPreconditions(current: Item, wanted: Fields, fields = ['uid', 'resourceVersion']): void {
  const failed = fields.find(field => wanted[field] && wanted[field] !== current.metadata[field])
  if (!failed) return
  const what = failed === 'uid' ? 'has another uid' : 'has been modified; apply your changes to the latest version'
  throw new Refusal(409, `"${current.metadata.name}" ${what}`, { objectName: current.metadata.name })
}

function isListOf<T>(value: unknown, is: (element: unknown) => element is T): value is T[] {
  return Array.isArray(value) && value.every(is)
}
