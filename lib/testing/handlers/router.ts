import type { Collection } from '../storage/collection.js'
import { aggregatedDiscovery, aggregatedType, legacyDiscovery } from './discovery.js'
import type { Exchange } from '../exchange.js'
import { serveList } from './lists.js'
import { serveObject } from './objects.js'
import { Refusal } from '../refusal.js'
import type { Store } from '../storage/store.js'
import type { TestServerOptions } from '../types.js'
import type { Watches } from './watches.js'

/** Answers a request as a healthy server would. */
export async function route(
  exchange: Exchange,
  store: Store,
  watches: Watches,
  options: TestServerOptions,
): Promise<void> {
  try {
    const { kind } = exchange.request
    if (kind === 'discovery') return serveDiscovery(store, exchange, options)
    const collection = collectionOf(store, exchange)
    if (kind === 'watch') watches.serve(collection, exchange)
    else if (kind === 'other') await serveObject(store, collection, exchange)
    else serveList(store, collection, exchange)
  } catch (error) {
    if (exchange.response.headersSent) exchange.response.destroy()
    else exchange.refuse(error instanceof Refusal ? error : { status: 500, message: String(error) })
  }
}

function serveDiscovery(store: Store, exchange: Exchange, { discovery }: TestServerOptions): void {
  const { path, headers } = exchange.request
  const resources = [...store.collections].map(({ resource }) => resource)
  const isRoot = path === '/api' || path === '/apis'
  if (isRoot && discovery !== 'legacy' && String(headers.accept).includes(aggregatedType)) {
    exchange.send(200, JSON.stringify(aggregatedDiscovery(path, resources)), { 'content-type': aggregatedType })
  } else {
    exchange.send(200, JSON.stringify(legacyDiscovery(path, resources)))
  }
}

function collectionOf(store: Store, { apiVersion, subresource, request }: Exchange): Collection {
  for (const collection of store.collections) {
    const { resource } = collection
    if (resource.apiVersion !== apiVersion || resource.resource !== request.resource) continue
    const fitsScope =
      request.namespace === undefined ? !resource.namespaced || request.kind !== 'other' : resource.namespaced
    if (fitsScope && (subresource ?? 'status') === 'status') return collection
  }
  throw new Refusal(404, 'the server could not find the requested resource')
}
