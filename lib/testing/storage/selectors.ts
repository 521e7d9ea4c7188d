import type { Item } from './collection.js'
import { isObject } from '../json.js'
import { Refusal } from '../refusal.js'
import type { Resource } from './resources.js'
import type { LoggedRequest } from '../types.js'

export type Selector = (item: Item) => boolean

const key = String.raw`\s*((?:[a-z\d.-]+/)?[A-Za-z\d](?:[\w.-]*[A-Za-z\d])?)\s*`
const value = String.raw`\s*(?:[A-Za-z\d][\w.-]*\s*)?`

const labelForms: [RegExp, (label: string | undefined, operand: string) => boolean][] = [
  [form(key), label => label !== undefined],
  [form(String.raw`\s*!${key}`), label => label === undefined],
  [form(`${key}==?(${value})`), isAmong],
  [form(`${key}!=(${value})`), (label, operand) => !isAmong(label, operand)],
  [form(String.raw`${key}\sin\s*\((${value}(?:,${value})*)\)\s*`), isAmong],
  [form(String.raw`${key}\snotin\s*\((${value}(?:,${value})*)\)\s*`), (label, operand) => !isAmong(label, operand)],
  [form(String.raw`${key}>\s*(\d+)\s*`), (label, operand) => parseWhole(label) > Number(operand)],
  [form(String.raw`${key}<\s*(\d+)\s*`), (label, operand) => parseWhole(label) < Number(operand)],
]

/** What a request's namespace, label selector and field selector let through. */
export function selectorFor(resource: Resource, { namespace, query }: LoggedRequest): Selector {
  const { labelSelector = '', fieldSelector = '' } = query
  const terms: Selector[] = [
    item => namespace === undefined || item.metadata.namespace === namespace,
    // Commas inside a set's brackets do not part terms.
    ...(labelSelector.trim() ? labelSelector.split(/,(?![^(]*\))/) : []).map(labelTerm),
    ...(fieldSelector.match(/(?:\\.?|[^\\,])+/gs) ?? []).map(term => fieldTerm(resource, term)),
  ]
  return item => terms.every(term => term(item))
}

function labelTerm(term: string): Selector {
  for (const [pattern, holds] of labelForms) {
    const [, name, operand = ''] = pattern.exec(term) ?? []
    if (name) return item => holds(read(item, ['metadata', 'labels', name]), operand)
  }
  throw new Refusal(400, `unable to parse requirement ${JSON.stringify(term)}`)
}

function fieldTerm({ namespaced, selectableFields }: Resource, term: string): Selector {
  const [, field, operator, escaped = ''] = /^([^!=]+)(!=|==?)((?:\\[\\,=]|[^\\=])*)$/.exec(term) ?? []
  if (!field) throw new Refusal(400, `invalid selector ${JSON.stringify(term)}`)
  const supported = ['metadata.name', ...(namespaced ? ['metadata.namespace'] : []), ...selectableFields]
  if (!supported.includes(field)) throw new Refusal(400, `field label not supported: ${field}`)
  const [path, wanted] = [field.split('.'), escaped.replace(/\\(.)/g, '$1')]
  return item => ((read(item, path) ?? '') === wanted) === (operator !== '!=')
}

function read(item: Item, path: string[]): string | undefined {
  let found: unknown = item
  for (const step of path) found = isObject(found) && Object.hasOwn(found, step) ? found[step] : undefined
  return found == null ? undefined : String(found)
}

function form(source: string): RegExp {
  return new RegExp(`^${source}$`)
}

function isAmong(label: string | undefined, values: string): boolean {
  return values.split(',').some(each => each.trim() === label)
}

function parseWhole(label = ''): number {
  return /^\d+$/.test(label) ? Number(label) : NaN
}
