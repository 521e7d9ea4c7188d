import { textOf } from '../../wire/bytes.js'

// A record is three words: its hash, and where its key and its value end in the text. Its key starts where the record
// before it ends. Deleting it replaces the hash with minus the count of deletes, which keeps snapshots valid.
const recordWords = 3

interface Records {
  readonly words: Int32Array
  readonly text: Uint8Array
}

/** A map of well-formed strings outside the JavaScript heap. While it is iterated, entries may be deleted but not set. */
export class PackedMap {
  size = 0
  readonly #encoder = new TextEncoder()
  // Users choose the names, and must not be able to choose collisions.
  readonly #seed = Math.random() * 2 ** 31
  #records: Records = { words: new Int32Array(recordWords), text: new Uint8Array(0) }
  /** Open addressing: each slot holds the offset of a record in words, or 0. */
  #slots = new Int32Array(0)
  #deletes = 0
  #end = recordWords

  get(key: string): string | undefined {
    const record = this.#find(key)
    return record ? this.#textAt(record + 1, record + 2) : undefined
  }

  set(key: string, value: string): void {
    this.delete(key)
    // UTF-8 takes at most three bytes for each UTF-16 unit.
    const mostBytes = 3 * (key.length + value.length)
    const { words, text } = this.#records
    if (this.#end === words.length || words[this.#end - 1]! + mostBytes > text.length) this.#repack(mostBytes)
    const keyEnd = this.#write(key, this.#records.words[this.#end - 1]!)
    this.#admit(this.#hash(key), keyEnd, this.#write(value, keyEnd))
    this.size++
  }

  delete(key: string): void {
    const record = this.#find(key)
    if (!record) return
    this.#records.words[record] = -++this.#deletes
    this.size--
  }

  /** The entries as they are now, whatever changes later. It copies nothing, and decodes a batch at a time. */
  snapshot<Row>(batchSize: number, rowOf: (key: string, value: string) => Row): Iterable<Row[]> {
    return batchesOf(this.#records, this.#end, this.#deletes, batchSize, rowOf)
  }

  *[Symbol.iterator](): Generator<[string, string]> {
    for (let record = recordWords; record < this.#end; record += recordWords) {
      if (this.#records.words[record]! >= 0)
        yield [this.#textAt(record - 1, record + 1), this.#textAt(record + 1, record + 2)]
    }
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
      if (this.#records.words[record] === hash && this.#textAt(record - 1, record + 1) === key) return record
    }
    return 0
  }

  /** The text between the offsets that these two words hold. */
  #textAt(from: number, to: number): string {
    const { words, text } = this.#records
    return textOf(text, words[from]!, words[to]!)
  }

  #write(string: string, at: number): number {
    return at + this.#encoder.encodeInto(string, this.#records.text.subarray(at)).written
  }

  /** Takes in a record whose text has been written, in the first slot that no live one holds. */
  #admit(hash: number, keyEnd: number, valueEnd: number): void {
    const { words } = this.#records
    const mask = this.#slots.length - 1
    let slot = hash & mask
    while (this.#slots[slot] && words[this.#slots[slot]!]! >= 0) slot = (slot + 1) & mask
    this.#slots[slot] = this.#end
    words[this.#end++] = hash
    words[this.#end++] = keyEnd
    words[this.#end++] = valueEnd
  }

  /** Moves the live records to arrays with room for as many again. Snapshots keep the old ones. */
  #repack(spareBytes: number): void {
    const { words, text } = this.#records
    const end = this.#end
    let liveBytes = 0
    for (let record = recordWords; record < end; record += recordWords) {
      if (words[record]! >= 0) liveBytes += words[record + 2]! - words[record - 1]!
    }
    const room = 2 * this.size + 2
    const moved = (this.#records = {
      words: new Int32Array(room * recordWords),
      text: new Uint8Array(2 * liveBytes + spareBytes),
    })
    this.#slots = new Int32Array(2 ** Math.ceil(Math.log2(2 * room)))
    this.#deletes = 0
    this.#end = recordWords
    for (let record = recordWords; record < end; record += recordWords) {
      if (words[record]! < 0) continue
      const [start, at] = [words[record - 1]!, moved.words[this.#end - 1]!]
      moved.text.set(text.subarray(start, words[record + 2]), at)
      this.#admit(words[record]!, words[record + 1]! - start + at, words[record + 2]! - start + at)
    }
  }
}

function* batchesOf<Row>(
  { words, text }: Records,
  end: number,
  deletes: number,
  size: number,
  rowOf: (key: string, value: string) => Row,
): Generator<Row[]> {
  for (let record = recordWords; record < end;) {
    const last = Math.min(end, record + size * recordWords)
    const [from, to] = [words[record - 1]!, words[last - 1]!]
    const all = textOf(text, from, to)
    // Only in ASCII are offsets in the bytes also offsets in the string.
    const isAscii = all.length === to - from
    const cut = (start: number, stop: number): string =>
      isAscii ? all.slice(start - from, stop - from) : textOf(text, start, stop)
    const batch: Row[] = []
    for (; record < last; record += recordWords) {
      const wasLive = words[record]! >= 0 || words[record]! < -deletes
      if (wasLive)
        batch.push(rowOf(cut(words[record - 1]!, words[record + 1]!), cut(words[record + 1]!, words[record + 2]!)))
    }
    yield batch
  }
}
