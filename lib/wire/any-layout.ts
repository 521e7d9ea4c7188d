import { Assembler } from 'stream-json/core/assembler.js'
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

/** Decodes one frame that has arrived whole. */
export function decodeAnyLayout(text: string): unknown {
  const tokenize = tokenizer({ streamValues: false })
  const assembler = new Assembler()
  for (let at = 0; at < text.length; at += sliceLength) {
    for (const token of tokenize(text.slice(at, at + sliceLength))) assembler.consume(token)
  }
  if (!assembler.done) throw badResponse('A watch frame is not JSON')
  return assembler.current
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
