import { isRecord } from '../api/objects.js'
import { textOf } from './bytes.js'
import { Members } from './members.js'
import { closeBracket, comma, isSpace, openBracket, skipSpace } from './scan.js'

export interface DecodeOptions {
  omitManagedFields?: boolean
}

/** The text of an object without the array at `path`, or all of it when that is not plainly there. */
export function textWithout(path: readonly string[], bytes: Uint8Array, start: number, end: number): string {
  const members = new Members(bytes, start, end)
  if (
    !members.find(path) ||
    bytes[members.valueStart] !== openBracket ||
    bytes[members.valueEnd - 1] !== closeBracket
  ) {
    return textOf(bytes, start, end)
  }
  // One comma goes with the member: the one before it, or else the one after.
  let from = members.keyStart
  let to = skipSpace(bytes, members.valueEnd, end)
  while (isSpace(bytes[from - 1])) from--
  if (bytes[from - 1] === comma) from--
  else if (to < end && bytes[to] === comma) to++
  return textOf(bytes, start, from) + textOf(bytes, to, end)
}

/** Catches what the cut in the bytes leaves, such as a key written with escapes. */
export function dropManagedFields({ metadata }: { metadata?: unknown }): void {
  if (isRecord(metadata) && metadata.managedFields !== undefined) delete metadata.managedFields
}
