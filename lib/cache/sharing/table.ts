import type { Clock } from '../../api/clock.js'
import { Model } from './model.js'

/** A string, or a deeply frozen array or object, with the JSON that it was built from. */
export interface Part {
  readonly value: unknown
  readonly hash: number
  /** A hash of where it may stand in an object. */
  readonly path: number
  readonly page: DataView
  readonly start: number
  readonly length: number
}

/** What spares a search of the table. It lasts no longer than the young generation. */
export interface Recent {
  readonly model: Model
  /** Keys, by a guess that needs no hash of them. */
  readonly keys: (Part | undefined)[]
}

export const keyBits = 12
export const generationMs = 5 * 60_000

const defaultGenerationBytes = 8 * 1024 * 1024
/** What an entry costs beside its JSON. */
const entryBytes = 128
const firstPageBytes = 1024
const lastPageBytes = 64 * 1024

/**
 * The parts that a client's informers have met lately, by a hash of their bytes.
 *
 * Parts enter the young generation, and return to it when they are used. Once it is full, or five minutes old, it
 * replaces the old one. So the table has a cap, and forgets a part within ten minutes of its last use.
 */
export class PartTable {
  readonly #generationBytes: number
  readonly #hashMask: number
  readonly #users = new Set<{ clock: Clock }>()
  #young = new Map<number, Part>()
  #old = new Map<number, Part>()
  #youngBytes = 0
  #recent: Recent | undefined
  #page: DataView | undefined
  #pageUsed = 0
  #timer: { clock: Clock; cancel(): void } | undefined

  /** The default mask keeps a hash among the integers that V8 does not box. */
  constructor(generationBytes = defaultGenerationBytes, hashMask = 2 ** 30 - 1) {
    this.#generationBytes = generationBytes
    this.#hashMask = hashMask
  }

  /** The table ages by the clock of one of its users, and is empty while it has none. Gives a function that leaves. */
  join(clock: Clock): () => void {
    const user = { clock }
    const users = this.#users.add(user)
    return () => {
      if (!users.delete(user) || this.#timer?.clock !== clock) return
      for (const other of users) if (other.clock === clock) return
      if (users.size === 0) this.#young.clear()
      this.#age()
    }
  }

  /** Begins anew with each generation. */
  recent(): Recent {
    const recent = this.#recent ?? { model: new Model(), keys: Array<Part | undefined>(2 ** keyBits).fill(undefined) }
    if (this.#users.size === 0) return recent
    if (!this.#timer) this.#startTimer()
    return (this.#recent = recent)
  }

  /** The part with this hash and path, if these bytes begin with its JSON. */
  find(hash: number, path: number, words: DataView, start: number, end: number): Part | undefined {
    const young = this.#young.get(hash & this.#hashMask)
    const part = young ?? this.#old.get(hash & this.#hashMask)
    if (part?.path !== path || !isAt(part, words, start, end)) return undefined
    return young ?? this.add(part.value, part.hash, path, words, start, start + part.length)
  }

  add(value: unknown, hash: number, path: number, words: DataView, from: number, end: number): Part {
    const length = end - from
    const wholeWords = (length + 3) & ~3
    if (this.#youngBytes + wholeWords + entryBytes > this.#generationBytes) this.#age()
    let page = this.#page
    if (!page || this.#pageUsed + wholeWords > page.byteLength) {
      const size = Math.max(wholeWords, page ? Math.min(2 * page.byteLength, lastPageBytes) : firstPageBytes)
      page = this.#page = new DataView(new ArrayBuffer(size))
      this.#pageUsed = 0
      this.#youngBytes += size
    }
    const start = this.#pageUsed
    const part = { value, hash, path, page, start, length }
    if (this.#users.size === 0) return part
    new Uint8Array(page.buffer).set(new Uint8Array(words.buffer, words.byteOffset + from, length), start)
    this.#pageUsed += wholeWords
    this.#youngBytes += entryBytes
    this.#young.set(hash & this.#hashMask, part)
    if (!this.#timer) this.#startTimer()
    return part
  }

  #age(): void {
    this.#old = this.#young
    this.#young = new Map()
    this.#youngBytes = 0
    this.#page = this.#recent = undefined
    this.#timer?.cancel()
    this.#timer = undefined
    if (this.#old.size > 0) this.#startTimer()
  }

  #startTimer(): void {
    const { clock } = this.#users.values().next().value!
    this.#timer = { clock, cancel: clock.setTimer(() => this.#age(), generationMs) }
  }
}

/** Whether the bytes from `from` begin with the part's JSON. It reads up to three past `end`, and ignores them. */
export function isAt({ page, start, length }: Part, words: DataView, from: number, end: number): boolean {
  if (length > end - from) return false
  // Most that differ have another length, and so another last word.
  const last = (length - 1) & ~3
  const spareBits = 8 * (last + 4 - length)
  if ((page.getInt32(start + last, true) ^ words.getInt32(from + last, true)) << spareBits !== 0) return false
  for (let at = 0; at < last; at = (at + 4) | 0) {
    if (page.getInt32((start + at) | 0, true) !== words.getInt32((from + at) | 0, true)) return false
  }
  return true
}
