import { type AnyObject, isRecord } from '../../api/objects.js'
import type { Path } from '../../source/field-paths.js'
import { parserOf, parseWhole } from '../../source/fields.js'
import { withoutManagedFields } from '../../wire/managed-fields.js'
import type { Parser } from '../../wire/options.js'

/** The JSON of an object, or of the frame around it. */
export interface Json {
  readonly pieces: readonly Uint8Array[]
  readonly isFrame: boolean
}

export const jsonKey = Symbol()

/** Builds only `needed` and the identity of each object, and leaves its checked JSON on it under `jsonKey`. */
export function packingParser(needed: readonly Path[], fields?: readonly Path[], omitManagedFields?: boolean): Parser {
  const { project, build } = parserOf(fields ?? needed)
  return {
    project,
    build(text, whole, isFrame) {
      let value = build(text, whole, isFrame) as AnyObject
      const object = isFrame ? value.object : value
      if (!isRecord(object)) return value
      // An object with no version is tracked by its content.
      if (!fields && !(object as AnyObject).metadata?.resourceVersion) value = parseWhole(whole)
      const kept = fields ? [new TextEncoder().encode(text)] : whole
      const json: Json = { pieces: omitManagedFields ? withoutManagedFields(kept, isFrame) : kept, isFrame }
      ;((isFrame ? value.object : value) as { [jsonKey]: Json })[jsonKey] = json
      return value
    },
  }
}
