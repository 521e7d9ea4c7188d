// The one place that turns a value into a body. What the server would store as something else is refused.
import { invalidOption, messageOf, VigilError } from './errors.js'
import { printable } from './status.js'

// The server reads an apply as YAML, which takes these for line breaks or forbids them.
const specialInYaml = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g
const halfCharacter = /\p{Cs}/u

/**
 * A deep copy as JSON would make it, which may also hold BigInts. `refusal` is asked about each object on the way,
 * and says what is wrong with it. No error quotes a value, which may be a Secret's.
 */
export function jsonCopy<T>(body: T, refusal?: (object: object) => string | undefined): T {
  const keys: (string | number)[] = []
  const above = new Set<unknown>()

  function refuse(problem: string): never {
    const path = keys.map(key => (typeof key === 'number' ? `[${key}]` : `.${key}`)).join('')
    throw invalidOption(`The body${path && ` at ${printable(path)}`} ${problem}.`)
  }

  function copy(given: unknown): unknown {
    if (typeof given !== 'object' || !given) return checked(given)
    const problem = refusal?.(given)
    if (problem) refuse(problem)
    const kind = Object.prototype.toString.call(given).slice(8, -1)
    if (kind === 'Date' && Number.isNaN(Number(given))) refuse('is an invalid Date')
    if (ArrayBuffer.isView(given)) refuse('is bytes, which JSON cannot hold. Give them as base64 text')
    const { toJSON } = given as { toJSON?: unknown }
    const value: unknown = typeof toJSON === 'function' ? toJSON.call(given) : given
    if (typeof value !== 'object' || !value) return checked(value)
    if (value === given && (Symbol.asyncIterator in given || (kind !== 'Object' && kind !== 'Array'))) {
      refuse(`is of type ${kind === 'Object' ? 'stream' : kind}, which JSON cannot hold`)
    }
    if (above.has(given)) refuse('holds itself')
    above.add(given)
    const result = Array.isArray(value)
      ? Array.from(value, member)
      : Object.fromEntries(Object.entries(value).flatMap(([key, each]) => entry(key, each)))
    above.delete(given)
    return result
  }

  function entry(key: string, value: unknown): [string, unknown][] {
    return value === undefined ? [] : [[checked(key) as string, member(value, key)]]
  }

  function member(value: unknown, key: string | number): unknown {
    keys.push(key)
    const result = copy(value)
    keys.pop()
    return result
  }

  function checked(value: unknown): unknown {
    const type = typeof value
    if (type === 'string') {
      if (halfCharacter.test(value as string)) refuse('has half of a surrogate pair, which UTF-8 cannot hold')
    } else if (type === 'bigint') {
      if (BigInt.asIntN(64, value as bigint) !== value) refuse("is beyond the server's 64-bit integers")
    } else if (type === 'number') {
      const size = Math.abs(value as number)
      if (!Number.isFinite(size)) refuse(`is ${value}, which JSON cannot hold`)
      // Above 64 bits the server holds a float too, so nothing was lost in reading it.
      if (size >= 2 ** 53 && size <= 2 ** 63) {
        refuse('is an integer too large for a number to hold exactly. Give a BigInt, or patch only the other fields')
      }
    } else if (type !== 'boolean' && value !== null) {
      refuse(`is ${type === 'undefined' ? type : `a ${type}`}, which JSON cannot hold`)
    }
    return value
  }

  try {
    return copy(body) as T
  } catch (thrown) {
    throw thrown instanceof VigilError ? thrown : invalidOption(`The body cannot be read: ${messageOf(thrown)}`)
  }
}

/** JSON that means the same as YAML. */
export function jsonBody(value: unknown): string {
  const escape = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`
  return stringify(jsonCopy(value)).replace(specialInYaml, escape)
}

/** `JSON.stringify` cannot write a BigInt before Node 21. */
function stringify(value: unknown): string {
  if (typeof value === 'bigint') return String(value)
  if (typeof value !== 'object' || !value) return JSON.stringify(value)
  if (Array.isArray(value)) return `[${value.map(stringify).join()}]`
  const members = Object.entries(value).map(([key, each]) => `${JSON.stringify(key)}:${stringify(each)}`)
  return `{${members.join()}}`
}
