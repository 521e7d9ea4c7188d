import { invalidOption } from '../../api/errors.js'
import type { Delivered, KubeObject, StandardMeta } from '../../api/objects.js'
import { partialMarkOf } from '../../api/partial.js'
import { looksTrimmed } from '../../resource/trimmed.js'
import { ownWrite } from '../../resource/writes.js'
import type { ResourceClient } from '../../resource/writes-types.js'

/** For each object that a controller has lent to a reconcile, the finalizers that are that controller's. */
export const finalizersOfLent = new WeakMap<object, Set<string>>()

/** Resolves to the object as it then is. It writes only if the finalizer is missing. */
export function addFinalizer<T extends KubeObject>(
  objects: ResourceClient<T>,
  object: Delivered<T>,
  finalizer: string,
): Promise<Delivered<T>> {
  return setFinalizer(objects, object, finalizer, true)
}

/** Resolves to the object as it then is, or last was. It writes only if the finalizer is there. */
export function removeFinalizer<T extends KubeObject>(
  objects: ResourceClient<T>,
  object: Delivered<T>,
  finalizer: string,
): Promise<Delivered<T>> {
  return setFinalizer(objects, object, finalizer, false)
}

async function setFinalizer<T extends KubeObject>(
  objects: ResourceClient<T>,
  object: Delivered<T>,
  finalizer: string,
  wanted: boolean,
): Promise<Delivered<T>> {
  if (typeof objects?.patch !== 'function' || !object?.metadata?.resourceVersion || !finalizer) {
    throw invalidOption('Give what resource() returned, an object as the server gave it, and the name of a finalizer.')
  }
  const { resourceVersion, uid } = object.metadata
  let { finalizers: before = [] }: StandardMeta = object.metadata
  if (wanted) finalizersOfLent.get(object)?.add(finalizer)
  const { by, hasFinalizers } = partialMarkOf(object) ?? {}
  const mayLackSome = by
    ? by === 'transform' || (by === 'fields' && !hasFinalizers)
    : !before[0] && looksTrimmed(object.metadata)
  if (mayLackSome && !(wanted && before.includes(finalizer))) {
    const whole = await objects.get(object.metadata)
    // If it has gone or been replaced, the patch says so.
    if (whole?.metadata.uid === uid) before = (whole.metadata as StandardMeta).finalizers ?? []
    else if (!wanted) return object
  }
  if (before.includes(finalizer) === wanted) return object
  const finalizers = wanted ? [...before, finalizer] : before.filter(each => each !== finalizer)
  // The patch replaces the whole list, so without the version it could undo another controller's change.
  const options = { ...ownWrite, preconditions: { resourceVersion } }
  return objects.patch(object.metadata, { metadata: { finalizers } }, options)
}
