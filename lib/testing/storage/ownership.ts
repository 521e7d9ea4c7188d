import { isDeepStrictEqual } from 'node:util'
import { type Fields, isObject } from '../json.js'

/** The managers of each field that some apply has set, by its path as JSON. Any other field belongs to an update. */
export type Ownership = ReadonlyMap<string, ReadonlySet<string>>

// The lists that every resource merges by element. The others would need a schema.
const keyedLists: Record<string, (element: unknown) => unknown> = {
  finalizers: name => name,
  ownerReferences: owner => (owner as Fields | null)?.uid,
}

/** The object with its keyed lists turned into maps. */
export function toMaps(object: Fields): Fields {
  return withKeyedLists(object, (list, keyOf) => Object.fromEntries([list].flat().map(each => [keyOf(each), each])))
}

export function toLists(object: Fields): Fields {
  return withKeyedLists(object, map => Object.values(map))
}

function withKeyedLists(
  object: Fields,
  change: (list: object, keyOf: (element: unknown) => unknown) => object,
): Fields {
  const metadata = { ...(object.metadata as Fields) }
  for (const [name, keyOf] of Object.entries(keyedLists)) metadata[name] &&= change(metadata[name], keyOf)
  return { ...object, metadata }
}

/** Every value that is not an object, by its path as JSON. */
export function leavesOf(
  value: unknown,
  path: string[] = [],
  found = new Map<string, unknown>(),
): Map<string, unknown> {
  if (isObject(value)) for (const [key, each] of Object.entries(value)) leavesOf(each, [...path, key], found)
  else if (value != null) found.set(JSON.stringify(path), value)
  return found
}

/** An update takes every field that it changes. */
export function afterUpdate(ownership: Ownership, before: Fields, after: Fields): Ownership {
  const [old, fresh] = [leavesOf(toMaps(before)), leavesOf(toMaps(after))]
  return new Map([...ownership].filter(([path]) => isDeepStrictEqual(old.get(path), fresh.get(path))))
}
