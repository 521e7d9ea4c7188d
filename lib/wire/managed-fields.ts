import { isRecord } from '../api/objects.js'
import { joinBriefly, textOf, viewOf } from './bytes.js'
import { Members } from './members.js'
import { closeBracket, comma, isSpace, openBracket, skipSpace } from './scan.js'

const inItem = ['metadata', 'managedFields']
const inFrame = ['object', ...inItem]

/** Where the member lies, with one comma. Undefined if it is not plainly there. */
function rangeIn(bytes: Uint8Array, start: number, end: number, isFrame: boolean): [number, number] | undefined {
  const members = new Members(bytes, start, end)
  if (
    !members.find(isFrame ? inFrame : inItem) ||
    bytes[members.valueStart] !== openBracket ||
    bytes[members.valueEnd - 1] !== closeBracket
  ) {
    return undefined
  }
  // The comma before it, or else the one after.
  let from = members.keyStart
  let to = skipSpace(bytes, members.valueEnd, end)
  while (isSpace(bytes[from - 1])) from--
  if (bytes[from - 1] === comma) from--
  else if (to < end && bytes[to] === comma) to++
  return [from, to]
}

export function textWithoutManagedFields(bytes: Uint8Array, start: number, end: number, isFrame: boolean): string {
  const range = rangeIn(bytes, start, end, isFrame)
  return range ? textOf(bytes, start, range[0]) + textOf(bytes, range[1], end) : textOf(bytes, start, end)
}

/** Views of the same memory. */
export function withoutManagedFields(pieces: readonly Uint8Array[], isFrame: boolean): readonly Uint8Array[] {
  const bytes = joinBriefly(pieces)
  const range = rangeIn(bytes, 0, bytes.length, isFrame)
  if (!range) return pieces
  const kept: Uint8Array[] = []
  let [from, to] = range
  for (const piece of pieces) {
    const { length } = piece
    if (from > 0) kept.push(viewOf(piece, 0, Math.min(from, length)))
    if (to < length) kept.push(viewOf(piece, Math.max(to, 0), length))
    from -= length
    to -= length
  }
  return kept
}

/** Catches what the cut in the bytes leaves, such as a key written with escapes. */
export function dropManagedFields(object: { metadata?: unknown }): void {
  if (!isRecord(object.metadata) || object.metadata.managedFields === undefined) return
  // The metadata may be frozen.
  const { managedFields, ...kept } = object.metadata
  object.metadata = kept
}
