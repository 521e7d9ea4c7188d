import { type AnyObject, isRecord } from '../../api/objects.js'
import { isBranch, toText } from '../json.js'
import { harmless } from '../output/text.js'
import { shortenStart, widthOf } from '../output/width.js'

const maxShown = 8
const maxValueChars = 24
// Every write changes these.
const bookkeeping = ['metadata.resourceVersion', 'metadata.generation', 'metadata.managedFields']

/** A value is there only if it is a scalar that may be shown. */
export interface Change {
  path: string
  was?: string
  is?: string
  isRemoved?: boolean
}

interface Difference {
  path: string
  before: unknown
  after: unknown
}

/** The fields that differ. A Secret's values are never shown. */
export function findChanges(before: AnyObject, after: AnyObject): Change[] {
  const found = [...differences(before, after)].filter(({ path }) => !bookkeeping.includes(path))
  const shown = found.slice(0, maxShown).map(({ path, ...values }): Change => {
    if (after.kind === 'Secret') return { path }
    return { path, was: scalar(values.before), is: scalar(values.after), isRemoved: values.after === undefined }
  })
  return found.length > maxShown ? [...shown, { path: `and ${found.length - maxShown} more` }] : shown
}

/** With whole paths, and only short values. */
export function describeChanges(changes: Change[]): string {
  const short = (text?: string): string | undefined => (text && text.length <= maxValueChars ? text : undefined)
  return harmless(changes.map(each => describe({ ...each, was: short(each.was), is: short(each.is) })).join(', '))
}

/** Within a width. A path or a value is cut at its start, since its end tells it from its neighbours. */
export function fitChange(change: Change, width: number): string {
  const parts = [change.path, change.was, change.is].map(text => text && shortenStart(harmless(text), width))
  for (let limit = width; ; limit--) {
    const [path, was, is] = parts.map(text => text && shortenStart(text, limit))
    const text = describe({ ...change, path: path!, was, is })
    if (widthOf(text) <= width || limit <= 2) return text
  }
}

/** It keeps its own stack, since an object may nest deeper than calls can. */
function* differences(first: unknown, second: unknown): Generator<Difference> {
  const pending: Difference[] = [{ path: '', before: first, after: second }]
  for (let next; (next = pending.pop());) {
    const { path, before, after } = next
    if (Array.isArray(before) && Array.isArray(after)) {
      for (let index = Math.max(before.length, after.length) - 1; index >= 0; index--) {
        pending.push({ path: `${path}[${index}]`, before: before[index], after: after[index] })
      }
    } else if (before !== after) {
      const [was, is] = [fieldsOf(before), fieldsOf(after)]
      if (!was || !is || (was.size + is.size === 0 && typeof before !== typeof after)) {
        yield next
        continue
      }
      for (const name of [...new Set([...was.keys(), ...is.keys()])].reverse()) {
        pending.push({ path: path ? `${path}.${name}` : name, before: was.get(name), after: is.get(name) })
      }
    }
  }
}

/** A missing object counts as empty, so that a first label is named like any other. */
function fieldsOf(value: unknown = {}): Map<string, unknown> | undefined {
  return isRecord(value) ? new Map(Object.entries(value)) : undefined
}

function describe({ path, was, is, isRemoved }: Change): string {
  if (isRemoved) return `${path} removed`
  if (is === undefined) return path
  return was === undefined ? `${path}: ${is}` : `${path}: ${was} → ${is}`
}

function scalar(value: unknown): string | undefined {
  return value === undefined || isBranch(value) ? undefined : toText(value) || '""'
}
