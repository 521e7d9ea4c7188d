import type { ResourceDefinition } from '../types.js'

export interface Resource extends Required<ResourceDefinition> {
  apiVersion: string
  custom: boolean
  /** Whether it has the `status` subresource. */
  hasStatus: boolean
}

const core = { group: '', version: 'v1' }
const podFields = ['spec.nodeName', 'spec.schedulerName', 'status.phase', 'status.podIP']
const eventFields = ['reason', 'type', ...['kind', 'namespace', 'name', 'uid'].map(field => `involvedObject.${field}`)]
const withoutStatus = ['ConfigMap', 'Secret', 'ComponentStatus', 'Event', 'Lease']

export const builtInResources: ResourceDefinition[] = [
  { ...core, resource: 'pods', kind: 'Pod', shortNames: ['po'], selectableFields: podFields },
  { ...core, resource: 'configmaps', kind: 'ConfigMap', shortNames: ['cm'] },
  { ...core, resource: 'secrets', kind: 'Secret', selectableFields: ['type'] },
  { ...core, resource: 'services', kind: 'Service', shortNames: ['svc'] },
  { ...core, resource: 'nodes', kind: 'Node', shortNames: ['no'], namespaced: false },
  { ...core, resource: 'namespaces', kind: 'Namespace', shortNames: ['ns'], namespaced: false },
  {
    ...core,
    resource: 'componentstatuses',
    kind: 'ComponentStatus',
    shortNames: ['cs'],
    namespaced: false,
    watchable: false,
  },
  { group: 'apps', version: 'v1', resource: 'deployments', kind: 'Deployment', shortNames: ['deploy'] },
  { ...core, resource: 'events', kind: 'Event', shortNames: ['ev'], selectableFields: eventFields },
  { group: 'coordination.k8s.io', version: 'v1', resource: 'leases', kind: 'Lease' },
]

export function describeResource(definition: ResourceDefinition): Resource {
  const { group, version, resource, kind } = definition
  const { namespaced = true, watchable = true, shortNames = [], selectableFields = [] } = definition
  const apiVersion = group ? `${group}/${version}` : version
  const custom = !builtInResources.includes(definition)
  return {
    group,
    version,
    resource,
    kind,
    namespaced,
    watchable,
    shortNames,
    selectableFields,
    apiVersion,
    custom,
    hasStatus: custom || !withoutStatus.includes(kind),
  }
}
