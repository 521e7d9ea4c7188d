import type { StandardMeta, WatchEvent } from '../../index.js'
import type { Target } from '../targets.js'
import type { Goal } from './goal.js'

type ObjectEvent = Exclude<WatchEvent, { type: 'SYNCED' }>

/** The objects of one target that have yet to meet the goal. As in kubectl, they are those selected at the start. */
export class Awaited {
  readonly target: Target
  isSynced = false
  hasFoundAny = false
  readonly #goal: Goal
  /** What was last seen of each, by its name for messages. */
  readonly #pending = new Map<string, string>()
  readonly #departure: ObjectEvent | undefined
  #hasSeenDeparted = false

  /** With `departure`, the target is the one object that this event took out of a selection. */
  constructor(target: Target, goal: Goal, departure?: ObjectEvent) {
    this.target = target
    this.#goal = goal
    this.#departure = departure
    if (!departure) return
    this.hasFoundAny = true
    this.#pending.set(this.#keyOf(departure), 'deleted, or no longer selected')
  }

  get isSettled(): boolean {
    return this.isSynced && this.#pending.size === 0
  }

  get lastSeen(): string[] {
    if (!this.isSynced && !this.#departure) return [`${this.target.key}: not listed yet`]
    if (!this.hasFoundAny && this.#goal.awaitsCreation) return [`${this.target.key}: not found`]
    return [...this.#pending].map(([name, seen]) => `${name}: ${seen}`)
  }

  /** Stops waiting for an object, and says whether it was awaited. */
  release(event: ObjectEvent): boolean {
    return this.#pending.delete(this.#keyOf(event))
  }

  /** If this makes an object meet the goal, gives the event that shows so. */
  take(event: WatchEvent): ObjectEvent | undefined {
    const { awaitsCreation, awaitsDeletion } = this.#goal
    const departure = this.#departure
    if (event.type === 'SYNCED') {
      const hasGone = departure && !this.isSynced && !this.#hasSeenDeparted
      this.isSynced = true
      return hasGone ? this.take(departure) : undefined
    }
    if (departure && !this.isSynced) {
      if (awaitsDeletion && event.object.metadata.uid !== departure.object.metadata.uid) return undefined
      this.#hasSeenDeparted = true
    }
    const key = this.#keyOf(event)
    const joins = event.type === 'ADDED' && (event.initial || (awaitsCreation && !this.hasFoundAny))
    if (!joins && !this.#pending.has(key)) return undefined
    this.hasFoundAny = true
    const unmet = this.#unmetBy(event)
    if (unmet.length > 0) this.#pending.set(key, unmet.join(' and '))
    else this.#pending.delete(key)
    return unmet.length > 0 ? undefined : event
  }

  #unmetBy({ type, object }: ObjectEvent): string[] {
    const { awaitsDeletion, conditions } = this.#goal
    if (type === 'DELETED') return awaitsDeletion ? [] : ['deleted']
    if (awaitsDeletion) {
      const { deletionTimestamp, finalizers } = object.metadata as StandardMeta
      const holders = finalizers?.length ? `, held by ${finalizers.join(', ')}` : ''
      return [deletionTimestamp ? `being deleted${holders}` : 'not being deleted']
    }
    const findings = conditions.map(condition => condition(object))
    return findings.filter(({ met }) => !met).map(({ seen }) => seen)
  }

  #keyOf({ object: { metadata } }: ObjectEvent): string {
    const where = metadata.namespace && typeof this.target.namespace !== 'string' ? ` in ${metadata.namespace}` : ''
    return `${this.target.prefix}/${metadata.name}${where}`
  }
}
