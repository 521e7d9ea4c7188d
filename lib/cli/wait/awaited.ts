import type { StandardMeta, WatchEvent } from '../../index.js'
import type { Target } from '../targets.js'
import type { Goal } from './goal.js'

/** The objects of one target that have yet to meet the goal. As in kubectl, they are those selected at the start. */
export class Awaited {
  readonly target: Target
  isSynced = false
  hasFoundAny = false
  readonly #goal: Goal
  /** What was last seen of each, by its name for messages. */
  readonly #pending = new Map<string, string>()

  constructor(target: Target, goal: Goal) {
    this.target = target
    this.#goal = goal
  }

  get isSettled(): boolean {
    return this.isSynced && this.#pending.size === 0
  }

  get lastSeen(): string[] {
    if (!this.isSynced) return [`${this.target.key}: not listed yet`]
    if (!this.hasFoundAny && this.#goal.awaitsCreation) return [`${this.target.key}: not found`]
    return [...this.#pending].map(([name, seen]) => `${name}: ${seen}`)
  }

  /** Whether this event makes its object meet the goal. */
  take(event: WatchEvent): boolean {
    if (event.type === 'SYNCED') {
      this.isSynced = true
      return false
    }
    const { awaitsCreation, awaitsDeletion, conditions } = this.#goal
    const { name, namespace, deletionTimestamp, finalizers } = event.object.metadata as StandardMeta
    const where = namespace && typeof this.target.namespace !== 'string' ? ` in ${namespace}` : ''
    const key = `${this.target.prefix}/${name}${where}`
    const joins = event.type === 'ADDED' && (event.initial || (awaitsCreation && !this.hasFoundAny))
    if (!joins && !this.#pending.has(key)) return false
    this.hasFoundAny = true

    let unmet: string[]
    if (event.type === 'DELETED') {
      unmet = awaitsDeletion ? [] : ['deleted']
    } else if (awaitsDeletion) {
      const holders = finalizers?.length ? `, held by ${finalizers.join(', ')}` : ''
      unmet = [deletionTimestamp ? `being deleted${holders}` : 'not being deleted']
    } else {
      const findings = conditions.map(condition => condition(event.object))
      unmet = findings.filter(({ met }) => !met).map(({ seen }) => seen)
    }
    if (unmet.length > 0) this.#pending.set(key, unmet.join(' and '))
    else this.#pending.delete(key)
    return unmet.length === 0
  }
}
