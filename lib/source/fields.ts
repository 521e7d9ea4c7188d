import { invalidOption } from '../api/errors.js'
import { type AnyObject, isRecord } from '../api/objects.js'
import type { Rule } from '../api/options.js'
import { joinBriefly, textOf } from '../wire/bytes.js'
import { FrameReader } from '../wire/frame-reader.js'
import { ListDecoder } from '../wire/list.js'
import type { Parser } from '../wire/options.js'
import { project, selectionOf } from '../wire/projection.js'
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

export function parseWhole(pieces: readonly Uint8Array[]): AnyObject {
  const bytes = joinBriefly(pieces)
  return JSON.parse(textOf(bytes, 0, bytes.length)) as AnyObject
}

/** Builds only these fields of each object, and its identity. */
export function parserOf(fields: readonly Path[]): Parser {
  const paths = [...identity, ...fields].map(keysOf)
  const ofItem = selectionOf(paths)
  const ofFrame = selectionOf([['type'], ...paths.map(keys => ['object', ...keys])])
  return {
    project: (pieces, isFrame) => project(pieces, isFrame ? ofFrame : ofItem),
    build(text, pieces, isFrame) {
      const value = JSON.parse(text) as AnyObject
      // These two are for the machine, which needs all of them.
      return isFrame && (value.type === 'ERROR' || value.type === 'BOOKMARK') ? parseWhole(pieces) : value
    },
  }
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
  return parsedBy(parserOf(fields))
}

/** The strings, numbers and booleans at a path, through any arrays, as text. */
export function valuesAt(object: unknown, keys: Keys): string[] {
  let values = [object]
  for (const key of keys) {
    values = values.map(value => (isRecord(value) && Object.hasOwn(value, key) ? value[key] : [])).flat(maxKeys)
  }
  return values.filter(value => typeof value !== 'object' && value !== undefined).map(String)
}
