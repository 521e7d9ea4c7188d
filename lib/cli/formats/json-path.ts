// Paths in kubectl's dialect of JSONPath. What an object lacks gives no result, and never an error.
import { isRecord } from '../../api/objects.js'
import { numberText } from '../exact-numbers.js'
import { isBranch, toText } from '../json.js'
import { UsageError } from '../usage.js'

export type Path = (current: unknown, root?: unknown) => unknown[]

type Step = (value: unknown, root: unknown) => unknown[]

/** Several steps are a union. As in kubectl, each is applied to all of the values before the next one is. */
type Union = Step[]

export const quoted = String.raw`"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'`

const field = String.raw`(?:\\.|[^\s.,[\]$@{}\\])+`
const stepPattern = new RegExp(
  String.raw`(?<descent>\.\.)(?<first>${field})?|\.(?<name>${field})?` +
    String.raw`|\[\?\((?<filter>(?:${quoted}|[^"')])*)\)\]|\[(?<choices>(?:${quoted}|[^"'\]])*)\]`,
  'y',
)
const dottedFields = new RegExp(String.raw`^${field}(\.${field})*$`)
const comparison = new RegExp(`^((?:${quoted}|[^"'!<>=])+)([!<>=]+)(.+)$`, 's')
const choicePattern = new RegExp(`(?<=^|,)(?:${quoted}|[^"',])*`, 'g')
const wholeQuoted = new RegExp(`^(?:${quoted})$`, 's')
const escapes: Record<string, string> = { n: '\n', t: '\t', r: '\r' }
const operators: Record<string, (order: number) => boolean> = {
  '==': order => order === 0,
  '!=': order => order !== 0,
  '<': order => order < 0,
  '<=': order => order <= 0,
  '>': order => order > 0,
  '>=': order => order >= 0,
}

export function badPath(text: string, why: string): UsageError {
  return new UsageError(`The JSONPath "${text}" is not valid: ${why}.`)
}

/** Where one path is expected, kubectl lets its braces and its first dot be left out. */
export function compileLoosePath(text: string): Path {
  const bare = /^\{(.*)\}$/s.exec(text)?.[1] ?? text
  if (bare === '') throw badPath(text, 'it is empty')
  return compilePath(/^[.$@[]/.test(bare) ? bare : `.${bare}`)
}

export function compilePath(text: string): Path {
  const steps: Union[] = []
  for (let at = /^[$@]/.test(text) ? 1 : 0; at < text.length;) {
    stepPattern.lastIndex = at
    const match = stepPattern.exec(text)
    if (!match) throw badPath(text, `expected "." or a whole "[...]" at "${text.slice(at)}"`)
    at += match[0].length
    const { descent, first, name = first, filter, choices } = match.groups!
    if (descent) steps.push([branchesWithin])
    if (name) steps.push([name === '*' ? childrenOf : member(name.replace(/\\(.)/g, '$1'))])
    if (filter !== undefined) steps.push([filterBy(filter.trim())])
    if (choices !== undefined) steps.push(choices.match(choicePattern)!.map(choice => choose(choice.trim())))
  }
  return (current, root = current) =>
    steps.reduce(
      (values, union) => union.flatMap(step => values.flatMap(value => step(value, root))),
      [text[0] === '$' ? root : current],
    )
}

/** Undefined unless the whole text is in quotes. */
export function unquote(text: string): string | undefined {
  if (!wholeQuoted.test(text)) return undefined
  return text
    .slice(1, -1)
    .replace(/\\(?:(?:u([\da-fA-F]{4})|x([\da-fA-F]{2}))|(.))/gs, (_, unit?: string, byte?: string, letter = '') =>
      letter ? (escapes[letter] ?? letter) : String.fromCharCode(parseInt((unit ?? byte)!, 16)),
    )
}

function member(name: string): Step {
  return value => (isRecord(value) && Object.hasOwn(value, name) ? [value[name]] : [])
}

function childrenOf(value: unknown): unknown[] {
  return isBranch(value) ? Object.values(value) : []
}

function branchesWithin(value: unknown): unknown[] {
  const found = []
  for (const pending = [value]; pending.length > 0;) {
    const next = pending.pop()
    if (isBranch(next)) found.push(next)
    for (const child of childrenOf(next).reverse()) pending.push(child)
  }
  return found
}

function choose(text: string): Step {
  if (text === '*') return childrenOf
  const name = unquote(text)
  if (name !== undefined) return quotedName(text.slice(1, -1), name)
  if (text === '') return choose('0')
  if (!/^(-?\d+|(-?\d+)?:(-?\d+)?(:([1-9]\d*)?)?)$/.test(text)) {
    throw badPath(`[${text}]`, 'expected an index, a slice, * or a name in quotes')
  }
  const [start, end, stride = 1] = text.split(':').map(part => (part ? Number(part) : undefined))
  return value => {
    if (!Array.isArray(value)) return []
    if (text.includes(':')) return value.slice(start, end).filter((_, index) => index % stride === 0)
    return value.at(start!) === undefined ? [] : [value.at(start!)]
  }
}

/** kubectl reads `['a.b']` as the path `.a.b`. Where that finds nothing, it is the key itself, as in a label. */
function quotedName(source: string, name: string): Step {
  if (!dottedFields.test(source)) return member(name)
  const path = compilePath(`.${source}`)
  return value => {
    const found = path(value)
    return found.length > 0 ? found : member(name)(value, value)
  }
}

function filterBy(text: string): Step {
  const [, leftText = text, operator, rightText] = comparison.exec(text) ?? []
  const holds = operator && operators[operator]
  if (operator && !holds) throw badPath(text, `"${operator}" is not one of ${Object.keys(operators).join(' ')}`)
  const [left, right] = [operand(leftText.trim()), rightText && operand(rightText.trim())]
  const passes = (item: unknown, root: unknown): boolean => {
    const [value] = left(item, root)
    if (value === undefined || !holds || !right) return value !== undefined
    const [other] = right(item, root)
    return other !== undefined && holds(compare(value, other))
  }
  return (value, root) => (Array.isArray(value) ? value.filter(item => passes(item, root)) : [])
}

function operand(text: string): Path {
  if (/^[@$.]/.test(text)) return compilePath(text)
  if (/^-?\d+$/.test(text)) return () => [BigInt(text)]
  const value: unknown = /^(true|false|-?(0|[1-9]\d*)\.\d+)$/.test(text) ? JSON.parse(text) : unquote(text)
  if (value === undefined)
    throw badPath(text, 'a filter compares paths from @, numbers, true, false and text in quotes')
  return () => [value]
}

/** NaN unless they are scalars of one type. */
function compare(...pair: [unknown, unknown]): number {
  if (pair.some(isBranch)) return NaN
  const [a, b] = pair.map(value => {
    const digits = typeof value === 'bigint' ? String(value) : numberText(value)
    if (digits) return { type: 'number', key: /^-?\d+$/.test(digits) ? BigInt(digits) : Number(digits) }
    return { type: typeof value, key: toText(value) }
  })
  return a!.type !== b!.type ? NaN : Number(a!.key > b!.key) - Number(a!.key < b!.key)
}
