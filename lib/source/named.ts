import { VigilError } from '../api/errors.js'
import type { AnyObject, Delivered } from '../api/objects.js'

export interface ObjectType {
  apiVersion: string
  kind: string
}

/** Checks that an object can be tracked, and gives it the type that list items leave out. */
export function named(object: AnyObject, type: ObjectType | undefined): Delivered<AnyObject> {
  const name = object?.metadata?.name
  if (typeof name !== 'string' || name === '') {
    throw new VigilError(
      'VIGIL_BAD_RESPONSE',
      'The server sent an object with no metadata.name, which cannot be tracked.',
    )
  }
  if (type) {
    object.apiVersion ??= type.apiVersion
    object.kind ??= type.kind
  }
  return object as Delivered<AnyObject>
}

/** The version of a live event or bookmark: without one there would be no place to resume from. */
export function versionOf(object: AnyObject): string {
  const version = object?.metadata?.resourceVersion
  if (typeof version === 'string' && version !== '') return version
  throw new VigilError('VIGIL_BAD_RESPONSE', 'The server sent a watch event with no metadata.resourceVersion.')
}
