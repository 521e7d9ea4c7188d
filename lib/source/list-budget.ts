// An item that waits is a few small objects besides its bytes. The first ones count as a fixed cost of listing.
const itemOverheadBytes = 320
const freeItems = 256

/** The memory held by list items that wait for the consumer, over all of a watch's namespaces. */
export class ListBudget {
  readonly listeners = new Set<() => void>()
  readonly #maxBytes: number
  #bytes = 0
  #items = 0

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes
  }

  get hasRoom(): boolean {
    return this.#bytes + Math.max(0, this.#items - freeItems) * itemOverheadBytes < this.#maxBytes
  }

  /** Negative amounts free memory. The listeners hear when that makes room. */
  add(bytes: number, items: number): void {
    const wasFull = !this.hasRoom
    this.#bytes += bytes
    this.#items += items
    if (wasFull && this.hasRoom) for (const listener of this.listeners) listener()
  }
}
