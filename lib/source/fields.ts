import type { AnyObject } from '../api/objects.js'
import { joinBriefly, textOf } from '../wire/bytes.js'
import { FrameReader } from '../wire/frame-reader.js'
import { ListDecoder } from '../wire/list.js'
import type { Parser } from '../wire/options.js'
import { project, selectionOf } from '../wire/projection.js'
import { identity, type Path } from './field-paths.js'
import type { Representation } from './types.js'

export function parseWhole(pieces: readonly Uint8Array[]): AnyObject {
  const bytes = joinBriefly(pieces)
  return JSON.parse(textOf(bytes, 0, bytes.length)) as AnyObject
}

/** Builds only these fields of each object, and its identity. */
export function parserOf(fields: readonly Path[]): Parser {
  const ofItem = selectionOf([...identity, ...fields])
  const ofFrame = [...selectionOf(['type']), { key: 'object', inner: ofItem }]
  return {
    project: (pieces, isFrame) => project(pieces, isFrame ? ofFrame : ofItem),
    build(text, pieces, isFrame, decode) {
      const value = (decode ? decode(text, isFrame) : JSON.parse(text)) as AnyObject
      // These two are for the machine, which needs all of them.
      return isFrame && (value.type === 'ERROR' || value.type === 'BOOKMARK') ? parseWhole(pieces) : value
    },
  }
}

export function parsedBy(parser: Parser, hasFields: boolean): Representation {
  return { List: ListDecoder, Frames: FrameReader, parser, partial: hasFields ? 'fields' : undefined }
}
