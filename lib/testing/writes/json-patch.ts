import { isDeepStrictEqual } from 'node:util'
import { copy, type Fields, isObject } from '../json.js'
import { Refusal } from '../refusal.js'

// Each `copy` may double the document.
const maxCopiedChars = 3 * 1024 * 1024

/** RFC 6902, on a copy of the target. */
export function jsonPatch(target: Fields, operations: unknown): unknown {
  if (!Array.isArray(operations) || !operations.every(isObject)) {
    throw new Refusal(400, 'a JSON patch is a list of operations')
  }
  // The holder gives the empty pointer a parent like any other.
  const holder = { '': copy(target) }
  let copiedChars = 0
  for (const operation of operations) {
    const { op, path, from, value = null } = operation
    const at = (pointer: unknown): Place => new Place(holder, pointer)
    if (op === 'add') at(path).add(value)
    else if (op === 'remove') at(path).remove()
    else if (op === 'replace') at(path).replace(value)
    else if (op === 'move') {
      const moved = at(from).remove()
      at(path).add(moved)
    } else if (op === 'copy') {
      const text = JSON.stringify(at(from).value ?? null)
      if ((copiedChars += text.length) > maxCopiedChars) throw failed('it copies too much')
      at(path).add(JSON.parse(text))
    } else if (op !== 'test') throw failed(`there is no operation ${JSON.stringify(op)}`)
    else if (!isDeepStrictEqual(at(path).value ?? null, value)) throw failed(`the test of ${path} failed`)
  }
  return holder['']
}

/** What a JSON pointer names: a member or an element, which may be absent, of a parent that exists. */
class Place {
  readonly #pointer: string
  readonly #parent: Fields | unknown[]
  readonly #key: string

  constructor(holder: Fields, pointer: unknown) {
    if (typeof pointer !== 'string' || !/^(\/|$)/.test(pointer)) throw failed('a path must start with "/"')
    const keys = pointer.split('/').map(key => key.replaceAll('~1', '/').replaceAll('~0', '~'))
    this.#pointer = pointer
    this.#key = keys.pop()!
    const parent = keys.reduce<unknown>(child, holder)
    if (typeof parent !== 'object' || !parent) throw this.#missing()
    this.#parent = parent as Fields
  }

  get value(): unknown {
    return child(this.#parent, this.#key)
  }

  add(value: unknown): void {
    const [parent, key] = [this.#parent, this.#key]
    if (!Array.isArray(parent)) {
      // Assigning would take `__proto__` for the prototype.
      Object.defineProperty(parent, key, { value, enumerable: true, writable: true, configurable: true })
    } else if (key === '-') parent.push(value)
    else if (/^\d+$/.test(key) && Number(key) <= parent.length) parent.splice(Number(key), 0, value)
    else throw this.#missing()
  }

  remove(): unknown {
    const { value } = this
    if (value === undefined) throw this.#missing()
    if (Array.isArray(this.#parent)) this.#parent.splice(Number(this.#key), 1)
    else delete this.#parent[this.#key]
    return value
  }

  /** Unlike the RFC, a real server lets this add a member to an object. */
  replace(value: unknown): void {
    if (Array.isArray(this.#parent)) this.remove()
    this.add(value)
  }

  #missing(): Refusal {
    return failed(`${this.#pointer} does not exist`)
  }
}

function child(parent: unknown, key: string): unknown {
  if (Array.isArray(parent)) return /^\d+$/.test(key) ? parent[Number(key)] : undefined
  return isObject(parent) && Object.hasOwn(parent, key) ? parent[key] : undefined
}

function failed(why: string): Refusal {
  return new Refusal(422, `the JSON patch cannot be applied: ${why}`)
}
