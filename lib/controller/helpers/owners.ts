import { invalidOption } from '../../api/errors.js'
import type { KubeObject, OwnerReference, StandardMeta } from '../../api/objects.js'
import { typeOf } from '../../api/partial.js'

/** What stays the same over the versions of an API. */
export function groupKindOf({ apiVersion, kind }: { apiVersion: string; kind: string }): string {
  return `${kind}.${apiVersion.slice(0, Math.max(apiVersion.indexOf('/'), 0))}`
}

/** For a child's `metadata.ownerReferences`: makes `owner` its controller, so that it is deleted with `owner`. */
export function controllerReference(owner: KubeObject): OwnerReference {
  const { metadata: { name, uid } = {} } = { ...owner }
  const { apiVersion, kind } = typeOf({ ...owner })
  if (!apiVersion || !kind || !name || !uid || kind === 'PartialObjectMetadata') {
    throw invalidOption('An owner needs its own apiVersion and kind, a name and a uid, as the server gave them.')
  }
  return { apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true }
}

/** The reference to the object's controller, if it has one. */
export function controllerOf(object: KubeObject): OwnerReference | undefined {
  if (!object) throw invalidOption('controllerOf() takes an object.')
  return (object.metadata as StandardMeta | undefined)?.ownerReferences?.find(reference => reference?.controller)
}
