import { jsonVerifier } from 'stream-json/core/utils/verifier.js'
import { textOf } from './bytes.js'
import { badResponse } from './refusals.js'

// A piece may be as large as a frame, and is never held a second time as text.
const sliceLength = 16 * 1024

export type GrammarCheck = (piece: Uint8Array) => void

/**
 * Follows an unfinished frame, keeping nothing, and throws once it cannot be JSON.
 * Counting braces alone, a frame that lost its end would swallow all later ones in silence.
 */
export function grammarCheck(): GrammarCheck {
  // The scanner has already applied the limits.
  const verify = jsonVerifier({ maxDepth: Infinity })
  return piece => {
    try {
      // A character split between slices decodes as U+FFFD, which is as good as any inside a string.
      for (let at = 0; at < piece.length; at += sliceLength) {
        verify(textOf(piece, at, Math.min(at + sliceLength, piece.length)))
      }
    } catch {
      throw badResponse('A watch frame is not JSON')
    }
  }
}
