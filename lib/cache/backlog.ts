import { type Clock, systemClock } from '../api/clock.js'
import type { KubeObject } from '../api/objects.js'
import { sameContent } from '../watch/events/content-hash.js'
import type { SyncedEvent } from '../watch/types.js'
import type { InformerEvent } from './types.js'

type Event = InformerEvent<unknown>
type ObjectEvent = Exclude<Event, SyncedEvent>

/** Whether a subscriber that has seen the first state need not hear of the second. */
export type IsSame = (first: unknown, second: unknown) => boolean

interface Entry {
  readonly key: string
  readonly events: Event[]
  readonly since: number
}

/** A subscriber's undelivered events, merged so that each object has at most a delete and then an add. */
export class Backlog {
  size = 0
  readonly #clock: Clock
  readonly #isSame: IsSame
  readonly #pending = new Map<string, Entry>()
  /** A prompt subscriber has one event waiting at most, which is spared the Map. */
  #only: Entry | undefined
  // A fresh iterator for each event would rescan the holes that earlier ones left.
  #cursor: Iterator<Entry, undefined> | undefined
  #unfinished: Entry | undefined

  constructor(clock = systemClock, isSame: IsSame = sameState) {
    this.#clock = clock
    this.#isSame = isSame
  }

  get isEmpty(): boolean {
    return this.size === 0
  }

  get oldestMs(): number {
    const [oldest = this.#only] = this.#pending.values()
    return oldest ? Math.round(this.#clock.now() - oldest.since) : 0
  }

  add(key: string, event: ObjectEvent): void {
    if (this.isEmpty) {
      this.#only = this.#entryOf(key, event)
      return
    }
    this.#fileOnly()
    const { events } = this.#pending.get(key) ?? {}
    if (!events) return this.#append(key, event)
    const merged = merge(events.pop() as ObjectEvent, event, this.#isSame)
    this.size += merged.length - 1
    if (events.push(...merged) === 0) this.#remove(key)
  }

  addSync(event: SyncedEvent): void {
    // No object's key starts with a slash. A repeat moves to the back, behind the events of its own list.
    const key = `/${event.cause}/${event.namespace ?? ''}`
    this.#fileOnly()
    if (this.#remove(key)) this.size--
    this.#append(key, event)
  }

  take(): Event | undefined {
    if (this.isEmpty) return (this.#cursor = this.#unfinished = undefined)
    const only = this.#only
    if (only) {
      this.#only = undefined
      this.size = 0
      return only.events[0]
    }
    const entry = this.#unfinished ?? (this.#cursor ??= this.#pending.values()).next().value!
    const event = entry.events.shift()
    this.size--
    this.#unfinished = entry.events.length > 0 ? entry : undefined
    if (!this.#unfinished) this.#pending.delete(entry.key)
    return event
  }

  clear(): void {
    this.#pending.clear()
    this.#only = undefined
    this.size = 0
  }

  #append(key: string, event: Event): void {
    this.#pending.set(key, this.#entryOf(key, event))
  }

  #entryOf(key: string, event: Event): Entry {
    this.size++
    return { key, events: [event], since: this.#clock.now() }
  }

  #fileOnly(): void {
    if (this.#only) this.#pending.set(this.#only.key, this.#only)
    this.#only = undefined
  }

  #remove(key: string): boolean {
    // An iterator that stands still keeps every table that the Map has outgrown since.
    this.#cursor = this.#unfinished = undefined
    return this.#pending.delete(key)
  }
}

function merge(older: ObjectEvent, newer: ObjectEvent, isSame: IsSame): ObjectEvent[] {
  // Only an add can follow a delete, and it is another object's.
  if (older.type === 'DELETED') return [older, newer]
  if (newer.type === 'DELETED') return older.type === 'ADDED' ? [] : [newer]
  // An etcd restore can bring back the very state that the subscriber last saw, or only its version.
  if (older.type === 'MODIFIED' && older.previous !== undefined && isSame(older.previous, newer.object)) return []
  return [{ ...older, object: newer.object }]
}

export function sameState(first: unknown, second: unknown, read = (held: unknown): unknown => held): boolean {
  const [a, b] = [first, second].map(object => (object as KubeObject).metadata?.resourceVersion)
  return a !== undefined && a === b && sameContent(read(first) as KubeObject, read(second) as KubeObject)
}
