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

/** 64-bit FNV-1a of the text's UTF-8 bytes, the hash that `shardSelector` uses. */
export function fnv1a(text: string): bigint {
  let high = 0xcbf29ce4
  let low = 0x84222325
  for (const byte of new TextEncoder().encode(text)) {
    // The prime is 2^40 + 0x1b3. Two halves stay exact in doubles, and cost far less than a BigInt a byte.
    low = (low ^ byte) >>> 0
    const product = low * 0x1b3
    high = (high * 0x1b3 + (low << 8) + Math.floor(product / 2 ** 32)) >>> 0
    low = product >>> 0
  }
  return (BigInt(high) << 32n) | BigInt(low)
}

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
