import { sleep } from '../api/clock.js'
import { asNetworkError, VigilError } from '../api/errors.js'
import { limitError } from '../api/limits.js'
import { onAbort } from '../api/signals.js'
import { ListDecoder, type ListItem } from '../wire/list.js'
import type { Collection, OpenStream } from './collection.js'
import { apiVersionOf } from '../resource/reference.js'
import { TimeSlice } from './time-slice.js'

export interface ObjectType {
  apiVersion: string
  kind: string
}

// Continue tokens last five minutes or more, so a list this old fetches the rest while it still can.
const hurryAfterMs = 60_000
// Bytes that wait outlive a garbage collection and are then freed late, so a page starts at the consumer's pace.
const leadBytes = 128 * 1024
const paceForMs = 1000

/**
 * Reads a list page by page, as unparsed items. The server resets a page that is left unread, so a page that has been
 * asked for is always drained, up to a cap, and a slow consumer is waited for between pages.
 */
export class PagedList {
  /** The type that built-in items leave out. */
  type: ObjectType | undefined
  /** The snapshot's version, once the first page is complete. */
  resourceVersion: string | undefined

  readonly #collection: Collection
  readonly #controller = new AbortController()
  readonly #batches: { items: ListItem[]; page: number; bytes: number }[] = []
  readonly #slice: TimeSlice
  readonly #cleanUps: (() => void)[]
  #bufferedBytes = 0
  #hurry: boolean
  #pacing = false
  #outcome: 'complete' | VigilError | undefined
  #waiters: (() => void)[] = []

