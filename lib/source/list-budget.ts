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

  /** How many whole halves of the cap are in use. */
  get halves(): number {
    return Math.floor((2 * (this.#bytes + Math.max(0, this.#items - freeItems) * itemOverheadBytes)) / this.#maxBytes)
  }

  get hasRoom(): boolean {
    return this.halves < 2
  }

  /** Negative amounts free memory. The listeners hear when that frees a half. */
  add(bytes: number, items: number): void {
    const before = this.halves
    this.#bytes += bytes
    this.#items += items
    if (this.halves < before) for (const listener of this.listeners) listener()
  }
}
