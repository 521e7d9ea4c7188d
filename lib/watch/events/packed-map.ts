import { textOf } from '../../wire/bytes.js'

// A record is its hash, its key's size and its value's size, then the two in UTF-8, padded to a whole word.
const headerWords = 3
const deleted = -1

const wordsFor = (textBytes: number): number => headerWords + Math.ceil(textBytes / 4)
const textAt = (record: number): number => 4 * (record + headerWords)

/** A map of well-formed strings outside the JavaScript heap. While it is iterated, entries may be deleted but not set. */
export class PackedMap {
  size = 0
  readonly #encoder = new TextEncoder()
  // Users choose the names, and must not be able to choose collisions.
  readonly #seed = Math.random() * 2 ** 31
  #words = new Int32Array(0)
  #bytes = new Uint8Array(0)
  /** Open addressing: each slot holds the offset of a record in words, or 0. */
  #slots = new Int32Array(0)
  #records = 0
  #end = 1

  get(key: string): string | undefined {
    const record = this.#find(key)
    return record ? this.#valueOf(record) : undefined
  }

  set(key: string, value: string): void {
    this.delete(key)
    // UTF-8 takes at most three bytes for each UTF-16 unit.
    const mostWords = wordsFor(3 * (key.length + value.length))
    if (this.#end + mostWords > this.#words.length || this.#records * 2 >= this.#slots.length) this.#repack(mostWords)
    const start = textAt(this.#end)
    const keyBytes = this.#encoder.encodeInto(key, this.#bytes.subarray(start)).written
    const valueBytes = this.#encoder.encodeInto(value, this.#bytes.subarray(start + keyBytes)).written
    this.#words.set([this.#hash(key), keyBytes, valueBytes], this.#end)
    this.#admit(wordsFor(keyBytes + valueBytes))
    this.size++
  }

  delete(key: string): void {
    const record = this.#find(key)
    if (!record) return
    this.#words[record] = deleted
    this.size--
  }

  *[Symbol.iterator](): Generator<[string, string]> {
    for (const [record] of liveRecords(this.#words, this.#end)) yield [this.#keyOf(record), this.#valueOf(record)]
  }

  #hash(key: string): number {
    let hash = this.#seed | 0
    for (let i = 0; i < key.length; i++) {
      hash = Math.imul(hash ^ key.charCodeAt(i), 0x9e3779b1)
      hash ^= hash >>> 15
    }
    return hash >>> 2
  }

  #find(key: string): number {
    const hash = this.#hash(key)
    const mask = this.#slots.length - 1
    for (let slot = hash, record; (record = this.#slots[slot & mask]); slot++) {
      if (this.#words[record] === hash && this.#keyOf(record) === key) return record
    }
    return 0
  }

  #keyOf(record: number): string {
    return textOf(this.#bytes, textAt(record), textAt(record) + this.#words[record + 1]!)
  }

  #valueOf(record: number): string {
    const start = textAt(record) + this.#words[record + 1]!
    return textOf(this.#bytes, start, start + this.#words[record + 2]!)
  }

  /** Takes in the record that has been written at the end, in the first slot that no live one holds. */
  #admit(length: number): void {
    const mask = this.#slots.length - 1
    let slot = this.#words[this.#end]! & mask
    while (this.#slots[slot] && this.#words[this.#slots[slot]!] !== deleted) slot = (slot + 1) & mask
    if (!this.#slots[slot]) this.#records++
    this.#slots[slot] = this.#end
    this.#end += length
  }

  /** Moves the live records to arrays with room for as many again. */
  #repack(spareWords: number): void {
    const words = this.#words
    const end = this.#end
    let liveWords = 1
    for (const [, length] of liveRecords(words, end)) liveWords += length
    this.#words = new Int32Array(2 * liveWords + spareWords)
    this.#bytes = new Uint8Array(this.#words.buffer)
    this.#slots = new Int32Array(2 ** Math.ceil(Math.log2(4 * this.size + 4)))
    this.#records = 0
    this.#end = 1
    for (const [record, length] of liveRecords(words, end)) {
      this.#words.set(words.subarray(record, record + length), this.#end)
      this.#admit(length)
    }
  }
}

function* liveRecords(words: Int32Array, end: number): Generator<[record: number, length: number]> {
  for (let record = 1, length; record < end; record += length) {
    length = wordsFor(words[record + 1]! + words[record + 2]!)
    if (words[record] !== deleted) yield [record, length]
  }
}
