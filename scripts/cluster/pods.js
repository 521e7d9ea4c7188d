// Pods as a Deployment and a kubelet leave them: about 7.5 KB as served, of which managedFields is about 45%.
import { createHash } from 'node:crypto'

const startedAt = '2025-01-15T08:30:00Z'
const digest = text => createHash('sha256').update(text).digest('hex')
const podsPath = namespace => `/api/v1/namespaces/${namespace}/pods`
const appOf = index => `shop-${index % 50}`

export const podName = index => `${appOf(index)}-${digest(appOf(index)).slice(0, 10)}-${index}`

export function podManifest(index, { nodes = 100, labels } = {}) {
  const app = appOf(index)
  const hash = digest(app).slice(0, 10)
  const uid = digest(hash).replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, '$1-$2-$3-$4-$5')
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name: podName(index),
      generateName: `${app}-${hash}-`,
      labels: { app, 'pod-template-hash': hash, tier: 'backend', ...labels },
      annotations: {
        'prometheus.io/scrape': 'true',
        'prometheus.io/port': '9090',
        'checksum/config': digest(app),
        'kubectl.kubernetes.io/restartedAt': startedAt,
      },
      ownerReferences: [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', name: `${app}-${hash}`, uid, controller: true }],
    },
    spec: {
      nodeName: `node-${index % nodes}`,
      containers: [
        {
          name: 'app',
          image: `images.example/${app}:1.8.2`,
          ports: [{ name: 'http', containerPort: 8080 }],
          env: [
            { name: 'LOG_LEVEL', value: 'info' },
            { name: 'DB_PASSWORD', valueFrom: { secretKeyRef: { name: app, key: 'password' } } },
            { name: 'POD_NAME', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
          ],
          resources: { requests: { cpu: '100m', memory: '128Mi' }, limits: { memory: '512Mi' } },
          readinessProbe: { httpGet: { path: '/ready', port: 8080 } },
          livenessProbe: { httpGet: { path: '/live', port: 8080 }, initialDelaySeconds: 10 },
          securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, runAsNonRoot: true },
          volumeMounts: [{ name: 'config', mountPath: '/etc/shop', readOnly: true }],
        },
        {
          name: 'metrics',
          image: 'images.example/metrics:0.14.0',
          ports: [{ name: 'metrics', containerPort: 9090 }],
          resources: { requests: { cpu: '10m', memory: '32Mi' } },
          volumeMounts: [{ name: 'config', mountPath: '/etc/metrics', readOnly: true }],
        },
      ],
      tolerations: ['not-ready', 'unreachable'].map(taint => ({
        key: `node.kubernetes.io/${taint}`,
        operator: 'Exists',
        effect: 'NoExecute',
        tolerationSeconds: 300,
      })),
      serviceAccountName: app,
      volumes: [{ name: 'config', configMap: { name: app } }],
    },
  }
}

export function podStatus(index) {
  const podIP = `10.${128 + (index >> 16)}.${(index >> 8) & 255}.${index & 255}`
  return {
    phase: 'Running',
    conditions: ['Initialized', 'Ready', 'ContainersReady', 'PodScheduled'].map(type => ({
      type,
      status: 'True',
      lastTransitionTime: startedAt,
    })),
    hostIP: `10.0.0.${1 + (index % 100)}`,
    podIP,
    podIPs: [{ ip: podIP }],
    startTime: startedAt,
    containerStatuses: podManifest(index).spec.containers.map(({ name, image }) => ({
      name,
      image,
      imageID: `${image.split(':')[0]}@sha256:${digest(image)}`,
      containerID: `containerd://${digest(`${name}${index}`)}`,
      ready: true,
      started: true,
      restartCount: 0,
      state: { running: { startedAt } },
    })),
  }
}

/** Two writes, as in a real cluster: the server drops the status of a new pod. Resolves to the pod as served. */
export async function createPod(admin, index, { namespace = 'default', ...options } = {}) {
  await admin.create(`${podsPath(namespace)}?fieldManager=kube-controller-manager`, podManifest(index, options))
  const statusPath = `${podsPath(namespace)}/${podName(index)}/status?fieldManager=kubelet`
  return admin.patch(statusPath, { status: podStatus(index) })
}

export async function createPods(admin, { count, first = 0, concurrency = 16, ...options }) {
  let next = first
  const work = async () => {
    while (next < first + count) await createPod(admin, next++, options)
  }
  await Promise.all(Array.from({ length: concurrency }, work))
}
