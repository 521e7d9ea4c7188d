import type { Collection } from '../storage/collection.js'
import { type Exchange, isTrue } from '../exchange.js'
import { checkReached, namedRevision, tooOld } from './lists.js'
import { Refusal } from '../refusal.js'
import type { Replicas } from '../replicas.js'
import type { Store } from '../storage/store.js'
import type { TestServerOptions } from '../types.js'
import { type WatchStart, WatchStream } from './watch-stream.js'

/** Accepts watches, and keeps the open ones up to date. */
export class Watches {
  readonly open = new Set<WatchStream>()
  readonly #store: Store
  readonly #replicas: Replicas
  readonly #options: TestServerOptions

  constructor(store: Store, replicas: Replicas, options: TestServerOptions) {
    this.#store = store
    this.#replicas = replicas
    this.#options = options
    replicas.onCacheAdvance = () => {
      for (const watch of this.open) watch.catchUp()
    }
    store.onChange = collection => {
      for (const watch of this.open) if (watch.collection === collection) watch.catchUp()
    }
  }

  serve(collection: Collection, exchange: Exchange): void {
    if (!collection.resource.watchable)
      throw new Refusal(405, `watch is not supported on ${collection.resource.resource}`)
    const start = this.#startOf(exchange.request.query)
    if (start.withEndBookmark && this.#options.streamingLists === 'broken') {
      return exchange.refuseInStream({ status: 500, message: 'the storage cannot report its progress' })
    }
    if (start.revision < collection.oldestRevision) {
      const refusal = tooOld(this.#store, collection, start.revision)
      return this.#options.expiredWatches === 'status' ? exchange.refuse(refusal) : exchange.refuseInStream(refusal)
    }
    const watch = new WatchStream(this.#store, collection, exchange, {
      ...start,
      cachedRevision: () => this.#replicas.cachedRevision(exchange),
    })
    this.open.add(watch)
    exchange.response.on('close', () => this.open.delete(watch))
    if (exchange.cutsBody) watch.cut()
    else watch.catchUp()
  }

  bookmark(): void {
    for (const watch of this.open) watch.bookmark()
  }

  endAll(collection: Collection): void {
    for (const watch of this.open) if (watch.collection === collection) watch.end()
  }

  #startOf(query: Record<string, string>): WatchStart {
    const { streamingLists } = this.#options
    const { revision } = this.#store
    const named = namedRevision(this.#store, query)
    if (query.sendInitialEvents === undefined || streamingLists === 'ignored') {
      return { revision: named ?? revision, withContents: named === undefined, withEndBookmark: false }
    }
    if (streamingLists === 'rejected') throw new Refusal(422, 'sendInitialEvents is forbidden on this server')
    if (query.resourceVersionMatch !== 'NotOlderThan') {
      throw new Refusal(422, 'sendInitialEvents requires setting resourceVersionMatch to NotOlderThan')
    }
    if (!isTrue(query.sendInitialEvents))
      return { revision: named ?? revision, withContents: false, withEndBookmark: false }
    checkReached(this.#store, named ?? revision)
    return { revision, withContents: true, withEndBookmark: isTrue(query.allowWatchBookmarks) }
  }
}
