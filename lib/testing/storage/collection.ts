import type { Resource } from './resources.js'
import type { StoredObject } from '../types.js'

/** An object as it is kept: never changed, and without the `apiVersion` and `kind` that its resource supplies. */
export interface Item {
  metadata: StoredObject['metadata']
  [field: string]: unknown
}

export interface Change {
  revision: number
  version: string
  key: string
  before?: Item
  after?: Item
}

export type Entry = [key: string, item: Item]

/** One resource's objects and their recent history. */
export class Collection {
  items = new Map<string, Item>()
  /** The oldest revision that can still be listed or watched from. */
  oldestRevision = 0
  /** The newest change that was forgotten: a watch that had not passed it has lost events. */
  forgottenRevision = 0
  readonly #historyLimit: number
  #history: Change[] = []
  #sorted: { revision: number; entries: Entry[] } | undefined

  constructor(
    public resource: Resource,
    historyLimit: number,
  ) {
    this.#historyLimit = historyLimit
  }

  apply(change: Change): void {
    put(this.items, change.key, change.after)
    if (this.#history.push(change) <= this.#historyLimit) return
    this.oldestRevision = this.forgottenRevision = this.#history.shift()!.revision
  }

  forgetHistory(revision: number): void {
    this.forgottenRevision = this.#history.at(-1)?.revision ?? this.forgottenRevision
    this.oldestRevision = revision
    this.#history = []
    this.#sorted = undefined
  }

  restore(items: Map<string, Item>, revision: number): void {
    this.items = new Map(items)
    this.forgetHistory(revision)
    this.forgottenRevision = 0
  }

  changeAfter(revision: number): Change | undefined {
    return this.#history[firstIndex(this.#history, change => change.revision > revision)]
  }

  /** The objects as they stood at a revision, in key order. */
  at(revision: number): Entry[] {
    if (this.#sorted?.revision === revision) return this.#sorted.entries
    const items = new Map(this.items)
    const later = this.#history.slice(firstIndex(this.#history, change => change.revision > revision))
    for (const { key, before } of later.reverse()) put(items, key, before)
    this.#sorted = { revision, entries: [...items].sort(([a], [b]) => (a < b ? -1 : 1)) }
    return this.#sorted.entries
  }
}

function put(items: Map<string, Item>, key: string, item: Item | undefined): void {
  if (item) items.set(key, item)
  else items.delete(key)
}

/** Binary search for where `isPast` turns true. */
export function firstIndex<T>(sorted: T[], isPast: (value: T) => boolean): number {
  let [low, high] = [0, sorted.length]
  while (low < high) {
    const middle = (low + high) >>> 1
    if (isPast(sorted[middle]!)) high = middle
    else low = middle + 1
  }
  return low
}
