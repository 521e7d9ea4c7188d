// V8 already shares the shortest strings that it parses.
const shortestChars = 11
const maxDepth = 16

/**
 * Swaps strings in a freshly parsed value for the equal ones at the same places in `model`, which no program can tell.
 * An object's last state makes a good model, and so does its neighbour in a list, since replicas sort together.
 */
export function shareStrings(value: object, model: unknown, depth = 0): void {
  if (typeof model !== 'object' || !model || depth > maxDepth) return
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) {
      const element: unknown = value[index]
      if (typeof element === 'object' && element) shareStrings(element, (model as unknown[])[index], depth + 1)
    }
    return
  }
  const members = value as Record<string, unknown>
  for (const key in members) {
    if (!Object.prototype.hasOwnProperty.call(members, key)) continue
    const member = members[key]
    if (typeof member === 'string') {
      if (member.length < shortestChars) continue
      const twin = (model as typeof members)[key]
      if (twin === member) members[key] = twin
    } else if (typeof member === 'object' && member && key !== 'fieldsV1') {
      // fieldsV1 is half of a pod, and holds only keys.
      shareStrings(member, (model as typeof members)[key], depth + 1)
    }
  }
}

/** The same for whole arrays and objects, which a program could tell by changing one. Returns `model` if all is equal. */
export function shareParts(value: unknown, model: unknown, depth = 0): unknown {
  if (typeof value !== 'object' || typeof model !== 'object' || !value || !model || depth > maxDepth) {
    return Object.is(value, model) ? model : value
  }
  const members = value as Record<string, unknown>
  const keys = Object.keys(value)
  let equal = 0
  for (const key of keys) {
    if (!Object.hasOwn(model, key)) continue
    const twin = (model as typeof members)[key]
    if (!Object.is(shareParts(members[key], twin, depth + 1), twin)) continue
    members[key] = twin
    equal++
  }
  return equal === keys.length && equal === Object.keys(model).length && isSameKind(value, model) ? model : value
}

/** A subclass's source may give objects, such as dates, that hold more than their keys show. */
function isSameKind(first: object, second: object): boolean {
  const prototype: unknown = Object.getPrototypeOf(first)
  return prototype === Object.getPrototypeOf(second) && (prototype === Object.prototype || Array.isArray(first))
}
