import { invalidOption } from '../api/errors.js'
import { type AnyObject, isRecord } from '../api/objects.js'
import { aBoolean, aFunction, checkOptions, type Rule } from '../api/options.js'
import { checkPath, isKept, keysOf, type Path, pathError } from '../source/field-paths.js'
import { watchRules } from '../watch/open.js'
import type { Indexer, InformerOptions } from './types.js'

export type Options = Omit<InformerOptions<AnyObject, unknown>, 'indexes'> & {
  indexes?: Record<string, Indexer<unknown> | Path>
}

export const isPath = (index: unknown): index is Path => typeof index === 'string' || Array.isArray(index)

const indexesRule: Rule = [
  'an object of functions or paths',
  value => isRecord(value) && Object.values(value).every(each => aFunction[1](each) || isPath(each)),
]

export function informerRules(): Record<keyof Options, Rule> {
  const { resumeFrom, ack, ackWindow, ...rules } = watchRules
  return { ...rules, transform: aFunction, indexes: indexesRule, packed: aBoolean, skipUnchanged: aBoolean }
}

export function checkInformerOptions(options: Options): void {
  checkOptions('an informer', options, informerRules())
  const { packed, transform, table, fields, skipUnchanged, indexes = {} } = options
  if (packed && transform) {
    throw invalidOption('Option "packed" keeps the JSON, not what "transform" makes of it. Use "fields" to keep less.')
  }
  if (packed && table)
    throw invalidOption('Option "packed" keeps whole objects, and "table" gives rows. Use one of them.')
  if (skipUnchanged && !fields)
    throw invalidOption('Option "skipUnchanged" needs "fields", which say what counts as a change.')
  for (const path of fields ?? []) checkPath(path, options)
  for (const path of Object.values(indexes).filter(isPath)) {
    // A path reads what is stored, and a transform may store anything.
    checkPath(path, transform ? {} : options)
    if (fields && !transform) checkKept(fields, path, 'An index')
    if (keysOf(path)[0]!.includes('.'))
      throw pathError(path, 'is a list of keys. An index takes one path, not a list of them')
  }
}

export function checkKept(fields: readonly Path[], path: Path, reader: string): void {
  if (!isKept(fields, path)) throw invalidOption(`${reader} needs ${JSON.stringify(path)}. Add it to option "fields".`)
}
