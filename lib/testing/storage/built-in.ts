import type { ResourceDefinition } from '../types.js'

/** Where a real server treats kinds differently. */
export interface Traits {
  /** It has the `status` subresource. */
  hasStatus?: boolean
  countsGenerations?: boolean
  /** An update of one that is missing creates it. */
  updateCreates?: boolean
  /** A delete is answered with the object, and not with a Status. */
  deleteShows?: boolean
}

type Row = [resource: string, kind: string, shortName?: string, more?: Partial<ResourceDefinition> & Traits]

const podFields = ['spec.nodeName', 'spec.schedulerName', 'status.phase', 'status.podIP']
const eventFields = ['reason', 'type', ...['kind', 'namespace', 'name', 'uid'].map(field => `involvedObject.${field}`)]
const [hasStatus, countsGenerations, updateCreates, deleteShows, namespaced] = [true, true, true, true, false]
const workload = { hasStatus, countsGenerations }

const rowsByApiVersion: Record<string, Row[]> = {
  v1: [
    ['pods', 'Pod', 'po', { ...workload, deleteShows, selectableFields: podFields }],
    ['configmaps', 'ConfigMap', 'cm'],
    ['secrets', 'Secret', '', { selectableFields: ['type'] }],
    ['services', 'Service', 'svc', { hasStatus, updateCreates, deleteShows }],
    ['nodes', 'Node', 'no', { namespaced, hasStatus }],
    ['namespaces', 'Namespace', 'ns', { namespaced, hasStatus, deleteShows }],
    ['componentstatuses', 'ComponentStatus', 'cs', { namespaced, watchable: false }],
    ['events', 'Event', 'ev', { updateCreates, selectableFields: eventFields }],
    ['endpoints', 'Endpoints', 'ep', { updateCreates }],
    ['limitranges', 'LimitRange', 'limits', { updateCreates }],
    ['persistentvolumeclaims', 'PersistentVolumeClaim', 'pvc', { hasStatus, deleteShows }],
    ['persistentvolumes', 'PersistentVolume', 'pv', { namespaced, hasStatus, deleteShows }],
    ['resourcequotas', 'ResourceQuota', 'quota', { hasStatus, deleteShows }],
    ['serviceaccounts', 'ServiceAccount', 'sa', { deleteShows }],
  ],
  'apps/v1': [
    ['deployments', 'Deployment', 'deploy', workload],
    ['daemonsets', 'DaemonSet', 'ds', workload],
    ['replicasets', 'ReplicaSet', 'rs', workload],
    ['statefulsets', 'StatefulSet', 'sts', workload],
  ],
  'autoscaling/v2': [['horizontalpodautoscalers', 'HorizontalPodAutoscaler', 'hpa', { hasStatus }]],
  'batch/v1': [
    ['cronjobs', 'CronJob', 'cj', workload],
    ['jobs', 'Job', '', workload],
  ],
  'coordination.k8s.io/v1': [['leases', 'Lease', '', { updateCreates }]],
  'discovery.k8s.io/v1': [['endpointslices', 'EndpointSlice', '', { countsGenerations }]],
  'networking.k8s.io/v1': [
    ['ingresses', 'Ingress', 'ing', workload],
    ['networkpolicies', 'NetworkPolicy', 'netpol', { countsGenerations }],
  ],
  'policy/v1': [['poddisruptionbudgets', 'PodDisruptionBudget', 'pdb', workload]],
  'rbac.authorization.k8s.io/v1': [
    ['clusterrolebindings', 'ClusterRoleBinding', '', { namespaced, updateCreates }],
    ['clusterroles', 'ClusterRole', '', { namespaced, updateCreates }],
    ['rolebindings', 'RoleBinding', '', { updateCreates }],
    ['roles', 'Role', '', { updateCreates }],
  ],
  'storage.k8s.io/v1': [['storageclasses', 'StorageClass', 'sc', { namespaced, deleteShows }]],
}

export const builtInResources: (ResourceDefinition & Traits)[] = Object.entries(rowsByApiVersion).flatMap(
  ([apiVersion, rows]) => {
    const [version = '', group = ''] = apiVersion.split('/').reverse()
    return rows.map(([resource, kind, shortName, more]) => {
      return { group, version, resource, kind, shortNames: shortName ? [shortName] : [], ...more }
    })
  },
)
