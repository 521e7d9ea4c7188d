import { sleep } from '../api/clock.js'
import { amend, asNetworkError, VigilError } from '../api/errors.js'
import type { Guard } from '../api/guard.js'
import { limitError } from '../api/limits.js'
import { failureCause, isToldToWait, retry } from '../api/retry.js'
import { onAbort } from '../api/signals.js'
import { thresholds } from '../api/thresholds.js'
import { apiVersionOf } from '../resource/reference.js'
import { ListDecoder, type ListItem } from '../wire/list.js'
import type { Collection } from './collection.js'
import { ListBudget } from './list-budget.js'
import { TimeSlice } from './time-slice.js'

interface Batch {
  readonly items: ListItem[]
  readonly page: number
  bytes: number
}

interface OpenPage {
  readonly body: Guard<Uint8Array>
  readonly endTurn: (() => void) | undefined
}

// Continue tokens last five minutes or more, so a list this old fetches the rest while it still can.
const hurryAfterMs = 60_000
const paceForMs = 1000

/**
 * Reads a list page by page, as unparsed items. The server resets a page that is left unread, so a page that has been
 * asked for is always drained, up to a cap, and a slow consumer is waited for between pages.
 */
export class PagedList {
  /** The snapshot's version, once the first page is complete. */
  resourceVersion: string | undefined

  readonly #collection: Collection
  readonly #budget: ListBudget
  readonly #controller = new AbortController()
  readonly #batches: Batch[] = []
  readonly #slice: TimeSlice
  readonly #cleanUps: (() => void)[]
  /** The turns that this list has been given by the client's admission. Ending one twice is harmless. */
  #turns: (() => void)[] = []
  /** The batch that the consumer has, which counts where many namespaces may each have one. */
  #lent: Batch | undefined
  #bufferedBytes = 0
  #offeredPage = 0
  #knowsType = false
  #hurry: boolean
  #pacing = false
  #outcome: 'complete' | VigilError | undefined
  #waiters: (() => void)[] = []

