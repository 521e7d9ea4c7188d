import { invalidOption } from '../api/errors.js'
import { type AnyObject, isRecord } from '../api/objects.js'
import type { Rule } from '../api/options.js'
import { joinBriefly, textOf } from '../wire/bytes.js'
import { FrameReader } from '../wire/frame-reader.js'
import { ListDecoder } from '../wire/list.js'
import type { Parser } from '../wire/managed-fields.js'
import { project, selectionOf } from '../wire/projection.js'
import { parseJson } from '../wire/refusals.js'
import type { Representation } from './collection.js'
import type { SelectOptions } from './types.js'

export type Keys = readonly string[]
export type Path = string | Keys

const identity = 'apiVersion kind metadata.name metadata.namespace metadata.uid metadata.resourceVersion'.split(' ')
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

/** Cuts a list item, or the object in a frame, down to these fields and its identity. */
export function cutterOf(fields: readonly Path[]): (pieces: readonly Uint8Array[], isFrame: boolean) => Uint8Array {
  const paths = [...identity, ...fields].map(keysOf)
  const ofItem = selectionOf(paths)
  const ofFrame = selectionOf([['type'], ...paths.map(keys => ['object', ...keys])])
  return (pieces, isFrame) => project(pieces, isFrame ? ofFrame : ofItem)
}

/** Parses what a cutter kept of `pieces`. An error or a bookmark is for the machine, which needs all of it. */
export function parseKept(kept: Uint8Array, pieces: readonly Uint8Array[], isFrame: boolean): AnyObject {
  const value = parseJson('An object', textOf(kept, 0, kept.length)) as AnyObject
  if (!isFrame || (value.type !== 'ERROR' && value.type !== 'BOOKMARK')) return value
  const whole = joinBriefly(pieces)
  return parseKept(whole, pieces, false)
}

export function parsedBy(parser: Parser): Representation {
  return { List: ListDecoder, Frames: FrameReader, parser }
}

/** @internal With option `fields`: builds nothing else. */
export function fieldsRepresentation(
  options: SelectOptions & { fields?: readonly Path[]; table?: boolean },
): Representation | undefined {
  const { fields, table, metadataOnly } = options
  if (!fields) return undefined
  if (table) throw invalidOption('Option "table" gives only metadata and cells. Leave out "fields".')
  const absent = metadataOnly && fields.find(field => !/^(metadata|apiVersion|kind)$/.test(keysOf(field)[0]!))
  if (absent) throw invalidOption(`With "metadataOnly" the server does not send field ${JSON.stringify(absent)}.`)
  const cut = cutterOf(fields)
  return parsedBy((pieces, isFrame) => parseKept(cut(pieces, isFrame), pieces, isFrame))
}

/** The strings, numbers and booleans at a path, through any arrays, as text. */
export function valuesAt(object: unknown, keys: Keys): string[] {
  let values = [object]
  for (const key of keys) {
    values = values.map(value => (isRecord(value) && Object.hasOwn(value, key) ? value[key] : [])).flat(maxKeys)
  }
  return values.filter(value => typeof value !== 'object' && value !== undefined).map(String)
}
