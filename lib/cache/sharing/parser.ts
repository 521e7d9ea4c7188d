/**
 * Parses JSON, and builds no key, string, array or object whose bytes it has lately built.
 *
 * A value is looked for in two steps. First comes the model, which is the document before: one comparison runs on to the
 * next byte that differs, and every member before that is taken as it is. Then the value's end is found, and it is
 * looked up in a table by a hash. A place that keeps missing, such as a uid's, is spared the second step. A part enters
 * the table when it is met again, and its bytes are checked as it is built.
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
import type { Member, Model } from './model.js'
import { objectOf } from './objects.js'
import { scalarAt, stringAt } from './scalars.js'
import { isAt, keyBits, type Part, type PartTable } from './table.js'

const longestPart = 256 * 1024
const maxDepth = 64
/** Elements after this many count as one place. */
const elementPlaces = 8
const maxMisses = 48
const missesPerHit = 4
const longestKeptStack = 256
const placeBits = 13
const sightBits = 18
/** Strings may stand anywhere, so these are their paths. */
const ofString = 0
const ofKey = 1

const none: readonly Member[] = []
const valueOf = (member: Member): unknown => member.value

export interface Job {
  readonly table: PartTable
  /** The place of the root. */
  readonly place: number
  /** A frame's members are at the root's path, so that listed and live objects share. */
  readonly isFrame: boolean
  /** Arrays and objects nearer to the root than this are neither shared nor frozen. */
  readonly ownLevels: number
  /** A value that is no longer than this gains nothing by being found. */
  readonly bytesPerFind: number
  /** Whether to look at the places that keep missing too. */
  readonly isThorough: boolean
}

export class SharingParser {
  /** How much of the last document was shared, less `bytesPerFind` for each value. */
  savedBytes = 0

