import { isRecord } from '../api/objects.js'
import type { Location } from './reference.js'

/** A resource as discovery describes it. */
export interface Entry extends Location {
  readonly kind: string
  readonly namespaced: boolean
  readonly singular: string
  readonly shortNames: readonly string[]
  readonly subresources: readonly string[]
}

export interface GroupVersion {
  readonly group: string
  readonly version: string
}

/** What one discovery document says. Entries are in the server's order of preference. */
export interface Catalogue {
  entries: Entry[]
  /** Served, but described only by a document of their own. */
  unlisted: GroupVersion[]
  /** Served by an extension server that is not answering. */
  unavailable: GroupVersion[]
}

const records = (value: unknown): Record<string, unknown>[] => (Array.isArray(value) ? value.filter(isRecord) : [])
const text = (value: unknown): string => (typeof value === 'string' ? value : '')
const texts = (value: unknown): string[] => (Array.isArray(value) ? value.map(text) : [])

/** Reads any of the discovery formats: aggregated, or the older versions, groups and resources lists. */
export function readCatalogue(document: Record<string, unknown>, own?: GroupVersion): Catalogue {
  const catalogue: Catalogue = { entries: [], unlisted: [], unavailable: [] }
  const legacyNames = records(document.resources).map(each => text(each.name))
  const add = (at: GroupVersion, resource: Record<string, unknown>): void => {
    const plural = text(resource.resource ?? resource.name)
    const kind = text(isRecord(resource.responseKind) ? resource.responseKind.kind : resource.kind)
    if (!plural || !kind || plural.includes('/')) return
    catalogue.entries.push({
      group: at.group,
      version: at.version,
      plural,
      kind,
      singular: text(resource.singularResource ?? resource.singularName),
      namespaced: resource.scope === 'Namespaced' || resource.namespaced === true,
      shortNames: texts(resource.shortNames),
      subresources: [
        ...records(resource.subresources).map(each => text(each.subresource)),
        ...legacyNames.flatMap(name => (name.startsWith(`${plural}/`) ? name.slice(plural.length + 1) : [])),
      ],
      verbs: Array.isArray(resource.verbs) ? texts(resource.verbs) : undefined,
    })
  }

  if (own) for (const resource of records(document.resources)) add(own, resource)
  for (const item of records(document.items)) {
    for (const served of records(item.versions)) {
      const at = { group: isRecord(item.metadata) ? text(item.metadata.name) : '', version: text(served.version) }
      if (served.freshness === 'Stale') catalogue.unavailable.push(at)
      else for (const resource of records(served.resources)) add(at, resource)
    }
  }
  for (const version of texts(document.versions)) catalogue.unlisted.push({ group: '', version })
  for (const group of records(document.groups)) {
    const versions = records([group.preferredVersion, ...records(group.versions)]).map(each => text(each.version))
    for (const version of new Set(versions)) catalogue.unlisted.push({ group: text(group.name), version })
  }
  return catalogue
}

/** kubectl's `resource[.version][.group]`, split at the first dot. */
export function splitName(name: string): { short: string; qualifier?: string } {
  const dot = name.indexOf('.')
  return dot < 0 ? { short: name } : { short: name.slice(0, dot), qualifier: name.slice(dot + 1) }
}

export function qualifies({ group, version }: GroupVersion, qualifier: string | undefined, byPrefix: boolean): boolean {
  if (byPrefix) return group.startsWith(qualifier!)
  return qualifier === undefined || qualifier === group || qualifier === `${version}.${group}`
}

export function hasFullName(entry: Entry, name: string): boolean {
  return entry.plural === name || entry.singular === name || entry.kind.toLowerCase() === name
}
