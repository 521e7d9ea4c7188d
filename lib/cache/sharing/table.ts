import type { Clock } from '../../api/clock.js'

/** Where the table keeps some JSON. */
export interface Copy {
  readonly page: DataView
  readonly start: number
  readonly length: number
}

/** A string, or a deeply frozen array or object, with the JSON that it was built from. */
export interface Part extends Copy {
  readonly value: unknown
  /** A hash of where it may stand in an object. It is 0 for a string, which may stand anywhere. */
  readonly path: number
}

export const generationMs = 5 * 60_000

const defaultGenerationBytes = 4 * 1024 * 1024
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

  /** The part with this hash and path, if the bytes from `start` begin with its JSON. */
  find(hash: number, path: number, words: DataView, start: number, end: number): Part | undefined {
    const young = this.#young.get(hash & this.#hashMask)
    const part = young ?? this.#old.get(hash & this.#hashMask)
    if (!part || part.path !== path || part.length > end - start || !isAt(part, words, start)) return undefined
    if (!young) this.add(hash, { ...this.copy(words, start, part.length), value: part.value, path })
    return part
  }

  /** Keeps the bytes of a part that is yet to be built. The parts inside it can point into the same copy. */
  copy(words: DataView, from: number, length: number): Copy {
    if (this.#youngBytes + length > this.#generationBytes) this.#age()
    let page = this.#page
    if (!page || this.#pageUsed + length > page.byteLength) {
      const size = Math.max(length, page ? Math.min(2 * page.byteLength, lastPageBytes) : firstPageBytes)
      page = this.#page = new DataView(new ArrayBuffer(size))
      this.#pageUsed = 0
      this.#youngBytes += size
    }
    const start = this.#pageUsed
    this.#pageUsed += length
    for (let at = 0; at < length - 4; at += 4) page.setInt32(start + at, words.getInt32(from + at, true), true)
    page.setInt32(start + length - 4, words.getInt32(from + length - 4, true), true)
    return { page, start, length }
  }

  add(hash: number, { value, path, page, start, length }: Part): void {
    if (this.#users.size === 0) return
    if ((this.#youngBytes += entryBytes) > this.#generationBytes) this.#age()
    this.#young.set(hash & this.#hashMask, { value, path, page, start, length })
    if (!this.#timer) this.#startTimer()
  }

  #age(): void {
    this.#old = this.#young
    this.#young = new Map()
    this.#youngBytes = 0
    this.#page = undefined
    this.#timer?.cancel()
    this.#timer = undefined
    if (this.#old.size > 0) this.#startTimer()
  }

  #startTimer(): void {
    const { clock } = this.#users.values().next().value!
    this.#timer = { clock, cancel: clock.setTimer(() => this.#age(), generationMs) }
  }
}

/** Parts are longer than a word, so the last word may overlap the one before it. */
function isAt({ page, start, length }: Part, words: DataView, from: number): boolean {
  const last = length - 4
  if (page.getInt32(start + last, true) !== words.getInt32(from + last, true)) return false
  for (let at = 0; at < last; at = (at + 4) | 0) {
    if (page.getInt32((start + at) | 0, true) !== words.getInt32((from + at) | 0, true)) return false
  }
  return true
}