  readonly #bytes: Uint8Array
  readonly #words: DataView
  readonly #encoder = new TextEncoder()
  readonly #scanner = new Scanner(maxDepth)
  // A place is a resource's path, give or take late indexes. These two are only hints, so places and hashes may collide.
  readonly #misses: Uint8Array
  readonly #sights: Uint16Array
  /** The members of the arrays and objects that are open, up to `#top`. */
  readonly #stack: (Member | undefined)[] = []
  #top = 0
  #job!: Job
  #model!: Model
  #keys!: (Part | undefined)[]
  #size = 0
  #at = 0
  /** Those of the value that was read last. */
  #members: Member['members']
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
    const { model, keys } = job.table.recent()
    this.#job = job
    this.#model = model
    this.#keys = keys
    this.#mayMissBytes = 6 * size
    this.savedBytes = this.#top = 0
    this.#isChange = this.#isLikely = this.#isInNewPart = false
    try {
      const start = afterSpace(bytes, 0)
      const was = model.begin(job.ownLevels)
      const value = this.#value(start, job.place, 0, 0, was, was ? was.lead : 0)
      if (afterSpace(bytes, this.#at) !== size) return undefined
      const root = { key: '', step: 0, lead: start, length: this.#at - start, value, members: this.#members }
      model.keep(job.ownLevels, root, bytes, size)
      return value
    } catch (thrown) {
      if (thrown === damage) return undefined
      throw thrown
    } finally {
      // This leaves nothing of the document behind, and is the padding of the next.
      bytes.fill(0, 0, size)
      if (this.#stack.length > longestKeptStack) this.#stack.length = 0
      else for (let index = 0; index < this.#stack.length; index++) this.#stack[index] = undefined
      this.#job = this.#model = this.#keys = this.#members = undefined!
    }
  }

  /** Like the other readers, it leaves `#at` after what it has read. `was` stands in its place in the model, at `wasAt`. */
  #value(start: number, place: number, path: number, depth: number, was: Member | undefined, wasAt: number): unknown {
    const bytes = this.#bytes
    const byte = bytes[start]!
    if (byte === 0x22) return this.#string(start, place >>> (32 - placeBits))
    if ((byte | 0x20) !== 0x7b) return scalarAt(bytes, start, (this.#at = afterValue(bytes, this.#words, start)))
    const { ownLevels, isThorough } = this.#job
    if (depth < ownLevels) return this.#branch(start, place, path, depth, was, wasAt)
    // Its lead may have differed. No whole array or object is the start of another.
    if (was && this.#model.sameBytes(this.#words, this.#size, start, wasAt) >= was.length) {
      this.#saved(was.length)
      this.#at = start + was.length
      this.#members = was.members
      return was.value
    }

    const slot = place >>> (32 - placeBits)
    const mayFind = this.#misses[slot]! < maxMisses || isThorough || this.#isLikely
    if (!mayFind || this.#mayMissBytes < 0) return Object.freeze(this.#branch(start, place, path, depth, was, wasAt))
    return this.#lookUp(start, place, path, depth, was, wasAt)
  }

  #lookUp(start: number, place: number, path: number, depth: number, was: Member | undefined, wasAt: number): unknown {
    const { table } = this.#job
    const words = this.#words
    const slot = place >>> (32 - placeBits)
    this.#scanner.reset()
    const end = this.#scanner.scan(this.#bytes, start, Math.min(this.#size, start + longestPart))
    const hash = end < 0 ? 0 : hashOf(words, start, end, path)
    const known = end < 0 ? undefined : table.find(hash, path, words, start, end)
    if (known) return this.#found(known, start, slot)

    this.#mayMissBytes -= end < 0 ? longestPart : end - start
    // What is inside a new part comes with it, and needs no entry of its own.
    if (end < 0 || this.#isInNewPart || !this.#wasSeen(hash)) {
      this.#missed(slot)
      return Object.freeze(this.#branch(start, place, path, depth, was, wasAt))
    }
    const { savedBytes } = this
    this.#isInNewPart = true
    const value = Object.freeze(this.#branch(start, place, path, depth, was, wasAt))
    this.#isInNewPart = false
    this.savedBytes = savedBytes
    return this.#found(table.add(value, hash, path, words, start, this.#at), start, slot)
  }

  #string(start: number, slot: number): unknown {
    const { table, isThorough } = this.#job
    const words = this.#words
    const end = (this.#at = afterString(this.#bytes, words, start + 1))
    if ((this.#misses[slot]! < maxMisses || isThorough) && end - start <= longestPart) {
      const hash = hashOf(words, start, end, ofString)
      let part = table.find(hash, ofString, words, start, end)
      if (!part && this.#wasSeen(hash) && !this.#isInNewPart) {
        part = table.add(stringAt(this.#bytes, start, end), hash, ofString, words, start, end)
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
    const slot = mix(before, words.getInt32(start + 2, true)) >>> (32 - keyBits)
    let part = this.#keys[slot]
    if (!part || !isAt(part, words, start, this.#size)) {
      if (this.#bytes[start] !== 0x22) throw damage
      const end = (this.#at = afterString(this.#bytes, words, start + 1))
      const hash = (this.#keyHash = hashOf(words, start, end, ofKey))
      if (!(part = table.find(hash, ofKey, words, start, end))) {
        const key = stringAt(this.#bytes, start, end)
        // Assigning would reach a setter such as that of `__proto__`, or make room for every index below a number.
        if (key in Object.prototype || (key.charCodeAt(0) <= 0x39 && /^\d+$/.test(key))) throw damage
        if (end - start > longestPart || !this.#wasSeen(hash)) return key
        part = table.add(key, hash, ofKey, words, start, end)
      }
      this.#keys[slot] = part
    }
    this.#at = start + part.length
    this.#keyHash = part.hash
    return part.value as string
  }

  #branch(start: number, place: number, path: number, depth: number, was: Member | undefined, wasAt: number): object {
    if (depth >= maxDepth) throw damage
    const bytes = this.#bytes
    const isArray = bytes[start] === 0x5b
    const isFrame = depth === 0 && this.#job.isFrame
    const sharesBranches = depth + 1 >= this.#job.ownLevels
    const olds = was?.members && Array.isArray(was.value) === isArray ? was.members : none
    const stack = this.#stack
    const first = this.#top
    // `at` and `wasAt` are where the lead of the next member starts, here and in the model.
    let at = start
    for (let index = 0, next = 0, step = 0; ; index++) {
      let old = next < olds.length ? olds[next] : undefined
      // Only a first member's lead has the bracket.
      const same = old && (next > 0 || index === 0) ? this.#model.sameBytes(this.#words, this.#size, at, wasAt) : 0
      // The byte after it must be the same too, or a number might go on.
      let member = old && same > old.lead + old.length && (sharesBranches || typeof old.value !== 'object') && old
      if (member) {
        this.#saved(member.length)
      } else {
        let key = ''
        let valueAt
        if (old && same >= old.lead && !isArray) {
          ;({ key, step } = old)
          valueAt = afterSpace(bytes, at + old.lead)
        } else {
          valueAt = afterSpace(bytes, index === 0 ? at + 1 : at)
          if (bytes[valueAt] === bytes[start]! + 2) {
            this.#at = valueAt + 1
            break
          }
          if (index > 0) valueAt = this.#after(0x2c, valueAt)
          if (!isArray) {
            key = this.#key(valueAt, step)
            valueAt = this.#after(0x3a, afterSpace(bytes, this.#at))
          }
          step = isArray ? index + 1 : this.#keyHash
          // The model may have one member more here, or fewer.
          if (old && old.key !== key && next + 1 < olds.length && olds[next + 1]!.key === key) {
            wasAt += old.lead + old.length
            old = olds[++next]
          }
          if (old?.key !== key) old = undefined
        }
        // A change leaves most of an object as it was, even if no other is like it. The metadata has a new version.
        this.#isLikely = this.#isChange && depth <= 2 && !isArray && key !== 'metadata'
        this.#members = undefined
        const ownPlace = isFrame ? place : mix(place, isArray ? Math.min(step, elementPlaces) : step)
        const ownPath = isFrame ? path : mix(path, step)
        const value = this.#value(valueAt, ownPlace, ownPath, depth + 1, old, old ? wasAt + old.lead : 0)
        member = { key, step, lead: valueAt - at, length: this.#at - valueAt, value, members: this.#members }
      }
      if (isFrame && member.value === 'MODIFIED') this.#isChange = true
      stack[this.#top++] = member
      step = member.step
      at += member.lead + member.length
      if (!old) continue
      wasAt += old.lead + old.length
      next++
    }
    const end = this.#top
    const members = (this.#members = stack.slice((this.#top = first), end) as Member[])
    return isArray ? members.map(valueOf) : objectOf(members)
  }

  #after(punctuation: number, at: number): number {
    if (this.#bytes[at] !== punctuation) throw damage
    return afterSpace(this.#bytes, at + 1)
  }

  #found({ value, length }: Part, start: number, slot: number): unknown {
    this.#misses[slot] = Math.max(0, this.#misses[slot]! - missesPerHit)
    this.#saved(length)
    this.#at = start + length
    return value
  }

  #saved(length: number): void {
    this.savedBytes += Math.max(0, length - this.#job.bytesPerFind)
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
