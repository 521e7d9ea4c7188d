import type { Exchange } from '../exchange.js'
import { type Fields, isObject, mergePatch } from '../json.js'
import { notImplemented, Refusal } from '../refusal.js'
import type { Collection, Item } from '../storage/collection.js'
import type { Ownership } from '../storage/ownership.js'
import type { Resource } from '../storage/resources.js'
import type { Store } from '../storage/store.js'
import { apply } from '../writes/apply.js'
import { jsonPatch } from '../writes/json-patch.js'
import { checkPreconditions, systemFields } from '../writes/rules.js'
import { Write } from '../writes/write.js'
import { present, viewFor } from './views.js'

type Answer = [status: number, item: Item]

const unimplementedSubresources =
  /^(attach|binding|ephemeralcontainers|eviction|exec|finalize|log|portforward|proxy|resize|scale)$/

/** Reads and writes of one object. */
export async function serveObject(store: Store, collection: Collection, exchange: Exchange): Promise<void> {
  const { request, name, subresource } = exchange
  const { method, query, namespace } = request
  const { resource } = collection
  const body = method === 'GET' ? undefined : await exchange.readJson()
  if (unimplementedSubresources.test(subresource ?? '')) throw notImplemented(`the subresource "${subresource}"`)
  if (subresource && (subresource !== 'status' || !resource.hasStatus)) {
    throw new Refusal(404, 'the server could not find the requested resource')
  }
  const allowed = !name ? ['POST'] : ['GET', 'PUT', 'PATCH', ...(subresource ? [] : ['DELETE'])]
  if (!allowed.includes(method)) throw new Refusal(405, 'the test server does not allow this method on this path')
  if (method === 'DELETE') return serveDelete(store, collection, exchange, body)

  let answer: Answer
  if (method === 'GET') answer = [200, store.get(collection, name!, namespace)]
  else {
    // With no schemas there is nothing to validate fields against.
    if (!/^(|Strict|Warn|Ignore)$/.test(query.fieldValidation ?? '')) {
      throw new Refusal(422, 'fieldValidation takes only "Strict", "Warn" or "Ignore"')
    }
    const write = new Write(store, collection, isDryRun(query.dryRun))
    if (method === 'PATCH') answer = patch(write, exchange, body)
    else if (typeOf(exchange) !== 'application/json') throw new Refusal(415, 'the test server takes only JSON here')
    else if (method === 'PUT') answer = put(write, exchange, placed(resource, body, exchange))
    else answer = [201, write.create(placed(resource, body, exchange))]
  }
  exchange.send(answer[0], viewFor(resource, request).object(answer[1]))
}

function put(write: Write, { name, subresource, request }: Exchange, wanted: Item): Answer {
  const { store, collection } = write
  const { custom, kind, updateCreates } = collection.resource
  const mayCreate = updateCreates && !subresource
  if (mayCreate && !store.find(collection, name!, request.namespace)) return createInstead(write, wanted)
  const current = store.get(collection, name!, request.namespace)
  checkPreconditions(current, wanted.metadata)
  if ((custom || kind === 'Lease') && !wanted.metadata.resourceVersion) {
    throw new Refusal(422, 'metadata.resourceVersion must be specified for an update')
  }
  return [200, write.replace(current, wanted, Boolean(subresource))]
}

function patch(write: Write, exchange: Exchange, body: unknown): Answer {
  const { resource } = write.collection
  const { name, subresource, request } = exchange
  const type = typeOf(exchange)
  if (type === 'application/apply-patch+yaml') return serverSideApply(write, exchange, body)
  const isStrategic = type === 'application/strategic-merge-patch+json' && !resource.custom
  const isMerge = isStrategic || type === 'application/merge-patch+json'
  if (!isMerge && type !== 'application/json-patch+json')
    throw new Refusal(415, `${type} is no patch for this resource`)
  if (isStrategic && needsSchema(body)) throw notImplemented('lists and directives in a strategic merge patch', 415)
  if (request.query.force) throw new Refusal(422, 'force is only for an apply')
  const current = write.store.get(write.collection, name!, request.namespace)
  const patched = (isMerge ? mergePatch : jsonPatch)(present(resource, current), body)
  return [200, write.replace(current, placed(resource, patched, exchange), Boolean(subresource))]
}

