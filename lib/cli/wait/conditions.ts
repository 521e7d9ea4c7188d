import { type AnyObject, isRecord } from '../../api/objects.js'
import { compileLoosePath } from '../formats/json-path.js'
import { isBranch, toText } from '../json.js'
import { UsageError } from '../usage.js'

export interface Finding {
  met: boolean
  /** What the object shows, for the message of a timeout. */
  seen: string
}

export type Condition = (object: AnyObject) => Finding

const maxSeenChars = 200

/** One `--for` that is about an object's contents, with the meaning that `kubectl wait` gives it. */
export function readCondition(text: string): Condition {
  const [, type, status = 'True'] = /^condition=([^=]+)(?:=(.*))?$/is.exec(text) ?? []
  if (type) return statusCondition(type, status)
  // A filter's comparison is in brackets, and a value may be anything.
  const [, path, value] = /^jsonpath=((?:\[.*?\]|[^=[])+)(?:=(.+))?$/s.exec(text) ?? []
  if (path) return pathCondition(path, value?.replace(/^["']+|["']+$/g, '').trim())
  throw new UsageError(`--for takes create, delete, condition=TYPE[=STATUS] or jsonpath=PATH[=VALUE], not "${text}".`)
}

function statusCondition(type: string, wanted: string): Condition {
  const same = (value: unknown, text: string): boolean => toText(value ?? '').toLowerCase() === text.toLowerCase()
  return ({ metadata, status }) => {
    const { conditions, observedGeneration } = isRecord(status) ? status : ({} as Record<string, unknown>)
    const all = Array.isArray(conditions) ? conditions.filter(isRecord) : []
    const found = all.find(each => same(each.type, type))
    if (!found) {
      const others = all.length > 0 ? `, only ${all.map(each => toText(each.type ?? '')).join(', ')}` : ''
      return { met: false, seen: brief(`no condition ${type}${others}`) }
    }
    const why = [found.reason, found.message].filter(Boolean).map(toText).join(': ')
    const seen = `${toText(found.type)}=${toText(found.status ?? '')}${why && ` (${brief(why)})`}`
    const observed = found.observedGeneration ?? observedGeneration
    if (typeof observed === 'number' && observed < (metadata?.generation ?? -Infinity)) {
      return { met: false, seen: `${seen}, but for generation ${observed} of ${metadata!.generation}` }
    }
    return { met: same(found.status, wanted), seen }
  }
}

function pathCondition(text: string, wanted: string | undefined): Condition {
  const path = compileLoosePath(text)
  return object => {
    const values = path(object)
    if (values.length === 0) return { met: false, seen: `nothing at ${text}` }
    if (wanted === undefined) return { met: true, seen: `a value at ${text}` }
    if (values.length > 1) throw new Error(`${text} matches ${values.length} values, and --for compares only one.`)
    if (isBranch(values[0])) throw new Error(`${text} leads to an object or a list, which --for cannot compare.`)
    const value = toText(values[0]).trim()
    const shown = object.kind === 'Secret' ? 'another value' : brief(value) || '""'
    return { met: value === wanted, seen: `${text} is ${shown}` }
  }
}

function brief(text: string): string {
  return text.length <= maxSeenChars ? text : `${text.slice(0, maxSeenChars - 1)}…`
}
