import { isAlias, isMap, isScalar, Lexer, type Pair, parseAllDocuments, type ParsedNode, type Scalar } from 'yaml'
import { isRecord } from '../api/objects.js'

const maxTokens = 500_000
const maxExpandedChars = 16 * 1024 * 1024
const maxDepth = 100
/** What each value counts for besides its text, so that a bomb of empty lists is caught too. */
const charsPerNode = 8

/** Where a mapping's field is written. */
export interface Place {
  pair: Pair<ParsedNode, ParsedNode | null>
  inFlow: boolean
}

export interface ParsedYaml {
  value: unknown
  placeOf(mapping: object, key: string): Place | undefined
}

function fault(text: string, offset: number, what: string): Error {
  const lines = text.slice(0, offset).split('\n')
  return new Error(`line ${lines.length}, column ${lines.at(-1)!.length + 1} is not valid YAML or JSON (${what})`)
}

/** The parser prints all that it reads, secrets too, if either variable is set, and programs use them for other ends. */
function quietly<T>(parse: () => T): T {
  const { env } = process
  const hidden = ['LOG_STREAM', 'LOG_TOKENS'].flatMap(name => (env[name] ? [[name, env[name]] as const] : []))
  for (const [name] of hidden) delete env[name]
  try {
    return parse()
  } finally {
    Object.assign(env, Object.fromEntries(hidden))
  }
}

/** Reads the first document as kubectl does. Offsets in the result are offsets in `original`. */
export function parseYaml(original: string): ParsedYaml {
  const text = original.replace(/\r(?!\n)/g, '\n')
  // The syntax tree takes far more time and memory than the lexer.
  const tokens = new Lexer().lex(text)
  for (let count = 0; !tokens.next().done; count++) {
    if (count > maxTokens) throw new Error(`it has more than the limit of ${maxTokens} YAML tokens`)
  }
  const [document] = quietly(() => parseAllDocuments(text, { version: '1.1', uniqueKeys: false, prettyErrors: false }))
  const [error] = document?.errors ?? []
  // The parser's messages may quote the line, so only its code is passed on.
  if (error) throw fault(text, error.pos[0], error.code.toLowerCase().replaceAll('_', ' '))
  const reader = new TreeReader(text)
  return {
    value: reader.read(document?.contents ?? null, 0, false),
    placeOf: (mapping, key) => reader.places.get(mapping)?.get(key),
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
  readonly places = new WeakMap<object, Map<string, Place>>()
  readonly #text: string
  readonly #anchors = new Map<string, { value: unknown; chars: number }>()
  #chars = 0

  constructor(text: string) {
    this.#text = text
  }

  read(node: ParsedNode | null, depth: number, typed: boolean): unknown {
    if (!node) return null
    if (depth > maxDepth) throw new Error(`it nests deeper than the limit of ${maxDepth}`)
    if (isAlias(node)) {
      const anchored = this.#anchors.get(node.source)
      if (!anchored) throw fault(this.#text, node.range[0], 'an alias with no anchor before it')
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
  #readMapping(pairs: Place['pair'][], inFlow: boolean, depth: number, typed: boolean): object {
    const fields = new Map<string, unknown>()
    const places = new Map<string, Place>()
    for (const pair of pairs) {
      const key = String(this.read(pair.key, depth, false))
      const value = this.read(pair.value, depth, typed || key === 'extension')
      if (key !== '<<') {
        fields.set(key, value)
        places.set(key, { pair, inFlow })
        continue
      }
      for (const merged of [value].flat().reverse()) {
        if (!isRecord(merged)) throw fault(this.#text, pair.key.range[0], 'a merge of something that is no mapping')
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
