/** The discovery document at a path, or undefined for a 404. `widgetVersion` is undefined while the CRD is gone. */
export function discoveryDocument(path, { aggregated, widgetVersion }) {
  const core = { group: '', version: 'v1', plural: 'pods', kind: 'Pod', shortNames: ['po'] }
  const custom = widgetVersion && { group: 'example.com', version: widgetVersion, plural: 'widgets', kind: 'Widget' }
  const groups = custom ? [custom] : []
  if (path === '/api') return aggregated ? aggregate([core]) : { versions: ['v1'] }
  if (path === '/apis') return aggregated ? aggregate(groups) : { groups: groups.map(legacyGroup) }
  if (path === '/api/v1') return legacyResources(core)
  if (path === `/apis/example.com/${widgetVersion}`) return legacyResources(custom)
}

const verbs = ['get', 'list', 'watch']

function aggregate(groups) {
  const items = groups.map(({ group, version, plural, kind, shortNames }) => {
    const resources = [{ resource: plural, responseKind: { kind }, scope: 'Namespaced', verbs, shortNames }]
    return { metadata: { name: group }, versions: [{ version, resources }] }
  })
  return { kind: 'APIGroupDiscoveryList', items }
}

function legacyGroup({ group, version }) {
  return { name: group, versions: [{ version }], preferredVersion: { version } }
}

function legacyResources({ plural, kind, shortNames }) {
  return { resources: [{ name: plural, kind, namespaced: true, verbs, shortNames }] }
}
