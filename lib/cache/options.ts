import { invalidOption } from '../api/errors.js'
import { type AnyObject, isRecord } from '../api/objects.js'
import { aBoolean, aFunction, checkOptions, type Rule } from '../api/options.js'
import { isKept, isPath, type Path, pathForm } from '../source/field-paths.js'
import { watchRules } from '../watch/open.js'
import type { InformerOptions } from './types.js'

export type Options = InformerOptions<AnyObject, unknown> & { fields?: readonly Path[]; skipUnchanged?: boolean }

const indexesRule: Rule = [
  `an object of functions, or of paths such as ${pathForm}`,
  value => isRecord(value) && Object.values(value).every(each => aFunction[1](each) || isPath(each)),
]

export function checkInformerOptions(options: Options): void {
  const { resumeFrom, ack, ackWindow, ...rules } = watchRules
  const own = { transform: aFunction, indexes: indexesRule, packed: aBoolean, skipUnchanged: aBoolean }
  checkOptions('an informer', options, { ...rules, ...own })
  const { packed, transform, table, fields, skipUnchanged, indexes = {} } = options
  if (packed && transform) {
    throw invalidOption('Option "packed" keeps the JSON, not what "transform" makes of it. Use "fields" to keep less.')
  }
  if (packed && table)
    throw invalidOption('Option "packed" keeps whole objects, and "table" gives rows. Use one of them.')
  if (skipUnchanged && !fields)
    throw invalidOption('Option "skipUnchanged" needs "fields", which say what counts as a change.')
  // A path reads what is stored, and a transform may store anything.
  if (!fields || transform) return
  for (const path of Object.values(indexes).filter(isPath)) checkKept(fields, path, 'An index')
}

export function checkKept(fields: readonly Path[], path: Path, reader: string): void {
  if (!isKept(fields, path)) throw invalidOption(`${reader} needs ${JSON.stringify(path)}. Add it to option "fields".`)
}
