import type { KubeObject } from '../api/objects.js'
import type { SyncedEvent } from '../watch/types.js'
import type { InformerEvent } from './types.js'

type Event = InformerEvent<unknown>
type ObjectEvent = Exclude<Event, SyncedEvent>

/** A subscriber's undelivered events, merged so that each object has at most a delete and then an add. */
export class Backlog {
  readonly #pending = new Map<string, Event[]>()
  // A fresh iterator for each event would rescan the holes that earlier ones left.
  #cursor: Iterator<[string, Event[]], undefined> | undefined
  #unfinished: [string, Event[]] | undefined

  get isEmpty(): boolean {
    return this.#pending.size === 0
  }

  add(key: string, event: ObjectEvent): void {
    const events = this.#pending.get(key)
    if (!events) return void this.#pending.set(key, [event])
    const last = events.pop() as ObjectEvent
    events.push(...merge(last, event))
    if (events.length === 0) this.#pending.delete(key)
  }

  addSync(event: SyncedEvent): void {
    // No object's key starts with a slash. A repeat moves to the back, behind the events of its own list.
    const key = `/${event.cause}/${event.namespace ?? ''}`
    this.#pending.delete(key)
    this.#pending.set(key, [event])
  }

  take(): Event | undefined {
    if (this.isEmpty) return (this.#cursor = this.#unfinished = undefined)
    this.#cursor ??= this.#pending.entries()
    const [key, events] = this.#unfinished?.[1].length ? this.#unfinished : this.#cursor.next().value!
    const event = events.shift()
    this.#unfinished = events.length > 0 ? [key, events] : undefined
    if (events.length === 0) this.#pending.delete(key)
    return event
  }

  clear(): void {
    this.#pending.clear()
  }
}

function merge(older: ObjectEvent, newer: ObjectEvent): ObjectEvent[] {
  // Only an add can follow a delete, and it is another object's.
  if (older.type === 'DELETED') return [older, newer]
  if (newer.type === 'DELETED') return older.type === 'ADDED' ? [] : [newer]
  // An etcd restore can bring back the very version that the subscriber last saw.
  if (older.type === 'MODIFIED' && sameVersion(older.previous, newer.object)) return []
  return [{ ...older, object: newer.object }]
}

function sameVersion(first: unknown, second: unknown): boolean {
  const [a, b] = [first, second].map(object => (object as KubeObject).metadata?.resourceVersion)
  return a !== undefined && a === b
}
