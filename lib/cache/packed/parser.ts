import { type AnyObject, isRecord } from '../../api/objects.js'
import { cutterOf, parseKept, type Path } from '../../source/fields.js'
import { joinBriefly } from '../../wire/bytes.js'
import { type Parser, withoutManagedFields } from '../../wire/managed-fields.js'

/** The JSON of an object, or of the frame around it. */
export interface Json {
  readonly pieces: readonly Uint8Array[]
  readonly isFrame: boolean
}

export const jsonKey = Symbol()

/** Builds only `needed` and the identity of each object, and leaves its checked JSON on it under `jsonKey`. */
export function packingParser(needed: readonly Path[], fields?: readonly Path[], omitManagedFields?: boolean): Parser {
  const cut = cutterOf(fields ?? needed)
  return (whole, isFrame) => {
    let pieces = omitManagedFields ? withoutManagedFields(whole, isFrame) : whole
    const kept = cut(pieces, isFrame)
    const objectIn = (value: AnyObject): AnyObject => (isFrame ? (value.object as AnyObject) : value)
    let value = parseKept(kept, pieces, isFrame)
    if (!isRecord(objectIn(value))) return value
    if (fields) pieces = [kept.slice()]
    // An object with no version is tracked by its content.
    else if (!objectIn(value).metadata?.resourceVersion) value = parseKept(joinBriefly(pieces), pieces, false)
    Object.assign(objectIn(value), { [jsonKey]: { pieces, isFrame } satisfies Json })
    return value
  }
}
