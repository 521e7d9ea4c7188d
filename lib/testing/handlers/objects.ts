import type { Collection, Item } from '../storage/collection.js'
import type { Exchange } from '../exchange.js'
import { type Fields, isObject, mergePatch } from '../json.js'
import { Refusal } from '../refusal.js'
import type { Store } from '../storage/store.js'
import { viewFor } from './views.js'

/** Reads and writes of one object. */
export async function serveObject(store: Store, collection: Collection, exchange: Exchange): Promise<void> {
  const { request } = exchange
  const body = ['POST', 'PUT', 'PATCH'].includes(request.method) ? await readBody(exchange) : {}
  const item = perform(store, collection, exchange, body)
  exchange.send(request.method === 'POST' ? 201 : 200, viewFor(collection.resource, request).object(item))
}

async function readBody(exchange: Exchange): Promise<Fields> {
  const { method, headers } = exchange.request
  const wanted = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json'
  const body = await exchange.readJson()
  const [given] = String(headers['content-type'] ?? 'application/json').split(';')
  if (given !== wanted) throw new Refusal(415, `the test server takes only ${wanted} here`)
  if (!isObject(body)) throw new Refusal(400, 'the body is not an object')
  return body
}

function perform(store: Store, collection: Collection, exchange: Exchange, body: Fields): Item {
  const { name, subresource } = exchange
  const { method, namespace } = exchange.request
  if (name === undefined) {
    if (method === 'POST') return store.create(collection, placed(body, exchange))
  } else {
    const current = store.get(collection, name, namespace)
    if (method === 'GET') return current
    if (method === 'DELETE' && !subresource) return store.delete(collection, name, namespace)
    if (method === 'PUT' || method === 'PATCH') {
      const wanted = placed(method === 'PUT' ? body : (mergePatch(current, body) as Fields), exchange)
      checkUnchanged(current, wanted)
      // The status subresource writes the status alone, and the object's own path everything else.
      const next = subresource ? { ...current, status: wanted.status } : { ...wanted, status: current.status }
      return store.update(collection, next, { skipUnchanged: true })
    }
  }
  throw new Refusal(405, 'the server does not allow this method on the requested resource')
}

/** The body, with the namespace and name of the path. */
function placed(body: Fields, { name, request: { namespace } }: Exchange): Item {
  const metadata: Fields = { name, namespace, ...(isObject(body.metadata) ? body.metadata : {}) }
  if ((name && metadata.name !== name) || (namespace && metadata.namespace !== namespace)) {
    throw new Refusal(400, 'the name or namespace of the object does not match that of the path')
  }
  return { ...body, metadata } as Item
}

function checkUnchanged(current: Item, wanted: Item): void {
  for (const field of ['uid', 'resourceVersion'] as const) {
    if (wanted.metadata[field] && wanted.metadata[field] !== current.metadata[field]) {
      throw new Refusal(409, `"${current.metadata.name}" has been modified; apply your changes to the latest version`)
    }
  }
}
