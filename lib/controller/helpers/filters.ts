import type { KubeObject, StandardMeta } from '../../api/objects.js'
import { typeOf } from '../../api/partial.js'

/**
 * A `filter` that leaves out changes to only the status, labels or annotations. It passes every add and delete, the
 * start of a deletion, and every change to a kind that has no generation.
 */
export function generationChanged({ object, previous }: { object: KubeObject; previous?: KubeObject }): boolean {
  const [now = {}, before]: (StandardMeta | undefined)[] = [object.metadata, previous?.metadata]
  return (
    !before?.generation ||
    now.generation !== before.generation ||
    now.deletionTimestamp !== before.deletionTimestamp ||
    typeOf(object).apiVersion !== typeOf(previous!).apiVersion
  )
}
