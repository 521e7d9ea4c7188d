import { isRecord } from '../api/objects.js'
import type { Rule } from '../api/options.js'

export type Keys = readonly string[]
export type Path = string | Keys

/** Kept whatever `fields` says. */
export const identity = 'apiVersion kind metadata.name metadata.namespace metadata.uid metadata.resourceVersion'.split(
  ' ',
)
const maxKeys = 64

export const keysOf = (path: Path): Keys => (typeof path === 'string' ? path.split('.') : path)

export function isPath(path: unknown): path is Path {
  // JSONPath's marks, or a label's key cut at its dots, would select nothing and say nothing.
  if (typeof path === 'string' && /[[\]\\*{$\s]|^\.|\.\.|\.$|^$|^metadata\.(labels|annotations)\..*\./.test(path)) {
    return false
  }
  const keys = keysOf(path as Path)
  return Array.isArray(keys) && keys.length > 0 && keys.length <= maxKeys && keys.every(key => typeof key === 'string')
}

export const pathForm =
  '"spec.containers.image", or ["metadata", "labels", "app.kubernetes.io/name"] for keys with dots'
export const fieldsRule: Rule = [
  `a list of paths such as ${pathForm}`,
  value => Array.isArray(value) && value.every(isPath),
]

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
