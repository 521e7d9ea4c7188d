/**
 * Parses JSON, and takes from a table each key, string, array and object whose bytes it already has.
 *
 * A value is looked for in two steps. First comes the part that last stood in its place, which needs no more than a
 * comparison, since no whole string, array or object is the start of another. Then its end is found, and it is looked
 * up by a hash. A place that keeps missing, such as a uid's, is spared the second step. A part enters the table when it
 * is met again, and its bytes are checked as it is built.
 *
 * An array or object is shared only at the same path. Each document is then still a tree, and so is what
 * `structuredClone` makes of it: a change to the copy's labels must not reach its selector.
 *
 * Bytes are written as literals, for the reason and with the meanings that `checked-json.ts` gives.
 */
import { copyInto, sizeOf } from '../../wire/bytes.js'
import { afterSpace, afterString, afterValue, damage, paddingBytes } from '../../wire/checked-json.js'
import { Scanner } from '../../wire/scan.js'
import { hashOf, mix } from './hash.js'
import { objectOf } from './objects.js'
import { scalarAt, stringAt } from './scalars.js'
import { isAt, type Part, type PartTable, placeBits } from './table.js'

const longestPart = 256 * 1024
const maxDepth = 64
/** Elements after this many count as one place. */
const elementPlaces = 8
const maxMisses = 48
const missesPerHit = 4
const longestKeptStack = 256
const sightBits = 18
/** Strings may stand anywhere, so these are their paths. */
const ofString = 0
const ofKey = 1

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

export class SharingParser {
  /** How much of the last document's values was in the table, or has entered it. */
  sharedBytes = 0

  readonly #bytes: Uint8Array
  readonly #words: DataView
  readonly #encoder = new TextEncoder()
  readonly #scanner = new Scanner(maxDepth)
  // A place is a resource's path, give or take late indexes. These two are only hints, so places and hashes may collide.
  readonly #misses: Uint8Array
  readonly #sights: Uint16Array
  /** The keys and values of the arrays and objects that are open, up to `#top`. */
  readonly #stack: unknown[] = []
  #top = 0
  #job!: Job
  #size = 0
  #at = 0
  /** The hash of the key that was read last. */
  #keyHash = 0
  /** Each level of a new part reads its bytes again, so this bounds the work. */
  #mayMissBytes = 0
  #isChange = false
  /** Whether the next value is looked up, however often its place has missed. */
  #isLikely = false
  #isInNewPart = false

  constructor(maxBytes: number, hints?: SharingParser) {
    this.#bytes = new Uint8Array(maxBytes + paddingBytes)
    this.#words = new DataView(this.#bytes.buffer)
    this.#misses = hints ? hints.#misses : new Uint8Array(2 ** placeBits)
    this.#sights = hints ? hints.#sights : new Uint16Array(2 ** sightBits)
  }

