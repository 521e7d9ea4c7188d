// Writes YAML in kubectl's layout. The yaml package's writer recurses without a bound, and would join every user's bundle.
import { numberText } from '../exact-numbers.js'
import { isBranch, toJson } from '../json.js'
import { escapeCharacter, harmless } from '../output/text.js'

/** Indentation grows with the square of the depth, so what lies deeper is written as JSON, which is YAML too. */
const maxIndentChars = 200
const maxKeyChars = 128
// What a reader of YAML 1.1 or 1.2 takes for something other than a string.
const otherTypes = [
  /^(y|n|yes|no|on|off|true|false|null|~|<<|=)$/i,
  /^[-+]?(\.inf|\.nan|0[xob][\da-f_]+|[\d_]*(\.[\d_]*)?(e[-+]?\d+)?|\d[\d_]*:[\d:._]+)$/i,
  /^\d{4}-\d\d?-\d\d?([t ]|$)/i,
]
const syntax = /^[\s,[\]{}#&*!|>'"%@`]|^[-?:]( |$)|^(---|\.\.\.)|: | #|[\s:]$/
const notInYaml = /[\ufeff\ufffe\uffff]/g

export function toYaml(object: object): string {
  return `${block(object, '')}\n`
}

/** The first line has no indentation, since it may follow a dash. */
function block(branch: object, indent: string): string {
  const deeper = `${indent}  `
  if (Array.isArray(branch)) {
    return branch.map(item => `- ${(isBlock(item, indent) ? block : inline)(item, deeper)}`).join(`\n${indent}`)
  }
  const members = Object.entries(branch).sort(([a], [b]) => (a < b ? -1 : 1))
  const lines = members.map(([key, value]: [string, unknown]) => {
    const label = key.length > maxKeyChars ? `? ${oneLine(key)}\n${indent}:` : `${oneLine(key)}:`
    if (!isBlock(value, indent)) return `${label} ${inline(value, deeper)}`
    const inner = Array.isArray(value) ? indent : deeper
    return `${label}\n${inner}${block(value, inner)}`
  })
  return lines.join(`\n${indent}`)
}

function isBlock(value: unknown, indent: string): value is object {
  return isBranch(value) && indent.length < maxIndentChars && Object.keys(value).length > 0
}

function inline(value: unknown, indent: string): string {
  if (typeof value !== 'string' || numberText(value)) return escaped(toJson(value))
  const lines = value.replace(/\n$/, '').split('\n')
  const isLiteral = value.includes('\n') && !/^\s|[ \n]\n$| \n| $/.test(value) && lines.every(isPrintable)
  if (!isLiteral) return oneLine(value)
  return [value.endsWith('\n') ? '|' : '|-', ...lines.map(line => line && indent + line)].join('\n')
}

function oneLine(text: string): string {
  if (!isPrintable(text) || otherTypes.some(type => type.test(text))) return escaped(JSON.stringify(text))
  return syntax.test(text) ? `'${text.replaceAll("'", "''")}'` : text
}

function escaped(json: string): string {
  return harmless(json).replace(notInYaml, escapeCharacter)
}

function isPrintable(text: string): boolean {
  return escaped(text) === text
}
