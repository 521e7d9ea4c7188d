import type { Document, Pair, ParsedNode, Scalar } from 'yaml'
// The package's entry point for every runtime but Node, which its name cannot select here. The one for Node is CommonJS,
// which a bundler cannot trim, and prints all that it reads, secrets too, if LOG_TOKENS or LOG_STREAM is set.
import { isAlias, isMap, isPair, isScalar, Lexer, parseAllDocuments } from '../../node_modules/yaml/browser/index.js'
import { isRecord } from '../api/objects.js'
import { reindent } from './reindent.js'

const maxTokens = 500_000
const maxExpandedChars = 16 * 1024 * 1024
const maxDepth = 100
const tooDeep = `it nests deeper than the limit of ${maxDepth}`
/** What each value counts for besides its text, so that a bomb of empty lists is caught too. */
const charsPerNode = 8

type ParsedPair = Pair<ParsedNode, ParsedNode | null>
type Written = { pair: ParsedPair; inFlow: boolean }
type Fault = (node: ParsedNode, what: string) => Error

/** Where a mapping's field is written, as offsets in the text. */
export interface Place {
  key: number
  value: [start: number, end: number] | undefined
  inFlow: boolean
}

export interface ParsedYaml {
  value: unknown
  placeOf(mapping: object, key: string): Place | undefined
}

/** What pasting from a web page or a chat leaves behind, which the parser can only call a bad key. */
const pasteMarks: [RegExp, string][] = [
  [/\u00a0/, 'a no-break space'],
  [/^\s*```/, 'a Markdown fence'],
  [/^\s*\/\//, 'a comment must start with #'],
]

function fault(text: string, offset: number, what: string): Error {
  const lines = text.slice(0, offset).split('\n')
  const column = lines.at(-1)!.length
  const [line = ''] = text.slice(offset - column).split('\n', 1)
  const cause = pasteMarks.find(([mark]) => mark.test(line))?.[1] ?? what
  return new Error(`line ${lines.length}, column ${column + 1} is not valid YAML or JSON (${cause})`)
}

function firstDocument(text: string): Document.Parsed | undefined {
  // The syntax tree takes far more time and memory than the lexer.
  let count = 0
  let depth = 0
  for (const token of new Lexer().lex(text)) {
    if (++count > maxTokens) throw new Error(`it has more than the limit of ${maxTokens} YAML tokens`)
    if (token === '[' || token === '{') depth++
    if (token === ']' || token === '}') depth--
    if (depth > maxDepth) throw new Error(tooDeep)
  }
  return parseAllDocuments(text, { version: '1.1', uniqueKeys: false, prettyErrors: false })[0]
}

/** Reads the first document as kubectl does. */
export function parseYaml(original: string): ParsedYaml {
  const text = original.replace(/\r(?!\n)/g, '\n')
  let document = firstDocument(text)
  const [error] = document?.errors ?? []
  const mended = error && reindent(text, maxTokens / 10)
  if (mended) document = firstDocument(mended.text)
  // The parser's messages may quote the line, so only its code is passed on.
  if (document?.errors[0]) throw fault(text, error!.pos[0], error!.code.toLowerCase().replaceAll('_', ' '))
  const at = mended ? mended.originalOffset : (offset: number) => offset
  const reader = new TreeReader((node, what) => fault(text, at(node.range[0]), what))
  return {
    value: reader.read(document?.contents ?? null, 0, false),
    placeOf(mapping, name) {
      const { pair, inFlow = false } = reader.places.get(mapping)?.get(name) ?? {}
      const range = pair?.value?.range
      return pair && { key: at(pair.key.range[0]), value: range && [at(range[0]), at(range[1])], inFlow }
    },
  }
}

/** Nearly every field is text, so `0123` and `no` stay as written. Only an extension has numbers and booleans. */
function scalarValue({ value, source }: Scalar.Parsed, typed: boolean): unknown {
  if (value === null || typeof value === 'string') return value
  if (value instanceof Uint8Array) return new TextDecoder().decode(value)
  return typed && (typeof value === 'number' || typeof value === 'boolean') ? value : source
}

/** The parser's own conversion counts aliases rather than their size, and orders merges unlike kubectl. */
class TreeReader {
  readonly places = new WeakMap<object, Map<string, Written>>()
  readonly #fault: Fault
  readonly #anchors = new Map<string, { value: unknown; chars: number }>()
  #chars = 0

  constructor(fault: Fault) {
    this.#fault = fault
  }

  read(node: ParsedNode | ParsedPair | null, depth: number, typed: boolean): unknown {
    if (!node) return null
    if (depth > maxDepth) throw new Error(tooDeep)
    if (isPair(node)) return this.#readMapping([node], true, depth + 1, typed)
    if (isAlias(node)) {
      const anchored = this.#anchors.get(node.source)
      if (!anchored) throw this.#fault(node, 'an alias with no anchor before it')
      this.#count(anchored.chars)
      return anchored.value
    }
    const before = this.#chars
    this.#count(charsPerNode + (isScalar(node) ? node.source.length : 0))
    let value: unknown
    if (isScalar(node)) value = scalarValue(node, typed)
    else if (isMap(node)) value = this.#readMapping(node.items, Boolean(node.flow), depth + 1, typed)
    else value = node.items.map(item => this.read(item, depth + 1, typed))
    if (node.anchor) this.#anchors.set(node.anchor, { value, chars: this.#chars - before })
    return value
  }

  /** Whatever comes last wins, be it a repeated key or a merge. */
  #readMapping(pairs: ParsedPair[], inFlow: boolean, depth: number, typed: boolean): object {
    const fields = new Map<string, unknown>()
    const places = new Map<string, Written>()
    for (const pair of pairs) {
      const name = this.read(pair.key, depth, false)
      const key = typeof name === 'string' ? name : ''
      // Indented with these, a field would quietly leave its entry.
      if (key.startsWith('\u00a0')) throw this.#fault(pair.key, 'a no-break space')
      const value = this.read(pair.value, depth, typed || key === 'extension')
      if (key !== '<<') {
        fields.set(key, value)
        places.set(key, { pair, inFlow })
        continue
      }
      for (const merged of [value].flat().reverse()) {
        if (!isRecord(merged)) throw this.#fault(pair.key, 'a merge of something that is no mapping')
        for (const [name, place] of this.places.get(merged)!) {
          fields.set(name, merged[name])
          places.set(name, place)
        }
      }
    }
    const mapping = Object.fromEntries(fields)
    this.places.set(mapping, places)
    return mapping
  }

  #count(chars: number): void {
    this.#chars += chars
    if (this.#chars > maxExpandedChars) throw new Error('its aliases expand past the limit of 16 MiB')
  }
}