  /** With `hurry`, pages are fetched as fast as the buffer's cap allows. */
  constructor(collection: Collection, signal: AbortSignal, hurry = false) {
    this.#collection = collection
    this.#slice = new TimeSlice(collection.clock)
    this.#hurry = hurry
    this.#budget = collection.sharing.budget ?? new ListBudget(collection.limits.maxListBufferBytes)
    this.#budget.listeners.add(this.#changed)
    this.#cleanUps = [
      () => this.#budget.listeners.delete(this.#changed),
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
    this.#free(this.#lent)
    this.#slice.stopWork()
    if (this.#slice.endIfLong()) await sleep(this.#collection.clock, 0, this.#controller.signal)
    while (this.#batches.length === 0) {
      if (this.#outcome === 'complete') return undefined
      if (this.#outcome) throw this.#outcome
      await this.#change()
    }
    const batch = this.#batches.shift()!
    this.#bufferedBytes -= batch.bytes
    if (this.#collection.sharing.budget) this.#lent = batch
    else this.#free(batch)
    this.#changed()
    this.#slice.startWork()
    return batch.items
  }

  close(): void {
    this.#outcome = new VigilError('VIGIL_ABORTED', 'The list was abandoned.')
    for (const batch of [this.#lent, ...this.#batches.splice(0)]) this.#free(batch)
    for (const cleanUp of this.#cleanUps) cleanUp()
    this.#finish(this.#outcome)
  }

  async #pump(): Promise<void> {
    const { limits } = this.#collection
    let token: string | undefined
    let landmark: string | undefined
    let next: Promise<OpenPage> | undefined
    for (let page = 1; ; page++) {
      const read = async (): Promise<string | undefined> => {
        const opening = next ?? this.#open(token)
        next = undefined
        const { body, endTurn } = await opening
        const stopPacing = this.#startPacing()
        // The server prepares the next page while this one is still arriving.
        return this.#drain(body, page, nextToken => (next ??= this.#open(nextToken))).finally(() => {
          stopPacing()
          endTurn?.()
        })
      }
      // A first page is the caller's to retry. A later one is asked for again, unless some of it has been given out.
      token = await retry(read, this.#collection, this.#controller.signal, (error, _, hasBudget) => {
        const isPassing = isToldToWait(error) || /network|dead/.test(failureCause(error))
        return page > 1 && page > this.#offeredPage && !next && isPassing && hasBudget
      })
      if (!token) return
      // Comparing with the token of page 1, 2, 4, 8 ... finds any loop without keeping them all.
      if (token === landmark) {
        throw new VigilError('VIGIL_BAD_RESPONSE', 'The server repeats a continue token, so its list would never end.')
      }
      if ((page & (page - 1)) === 0) landmark = token
      if (page >= limits.maxListPages) throw limitError('The number of pages', 'maxListPages', limits)
      if (!next) await this.#until(() => this.#mayAskAfter(page))
    }
  }

  /** Resolves to the page's continue token. */
  async #drain(body: Guard<Uint8Array>, page: number, askFor: (token: string) => void): Promise<string | undefined> {
    const collection = this.#collection
    const { limits, decodeOptions } = collection
    const decoder = new (collection.as?.List ?? ListDecoder)(limits, decodeOptions)
    let batch: Batch = { items: [], page, bytes: 0 }
    for (let chunk; (chunk = await collection.read(body));) {
      for (const item of decoder.push(chunk)) {
        batch.items.push(item)
        batch.bytes += item.byteLength
      }
      if (batch.items.length > 0 && this.#learnType(decoder, batch.items[0])) {
        this.#offer(batch)
        batch = { items: [], page, bytes: 0 }
      } else if (batch.bytes > limits.maxListBufferBytes) {
        throw limitError('A list that names its kind only after its items', 'maxListBufferBytes', limits)
      }
      const token = decoder.head.metadata?.continue
      if (token && this.#offeredPage === page && this.#mayAskAfter(page)) askFor(token)
      if (!this.#mayReadOn()) await this.#until(() => this.#mayReadOn())
    }
    decoder.end()
    if (!this.#learnType(decoder, batch.items[0]) && batch.items.length > 0) {
      throw new VigilError('VIGIL_BAD_RESPONSE', 'Neither the list nor its items have a kind.')
    }
    if (batch.items.length > 0) this.#offer(batch)
    if (page === 1) this.resourceVersion = decoder.head.metadata?.resourceVersion
    return decoder.head.metadata?.continue
  }

  /** A list's own kind comes last, since a custom resource may call its list anything. */
  #learnType({ head }: ListDecoder, item: ListItem | undefined): boolean {
    if (this.#knowsType) return true
    const collection = this.#collection
    const location = collection.location!
    const listed = /^(.+)List$/.exec(head.kind ?? '')?.[1]
    const own = item?.parse()
    const isMetadata = listed === 'PartialObjectMetadata'
    const kind = own?.kind ?? (isMetadata ? listed : (collection.type?.kind ?? listed))
    if (kind) collection.type = { apiVersion: own?.apiVersion ?? head.apiVersion ?? apiVersionOf(location), kind }
    this.#knowsType = Boolean(kind && item)
    return kind !== undefined
  }

  #open(token: string | undefined): Promise<OpenPage> {
    const { signal } = this.#controller
    // An open page that waits for room holds a window of unread bytes, so those come before a list that has not begun.
    const mayAsk = (): boolean => this.#budget.halves < (token ? 2 : 1)
    const opening = (async () => {
      for (;;) {
        const endTurn = await this.#collection.sharing.admission?.enter(this.#collection, signal, token !== undefined)
        try {
          if (mayAsk()) {
            if (endTurn) this.#turns = [...this.#turns.slice(-1), endTurn]
            return { body: await this.#collection.openPage(token, signal), endTurn }
          }
        } catch (thrown) {
          endTurn?.()
          throw thrown
        }
        endTurn?.()
        await this.#until(mayAsk)
      }
    })()
    // Its failure is met when its turn comes, and matters to no one if that never does.
    opening.catch(() => {})
    return opening
  }

  #offer(batch: Batch): void {
    if (this.#outcome) return
    this.#batches.push(batch)
    this.#offeredPage = batch.page
    this.#bufferedBytes += batch.bytes
    this.#budget.add(batch.bytes, batch.items.length)
    this.#changed()
  }

  #free(batch: Batch | undefined): void {
    this.#lent = undefined
    if (batch) this.#budget.add(-batch.bytes, -batch.items.length)
  }

  #endTurns(): void {
    for (const endTurn of this.#turns) endTurn()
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
    // A consumer that has stalled must not keep others from listing.
    if (!this.#budget.hasRoom) this.#endTurns()
    return this.#budget.hasRoom && (!this.#pacing || this.#hurry || this.#bufferedBytes < thresholds.leadBytes)
  }

  #mayAskAfter(page: number): boolean {
    return this.#budget.hasRoom && (this.#hurry || (this.#batches[0]?.page ?? page) === page)
  }

  #finish(outcome: 'complete' | VigilError): void {
    this.#outcome ??= outcome
    if (outcome !== 'complete') this.#controller.abort()
    this.#endTurns()
    this.#changed()
  }

  async #until(condition: () => boolean): Promise<void> {
    while (!this.#outcome && !condition()) await this.#change()
    if (this.#outcome) throw this.#outcome
  }

  #change(): Promise<void> {
    return new Promise(resolve => this.#waiters.push(resolve))
  }

  readonly #changed = (): void => {
    if (this.#waiters.length > 0) for (const wake of this.#waiters.splice(0)) wake()
  }
}

export function listTooSlow(expiry: VigilError): VigilError {
  return amend(expiry, {
    code: 'VIGIL_LIST_TOO_SLOW',
    message:
      'The snapshot expired before its last page was read. Consume faster, or raise pageSize or limits.maxListBufferBytes.',
  })
}
