import { thresholds } from '../../api/thresholds.js'
import { compareVersions } from '../../api/versions.js'
import { PackedMap } from './packed-map.js'

/** A uid and a version in one flat string, which costs a fraction of an object that holds both. */
export type Mark = string

/** An object as a checkpoint lists it. */
export type Row = [key: string, uid: string, resourceVersion: string]

const batchSize = 512

export function markOf(uid: string, resourceVersion: string): Mark {
  return [uid, resourceVersion].join('\0')
}

export function hasUid(mark: Mark, uid: string): boolean {
  return mark.charCodeAt(uid.length) === 0 && mark.slice(0, uid.length) === uid
}

export function splitMark(mark: Mark): [uid: string, resourceVersion: string] {
  const split = mark.indexOf('\0')
  return [mark.slice(0, split), mark.slice(split + 1)]
}

export function rowOf(key: string, mark: Mark): Row {
  const split = mark.indexOf('\0')
  return [key, mark.slice(0, split), mark.slice(split + 1)]
}

/**
 * Marks by key. A Map is faster, but many long-lived strings make V8 grow its young generation, and once that outgrows
 * a small heap every collection is a full one. So a large collection spills off the heap.
 */
class Marks {
  readonly #onHeap = new Map<string, Mark>()
  #spilled: PackedMap | undefined

  get size(): number {
    return this.#onHeap.size + (this.#spilled?.size ?? 0)
  }

  get(key: string): Mark | undefined {
    return this.#onHeap.get(key) ?? this.#spilled?.get(key)
  }

  set(key: string, mark: Mark): void {
    const fits = (!this.#spilled && this.#onHeap.size < thresholds.maxOnHeap) || this.#onHeap.has(key)
    const home = fits ? this.#onHeap : (this.#spilled ??= new PackedMap())
    home.set(key, mark)
  }

  delete(key: string): void {
    if (!this.#onHeap.delete(key)) this.#spilled?.delete(key)
  }

  /** The entries as they are now, whatever changes later. */
  snapshot(): Iterable<Row[]> {
    return batchesOf([...this.#onHeap.keys()], [...this.#onHeap.values()], this.#spilled?.snapshot(batchSize, rowOf))
  }

  *keys(): Generator<string> {
    for (const [key] of this) yield key
  }

  *[Symbol.iterator](): Generator<[string, Mark]> {
    yield* this.#onHeap
    yield* this.#spilled ?? []
  }
}

function* batchesOf(keys: string[], marks: Mark[], spilled: Iterable<Row[]> = []): Generator<Row[]> {
  for (let from = 0; from < keys.length; from += batchSize) {
    yield keys.slice(from, from + batchSize).map((key, index) => rowOf(key, marks[from + index]!))
  }
  yield* spilled
}

/** Each known object's key, uid and version. During a list it also knows which have not been seen again. */
export class Ledger {
  #seen = new Marks()
  #unseen: Marks | undefined

  get size(): number {
    return this.#seen.size + (this.#unseen?.size ?? 0)
  }

  get(key: string): Mark | undefined {
    return this.#seen.get(key) ?? this.#unseen?.get(key)
  }

  /** Whether the list under way has had this key already. */
  isSeen(key: string): boolean {
    return this.#seen.get(key) !== undefined
  }

  /** Records an object as seen, or with no mark forgets it. */
  set(key: string, mark: Mark | undefined): void {
    this.#unseen?.delete(key)
    if (mark === undefined) this.#seen.delete(key)
    else this.#seen.set(key, mark)
  }

  /** What an abandoned list saw proves nothing about this one, so everything starts unseen. */
  beginList(): void {
    for (const [key, mark] of this.#unseen ?? []) this.#seen.set(key, mark)
    this.#unseen = this.#seen.size > 0 ? this.#seen : undefined
    this.#seen = new Marks()
  }

  get hasUnseen(): boolean {
    return this.#unseen !== undefined && this.#unseen.size > 0
  }

  /** The entry with the highest version, or any where versions have no order. */
  newest(): Row | undefined {
    let newest: Row | undefined
    for (const [key, mark] of this.#seen) {
      const row = rowOf(key, mark)
      if (!newest || compareVersions(row[2], newest[2])! > 0) newest = row
    }
    return newest
  }

  unseenKeys(): Iterable<string> {
    return this.#unseen?.keys() ?? []
  }

  /** Batches of the entries as they are now, for each of its two parts. Taking it costs little, whatever the size. */
  snapshot(): Iterable<Row[]>[] {
    return [this.#seen.snapshot(), this.#unseen?.snapshot() ?? []]
  }
}
