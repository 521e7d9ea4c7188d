import type { Member } from './model.js'

type Members = Record<string, unknown>

/** The most members that V8 keeps inside an object whose constructor assigns none. */
const mostInside = 10
/** V8 turns an object into a hash table, several times its size, once more members than this are assigned by key. */
const mostAssigned = 20

let constructors: (new () => Members)[] | undefined

/**
 * `{}` has room for four members, whatever it gets. V8 fits a constructor's objects to what they turn out to hold, so
 * there is one for each count.
 */
export function objectOf(members: readonly Member[]): Members {
  constructors ??= Array.from({ length: mostInside + 1 }, plainConstructor)
  const object = new constructors[Math.min(members.length, mostInside)]!()
  for (let index = 0; index < members.length; index++) {
    const { key, value } = members[index]!
    if (index < mostAssigned) object[key] = value
    else Object.defineProperty(object, key, { value, writable: true, enumerable: true, configurable: true })
  }
  return object
}

function plainConstructor(): new () => Members {
  return Object.assign(function () {}, { prototype: Object.prototype }) as never
}
