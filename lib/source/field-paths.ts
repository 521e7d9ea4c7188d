import { invalidOption, type VigilError } from '../api/errors.js'
import { isRecord } from '../api/objects.js'
import { aString, type Rule } from '../api/options.js'
import type { SelectOptions } from './types.js'

export type Keys = readonly string[]
export type Path = string | Keys

/** Kept whatever `fields` says. */
export const identity = 'apiVersion kind metadata.name metadata.namespace metadata.uid metadata.resourceVersion'.split(
  ' ',
)
const maxKeys = 64

export const keysOf = (path: Path): Keys => (typeof path === 'string' ? path.split('.') : path)

// JSONPath's marks, a position in an array, or a label's key cut at its dots.
const mistakes = /[[\]\\*{$\s]|(^|\.)\d*(\.|$)|^metadata\.(labels|annotations)\..*\./

export const fieldsRule: Rule = ['a list of paths', Array.isArray]

export function pathError(path: unknown, why: string): VigilError {
  return invalidOption(`The path ${JSON.stringify(path)} ${why}.`)
}

/** Refuses a path that would select nothing, and say nothing. */
export function checkPath(path: Path, { metadataOnly, omitManagedFields }: SelectOptions): void {
  const keys = keysOf(path)
  const isList = Array.isArray(keys) && keys.length > 0 && keys.length <= maxKeys && [...keys].every(aString[1])
  if (!isList || (typeof path === 'string' && mistakes.test(path))) {
    const forms = '"spec.containers.image", or ["metadata", "labels", "app.kubernetes.io/name"] for keys with dots'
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
  const keys = keysOf(path)
  return [...identity, ...fields].some(field => keysOf(field).every((key, index) => key === keys[index]))
}

/** The strings, numbers and booleans at a path, through any arrays, as text. */
export function valuesAt(object: unknown, keys: Keys): string[] {
  let values = [object]
  for (const key of keys) {
    values = values.map(value => (isRecord(value) && Object.hasOwn(value, key) ? value[key] : [])).flat(maxKeys)
  }
  return values.filter(value => typeof value !== 'object' && value !== undefined).map(String)
}
