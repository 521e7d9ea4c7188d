/** Freezes a tree of JSON values. Members of the root that are frozen come from the decoder, and are so all through. */
export function deepFreeze<T extends object>(root: T): T {
  const pending: unknown[] = Object.values(Object.freeze(root)).filter(member => !Object.isFrozen(member))
  for (let value; (value = pending.pop() as Record<string, unknown> | undefined);) {
    if (Array.isArray(value)) {
      for (let index = 0; index < value.length; index++) if (isBranch(value[index])) pending.push(value[index])
    } else {
      for (const key in value) {
        if (Object.prototype.hasOwnProperty.call(value, key) && isBranch(value[key])) pending.push(value[key])
      }
    }
    Object.freeze(value)
  }
  return root
}

const isBranch = (value: unknown): boolean => typeof value === 'object' && value !== null