function serverSideApply(write: Write, exchange: Exchange, body: unknown): Answer {
  const { store, collection } = write
  const { resource } = collection
  const { name, subresource, request } = exchange
  const { fieldManager, force } = request.query
  if (!fieldManager) throw new Refusal(422, 'fieldManager is required for an apply')
  const { apiVersion, kind, metadata, status, ...content } = placed(resource, body, exchange)
  if (!apiVersion || !kind) throw new Refusal(400, 'an apply needs apiVersion and kind')
  if (metadata.managedFields) throw new Refusal(400, 'metadata.managedFields must be nil')
  const { namespace, uid, resourceVersion } = metadata
  const current = subresource ? store.get(collection, name!, namespace) : store.find(collection, name!, namespace)

  const ownable = Object.entries(metadata).filter(([field]) => !['name', 'namespace', ...systemFields].includes(field))
  const unparted = !resource.hasStatus && status !== undefined && { status }
  const applied = subresource ? { status } : { ...content, ...unparted, metadata: Object.fromEntries(ownable) }
  const { object, ownership } = apply(current ?? {}, store.ownershipOf(current), applied, {
    manager: `"${fieldManager}"${subresource ? ' on status' : ''}`,
    force: force === 'true',
    atomicLists: resource.custom,
  })
  const wanted = {
    ...object,
    metadata: { ...(object.metadata as Fields), name, namespace, uid, resourceVersion },
  } as Item
  if (!current) return createInstead(write, wanted, ownership)
  return [200, write.replace(current, wanted, Boolean(subresource), ownership)]
}

/** A PUT or an apply that finds nothing creates the object, unless it named the uid of one that has gone. */
function createInstead(write: Write, wanted: Item, ownership?: Ownership): Answer {
  if (wanted.metadata.uid) throw new Refusal(409, `no object has the uid ${wanted.metadata.uid}`)
  return [201, write.create({ ...wanted, metadata: { ...wanted.metadata, resourceVersion: '' } }, ownership)]
}

function serveDelete(store: Store, collection: Collection, exchange: Exchange, body: unknown): void {
  const { name, request } = exchange
  const { resource } = collection
  // As on a real server, a body replaces the query.
  const options = body ?? request.query
  if (!isObject(options)) throw new Refusal(400, 'the body is not an object')
  const { preconditions, propagationPolicy, orphanDependents, gracePeriodSeconds, dryRun } = options
  if ((propagationPolicy ?? 'Background') !== 'Background' || String(orphanDependents) === 'true') {
    throw notImplemented('any propagationPolicy but Background')
  }
  const write = new Write(store, collection, isDryRun(dryRun))
  const current = store.get(collection, name!, request.namespace)
  if (Number(gracePeriodSeconds) > 0 && resource.kind === 'Pod' && (current.spec as Fields | undefined)?.nodeName) {
    throw notImplemented('a grace period')
  }
  if (isObject(preconditions)) checkPreconditions(current, preconditions)
  const { item, gone } = write.delete(current)
  const showsObject = !gone || resource.deleteShows
  const details = { name, group: resource.group || undefined, kind: resource.resource, uid: item.metadata.uid }
  const status = { kind: 'Status', apiVersion: 'v1', metadata: {}, status: 'Success', details }
  exchange.send(200, showsObject ? viewFor(resource, request).object(item) : JSON.stringify(status))
}

/** The body, with the namespace and name of the path. */
function placed({ apiVersion, kind }: Resource, body: unknown, { name, request: { namespace } }: Exchange): Item {
  if (!isObject(body)) throw new Refusal(400, 'the body is not an object')
  if ((body.apiVersion || apiVersion) !== apiVersion || (body.kind || kind) !== kind) {
    throw new Refusal(400, `the object is not a ${kind} of ${apiVersion}`)
  }
  const metadata: Fields = { name, namespace, ...(isObject(body.metadata) ? body.metadata : {}) }
  if ((name && metadata.name !== name) || (namespace && metadata.namespace !== namespace)) {
    throw new Refusal(400, 'the name or namespace of the object does not match that of the path')
  }
  return { ...body, metadata } as Item
}

function typeOf({ request }: Exchange): string {
  return String(request.headers['content-type'] ?? 'application/json').split(';')[0]!
}

function isDryRun(given: unknown): boolean {
  const values = [given ?? []].flat()
  if (values.some(value => value !== 'All')) throw new Refusal(422, 'dryRun takes only "All"')
  return values.length > 0
}

/** With neither a list nor a directive, a strategic merge patch is a plain one. */
function needsSchema(value: unknown): boolean {
  if (!isObject(value)) return Array.isArray(value)
  return Object.entries(value).some(([key, each]) => key.startsWith('$') || needsSchema(each))
}
