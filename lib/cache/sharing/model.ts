import { paddingBytes } from '../../wire/checked-json.js'

/** A member of an object, or an element of an array. It holds no offset, so a later document can take it as it is. */
export interface Member {
  readonly key: string
  /** The hash of its key, or its position. */
  readonly step: number
  /** The bytes between the value before it and its own. The first member's take in the opening bracket. */
  readonly lead: number
  readonly length: number
  readonly value: unknown
  /** Undefined unless the value was built here, from these. */
  readonly members: readonly Member[] | undefined
}

const longestModel = 128 * 1024

/** The last document, against which the next is read. A list is in order of name, so replicas follow each other. */
export class Model {
  #root: Member | undefined
  #ownLevels = 0
  #size = 0
  #bytes = new Uint8Array(0)
  #words = new DataView(this.#bytes.buffer)
  /** The latest comparison holds up to this offset, for as long as the documents are as far apart. */
  #differsAt = -1
  #shift = 0

  /** Begins a comparison. Gives the model's root, unless it was frozen from another depth. */
  begin(ownLevels: number): Member | undefined {
    this.#differsAt = -1
    return ownLevels === this.#ownLevels ? this.#root : undefined
  }

  /** How many bytes from `at` are the model's from `modelAt`. It reads up to three past `size`, and ignores them. */
  sameBytes(words: DataView, size: number, at: number, modelAt: number): number {
    const shift = modelAt - at
    if (shift === this.#shift && at <= this.#differsAt) return this.#differsAt - at
    const own = this.#words
    const end = Math.min(size, this.#size - shift)
    let to = at
    for (; to < end; to = (to + 4) | 0) {
      const bits = words.getInt32(to, true) ^ own.getInt32((to + shift) | 0, true)
      if (bits === 0) continue
      to += (31 - Math.clz32(bits & -bits)) >> 3
      break
    }
    this.#shift = shift
    return (this.#differsAt = Math.min(to, end)) - at
  }

  keep(ownLevels: number, root: Member, bytes: Uint8Array, size: number): void {
    if (size > longestModel) return
    if (size + paddingBytes > this.#bytes.length) {
      this.#bytes = new Uint8Array(Math.min(2 * size, longestModel) + paddingBytes)
      this.#words = new DataView(this.#bytes.buffer)
    }
    this.#bytes.set(bytes.subarray(0, size))
    this.#root = root
    this.#ownLevels = ownLevels
    this.#size = size
  }
}
