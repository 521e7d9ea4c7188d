/** A uid and a version in one flat string, which costs a fraction of an object that holds both. */
export type Mark = string

export function markOf(uid: string, resourceVersion: string): Mark {
  return [uid, resourceVersion].join('\0')
}

export function hasUid(mark: Mark, uid: string): boolean {
  return mark.charCodeAt(uid.length) === 0 && mark.startsWith(uid)
}

export function splitMark(mark: Mark): [uid: string, resourceVersion: string] {
  const split = mark.indexOf('\0')
  return [mark.slice(0, split), mark.slice(split + 1)]
}

/** Each known object's key, uid and version. During a list it also knows which have not been seen again. */
export class Ledger {
  #seen = new Map<string, Mark>()
  #unseen: Map<string, Mark> | undefined

  get size(): number {
    return this.#seen.size + (this.#unseen?.size ?? 0)
  }

  get(key: string): Mark | undefined {
    return this.#seen.get(key) ?? this.#unseen?.get(key)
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
    this.#seen = new Map()
  }

  get hasUnseen(): boolean {
    return this.#unseen !== undefined && this.#unseen.size > 0
  }

  unseenKeys(): Iterable<string> {
    return this.#unseen?.keys() ?? []
  }

  *entries(): Generator<[string, Mark]> {
    yield* this.#seen
    if (this.#unseen) yield* this.#unseen
  }
}
