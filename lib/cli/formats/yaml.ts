// Writes YAML in kubectl's layout. config/yaml.ts says why the package is imported by this path.
import type { ScalarTag } from 'yaml'
import { stringify } from '../../../node_modules/yaml/browser/index.js'
import { numberText } from '../exact-numbers.js'
import { isBranch, toJson } from '../json.js'
import { escapeCharacter, harmless } from '../output/text.js'

/** The package recurses, and indentation grows with the square of the depth. What lies deeper is written as JSON. */
const maxDepth = 100
// What kubectl, or another reader of YAML 1.1, takes for something other than a string.
const otherTypes = [
  /^(y|n|yes|no|on|off|true|false|null|~|<<|=|)$/i,
  /^[-+]?(\.inf|\.nan|0[xob][-+]?[\da-f]*|\d*(\.\d*)?(e[-+]?\d+)?|\d+:[\d:.]+)$/i,
  /^\d{4}-\d\d?-\d\d?([t ]|$)/i,
]
const documentMarker = /^(---|\.\.\.)/
const spaceAtAnEdge = /^\s|[ \n]\n$| \n| $/
const notInYaml = /[\ufeff\ufffe\uffff]/g

/** A value to be written as JSON, which is YAML too. */
class AsJson {
  readonly text: string

  constructor(value: unknown) {
    this.text = escaped(toJson(value))
  }
}

const asJsonTag: ScalarTag = {
  tag: '!json',
  default: true,
  identify: value => value instanceof AsJson,
  resolve: text => text,
  stringify: ({ value }) => (value as AsJson).text,
}

export function toYaml(object: object): string {
  // `prepared` has quoted what looks like another type, so no schema need test each string again.
  return stringify(prepared(object, 0), {
    schema: 'failsafe',
    aliasDuplicateObjects: false,
    customTags: [asJsonTag],
    indentSeq: false,
    lineWidth: 0,
    singleQuote: true,
  })
}

function prepared(value: unknown, depth: number): unknown {
  if (typeof value === 'string' && !numberText(value)) return needsDoubleQuotes(value) ? new AsJson(value) : value
  if (!isBranch(value) || depth >= maxDepth) return new AsJson(value)
  if (Array.isArray(value)) return value.map(item => prepared(item, depth + 1))
  const members = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))
  return new Map(members.map(pair => pair.map(part => prepared(part, depth + 1)) as [unknown, unknown]))
}

function needsDoubleQuotes(text: string): boolean {
  if (text.split('\n').some(line => escaped(line) !== line)) return true
  if (text.includes('\n')) return spaceAtAnEdge.test(text)
  // Go drops every underscore before it tries for a number.
  const bare = /^[-+.\d_]/.test(text) ? text.replaceAll('_', '') : text
  return text !== '-' && (documentMarker.test(text) || otherTypes.some(type => type.test(bare)))
}

function escaped(json: string): string {
  return harmless(json).replace(notInYaml, escapeCharacter)
}
