import { badResponse } from './refusals.js'
import { backslash, isSpace, quote } from './scan.js'

export type GrammarCheck = (piece: Uint8Array) => void

// Tokens go by their first character, and "0" stands for any number or literal.
const valueStarts = '{["0'

/**
 * Follows an unfinished frame, and throws once its tokens are in an order that JSON does not allow.
 * Counting braces alone, a frame that lost its end would swallow all later ones in silence.
 * What is inside a token is left to JSON.parse, and the depth to the scanner.
 */
export function grammarCheck(): GrammarCheck {
  const closers: string[] = []
  let allowed = valueStarts
  let token = ''
  let isKey = false
  let inString = false
  let escaped = false

  function accepts(byte: number): boolean {
    if (inString) {
      inString = escaped || byte !== quote
      escaped = !escaped && byte === backslash
      return byte >= 0x20
    }
    const before = token
    token = String.fromCharCode(byte).replace(/[\w.+-]/, '0')
    if (isSpace(byte) || (token === '0' && before === '0')) return true
    if (!allowed.includes(token)) return false
    inString = byte === quote
    if (token === '{' || token === '[') closers.push(token === '{' ? '}' : ']')
    if (token === '}' || token === ']') closers.pop()
    const closer = closers.at(-1) ?? ''
    if (!inString) isKey = closer === '}' && (token === '{' || token === ',')
    const next = isKey ? '"' : valueStarts
    if (token === '{' || token === '[') allowed = next + closer
    else if (token === ',' || token === ':') allowed = next
    else allowed = isKey ? ':' : `,${closer}`
    return true
  }

  return piece => {
    if (!piece.every(accepts)) throw badResponse('A watch frame is not JSON')
  }
}
