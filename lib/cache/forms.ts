import { type AnyObject, type Delivered, keyOf, type KubeObject, type ObjectMeta } from '../api/objects.js'
import { typeOf } from '../api/partial.js'
import { contentHash, sameContent } from '../watch/events/content-hash.js'
import { deepFreeze } from './sharing/freeze.js'
import type { InformerEvent } from './types.js'

export type Arrived = Delivered<AnyObject>
export type Labels = ObjectMeta['labels']
/** Gives equal labels, which other objects may have too. */
export type ShareLabels = (labels: Labels) => Labels

/** How an informer holds objects. `Held` is what its store and its backlogs have in their place. */
export interface Form<Held = unknown> {
  /**
   * What to store for an object, in place of `held`. That is no longer valid, unless it is what comes back.
   * Undefined if a transform has failed, and `held` then stays.
   */
  hold(object: Arrived, held: Held | undefined): Held | undefined
  /** What a label selector reads. */
  labelsOf(held: Held, name: string, namespace: string): Labels
  /** What indexes read of an object that has just been stored. */
  indexed(object: Arrived, held: Held): unknown
  /** Lets go of a deleted object, and gives the last state: that of its event, if it has a real one. */
  release(held: Held | undefined, object: Arrived | undefined, key: Arrived['metadata']): Held | undefined
  /** The same content, in a form that outlasts the next change. */
  lasting(held: Held): Held
  read(held: Held): unknown
  /** An event of the backlog, as one subscriber gets it. */
  delivered(event: InformerEvent<Held>): InformerEvent<unknown>
  /** Whether the server has sent the same content again, whatever its version. */
  isSame(held: Held, object: Arrived): boolean
}

function plainForm(freezes: boolean): Form {
  const kept = (object: Arrived): Arrived => (freezes ? deepFreeze(object) : object)
  return {
    hold: kept,
    labelsOf: held => (held as KubeObject).metadata?.labels,
    indexed: (_, held) => held,
    release: (held, object) => (object ? kept(object) : held),
    lasting: held => held,
    read: held => held,
    delivered: event => event,
    isSame: (held, object) => sameContent(held as Arrived, object),
  }
}

/** Objects as they were parsed. These two have no state, so every informer uses the same. */
export const frozenForm = /* @__PURE__ */ plainForm(true)
export const openForm = /* @__PURE__ */ plainForm(false)

/** An object that is now served at another version has changed, even if its fields have not. */
function hashOf(object: Arrived): number {
  return contentHash({
    ...object,
    metadata: { ...object.metadata, apiVersion: typeOf(object).apiVersion } as ObjectMeta,
  })
}

/** Objects as `transform` has made them. It gives undefined where it has failed. */
export function transformedForm(transform: (object: Arrived) => unknown, shareLabels: ShareLabels): Form {
  // What is stored may no longer show what the transform was given.
  const hashes = new Map<string, number>()
  const droppedLabels = new Map<string, Labels>()
  const keyIn = ({ name, namespace }: Arrived['metadata']): string => keyOf(name, namespace)
  return {
    ...openForm,
    hold(object) {
      const key = keyIn(object.metadata)
      const hash = hashOf(object)
      const labels = Object.entries(object.metadata.labels ?? {})
      const stored = transform(object)
      if (stored === undefined) return undefined
      hashes.set(key, hash)
      const kept = (stored as KubeObject).metadata?.labels ?? {}
      const dropped = labels.filter(([label]) => !Object.hasOwn(kept, label))
      if (!dropped[0]) droppedLabels.delete(key)
      else droppedLabels.set(key, shareLabels(Object.fromEntries(dropped)))
      return stored
    },
    labelsOf: (held, name, namespace) => ({
      ...droppedLabels.get(keyOf(name, namespace)),
      ...(held as KubeObject).metadata?.labels,
    }),
    release(held, object, key) {
      hashes.delete(keyIn(key))
      droppedLabels.delete(keyIn(key))
      return (object && transform(object)) ?? held
    },
    isSame: (_, object) => hashes.get(keyIn(object.metadata)) === hashOf(object),
  }
}
