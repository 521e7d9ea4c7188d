import { invalidOption } from '../../api/errors.js'
import type { StandardMeta } from '../../api/objects.js'
import type { Uninferred } from '../../source/field-types.js'

export interface Condition {
  type: string
  status: 'True' | 'False' | 'Unknown'
  /** One word in CamelCase. */
  reason: string
  message?: string
  observedGeneration?: number
  lastTransitionTime?: string
}

/** What the conditions of other libraries, and those made from a CRD, have in common. */
interface AnyCondition {
  type: string
  status: string
  reason?: string
  message?: string
  lastTransitionTime?: unknown
}

type StoredCondition = Condition & { message: string; lastTransitionTime: StandardMeta['creationTimestamp'] }

/**
 * A new list with this condition in the place of the one of its type. `lastTransitionTime` moves only with `status`,
 * so that writing an unchanged condition changes nothing, and causes no further reconcile.
 */
export function withCondition<Own extends AnyCondition = Condition>(
  conditions: readonly Own[] | undefined | null,
  condition: Condition | Uninferred<Own>,
): (Own | StoredCondition)[] {
  if (!condition?.type || !condition.reason || !['True', 'False', 'Unknown'].includes(condition.status)) {
    throw invalidOption('A condition needs a type, a reason, and a status of "True", "False" or "Unknown".')
  }
  const list = conditions ?? []
  if (!Array.isArray(list as unknown)) throw invalidOption('withCondition() takes a list, such as status.conditions.')
  const before = list.find(({ type }) => type === condition.type)
  const kept = before?.status === condition.status ? before.lastTransitionTime : undefined
  // A spread of the old condition brings the old time along.
  const given = condition.lastTransitionTime === before?.lastTransitionTime ? undefined : condition.lastTransitionTime
  const lastTransitionTime = kept ?? given ?? timestamp(Date.now())
  const after = { ...condition, message: condition.message ?? '', lastTransitionTime } as StoredCondition
  return before ? list.map(each => (each === before ? after : each)) : [...list, after]
}

/** In whole seconds, as the server stores it. */
export function timestamp(wallMs: number): string {
  return new Date(wallMs).toISOString().replace(/\.\d+/, '')
}
