import { Refusal } from '../refusal.js'
import type { Resource } from '../storage/resources.js'

export const aggregatedType = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList'

const statusVerbs = ['get', 'patch', 'update']

/** The document at `/api` or `/apis`, for a client that accepts `aggregatedType`. */
export function aggregatedDiscovery(path: string, resources: Resource[]): object {
  const wanted = resources.filter(({ group }) => (group === '') === (path === '/api'))
  return {
    kind: 'APIGroupDiscoveryList',
    apiVersion: 'apidiscovery.k8s.io/v2',
    metadata: {},
    items: groupBy(wanted, 'group').map(([name, inGroup]) => ({
      metadata: name ? { name } : {},
      versions: groupBy(inGroup, 'version').map(([version, inVersion]) => ({
        version,
        resources: inVersion.map(aggregatedEntry),
        freshness: 'Current',
      })),
    })),
  }
}

export function legacyDiscovery(path: string, resources: Resource[]): object {
  if (path === '/api') return { kind: 'APIVersions', versions: ['v1'] }
  const groups = groupBy(resources, 'group').flatMap(([name, inGroup]) => {
    const versions = groupBy(inGroup, 'version').map(([version]) => ({ groupVersion: `${name}/${version}`, version }))
    return name ? [{ name, versions, preferredVersion: versions[0] }] : []
  })
  if (path === '/apis') return { kind: 'APIGroupList', apiVersion: 'v1', groups }
  const oneGroup = groups.find(({ name }) => path === `/apis/${name}`)
  if (oneGroup) return { kind: 'APIGroup', apiVersion: 'v1', ...oneGroup }
  const served = resources.filter(({ group, apiVersion }) => path === `${group ? '/apis' : '/api'}/${apiVersion}`)
  if (!served[0]) throw new Refusal(404, 'the server could not find the requested resource')
  const groupVersion = served[0].apiVersion
  return { kind: 'APIResourceList', apiVersion: 'v1', groupVersion, resources: served.flatMap(legacyEntries) }
}

function aggregatedEntry(each: Resource): object {
  const { group, version, kind, resource, namespaced, shortNames } = each
  const responseKind = { group, version, kind }
  return {
    resource,
    responseKind,
    scope: namespaced ? 'Namespaced' : 'Cluster',
    singularResource: kind.toLowerCase(),
    verbs: verbsOf(each),
    shortNames,
    subresources: each.hasStatus ? [{ subresource: 'status', responseKind, verbs: statusVerbs }] : undefined,
  }
}

function legacyEntries(each: Resource): object[] {
  const { resource, kind, namespaced, shortNames } = each
  return [
    { name: resource, singularName: kind.toLowerCase(), namespaced, kind, verbs: verbsOf(each), shortNames },
    ...(each.hasStatus ? [{ name: `${resource}/status`, singularName: '', namespaced, kind, verbs: statusVerbs }] : []),
  ]
}

function verbsOf({ watchable }: Resource): string[] {
  return ['create', 'delete', 'get', 'list', 'patch', 'update', ...(watchable ? ['watch'] : [])]
}

function groupBy(resources: Resource[], field: 'group' | 'version'): [string, Resource[]][] {
  const names = new Set(resources.map(resource => resource[field]))
  return [...names].map(name => [name, resources.filter(resource => resource[field] === name)])
}
