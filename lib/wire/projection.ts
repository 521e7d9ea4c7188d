import { copyInto, sizeOf, textOf } from './bytes.js'
import { afterSpace, afterString, afterValue, damage, paddingBytes } from './checked-json.js'
import { backslash, closeBrace, closeBracket, colon, comma, openBrace, openBracket, quote } from './scan.js'

/** The members to keep of an object, or of each object in an array. One with no `inner` is kept whole. */
export type Selection = { readonly key: string; inner: Selection | undefined }[]

/** A list of keys, or keys joined by dots, of which each may also hold dots. */
export type Path = string | readonly string[]

/** Each key that a path may start with, and what is then left of it. */
export function stepsOf(path: Path): [key: string, rest: Path | undefined][] {
  if (typeof path !== 'string') return [[path[0]!, path.length > 1 ? path.slice(1) : undefined]]
  const dots = [...path.matchAll(/\./g)].map(({ index }) => index)
  return [...dots.map((at): [string, string] => [path.slice(0, at), path.slice(at + 1)]), [path, undefined]]
}

/** `known` shares the parts that several readings of a path lead to, of which there would be exponentially many. */
export function selectionOf(paths: readonly Path[], known = new Map<string, Selection>()): Selection {
  const id = JSON.stringify(paths)
  if (known.has(id)) return known.get(id)!
  const steps = paths.flatMap(stepsOf)
  const selection = [...new Set(steps.map(([key]) => key))].map(key => {
    const rests = steps.filter(([first]) => first === key).map(([, rest]) => rest)
    return { key, inner: rests.includes(undefined) ? undefined : selectionOf(rests as Path[], known) }
  })
  known.set(id, selection)
  return selection
}

const sharedBytes = 128 * 1024
let shared: Projector | undefined

export interface Projection {
  /** The JSON of the selected members. They keep their order and bytes, so repeated keys and `__proto__` parse as in the whole. */
  readonly text: string
  /** Of the whole value. */
  readonly byteLength: number
}

/** Reads the value that the pieces start with. Undefined if it is damaged, or does not end in them. */
export function project(pieces: readonly Uint8Array[], selection: Selection): Projection | undefined {
  const size = sizeOf(pieces)
  const projector = size > sharedBytes ? new Projector(size) : (shared ??= new Projector(sharedBytes))
  try {
    return projector.run(pieces, size, selection)
  } catch (thrown) {
    if (thrown !== damage) throw thrown
    return undefined
  }
}

/** Works on a copy, and moves what it keeps to the front of that. */
class Projector {
  readonly #bytes: Uint8Array
  readonly #words: DataView
  #read = 0
  #written = 0

  constructor(maxBytes: number) {
    this.#bytes = new Uint8Array(maxBytes + paddingBytes)
    this.#words = new DataView(this.#bytes.buffer)
  }

  run(pieces: readonly Uint8Array[], size: number, selection: Selection): Projection {
    copyInto(this.#bytes, pieces)
    this.#words.setFloat64(size, 0)
    this.#read = this.#written = 0
    this.#value(selection)
    return { text: textOf(this.#bytes, 0, this.#written), byteLength: this.#read }
  }

  /** Arrays are counted rather than recursed into, since the data decides how deep they go. */
  #value(selection: Selection): void {
    for (let arrays = 0; ;) {
      if (this.#copyIf(openBrace)) {
        this.#members(selection)
      } else if (!this.#copyIf(openBracket)) {
        this.#copyValue()
      } else if (!this.#copyIf(closeBracket)) {
        arrays++
        continue
      }
      while (arrays > 0 && this.#copyIf(closeBracket)) arrays--
      if (arrays === 0) return
      if (!this.#copyIf(comma)) throw damage
    }
  }

  #members(selection: Selection): void {
    const bytes = this.#bytes
    const firstAt = this.#written
    for (let isFirst = true; !this.#copyIf(closeBrace); isFirst = false) {
      if (!isFirst && bytes[this.#read++] !== comma) throw damage
      const keyStart = afterSpace(bytes, this.#read)
      if (bytes[keyStart] !== quote) throw damage
      const keyEnd = afterString(bytes, this.#words, keyStart + 1)
      const colonAt = afterSpace(bytes, keyEnd)
      if (bytes[colonAt] !== colon) throw damage
      const member = memberAt(selection, bytes, keyStart, keyEnd)
      if (!member) {
        this.#read = afterValue(bytes, this.#words, colonAt + 1)
        continue
      }
      if (this.#written > firstAt) bytes[this.#written++] = comma
      this.#read = keyStart
      this.#copyUpTo(colonAt + 1)
      if (member.inner) this.#value(member.inner)
      else this.#copyValue()
    }
  }

  #copyIf(byte: number): boolean {
    const bytes = this.#bytes
    if (bytes[(this.#read = afterSpace(bytes, this.#read))] !== byte) return false
    bytes[this.#written++] = bytes[this.#read++]!
    return true
  }

  #copyValue(): void {
    this.#copyUpTo(afterValue(this.#bytes, this.#words, this.#read))
  }

  #copyUpTo(end: number): void {
    // Most are a few bytes, for which `copyWithin` is slower.
    const bytes = this.#bytes
    let written = this.#written
    for (let at = this.#read; at < end; at++) bytes[written++] = bytes[at]!
    this.#written = written
    this.#read = end
  }
}

/** `start` and `end` take in the key's quotes. */
function memberAt(selection: Selection, bytes: Uint8Array, start: number, end: number): Selection[number] | undefined {
  for (let at = start + 1; at < end; at++) {
    if (bytes[at] === backslash || bytes[at]! >= 0x80) return memberNamed(selection, textOf(bytes, start, end))
  }
  const length = end - start - 2
  for (const member of selection) {
    const { key } = member
    if (key.length !== length) continue
    let same = 0
    while (same < length && bytes[start + 1 + same] === key.charCodeAt(same)) same++
    if (same === length) return member
  }
  return undefined
}

function memberNamed(selection: Selection, json: string): Selection[number] | undefined {
  const name: unknown = JSON.parse(json)
  return selection.find(({ key }) => key === name)
}
