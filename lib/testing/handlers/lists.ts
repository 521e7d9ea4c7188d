import { type Collection, firstIndex, type Item } from '../storage/collection.js'
import type { Exchange } from '../exchange.js'
import { Refusal } from '../refusal.js'
import { selectorFor } from '../storage/selectors.js'
import type { Store } from '../storage/store.js'
import { viewFor } from './views.js'

interface Position {
  revision: number
  afterKey: string
}

export function serveList(store: Store, collection: Collection, exchange: Exchange): void {
  const { request } = exchange
  const selects = selectorFor(collection.resource, request)
  const limit = Number(request.query.limit ?? 0)
  if (!Number.isInteger(limit)) throw new Refusal(400, 'limit must be a whole number')
  const { revision, afterKey } = startOf(store, request.query)
  checkReached(store, revision)
  if (revision < collection.oldestRevision) throw tooOld(store, collection, revision)

  const entries = collection.at(revision)
  const isPaged = limit > 0 && (request.kind === 'page' || request.query.resourceVersion !== '0')
  const items: Item[] = []
  let index = firstIndex(entries, ([key]) => key > afterKey)
  for (; index < entries.length && !(isPaged && items.length === limit); index++) {
    const [, item] = entries[index]!
    if (selects(item)) items.push(item)
  }
  const next = index < entries.length ? `${revision}:${entries[index - 1]![0]}` : undefined
  const metadata = {
    resourceVersion: store.versionOf(revision),
    continue: next && Buffer.from(next).toString('base64url'),
  }
  exchange.send(200, viewFor(collection.resource, request).list(items, metadata))
}

export function tooOld(store: Store, { oldestRevision }: Collection, revision: number): Refusal {
  return new Refusal(410, `too old resource version: ${store.versionOf(revision)} (${store.versionOf(oldestRevision)})`)
}

export function checkReached(store: Store, revision: number, reached = store.revision): void {
  if (revision <= reached) return
  const message = `Too large resource version: ${store.versionOf(revision)}, current: ${store.versionOf(reached)}`
  throw new Refusal(504, message, { causes: ['ResourceVersionTooLarge'] })
}

/** The revision that a request names. Unset and "0" name none. */
export function namedRevision(store: Store, { resourceVersion }: Record<string, string>): number | undefined {
  return resourceVersion && resourceVersion !== '0' ? store.revisionOf(resourceVersion) : undefined
}

function startOf(store: Store, query: Record<string, string>): Position {
  const { resourceVersionMatch: match } = query
  const named = namedRevision(store, query)
  const isValidMatch = match === 'Exact' ? named !== undefined : match === 'NotOlderThan' && query.resourceVersion
  if (match && (query.continue || !isValidMatch)) throw new Refusal(422, 'resourceVersionMatch is forbidden here')
  if (query.continue) {
    if (named !== undefined) throw new Refusal(400, 'specifying resource version is not allowed when using continue')
    const [, revision, afterKey] = /^(\d+):(.+)$/s.exec(Buffer.from(query.continue, 'base64url').toString()) ?? []
    if (!afterKey) throw new Refusal(400, 'continue key is not valid')
    return { revision: Number(revision), afterKey }
  }
  const isExact = match ? match === 'Exact' : Number(query.limit) > 0
  return { revision: isExact ? (named ?? store.revision) : Math.max(named ?? 0, store.revision), afterKey: '' }
}