  /** With `hurry`, pages are fetched as fast as the buffer's cap allows. */
  constructor(collection: Collection, signal: AbortSignal, hurry = false) {
    this.#collection = collection
    this.#slice = new TimeSlice(collection.clock)
    this.#hurry = hurry
    this.#cleanUps = [
      collection.clock.setTimer(() => {
        this.#hurry = true
        this.#changed()
      }, hurryAfterMs),
    ]
    this.#cleanUps.push(onAbort(signal, () => this.close()))
    this.#pump().then(
      () => this.#finish('complete'),
      (thrown: unknown) => this.#finish(asNetworkError(thrown)),
    )
  }

  /** The next items, or undefined once the list has arrived whole. */
  async read(): Promise<ListItem[] | undefined> {
    this.#slice.stopWork()
    if (this.#slice.endIfLong()) await sleep(this.#collection.clock, 0, this.#controller.signal)
    while (this.#batches.length === 0) {
      if (this.#outcome === 'complete') return undefined
      if (this.#outcome) throw this.#outcome
      await this.#change()
    }
    const { items, bytes } = this.#batches.shift()!
    this.#bufferedBytes -= bytes
    this.#changed()
    this.#slice.startWork()
    return items
  }

  close(): void {
    this.#batches.length = 0
    this.#outcome = new VigilError('VIGIL_ABORTED', 'The list was abandoned.')
    this.#controller.abort()
    for (const cleanUp of this.#cleanUps) cleanUp()
    this.#changed()
  }

  async #pump(): Promise<void> {
    const { limits } = this.#collection
    let landmark: string | undefined
    let opening: Promise<OpenStream> | undefined = this.#open(undefined)
    for (let page = 1; opening; page++) {
      const stream: OpenStream = await opening
      const stopPacing = this.#startPacing()
      const { token, next } = await this.#drain(stream, page).finally(stopPacing)
      if (!token) return
      // Comparing with the token of page 1, 2, 4, 8 ... finds any loop without keeping them all.
      if (token === landmark) {
        throw new VigilError('VIGIL_BAD_RESPONSE', 'The server repeats a continue token, so its list would never end.')
      }
      if ((page & (page - 1)) === 0) landmark = token
      if (page >= limits.maxListPages) throw limitError('The number of pages', 'maxListPages', limits)
      if (!next) await this.#until(() => this.#mayAskAfter(page))
      opening = next ?? this.#open(token)
    }
  }

  async #drain({ body }: OpenStream, page: number): Promise<{ token?: string; next?: Promise<OpenStream> }> {
    const { limits, options, observer } = this.#collection
    const decoder = new ListDecoder(limits, options)
    let next: Promise<OpenStream> | undefined
    let held: ListItem[] = []
    let heldBytes = 0
    for (let chunk; (chunk = await body.read());) {
      observer.heard(chunk.length)
      for (const item of decoder.push(chunk)) {
        held.push(item)
        heldBytes += item.byteLength
      }
      if (held.length > 0 && this.#knowsType(decoder, held[0])) {
        this.#offer(held, page, heldBytes)
        held = []
        heldBytes = 0
      } else if (heldBytes > limits.maxListBufferBytes) {
        throw limitError('A list that names its kind only after its items', 'maxListBufferBytes', limits)
      }
      // The server prepares the next page while this one is still arriving.
      const token = decoder.head.metadata?.continue
      if (token && !next && this.#mayAskAfter(page)) next = this.#open(token)
      if (!this.#mayReadOn()) await this.#until(() => this.#mayReadOn())
    }
    decoder.end()
    if (!this.#knowsType(decoder, held[0]) && held.length > 0) {
      throw new VigilError('VIGIL_BAD_RESPONSE', 'Neither the list nor its items have a kind.')
    }
    if (held.length > 0) this.#offer(held, page, heldBytes)
    if (page === 1) this.resourceVersion = decoder.head.metadata?.resourceVersion
    return { token: decoder.head.metadata?.continue, next }
  }

  #knowsType({ head }: ListDecoder, item: ListItem | undefined): boolean {
    if (this.type) return true
    const location = this.#collection.location!
    const listed = head.kind?.replace(/List$/, '')
    const { apiVersion, kind } = listed ? { apiVersion: head.apiVersion, kind: listed } : (item?.parse() ?? {})
    const known = kind ?? location.kind
    if (known) this.type = { apiVersion: apiVersion ?? apiVersionOf(location), kind: known }
    return this.type !== undefined
  }

  #open(token: string | undefined): Promise<OpenStream> {
    const opening = this.#collection.openPage(token, this.#controller.signal)
    // Its failure is met when its turn comes, and matters to no one if that never does.
    opening.catch(() => {})
    return opening
  }

  #offer(items: ListItem[], page: number, bytes: number): void {
    if (this.#outcome) return
    this.#batches.push({ items, page, bytes })
    this.#bufferedBytes += bytes
    this.#changed()
  }

  #startPacing(): () => void {
    const stop = (): void => {
      cancel()
      this.#pacing = false
      this.#changed()
    }
    const cancel = this.#collection.clock.setTimer(stop, paceForMs)
    this.#pacing = true
    return stop
  }

  #mayReadOn(): boolean {
    return this.#hasRoom() && (!this.#pacing || this.#hurry || this.#bufferedBytes < leadBytes)
  }

  #hasRoom(): boolean {
    return this.#bufferedBytes < this.#collection.limits.maxListBufferBytes
  }

  #mayAskAfter(page: number): boolean {
    return this.#hasRoom() && (this.#hurry || (this.#batches[0]?.page ?? page) === page)
  }

  #finish(outcome: 'complete' | VigilError): void {
    this.#outcome ??= outcome
    if (outcome !== 'complete') this.#controller.abort()
    this.#changed()
  }

  async #until(condition: () => boolean): Promise<void> {
    while (!this.#outcome && !condition()) await this.#change()
    if (this.#outcome) throw this.#outcome
  }

  #change(): Promise<void> {
    return new Promise(resolve => this.#waiters.push(resolve))
  }

  #changed(): void {
    if (this.#waiters.length > 0) for (const wake of this.#waiters.splice(0)) wake()
  }
}
