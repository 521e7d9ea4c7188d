// Builds values whose grammar has been checked.
import { textOf } from '../../wire/bytes.js'

/** Up to here, a call of the platform's decoder costs more than the whole string does by hand. */
const longestByHand = 96
const codesByLength: number[][] = []

/** `start` and `end` take in the quotes. */
export function stringAt(bytes: Uint8Array, start: number, end: number): string {
  const length = end - start - 2
  if (length <= longestByHand) {
    const codes = (codesByLength[length] ??= Array.from({ length }, () => 0))
    let count = 0
    for (let at = start + 1; at < end - 1; at++) {
      const byte = bytes[at]!
      if (byte >= 0x80 || byte === 0x5c) break
      codes[count++] = byte
    }
    const text = count === length ? String.fromCharCode.apply(null, codes) : undefined
    // It may have been a secret.
    while (count > 0) codes[--count] = 0
    if (text !== undefined) return text
  }
  return JSON.parse(textOf(bytes, start, end)) as string
}

export function scalarAt(bytes: Uint8Array, start: number, end: number): number | boolean | null {
  const first = bytes[start]!
  // "null", "true" and "false".
  if (first > 0x39) return first === 0x6e ? null : first === 0x74
  let whole = 0
  let at = start
  for (; at < end && at < start + 9 && (bytes[at]! ^ 0x30) < 10; at++) whole = 10 * whole + (bytes[at]! ^ 0x30)
  return at === end ? whole : Number(textOf(bytes, start, end))
}
