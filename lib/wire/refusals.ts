// No error here quotes the data or keeps a parser's own error, which would: the data may be a Secret.

import { VigilError } from '../api/errors.js'
import { limitError, type Limits } from '../api/limits.js'
import { joinBriefly, sizeOf, textOf } from './bytes.js'
import { textWithoutManagedFields, withoutManagedFields } from './managed-fields.js'
import type { DecodeOptions, Parser } from './options.js'
import { skipSpace, tooDeep } from './scan.js'

export function badResponse(problem: string): VigilError {
  return new VigilError(
    'VIGIL_BAD_RESPONSE',
    `${problem}. Check that the URL is a Kubernetes API server and that no proxy rewrites its answers.`,
  )
}

export function parseJson(what: string, text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    throw badResponse(`${what} is not JSON`)
  }
}

/** Builds one whole list item or frame, in the way that the options ask for. */
export function parseBy(
  options: DecodeOptions,
  what: string,
  pieces: readonly Uint8Array[],
  isFrame: boolean,
): unknown {
  const { parser, decode, omitManagedFields } = options
  if (parser) return parser.build(projected(parser, what, pieces, isFrame), pieces, isFrame, decode)
  if (!decode) {
    const bytes = joinBriefly(pieces)
    return parseJson(what, (omitManagedFields ? textWithoutManagedFields : textOf)(bytes, 0, bytes.length, isFrame))
  }
  try {
    return decode(omitManagedFields ? withoutManagedFields(pieces, isFrame) : pieces, isFrame)
  } catch {
    throw badResponse(`${what} is not JSON`)
  }
}

function projected(parser: Parser, what: string, pieces: readonly Uint8Array[], isFrame: boolean): string {
  const { text, byteLength = 0 } = parser.project(pieces, isFrame) ?? {}
  const size = sizeOf(pieces)
  const isWhole = byteLength === size || skipSpace(joinBriefly(pieces), byteLength, size) === size
  if (!text || !isWhole) throw badResponse(`${what} is not JSON`)
  return text
}

/** JSON this short can break neither limit, so it needs no scan. */
export function safeBytesOf(limits: Readonly<Limits>): number {
  return Math.min(limits.maxFrameBytes, 2 * limits.maxDepth)
}

/** Judges a value, whole or not, by its size so far and by what the scanner answered. */
export function checkLimits(what: string, sizeBytes: number, scanned: number, limits: Readonly<Limits>): void {
  if (scanned === tooDeep) throw limitError(`${what}'s nesting`, 'maxDepth', limits)
  if (sizeBytes > limits.maxFrameBytes) throw limitError(what, 'maxFrameBytes', limits)
}
