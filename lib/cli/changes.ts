import { type AnyObject, isRecord } from '../api/objects.js'

const maxShown = 8
const maxValueChars = 24
// Every write changes these.
const bookkeeping = ['metadata.resourceVersion', 'metadata.generation', 'metadata.managedFields']

interface Difference {
  path: string
  before: unknown
  after: unknown
}

/** The fields that differ, with short values. A Secret's values are never shown. */
export function describeChanges(before: AnyObject, after: AnyObject): string {
  const found = [...differences('', before, after)].filter(({ path }) => !bookkeeping.includes(path))
  const shown = found.slice(0, maxShown).map(each => (after.kind === 'Secret' ? each.path : describe(each)))
  if (found.length > maxShown) shown.push(`and ${found.length - maxShown} more`)
  return shown.join(', ')
}

function* differences(path: string, before: unknown, after: unknown): Generator<Difference> {
  if (Array.isArray(before) && Array.isArray(after)) {
    for (let index = 0; index < Math.max(before.length, after.length); index++) {
      yield* differences(`${path}[${index}]`, before[index], after[index])
    }
  } else if (before !== after) {
    const [was, is] = [fieldsOf(before), fieldsOf(after)]
    if (!was || !is || (was.size + is.size === 0 && typeof before !== typeof after)) {
      return yield { path, before, after }
    }
    for (const name of new Set([...was.keys(), ...is.keys()])) {
      yield* differences(path ? `${path}.${name}` : name, was.get(name), is.get(name))
    }
  }
}

/** A missing object counts as empty, so that a first label is named like any other. */
function fieldsOf(value: unknown = {}): Map<string, unknown> | undefined {
  return isRecord(value) ? new Map(Object.entries(value)) : undefined
}

function describe({ path, before, after }: Difference): string {
  if (after === undefined) return `${path} removed`
  const [was, is] = [brief(before), brief(after)]
  if (is === undefined) return path
  return was === undefined ? `${path}: ${is}` : `${path}: ${was} → ${is}`
}

function brief(value: unknown): string | undefined {
  if (value === undefined || (typeof value === 'object' && value !== null)) return undefined
  const text = value === '' ? '""' : String(value)
  return text.length <= maxValueChars ? text : undefined
}
