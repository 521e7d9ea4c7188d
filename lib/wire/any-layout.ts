import { jsonParser, type ParserOptions, type Token } from 'stream-json/core/parser.js'
import { textOf } from './bytes.js'
import { badResponse } from './refusals.js'

// The tokenizer answers with all the tokens of its input at once, so it is fed a little at a time.
const sliceLength = 16 * 1024

function tokenizer(options: ParserOptions): (text: string) => Token[] {
  // The scanner has already applied the limits.
  const tokenize = jsonParser({ ...options, maxDepth: Infinity, maxPackedLength: Infinity })
  return text => {
    try {
      const tokens = tokenize(text)
      return typeof tokens === 'object' ? tokens.values : []
    } catch {
      throw badResponse('A watch frame is not JSON')
    }
  }
}

/** Decodes one frame that has arrived whole. stream-json's own assembler would add 2.7 KB to every bundle. */
export function decodeAnyLayout(text: string): unknown {
  const tokenize = tokenizer({ streamValues: false })
  // What each open array or object holds so far: for an object, keys and values in turn.
  const parents: unknown[][] = []
  let parts: unknown[] = []
  for (let at = 0; at < text.length; at += sliceLength) {
    for (const token of tokenize(text.slice(at, at + sliceLength))) {
      if ('value' in token) {
        parts.push(token.name === 'numberValue' ? Number(token.value) : token.value)
      } else if (token.name === 'startObject' || token.name === 'startArray') {
        parents.push(parts)
        parts = []
      } else {
        const value = token.name === 'endArray' ? parts : objectOf(parts)
        parts = parents.pop()!
        parts.push(value)
      }
    }
  }
  if (parents.length > 0) throw badResponse('A watch frame is not JSON')
  return parts[0]
}

function objectOf(parts: unknown[]): object {
  const entries: [string, unknown][] = []
  for (let i = 0; i < parts.length; i += 2) entries.push([parts[i] as string, parts[i + 1]])
  // Unlike assignment, this keeps `__proto__` as plain data.
  return Object.fromEntries(entries)
}

export type GrammarCheck = (piece: Uint8Array) => void

/**
 * Follows an unfinished frame, keeping nothing, and throws once it cannot be JSON.
 * Counting braces alone, a frame that lost its end would swallow all later ones in silence.
 */
export function grammarCheck(): GrammarCheck {
  const tokenize = tokenizer({ packValues: false })
  return piece => {
    // A character split between slices decodes as U+FFFD, which is as good as any inside a string.
    for (let at = 0; at < piece.length; at += sliceLength) {
      tokenize(textOf(piece, at, Math.min(at + sliceLength, piece.length)))
    }
  }
}
