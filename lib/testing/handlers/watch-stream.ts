import type { Change, Collection, Item } from '../storage/collection.js'
import { type Exchange, frame, isTrue } from '../exchange.js'
import type { Fields } from '../json.js'
import { type Selector, selectorFor } from '../storage/selectors.js'
import { atVersion, type Store } from '../storage/store.js'
import { type View, viewFor } from './views.js'

// Past this a reader waits, and later catches up from the history that all watches share.
const maxUnsentBytes = 1024 * 1024
const maxTimerMs = 2 ** 31 - 1

export interface WatchStart {
  revision: number
  /** Send the objects that exist as ADDED first. */
  withContents: boolean
  withEndBookmark: boolean
}

/** One open watch: a cursor in its collection's history. */
export class WatchStream {
  readonly #store: Store
  readonly #selects: Selector
  readonly #view: View
  readonly #cachedRevision: () => number
  #revision: number
  #opening: Iterator<string, void> | undefined
  #timeout: NodeJS.Timeout | undefined
  #silent = false

  constructor(
    store: Store,
    readonly collection: Collection,
    readonly exchange: Exchange,
    start: WatchStart & { cachedRevision: () => number },
  ) {
    const { request, response } = exchange
    this.#store = store
    this.#selects = selectorFor(collection.resource, request)
    this.#view = viewFor(collection.resource, request)
    this.#cachedRevision = start.cachedRevision
    this.#revision = start.revision
    if (start.withContents) {
      const items = collection.at(start.revision).map(([, item]) => item)
      this.#opening = this.#contents(items, start.withEndBookmark)
    }
    const timeoutMs = Math.min(Number(request.query.timeoutSeconds) * 1000, maxTimerMs)
    if (timeoutMs > 0) this.#timeout = setTimeout(() => this.end(), timeoutMs)
    response.on('drain', () => this.catchUp()).on('close', () => this.stall())
    exchange.openStream()
  }

  /** Sends what the reader has room for, and says whether that was everything. */
  catchUp(): boolean {
    while (!this.#silent && this.exchange.response.writableLength < maxUnsentBytes) {
      const opening = this.#opening?.next().value
      if (opening) {
        this.write(opening)
        continue
      }
      this.#opening = undefined
      // A real server also drops a reader that is too slow, with no ERROR.
      if (this.#revision < this.collection.forgottenRevision) this.end()
      const change = this.collection.changeAfter(this.#revision)
      if (!change || change.revision > this.#cachedRevision()) return true
      this.#revision = change.revision
      this.#report(change)
    }
    return false
  }

  bookmark(): void {
    const allowed = isTrue(this.exchange.request.query.allowWatchBookmarks)
    if (!allowed || !this.catchUp() || this.#cachedRevision() < this.#revision) return
    this.#revision = this.#cachedRevision()
    this.write(this.#bookmarkFrame())
  }

  write(data: string | Uint8Array): void {
    // On Node 20, an empty write that ends a batch has turned the writes before it into garbage.
    if (!this.#silent && data.length > 0) this.exchange.response.write(data)
  }

  end(lastWords = ''): void {
    this.write(lastWords)
    if (!this.#silent) this.exchange.response.end()
    this.stall()
  }

  cut(): void {
    const whole = this.#bookmarkFrame()
    this.end(whole.slice(0, whole.length >>> 1))
  }

  stall(): void {
    this.#silent = true
    clearTimeout(this.#timeout)
  }

  *#contents(items: Item[], withEndBookmark: boolean): Generator<string, void> {
    for (const item of items) if (this.#selects(item)) yield frame('ADDED', this.#view.object(item))
    if (withEndBookmark) yield this.#bookmarkFrame({ 'k8s.io/initial-events-end': 'true' })
  }

  #report({ before, after, version }: Change): void {
    const wasSelected = before !== undefined && this.#selects(before)
    if (after && this.#selects(after)) this.write(frame(wasSelected ? 'MODIFIED' : 'ADDED', this.#view.object(after)))
    else if (wasSelected) this.write(frame('DELETED', this.#view.object(atVersion(before, version))))
  }

  #bookmarkFrame(annotations?: Fields): string {
    const metadata = { resourceVersion: this.#store.versionOf(this.#revision), annotations }
    return frame('BOOKMARK', this.#view.object({ metadata }))
  }
}
