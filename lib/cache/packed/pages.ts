import { copyInto, sizeOf, viewOf } from '../../wire/bytes.js'

interface Page {
  readonly bytes: Uint8Array
  /** Also those that have since moved or been freed. */
  readonly slots: Slot[]
  usedBytes: number
  liveBytes: number
}

/** Where some bytes rest. `Pages` may move them, so a view of them must not be kept. */
export class Slot {
  page: Page | undefined
  start = 0
  size = 0

  get bytes(): Uint8Array {
    return viewOf(this.page!.bytes, this.start, this.start + this.size)
  }
}

const maxPageBytes = 1024 * 1024
// These bound the space that is not yet used: at the end of a page, and in the open and spare ones.
const leastSlotsPerPage = 16
const leastPages = 32
const maxSpares = 2
const leastLive = 0.8

const pageOver = (bytes: Uint8Array): Page => ({ bytes, slots: [], usedBytes: 0, liveBytes: 0 })

/** Gives a slot a page of its own, which the garbage collector frees. */
export function placeAlone(slot: Slot, pieces: readonly Uint8Array[]): void {
  append(pageOver(new Uint8Array(sizeOf(pieces))), slot, pieces)
}

function append(page: Page, slot: Slot, pieces: readonly Uint8Array[]): void {
  slot.page = page
  slot.start = page.usedBytes
  slot.size = sizeOf(pieces)
  copyInto(slot.bytes, pieces)
  page.slots.push(slot)
  page.usedBytes += slot.size
  page.liveBytes += slot.size
}

/**
 * Bytes outside the heap, written one after another. Once a fifth of a page has been freed, the rest moves on and the
 * page is used again. With the open page and the spares, that keeps the pages under 1.5 times the live bytes.
 */
export class Pages {
  #liveBytes = 0
  #open: Page | undefined
  #spares: Uint8Array[] = []

  /** Replaces what the slot holds. */
  write(slot: Slot, pieces: readonly Uint8Array[]): void {
    this.free(slot)
    this.#liveBytes += sizeOf(pieces)
    this.#place(slot, pieces)
  }

  free(slot: Slot): void {
    const { page, size } = slot
    if (!page) return
    slot.page = undefined
    page.liveBytes -= size
    this.#liveBytes -= size
    if (page !== this.#open) this.#emptyIfSparse(page)
    // The store has shrunk since these were made.
    const mostBytes = (1.25 * this.#liveBytes) / leastPages
    this.#spares = this.#spares.filter(spare => spare.length <= mostBytes)
    const open = this.#open
    if (!open || open.bytes.length <= mostBytes) return
    this.#open = undefined
    this.#empty(open)
  }

  get #pageBytes(): number {
    return Math.min(maxPageBytes, Math.floor(this.#liveBytes / leastPages))
  }

  #place(slot: Slot, pieces: readonly Uint8Array[]): void {
    const size = sizeOf(pieces)
    const open = this.#open
    if (open && open.usedBytes + size <= open.bytes.length) return append(open, slot, pieces)
    if (size * leastSlotsPerPage > this.#pageBytes) return placeAlone(slot, pieces)
    const spare = this.#spares.pop()
    this.#open = pageOver(spare && spare.length >= size * leastSlotsPerPage ? spare : new Uint8Array(this.#pageBytes))
    append(this.#open, slot, pieces)
    if (open) this.#emptyIfSparse(open)
  }

  #emptyIfSparse(page: Page): void {
    if (page.liveBytes >= leastLive * page.usedBytes) return
    this.#empty(page)
    if (page.slots.length > 1 && this.#spares.length < maxSpares) this.#spares.push(page.bytes)
  }

  #empty(page: Page): void {
    for (const slot of page.slots) if (slot.page === page) this.#place(slot, [slot.bytes])
  }
}
