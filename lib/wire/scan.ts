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

/** Follows one object, array or string across chunks. */
export class Scanner {
  readonly #maxDepth: number
  #depth = 0
  #inString = false
  #escaped = false

  constructor(maxDepth: number) {
    this.#maxDepth = maxDepth
  }

  reset(): void {
    this.#depth = 0
    this.#inString = this.#escaped = false
  }

  /** The offset after the value, `tooDeep`, or `unfinished`, after which the next call goes on from here. */
  scan(bytes: Uint8Array, at: number, end: number): number {
    // Every byte of a list passes through here, so the bytes are literals and the state is in locals.
    const maxDepth = this.#maxDepth
    let depth = this.#depth
    let inString = this.#inString
    if (this.#escaped) at++
    scanning: for (;;) {
      if (inString) {
        for (;;) {
          if (at >= end) break scanning
          const byte = bytes[at++]!
          if (byte === 0x22) break
          if (byte === 0x5c) at++
        }
        inString = false
        if (depth === 0) return this.#finish(at)
      }
      for (;;) {
        if (at >= end) break scanning
        const byte = bytes[at++]!
        if (byte === 0x22) break
        // A bracket differs from its brace in this one bit.
        const folded = byte | 0x20
        if (folded === 0x7b) {
          if (++depth > maxDepth) return tooDeep
        } else if (folded === 0x7d && --depth === 0) return this.#finish(at)
      }
      inString = true
    }
    this.#depth = depth
    this.#inString = inString
    this.#escaped = at > end
    return unfinished
  }

  #finish(at: number): number {
    this.reset()
    return at
  }
}
