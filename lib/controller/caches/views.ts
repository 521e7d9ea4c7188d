// What a reconcile or a mapping reads. A resource may be named several times, and its caches are then read as one.
import { invalidOption } from '../../api/errors.js'
import { type AnyObject, type Delivered, keyOf, splitKey } from '../../api/objects.js'
import { compileSelector } from '../../cache/selector.js'
import type { Informer } from '../../cache/types.js'
import { parseResource, type Resource } from '../../resource/reference.js'
import { isKept, type Path } from '../../source/field-paths.js'
import { controllerOf } from '../helpers/owners.js'
import type { CacheView } from '../types.js'
import type { Cache } from './cache.js'
import { ownersIndex } from './shared-informers.js'

type Item = Delivered<AnyObject>

export function viewOf(caches: readonly Cache[], resource: Resource): CacheView<Item> {
  const named = cachesNamed(caches, resource, "one of the controller's resources")
  // Where none covers the namespace, the first says so.
  const covering = (namespace: string | undefined): Informer[] => {
    const found = named.filter(({ informer }) => informer.covers(namespace))
    return (found[0] ? found : named).map(({ informer }) => informer)
  }
  return {
    get(name, namespace) {
      for (const informer of covering(splitKey(String(name)).namespace ?? namespace)) {
        const found = informer.get(name, namespace)
        if (found) return found
      }
      return undefined
    },
    list: query => unionOf(covering(query?.namespace).map(informer => informer.list(query))),
    byIndex(index, value) {
      const indexed = named.filter(({ spec }) => Object.hasOwn(spec.selection.indexes ?? {}, index))
      if (indexed[0]) return unionOf(indexed.map(({ informer }) => informer.byIndex(index, value)))
      throw invalidOption(`No cache of ${named[0]!.label} has the index ${JSON.stringify(index)}. Add it to "indexes".`)
    },
  }
}

export function ownedBy(caches: readonly Cache[], resource: Resource, ownerUid: string): Item[] {
  const named = cachesNamed(caches.filter(isOwned), resource, 'in option "owns"')
  const found = unionOf(named.map(({ informer }) => informer.byIndex(ownersIndex, ownerUid)))
  return found.filter(child => controllerOf(child)?.uid === ownerUid)
}

/** Refuses a child that `owned()` would never give, so that each reconcile would make another. */
export function checkChild(caches: readonly Cache[], groupKind: string, { metadata = {} }: AnyObject): void {
  const { name, namespace, labels } = metadata
  const candidates = caches.filter(cache => isOwned(cache) && cache.groupKind === groupKind)
  const selects = ({ spec: { selection }, informer }: Cache): boolean =>
    informer.covers(namespace) &&
    (selection.name ?? name) === name &&
    // An apply need not repeat the labels that the child has.
    (compileSelector(selection.labelSelector ?? '')(labels) || (!!name && informer.get(name, namespace) !== undefined))
  if (!candidates[0] || candidates.some(selects)) return
  const selections = candidates.map(({ spec: { selection } }) => {
    const { namespace, name, labelSelector } = selection
    return JSON.stringify({ namespace, name, labelSelector })
  })
  throw invalidOption(
    `No entry of "owns" selects this child among ${candidates[0].label}, so the controller would never see it. ` +
      `Make it match ${selections.join(' or ')}, or widen that.`,
  )
}

function isOwned({ spec }: Cache): boolean {
  return spec.role === 'owned'
}

/** An object is read from the first that has it, so each keeps all the fields that those after it keep. */
function cachesNamed(caches: readonly Cache[], resource: Resource, what: string): Cache[] {
  const { label } = parseResource(resource)
  const found = caches.filter(cache => cache.label === label)
  if (!found[0]) {
    const known = caches.map(cache => cache.label).join(', ') || 'none'
    throw invalidOption(`${label} is not ${what}. Name it as it is named there: ${known}.`)
  }
  found.sort((a, b) => Number(keepsAllOf(b, a)) - Number(keepsAllOf(a, b)))
  if (found.every((cache, index) => index === 0 || keepsAllOf(found[index - 1]!, cache))) return found
  throw invalidOption(
    `The caches of ${label} keep different fields, so a read of them could lack some. ` +
      'Give one of them all the "fields" of the other.',
  )
}

function keepsAllOf(one: Cache, other: Cache): boolean {
  const [kept, wanted] = [fieldsOf(one), fieldsOf(other)]
  return !kept || (wanted?.every(path => isKept(kept, path)) ?? false)
}

function fieldsOf({ spec: { selection } }: Cache): readonly Path[] | undefined {
  return selection.fields ?? (selection.metadataOnly ? ['metadata'] : undefined)
}

/** Of several objects with one name, the first stands. */
function unionOf(lists: Item[][]): Item[] {
  if (lists.length === 1) return lists[0]!
  const byKey = new Map<string, Item>()
  for (const item of lists.flat()) {
    const key = keyOf(item.metadata.name, item.metadata.namespace)
    if (!byKey.has(key)) byKey.set(key, item)
  }
  return [...byKey.values()]
}
