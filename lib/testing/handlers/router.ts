import type { Collection } from '../storage/collection.js'
import { aggregatedDiscovery, aggregatedType, legacyDiscovery } from './discovery.js'
import type { Exchange } from '../exchange.js'
import { checkReached, namedRevision, serveList } from './lists.js'
import { serveObject } from './objects.js'
import { serveReadiness } from './readiness.js'
import { Kubelet } from '../node/kubelet.js'
import { Refusal } from '../refusal.js'
import type { Replicas } from '../replicas.js'
import type { Store } from '../storage/store.js'
import type { TestServerOptions } from '../types.js'
import type { Watches } from './watches.js'

interface Backend {
  store: Store
  replicas: Replicas
  watches: Watches
  kubelet: Kubelet
  options: TestServerOptions
}

/** Answers a request as the replica behind its connection would. */
export async function route(exchange: Exchange, backend: Backend): Promise<void> {
  const { store, replicas, watches, options } = backend
  try {
    const { kind, path, query } = exchange.request
    if (path === '/readyz') return serveReadiness(replicas, exchange)
    if (kind === 'discovery') return serveDiscovery(store, exchange, options)
    const collection = collectionOf(store, exchange)
    // Only a watch from a known version can be served by the cache alone.
    const needsStore = kind !== 'watch' || !query.resourceVersion
    if (needsStore && replicas.suffers(exchange, 'store')) {
      return replicas.holdUntilHealed(exchange, () => void route(exchange, backend))
    }
    const isConsistentRead = exchange.isCheck && !query.resourceVersion
    if (isConsistentRead && replicas.suffers(exchange, 'cache')) await replicas.awaitCache(exchange)
    if (kind === 'probe') checkReached(store, namedRevision(store, query) ?? 0, replicas.cachedRevision(exchange))
    if (Kubelet.serves(exchange)) await backend.kubelet.serve(exchange)
    else if (kind === 'watch') watches.serve(collection, exchange)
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

function collectionOf(store: Store, { apiVersion, request }: Exchange): Collection {
  for (const collection of store.collections) {
    const { resource } = collection
    if (resource.apiVersion !== apiVersion || resource.resource !== request.resource) continue
    const fitsScope =
      request.namespace === undefined ? !resource.namespaced || request.kind !== 'other' : resource.namespaced
    if (fitsScope) return collection
  }
  throw new Refusal(404, 'the server could not find the requested resource')
}
