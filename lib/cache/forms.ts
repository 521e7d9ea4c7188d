import { type AnyObject, type Delivered, keyOf } from '../api/objects.js'
import { contentHash, sameContent } from '../watch/events/content-hash.js'
import { shareParts, shareStrings } from './sharing.js'
import type { InformerEvent } from './types.js'

export type Arrived = Delivered<AnyObject>

/** How an informer holds objects. `Held` is what its store and its backlogs have in their place. */
export interface Form<Held = unknown> {
  /** What to store for an object, in place of `held`. That is no longer valid, unless it is what comes back. */
  hold(object: Arrived, held: Held | undefined): Held
  /** What indexes read of an object that has just been stored. */
  indexed(object: Arrived, held: Held): unknown
  /** Lets go of a deleted object, and gives the last state: that of its event, if it has a real one. */
  release(held: Held | undefined, object: Arrived | undefined, key: Arrived['metadata']): Held
  /** The same content, in a form that outlasts the next change. */
  lasting(held: Held): Held
  read(held: Held): unknown
  /** An event of the backlog, as one subscriber gets it. */
  delivered(event: InformerEvent<Held>): InformerEvent<unknown>
  /** Whether the server has sent the same content again, whatever its version. */
  isSame(held: Held, object: Arrived): boolean
}

/** Objects as they were parsed, or as `transform` has made them. */
export function plainForm(transform: ((object: Arrived) => unknown) | undefined, hasFields = false): Form {
  // A transform may change its argument, and so may a program from before `fields`.
  const share = hasFields && !transform ? shareParts : shareStrings
  let latest: unknown
  /** What a transform has been given, since what it stores may no longer show that. */
  const hashes = new Map<string, number>()
  const keyIn = ({ name, namespace }: Arrived['metadata']): string => keyOf(name, namespace)
  return {
    hold(object, held = latest) {
      try {
        share(object, held)
      } catch {
        // A subclass's source may give frozen objects, which just go unshared.
      }
      if (transform) hashes.set(keyIn(object.metadata), contentHash(object))
      return (latest = transform ? transform(object) : object)
    },
    indexed: (_, held) => held,
    release(held, object, key) {
      if (transform) hashes.delete(keyIn(key))
      return object ? (transform?.(object) ?? object) : held
    },
    lasting: held => held,
    read: held => held,
    delivered: event => event,
    isSame: (held, object) =>
      transform ? hashes.get(keyIn(object.metadata)) === contentHash(object) : sameContent(held as Arrived, object),
  }
}
