import type { Item } from '../storage/collection.js'
import { copy, type Fields, stringifySorted } from '../json.js'
import type { Resource } from '../storage/resources.js'
import type { LoggedRequest, StoredObject } from '../types.js'

/** How one request wants its objects written. */
export interface View {
  object(item: { metadata: Fields }): string
  list(items: Item[], metadata: Fields): string
}

export function viewFor(resource: Resource, { headers }: LoggedRequest): View {
  const metadataOnly = String(headers.accept).includes('as=PartialObjectMetadata')
  const { apiVersion, kind } = metadataOnly ? { apiVersion: 'meta.k8s.io/v1', kind: 'PartialObjectMetadata' } : resource
  const typed = (item: { metadata: Fields }): Fields => ({
    kind,
    apiVersion,
    ...(metadataOnly ? { metadata: item.metadata } : item),
  })
  // A real server holds custom resources as maps, whose keys it sorts: a list's metadata then follows its items.
  const stringify = resource.custom && !metadataOnly ? stringifySorted : JSON.stringify
  const itemsAreTyped = resource.custom || metadataOnly
  return {
    object: item => stringify(typed(item)),
    list: (items, metadata) =>
      stringify({ kind: `${kind}List`, apiVersion, metadata, items: itemsAreTyped ? items.map(typed) : items }),
  }
}

/** A copy that the caller may change. */
export function present({ apiVersion, kind }: Resource, item: Item): StoredObject {
  return { apiVersion, kind, ...copy(item) }
}
