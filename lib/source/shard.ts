import { isRecord } from '../api/objects.js'
import type { Rule } from '../api/options.js'

/** One of `count` equal ranges of uid hashes. */
export interface Shard {
  index: number
  count: number
}

export const aShard: Rule = [
  '{ index, count }, whole numbers with 0 <= index < count',
  value =>
    isRecord(value) &&
    Object.keys(value).length === 2 &&
    Number.isSafeInteger(value.index) &&
    Number.isSafeInteger(value.count) &&
    (value.index as number) >= 0 &&
    (value.index as number) < (value.count as number),
]

/** 64-bit FNV-1a of text's UTF-8 bytes, the hash that `shardSelector` uses. */
export class Fnv1a {
  #high = 0xcbf29ce4 | 0
  #low = 0x84222325 | 0

  add(text: string): this {
    const bytes = new TextEncoder().encode(text)
    let high = this.#high
    let low = this.#low
    for (let at = 0; at < bytes.length; at++) {
      // The prime is 2^40 + 0x1b3. Two halves in 32-bit arithmetic cost far less than a BigInt a byte.
      low ^= bytes[at]!
      const carry = (Math.imul(low >>> 16, 0x1b3) + (Math.imul(low & 0xffff, 0x1b3) >>> 16)) >>> 16
      high = (Math.imul(high, 0x1b3) + (low << 8) + carry) | 0
      low = Math.imul(low, 0x1b3)
    }
    this.#high = high
    this.#low = low
    return this
  }

  get value(): bigint {
    return (BigInt(this.#high >>> 0) << 32n) | BigInt(this.#low >>> 0)
  }
}

export const fnv1a = (text: string): bigint => new Fnv1a().add(text).value

export function hex64(value: bigint): string {
  return value.toString(16).padStart(16, '0')
}

function rangeOf({ index, count }: Shard): [start: bigint, end: bigint] {
  return [(BigInt(index) << 64n) / BigInt(count), (BigInt(index + 1) << 64n) / BigInt(count)]
}

export function shardSelector(shard: Shard): string {
  const [start, end] = rangeOf(shard)
  return `shardRange(object.metadata.uid, '0x${hex64(start)}', '0x${hex64(end)}')`
}

/** A server may silently ignore the selector, so the client applies the same test. */
export function shardFilter(shard: Shard | undefined): (uid: string) => boolean {
  if (!shard) return () => true
  const [start, end] = rangeOf(shard)
  return uid => {
    const hash = fnv1a(uid)
    return hash >= start && hash < end
  }
}