  /** Undefined if the JSON is damaged or unusual, which is for `JSON.parse` to tell. */
  parse(json: string | readonly Uint8Array[], job: Job): unknown {
    const bytes = this.#bytes
    const size = (this.#size =
      typeof json === 'string' ? this.#encoder.encodeInto(json, bytes).written : (copyInto(bytes, json), sizeOf(json)))
    this.#job = job
    this.#mayMissBytes = 6 * size
    this.sharedBytes = this.#top = 0
    this.#isChange = this.#isLikely = this.#isInNewPart = false
    try {
      const value = this.#value(afterSpace(bytes, 0), job.place, 0, 0)
      return afterSpace(bytes, this.#at) === size ? value : undefined
    } catch (thrown) {
      if (thrown === damage) return undefined
      throw thrown
    } finally {
      // This leaves nothing of the document behind, and is the padding of the next.
      bytes.fill(0, 0, size)
      if (this.#stack.length > longestKeptStack) this.#stack.length = 0
      else for (let index = 0; index < this.#stack.length; index++) this.#stack[index] = undefined
      this.#job = undefined!
    }
  }

  /** Like the other readers, it leaves `#at` after what it has read. */
  #value(start: number, place: number, path: number, depth: number): unknown {
    const bytes = this.#bytes
    const byte = bytes[start]!
    if (byte === 0x22) return this.#string(start, place >>> (32 - placeBits))
    if ((byte | 0x20) !== 0x7b) return scalarAt(bytes, start, (this.#at = afterValue(bytes, this.#words, start)))
    const { table, ownLevels, isThorough } = this.#job
    if (depth < ownLevels) return this.#branch(start, place, path, depth)

    const slot = place >>> (32 - placeBits)
    const last = table.lastAt(slot)
    if (last?.path === path && isAt(last, this.#words, start, this.#size)) return this.#found(last, start, slot)
    const mayFind = this.#misses[slot]! < maxMisses || isThorough || this.#isLikely
    if (!mayFind || this.#mayMissBytes < 0) return Object.freeze(this.#branch(start, place, path, depth))
    return this.#lookUp(start, place, path, depth)
  }

  #lookUp(start: number, place: number, path: number, depth: number): unknown {
    const { table } = this.#job
    const words = this.#words
    const slot = place >>> (32 - placeBits)
    this.#scanner.reset()
    const end = this.#scanner.scan(this.#bytes, start, Math.min(this.#size, start + longestPart))
    const hash = end < 0 ? 0 : hashOf(words, start, end, path)
    const known = end < 0 ? undefined : table.find(hash, path, words, start, end, slot)
    if (known) return this.#found(known, start, slot)

    this.#mayMissBytes -= end < 0 ? longestPart : end - start
    // What is inside a new part comes with it, and needs no entry of its own.
    if (end < 0 || this.#isInNewPart || !this.#wasSeen(hash)) {
      this.#missed(slot)
      return Object.freeze(this.#branch(start, place, path, depth))
    }
    const { sharedBytes } = this
    this.#isInNewPart = true
    const value = Object.freeze(this.#branch(start, place, path, depth))
    this.#isInNewPart = false
    this.sharedBytes = sharedBytes
    return this.#found(table.add(value, hash, path, words, start, this.#at, slot), start, slot)
  }

  #string(start: number, slot: number): unknown {
    const { table, isThorough } = this.#job
    const words = this.#words
    const last = table.lastAt(slot)
    if (last && isAt(last, words, start, this.#size)) return this.#found(last, start, slot)
    const end = (this.#at = afterString(this.#bytes, words, start + 1))
    if ((this.#misses[slot]! < maxMisses || isThorough) && end - start <= longestPart) {
      const hash = hashOf(words, start, end, ofString)
      let part = table.find(hash, ofString, words, start, end, slot)
      if (!part && this.#wasSeen(hash) && !this.#isInNewPart) {
        part = table.add(stringAt(this.#bytes, start, end), hash, ofString, words, start, end, slot)
      }
      if (part) return this.#found(part, start, slot)
      this.#missed(slot)
    }
    return stringAt(this.#bytes, start, end)
  }

  /** The hash of the key `before` it and a few of its own bytes nearly always tell which it is. */
  #key(start: number, before: number): string {
    const { table } = this.#job
    const words = this.#words
    const slot = mix(before, words.getInt32(start + 2, true)) >>> (32 - placeBits)
    let part = table.lastAt(slot)
    if (part?.path !== ofKey || !isAt(part, words, start, this.#size)) {
      if (this.#bytes[start] !== 0x22) throw damage
      const end = (this.#at = afterString(this.#bytes, words, start + 1))
      const hash = (this.#keyHash = hashOf(words, start, end, ofKey))
      if (!(part = table.find(hash, ofKey, words, start, end, slot))) {
        const key = stringAt(this.#bytes, start, end)
        // Assigning would reach a setter such as that of `__proto__`, or make room for every index below a number.
        if (key in Object.prototype || (key.charCodeAt(0) <= 0x39 && /^\d+$/.test(key))) throw damage
        if (end - start > longestPart || !this.#wasSeen(hash)) return key
        part = table.add(key, hash, ofKey, words, start, end, slot)
      }
    }
    this.#at = start + part.length
    this.#keyHash = part.hash
    return part.value as string
  }

  #branch(start: number, place: number, path: number, depth: number): object {
    if (depth >= maxDepth) throw damage
    const bytes = this.#bytes
    const at = afterSpace(bytes, start + 1)
    const isArray = bytes[start] === 0x5b
    if (bytes[at] !== bytes[start]! + 2) {
      return isArray ? this.#array(at, place, path, depth) : this.#object(at, place, path, depth)
    }
    this.#at = at + 1
    return isArray ? [] : objectOf(this.#stack, 0, 0)
  }

  #object(at: number, place: number, path: number, depth: number): object {
    const bytes = this.#bytes
    const isFrame = depth === 0 && this.#job.isFrame
    const stack = this.#stack
    const first = this.#top
    for (let step = depth; ;) {
      const key = (stack[this.#top++] = this.#key(at, step))
      // A change leaves most of an object as it was, even if no other is like it. The metadata has a new version.
      this.#isLikely = this.#isChange && depth <= 2 && key !== 'metadata'
      step = this.#keyHash
      if (bytes[(at = afterSpace(bytes, this.#at))] !== 0x3a) throw damage
      at = afterSpace(bytes, at + 1)
      const value = isFrame
        ? this.#value(at, place, path, 1)
        : this.#value(at, mix(place, step), mix(path, step), depth + 1)
      if (isFrame && value === 'MODIFIED') this.#isChange = true
      stack[this.#top++] = value
      const byte = bytes[(at = afterSpace(bytes, this.#at))]
      if (byte === 0x7d) break
      if (byte !== 0x2c) throw damage
      at = afterSpace(bytes, at + 1)
    }
    this.#at = at + 1
    const end = this.#top
    return objectOf(stack, (this.#top = first), end)
  }

  #array(at: number, place: number, path: number, depth: number): unknown[] {
    const bytes = this.#bytes
    const stack = this.#stack
    const first = this.#top
    for (let step = 1; ; step++) {
      this.#isLikely = false
      const value = this.#value(at, mix(place, Math.min(step, elementPlaces)), mix(path, step), depth + 1)
      stack[this.#top++] = value
      const byte = bytes[(at = afterSpace(bytes, this.#at))]
      if (byte === 0x5d) break
      if (byte !== 0x2c) throw damage
      at = afterSpace(bytes, at + 1)
    }
    this.#at = at + 1
    const end = this.#top
    return stack.slice((this.#top = first), end)
  }

  #found({ value, length }: Part, start: number, slot: number): unknown {
    this.#misses[slot] = Math.max(0, this.#misses[slot]! - missesPerHit)
    this.sharedBytes += length
    this.#at = start + length
    return value
  }

  #missed(slot: number): void {
    this.#misses[slot] = Math.min(maxMisses + missesPerHit, this.#misses[slot]! + 1)
  }

  #wasSeen(hash: number): boolean {
    const slot = hash & (2 ** sightBits - 1)
    const print = (hash >>> (sightBits - 2)) | 1
    if (this.#sights[slot] === print) return true
    this.#sights[slot] = print
    return false
  }
}
