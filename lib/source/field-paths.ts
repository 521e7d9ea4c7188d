import { invalidOption, type VigilError } from '../api/errors.js'
import { isRecord } from '../api/objects.js'
import { aString, type Rule } from '../api/options.js'
import { type Path, type Selection, stepsOf } from '../wire/projection.js'
import type { SelectOptions } from './types.js'

export type { Path }

/** Kept whatever `fields` says. */
export const identity: readonly Path[] = [
  ['apiVersion'],
  ['kind'],
  ['metadata', 'name'],
  ['metadata', 'namespace'],
  ['metadata', 'uid'],
  ['metadata', 'resourceVersion'],
]
const maxKeys = 64

export const keysOf = (path: Path): readonly string[] => (typeof path === 'string' ? path.split('.') : path)

// JSONPath's marks, or a position in an array.
const mistakes = /[[\]\\*{$\s]|(^|\.)\d*(\.|$)/

export const fieldsRule: Rule = ['a list of paths', Array.isArray]

export function pathError(path: unknown, why: string): VigilError {
  return invalidOption(`The path ${JSON.stringify(path)} ${why}.`)
}

/** Refuses a path that would select nothing, and say nothing. */
export function checkPath(path: Path, { metadataOnly, omitManagedFields }: SelectOptions): void {
  const keys = keysOf(path)
  const isList = Array.isArray(keys) && keys.length > 0 && keys.length <= maxKeys && [...keys].every(aString[1])
  if (!isList || (typeof path === 'string' && mistakes.test(path))) {
    const forms = '"spec.containers.image", or as a list of keys such as ["data", ".dockerconfigjson"]'
    throw pathError(path, `is not valid. Write it as ${forms}`)
  }
  if (metadataOnly && !/^(metadata|apiVersion|kind)$/.test(keys[0]!))
    throw pathError(path, 'is left out by "metadataOnly"')
  if (omitManagedFields && keys[0] === 'metadata' && keys[1] === 'managedFields') {
    throw pathError(path, 'is left out by "omitManagedFields"')
  }
}

/** Whether all that lies at `path` is kept. */
export function isKept(fields: readonly Path[], path: Path): boolean {
  const covers = (field: Path, wanted: Path): boolean =>
    stepsOf(field).some(([key, fieldRest]) =>
      stepsOf(wanted).some(([same, rest]) => same === key && (!fieldRest || (!!rest && covers(fieldRest, rest)))),
    )
  // The first test is quick, and leaves the second only paths that agree but for where their keys end.
  const dotted = (each: Path): string => `${keysOf(each).join('.')}.`
  return [...identity, ...fields].some(field => dotted(path).startsWith(dotted(field)) && covers(field, path))
}

/** The strings, numbers and booleans at a selection's paths, through any arrays, as text. */
export function valuesAt(value: unknown, selection: Selection | undefined): string[] {
  if (Array.isArray(value))
    return value.flat(maxKeys).flatMap(each => (Array.isArray(each) ? [] : valuesAt(each, selection)))
  if (!selection) return typeof value === 'object' || value === undefined ? [] : [String(value)]
  if (!isRecord(value)) return []
  let values: string[] = []
  for (const { key, inner } of selection)
    if (Object.hasOwn(value, key)) values = values.concat(valuesAt(value[key], inner))
  return values
}
