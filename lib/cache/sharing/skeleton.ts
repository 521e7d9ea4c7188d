/**
 * Parses JSON around the parts that a table already has.
 *
 * Each such part is cut from the bytes and a reference, which is a number, is left in its place. `JSON.parse` builds the
 * skeleton that remains, and the references are then replaced. So keys, escapes and numbers are `JSON.parse`'s own work,
 * and every byte is checked by it, now or when its part was first built.
 *
 *     {"name":"web-2","labels":{"app":"web"}}  becomes  {"name":"web-2","labels":-94000000}
 *
 * An array or object is shared only where it is at the same path. Each document is then still a tree, and so is what
 * `structuredClone` makes of it: a change to the copy's labels must not reach its selector.
 *
 * Bytes are written as literals, for the reason and with the meanings that `checked-json.ts` gives.
 */
import { copyInto, sizeOf, textOf } from '../../wire/bytes.js'
import { afterSpace, afterString, afterValue, damage, paddingBytes } from '../../wire/checked-json.js'
import { Scanner } from '../../wire/scan.js'
import type { Copy, Part, PartTable } from './table.js'

/** References count down from here. A document with a number of its own among them is left to `JSON.parse`. */
const firstReference = -94_000_000
const lastReference = -94_999_999
const referenceBytes = 9
/** With its quotes. V8 already shares shorter strings, and a reference must fit. */
const shortestPart = 13
const longestPart = 256 * 1024
const maxDepth = 64
const placeCount = 8192
/** Elements after this many count as one place. */
const elementPlaces = 8
const maxMisses = 48
const missesPerHit = 4
/** Finding a part takes about as long as parsing this much. */
const bytesPerFind = 24

export interface Job {
  readonly table: PartTable
  /** The place of the root. */
  readonly place: number
  /** A frame's members are at the root's path, so that listed and live objects share. */
  readonly isFrame: boolean
  /** Arrays and objects nearer to the root than this are neither shared nor frozen. */
  readonly ownLevels: number
  /** Whether to look at the places that keep missing too. */
  readonly isThorough: boolean
}

export class SkeletonParser {
  /** How much of the last document was found in the table, less what the finding cost. */
  savedBytes = 0

  readonly #bytes: Uint8Array
  readonly #words: DataView
  readonly #encoder = new TextEncoder()
  readonly #scanner = new Scanner(maxDepth)
  // A place is a resource's path, give or take late indexes. These two are only hints, so places may collide.
  readonly #misses: Uint8Array
  readonly #lastHashes: Int32Array
  #job!: Job
  #size = 0
  /** The bytes before `#moved` have become the skeleton's first `#written`. */
  #moved = 0
  #written = 0
  #parts: unknown[] = []
  /** Each level of a new part reads its bytes again, so this bounds the work. */
  #mayMissBytes = 0
  /** The table's copy of the outermost part that is being built, and where that starts in the document. */
  #copy: Copy | undefined
  #copyFrom = 0

  constructor(maxBytes: number, hints?: SkeletonParser) {
    this.#bytes = new Uint8Array(maxBytes + paddingBytes)
    this.#words = new DataView(this.#bytes.buffer)
    this.#misses = hints ? hints.#misses : new Uint8Array(placeCount)
    this.#lastHashes = hints ? hints.#lastHashes : new Int32Array(placeCount)
  }

