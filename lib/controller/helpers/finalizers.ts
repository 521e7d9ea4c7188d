import { invalidOption } from '../../api/errors.js'
import type { Delivered, KubeObject, StandardMeta } from '../../api/objects.js'
import type { ResourceClient } from '../../resource/writes-types.js'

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
  const { finalizers: before = [], resourceVersion }: StandardMeta = object.metadata
  if (before.includes(finalizer) === wanted) return object
  const finalizers = wanted ? [...before, finalizer] : before.filter(each => each !== finalizer)
  // The patch replaces the whole list, so without the version it could undo another controller's change.
  return objects.patch(object.metadata, { metadata: { finalizers } }, { preconditions: { resourceVersion } })
}
