import { Assembler } from 'stream-json/core/assembler.js'
import { jsonParser, type Token } from 'stream-json/core/parser.js'
import { joinBriefly, textOf } from '../wire/bytes.js'
import type { Parser } from '../wire/options.js'
import { project } from '../wire/projection.js'
import { exactNumber, survivesParsing } from './exact-numbers.js'

// It finds every number, and also what only looks like one inside a string.
const possibleNumber = /(?<=[:,[\s])-?\d[-+.\deE]*(?=[,}\]\s])/g
// So that the tokens of a large object are not all held at once.
const sliceChars = 64 * 1024

/** Builds whole objects whose numbers keep their digits. */
export const exactParser: Parser = {
  // With nothing selected, this only checks the grammar and finds the end.
  project: pieces => project(pieces, []),
  build(_text, pieces) {
    const bytes = joinBriefly(pieces)
    return parseExactly(textOf(bytes, 0, bytes.length))
  },
}

/** `json` is a valid object or array. Few hold a number that needs stream-json, and JSON.parse is much faster. */
export function parseExactly(json: string): unknown {
  if ((json.match(possibleNumber) ?? []).every(survivesParsing)) return JSON.parse(json)
  // The decoders have already held it to the client's own limit on depth.
  const tokenize = jsonParser({ streamValues: false, maxDepth: Infinity })
  const assembler = new Assembler()
  for (let at = 0; at < json.length; at += sliceChars) {
    const { values = [] } = tokenize(json.slice(at, at + sliceChars)) as { values?: Token[] }
    for (const token of values) {
      const kept = token.name === 'numberValue' && exactNumber(token.value)
      assembler.consume(typeof kept === 'string' ? { name: 'stringValue', value: kept } : token)
    }
  }
  return assembler.current
}
