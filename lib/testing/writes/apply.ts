import { isDeepStrictEqual } from 'node:util'
import { type Fields, isObject, mergePatch } from '../json.js'
import { notImplemented, Refusal } from '../refusal.js'
import { leavesOf, type Ownership, toLists, toMaps } from '../storage/ownership.js'

export interface Applier {
  manager: string
  force: boolean
  /** A custom resource's lists are replaced whole unless its schema says otherwise. Many built-in ones are merged. */
  atomicLists: boolean
}

const updater = 'an earlier create, update or patch'

/** Server-side apply with no schema. `applied` holds only what a manager can own. */
export function apply(
  current: Fields,
  ownership: Ownership,
  applied: Fields,
  { manager, force, atomicLists }: Applier,
): { object: Fields; ownership: Ownership } {
  const [before, wanted] = [toMaps(current), toMaps(applied)]
  const [oldLeaves, wantedLeaves] = [leavesOf(before), leavesOf(wanted)]
  const othersOf = (path: string): string[] =>
    [...(ownership.get(path) ?? (oldLeaves.has(path) ? [updater] : []))].filter(owner => owner !== manager)
  const owners = new Map(ownership)

  let after = before
  for (const [path, managers] of ownership) {
    if (!managers.has(manager) || wantedLeaves.has(path)) continue
    owners.set(path, new Set(othersOf(path)))
    if (managers.size > 1) continue
    owners.delete(path)
    after = without(after, JSON.parse(path) as string[])
  }
  after = mergePatch(after, wanted) as Fields

  const newLeaves = leavesOf(after)
  const contested = [...oldLeaves.keys()].filter(
    path => othersOf(path).length > 0 && !isDeepStrictEqual(oldLeaves.get(path), newLeaves.get(path)),
  )
  const sharedList = !atomicLists && contested.find(path => Array.isArray(oldLeaves.get(path)))
  if (sharedList) throw notImplemented(`merging the list ${dotted(sharedList)} between managers`)
  if (contested.length > 0 && !force) {
    const conflicts = contested.map(path => `conflict with ${othersOf(path).join(' and ')}: ${dotted(path)}`)
    throw new Refusal(409, `Apply failed: ${conflicts.join(', ')}`, {
      causes: contested.map(() => 'FieldManagerConflict'),
    })
  }
  for (const path of wantedLeaves.keys()) owners.set(path, new Set([...othersOf(path), manager]))
  for (const path of contested) {
    if (wantedLeaves.has(path)) owners.set(path, new Set([manager]))
    else owners.delete(path)
  }
  return { object: toLists(after), ownership: owners }
}

/** Also drops the objects that this leaves empty. */
function without(object: Fields, [key, ...rest]: string[]): Fields {
  const { [key!]: value, ...others } = object
  const left = rest.length > 0 && isObject(value) ? without(value, rest) : {}
  return Object.keys(left).length > 0 ? { ...object, [key!]: left } : others
}

function dotted(path: string): string {
  return `.${(JSON.parse(path) as string[]).join('.')}`
}
