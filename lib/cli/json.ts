import { numberText, unmarkNumbers } from './exact-numbers.js'

/** `JSON.stringify` at any depth. Numbers stay marked, so parsing it gives the same value. */
export function stringify(value: unknown): string {
  try {
    return JSON.stringify(value)
  } catch (error) {
    if (error instanceof RangeError) return stringifyWithoutRecursion(value)
    throw error
  }
}

export function toJson(value: unknown): string {
  return unmarkNumbers(stringify(value))
}

/** A string as it is, and anything else as JSON. */
export function toText(value: unknown): string {
  return numberText(value) ?? (typeof value === 'string' ? value : toJson(value))
}

export function isBranch(value: unknown): value is object {
  return typeof value === 'object' && value !== null
}

function stringifyWithoutRecursion(root: unknown): string {
  const pieceOf = (value: unknown): string | object => (isBranch(value) ? value : JSON.stringify(value))
  const pending = [pieceOf(root)]
  let json = ''
  for (let piece; (piece = pending.pop()) !== undefined;) {
    if (typeof piece === 'string') {
      json += piece
      continue
    }
    const isArray = Array.isArray(piece)
    const members = Object.entries(piece).filter(([, value]) => value !== undefined)
    json += isArray ? '[' : '{'
    pending.push(isArray ? ']' : '}')
    for (let index = members.length - 1; index >= 0; index--) {
      const [key, value] = members[index]!
      pending.push(pieceOf(value), (index > 0 ? ',' : '') + (isArray ? '' : `${JSON.stringify(key)}:`))
    }
  }
  return json
}
