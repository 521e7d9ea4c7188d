// A copy by structuredClone or JSON has lost the mark of a partial object, and so has `{ metadata, spec }` taken from one.
import { invalidOption } from '../api/errors.js'
import type { AnyObject, StandardMeta } from '../api/objects.js'
import { sharedBy } from '../api/shared-work.js'
import type { Transport } from '../api/transport.js'
import { type Location, qualifiedName } from './reference.js'

type Name = Pick<Location, 'plural' | 'group'>

const trimmedByTransport = new WeakMap<Transport, Set<string>>()

const trimmedOver = (transport: Transport): Set<string> => sharedBy(trimmedByTransport, transport, () => new Set())

/** This resource is being read with option `fields`. */
export function noteTrimmed(transport: Transport, resource: Name): void {
  trimmedOver(transport).add(qualifiedName(resource))
}

export function shareTrimmed(from: Transport, to: Transport): void {
  trimmedByTransport.set(to, trimmedOver(from))
}

/** Whatever a server sends has a creation time, and what is built by hand seldom has both a uid and a version. */
export function looksTrimmed({ uid, resourceVersion, creationTimestamp }: StandardMeta = {}): boolean {
  return Boolean(uid && resourceVersion && !creationTimestamp)
}

export function checkUpdate(transport: Transport, resource: Name, { metadata }: AnyObject): void {
  if (!looksTrimmed(metadata) || !trimmedOver(transport).has(qualifiedName(resource))) return
  throw invalidOption(
    'This object has a uid and a version but no creationTimestamp, as a copy of one from option "fields" has, so ' +
      'update() could erase the rest. Use patch(object.metadata, changes), or get() the whole object first. ' +
      'If you built it whole, give its uid in option "preconditions".',
  )
}
