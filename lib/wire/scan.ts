// Finds where JSON values end without checking their grammar, which is left to whoever parses them.

export const newline = 0x0a
export const quote = 0x22
export const comma = 0x2c
export const colon = 0x3a
export const openBracket = 0x5b
export const backslash = 0x5c
export const closeBracket = 0x5d
export const openBrace = 0x7b
export const closeBrace = 0x7d

export const unfinished = -1
export const tooDeep = -2

export function isSpace(byte: number | undefined): boolean {
  return byte === 0x20 || byte === newline || byte === 0x0d || byte === 0x09
}

export function skipSpace(bytes: Uint8Array, at: number, end: number): number {
  while (at < end && isSpace(bytes[at])) at++
  return at
}

/** Whether a value that starts with this byte has a closing byte of its own, as numbers and literals do not. */
export function isEnclosed(byte: number | undefined): boolean {
  return byte === quote || byte === openBrace || byte === openBracket
}

/** The offset after a number or literal, or `unfinished`. */
export function scalarEnd(bytes: Uint8Array, at: number, end: number): number {
  for (; at < end; at++) {
    const byte = bytes[at]
    if (byte === comma || byte === closeBrace || byte === closeBracket || isSpace(byte)) return at
  }
  return unfinished
}

function depthStep(byte: number): number {
  if (byte === openBrace || byte === openBracket) return 1
  return byte === closeBrace || byte === closeBracket ? -1 : 0
}

// The effect of a pair of bytes fits in one byte. Bits 0-2 are its signed step in depth if it starts outside a string,
// bits 3-5 the same if it starts inside one, and the rest are flags.
const flipsString = 0x40
const goesOneByOne = 0x80
// Each side of a string's quotes is named by the left shift that brings its step to the top of an integer.
const outside = 29
const inside = 26

let pairEffects: Uint8Array | undefined

function tabulatePairs(): Uint8Array {
  const effects = new Uint8Array(0x10000)
  const effectOf = (first: number, second: number): number => {
    const [one, two] = [depthStep(first), depthStep(second)]
    if (first === backslash || second === backslash || (one < 0 && two > 0)) return goesOneByOne
    const steps = first === quote ? (two & 7) << 3 : (one + two) & 7
    return (first === quote) === (second === quote) ? steps : steps | flipsString
  }
  for (const special of [quote, backslash, openBrace, closeBrace, openBracket, closeBracket]) {
    for (let other = 0; other < 0x100; other++) {
      effects[special | (other << 8)] = effectOf(special, other)
      effects[other | (special << 8)] = effectOf(other, special)
    }
  }
  return effects
}

/** Follows one object, array or string across chunks. */
export class Scanner {
  readonly #maxDepth: number
  #depth = 0
  #side = outside
  #escaped = false

  constructor(maxDepth: number) {
    this.#maxDepth = Math.min(maxDepth, 2 ** 30 - 1)
  }

  reset(): void {
    this.#depth = 0
    this.#side = outside
    this.#escaped = false
  }

  /**
   * The offset after the value, `tooDeep`, or `unfinished`, after which the next call goes on from here.
   * Give it a plain view: once it has met a Node chunk too, V8 checks which it has at every byte.
   */
  scan(bytes: Uint8Array, at: number, end: number): number {
    const effects = (pairEffects ??= tabulatePairs())
    const maxDepth = this.#maxDepth
    let depth = this.#depth
    let side = this.#side
    if (this.#escaped) at++
    while (at < end) {
      const byte = bytes[at++]!
      if (byte === quote) side ^= outside ^ inside
      else if (side === outside) depth += depthStep(byte)
      else if (byte === backslash) at++
      if (depth > maxDepth) return tooDeep
      if (depth === 0) {
        if (side === inside) continue
        this.reset()
        return at
      }
      // Nearly every byte of a list passes through here, two at a time and with no branch on quotes or brackets.
      // Literals are faster than a module's constants: 0x80 is `goesOneByOne`, and 7 swaps the sides.
      for (const last = end - 1; at < last; at = (at + 2) | 0) {
        const effect = effects[bytes[at]! | (bytes[at + 1]! << 8)]!
        const next = (depth + ((effect << side) >> 29)) | 0
        if (effect >= 0x80 || next <= 0 || next >= maxDepth) break
        depth = next
        side ^= Math.imul(effect >> 6, 7)
      }
    }
    this.#depth = depth
    this.#side = side
    this.#escaped = at > end
    return unfinished
  }
}
