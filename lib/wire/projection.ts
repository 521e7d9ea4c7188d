import { copyInto, sizeOf, textOf, viewOf } from './bytes.js'
import { afterSpace, afterString, afterValue, notJson, paddingBytes } from './checked-json.js'
import { backslash, closeBrace, closeBracket, colon, comma, openBrace, openBracket, quote } from './scan.js'

/** The members to keep of an object, or of each object in an array. One with no `inner` is kept whole. */
export type Selection = { readonly key: string; inner: Selection | undefined }[]

export function selectionOf(paths: readonly (readonly string[])[]): Selection {
  const keys = new Set(paths.map(([key]) => key!))
  return [...keys].map(key => {
    const rests = paths.filter(([first]) => first === key).map(([, ...rest]) => rest)
    return { key, inner: rests.every(rest => rest.length > 0) ? selectionOf(rests) : undefined }
  })
}

const sharedBytes = 128 * 1024
let shared: Projector | undefined

/**
 * The JSON of just the selected members, in memory that the next call may write over. It throws for any damage.
 * Members keep their order and their bytes, so JSON.parse treats repeated keys and `__proto__` as it would in the whole.
 */
export function project(pieces: readonly Uint8Array[], selection: Selection): Uint8Array {
  const size = sizeOf(pieces)
  return (size > sharedBytes ? new Projector(size) : (shared ??= new Projector(sharedBytes))).run(
    pieces,
    size,
    selection,
  )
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

  run(pieces: readonly Uint8Array[], size: number, selection: Selection): Uint8Array {
    const bytes = copyInto(this.#bytes, pieces).fill(0, size, size + paddingBytes)
    this.#read = this.#written = 0
    this.#value(selection)
    if (afterSpace(bytes, this.#read) !== size) notJson()
    return viewOf(bytes, 0, this.#written)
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
      if (!this.#copyIf(comma)) notJson()
    }
  }

  #members(selection: Selection): void {
    const bytes = this.#bytes
    const firstAt = this.#written
    for (let isFirst = true; !this.#copyIf(closeBrace); isFirst = false) {
      if (!isFirst && bytes[this.#read++] !== comma) notJson()
      const keyStart = afterSpace(bytes, this.#read)
      if (bytes[keyStart] !== quote) notJson()
      const keyEnd = afterString(bytes, this.#words, keyStart + 1)
      const colonAt = afterSpace(bytes, keyEnd)
      if (bytes[colonAt] !== colon) notJson()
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
    this.#bytes.copyWithin(this.#written, this.#read, end)
    this.#written += end - this.#read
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