  /** Undefined if the JSON is damaged or unusual, which is for `JSON.parse` to tell. */
  parse(json: string | readonly Uint8Array[], job: Job): unknown {
    const bytes = this.#bytes
    const size = (this.#size =
      typeof json === 'string' ? this.#encoder.encodeInto(json, bytes).written : (copyInto(bytes, json), sizeOf(json)))
    this.#job = job
    this.#mayMissBytes = 6 * size
    this.savedBytes = this.#moved = this.#written = 0
    try {
      const end = afterSpace(bytes, this.#value(afterSpace(bytes, 0), job.place, 0, 0))
      return end === size ? this.#build(0, size, 0) : undefined
    } catch (thrown) {
      if (thrown === damage || thrown instanceof SyntaxError) return undefined
      throw thrown
    } finally {
      // This leaves nothing of the document behind, and is the padding of the next.
      bytes.fill(0, 0, size)
      this.#parts = []
      this.#copy = undefined
    }
  }

  /** Steps over a value, and answers the offset after it. */
  #value(start: number, place: number, path: number, depth: number): number {
    const bytes = this.#bytes
    const byte = bytes[start]!
    const isString = byte === 0x22
    if (!isString && (byte | 0x20) !== 0x7b) return this.#scalar(start)
    const job = this.#job
    const slot = place >>> 19
    const mayShare = this.#misses[slot]! < maxMisses || job.isThorough
    if (isString) {
      const end = afterString(bytes, this.#words, start + 1)
      if (mayShare && end - start >= shortestPart && end - start <= longestPart)
        this.#share(start, end, place, 0, depth)
      return end
    }
    if (bytes[start + 1] === byte + 2) return start + 2
    if (!mayShare || depth < job.ownLevels || this.#mayMissBytes < 0) return this.#inside(start, place, path, depth)
    // No whole array or object is the start of another, so the place's last part can be tried before the end is known.
    const last = job.table.find(this.#lastHashes[slot]!, path, this.#words, start, this.#size)
    if (last) return this.#found(last, start, slot)
    this.#scanner.reset()
    const end = this.#scanner.scan(bytes, start, Math.min(this.#size, start + longestPart))
    if (end - start >= shortestPart) return this.#share(start, end, place, path, depth)
    if (end < 0) this.#missed(slot, longestPart)
    return this.#inside(start, place, path, depth)
  }

  #scalar(start: number): number {
    const end = afterValue(this.#bytes, this.#words, start)
    if (this.#bytes[start] === 0x2d && isReference(Number(textOf(this.#bytes, start, end)))) throw damage
    return end
  }

  #inside(start: number, place: number, path: number, depth: number): number {
    if (depth >= maxDepth) throw damage
    const bytes = this.#bytes
    const words = this.#words
    const closer = bytes[start]! + 2
    const isFrame = depth === 0 && this.#job.isFrame
    let at = afterSpace(bytes, start + 1)
    if (bytes[at] === closer) return at + 1
    for (let index = 0; ; index++) {
      let step = index + 1
      if (closer === 0x7d) {
        if (bytes[at] !== 0x22) throw damage
        const keyEnd = afterString(bytes, words, at + 1)
        step = hashOfKey(bytes, words, at, keyEnd)
        if (bytes[(at = afterSpace(bytes, keyEnd))] !== 0x3a) throw damage
        at = afterSpace(bytes, at + 1)
      }
      const placeStep = closer === 0x5d && step > elementPlaces ? elementPlaces + 1 : step
      at = isFrame
        ? this.#value(at, place, path, 1)
        : this.#value(at, mix(place, placeStep), mix(path, step), depth + 1)
      at = afterSpace(bytes, at)
      if (bytes[at] === closer) return at + 1
      if (bytes[at] !== 0x2c) throw damage
      at = afterSpace(bytes, at + 1)
    }
  }

  /** Finds a part in the table, or builds it and adds it. */
  #share(start: number, end: number, place: number, path: number, depth: number): number {
    const { table } = this.#job
    const slot = place >>> 19
    const length = end - start
    const hash = (this.#lastHashes[slot] = mix(hashOf(this.#words, start, end), path))
    const known = table.find(hash, path, this.#words, start, end)
    if (known) return this.#found(known, start, slot)
    this.#missed(slot, length)

    const outer = this.#copy
    if (!outer) this.#copyFrom = start
    const copy = (this.#copy ??= table.copy(this.#words, start, length))
    this.#moveUpTo(start)
    const from = this.#written
    if (this.#bytes[start] !== 0x22 && this.#inside(start, place, path, depth) !== end) throw damage
    const value = this.#build(from, end, depth)
    table.add(hash, { value, path, page: copy.page, start: copy.start + start - this.#copyFrom, length })
    this.#copy = outer
    this.#written = from
    return this.#refer(value, end)
  }

  #found({ value, length }: Part, start: number, slot: number): number {
    this.#misses[slot] = Math.max(0, this.#misses[slot]! - missesPerHit)
    this.savedBytes += Math.max(0, length - bytesPerFind)
    this.#moveUpTo(start)
    return this.#refer(value, start + length)
  }

  #missed(slot: number, length: number): void {
    this.#misses[slot] = Math.min(maxMisses + missesPerHit, this.#misses[slot]! + 1)
    this.#mayMissBytes -= length
  }

  /** Writes a reference in place of the bytes up to `end`. */
  #refer(value: unknown, end: number): number {
    const bytes = this.#bytes
    const at = this.#written
    let index = this.#parts.push(value) - 1
    // "-940", "0000" and "0".
    this.#words.setInt32(at, 0x2d393430)
    this.#words.setInt32(at + 4, 0x30303030)
    bytes[at + 8] = 0x30
    for (let digit = at + referenceBytes - 1; index > 0; index = (index / 10) | 0) bytes[digit--] = 0x30 + (index % 10)
    this.#written = at + referenceBytes
    return (this.#moved = end)
  }

  #moveUpTo(end: number): void {
    const bytes = this.#bytes
    const words = this.#words
    let from = this.#moved
    let to = this.#written
    this.#moved = end
    this.#written = to + end - from
    if (from === to) return
    for (; from + 4 <= end; from += 4, to += 4) words.setInt32(to, words.getInt32(from, true), true)
    while (from < end) bytes[to++] = bytes[from++]!
  }

  /** The value whose skeleton starts at `from`, and whose bytes end at `end`. */
  #build(from: number, end: number, depth: number): unknown {
    this.#moveUpTo(end)
    return filled(JSON.parse(textOf(this.#bytes, from, this.#written)), this.#parts, this.#job.ownLevels - depth)
  }
}

const isReference = (value: number): boolean => value <= firstReference && value >= lastReference

/** Replaces the references in a skeleton, and freezes it from `ownLevels` down. */
function filled(skeleton: unknown, parts: unknown[], ownLevels: number): unknown {
  if (typeof skeleton === 'number') return isReference(skeleton) ? parts[firstReference - skeleton] : skeleton
  if (typeof skeleton !== 'object' || skeleton === null) return skeleton
  if (Array.isArray(skeleton)) {
    for (let index = 0; index < skeleton.length; index++)
      skeleton[index] = filled(skeleton[index], parts, ownLevels - 1)
  } else {
    const members = skeleton as Record<string, unknown>
    for (const key in members) {
      if (!Object.prototype.hasOwnProperty.call(members, key)) continue
      const member = members[key]
      if (typeof member === 'string') continue
      const whole = filled(member, parts, ownLevels - 1)
      if (whole !== member) members[key] = whole
    }
  }
  return ownLevels > 0 ? skeleton : Object.freeze(skeleton)
}

export function mix(hash: number, word: number): number {
  const product = Math.imul(hash ^ word, 0x9e3779b1)
  return product ^ (product >>> 15)
}

function hashOfKey(bytes: Uint8Array, words: DataView, at: number, end: number): number {
  let hash = mix(1, end - at)
  for (; at + 4 <= end; at = (at + 4) | 0) hash = mix(hash, words.getInt32(at, true))
  while (at < end - 1) hash = mix(hash, bytes[at++]!)
  return hash
}

/** In two lanes, which the processor works on side by side. */
function hashOf(words: DataView, start: number, end: number): number {
  let even = end - start
  let odd = 0
  for (let at = start; at < end - 8; at = (at + 8) | 0) {
    even = mix(even, words.getInt32(at, true))
    odd = mix(odd, words.getInt32((at + 4) | 0, true))
  }
  return mix(mix(mix(even, words.getInt32(end - 8, true)), words.getInt32(end - 4, true)), mix(odd, 1))
}
