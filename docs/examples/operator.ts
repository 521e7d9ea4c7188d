// A whole operator: node operator.ts, from Node 22.18. operator.yaml installs it, and operator.test.js tests it.
import { createHash } from 'node:crypto'
import { realpathSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { fileURLToPath } from 'node:url'
import type { Deployment } from 'kubernetes-types/apps/v1.js'
import type { ConfigMap, Secret, Service } from 'kubernetes-types/core/v1.js'
import { type Client, createClient, type Delivered, type StandardMeta, VigilError } from 'kubevigil'
import {
  addFinalizer,
  type Condition,
  type Controller,
  controller,
  type ControllerOptions,
  controllerReference,
  type ControllerStatus,
  EventRecorder,
  generationChanged,
  type ReconcileContext,
  removeFinalizer,
  withCondition,
} from 'kubevigil/controller'
import { controllerMetrics } from './operator-metrics.ts'

interface WebApp {
  metadata?: StandardMeta
  spec: { image: string; replicas?: number; config?: Record<string, string>; secretName?: string }
  status?: { conditions?: Condition[] }
}
type App = Delivered<WebApp>
type Readiness = Pick<Condition, 'status' | 'reason' | 'message'>

const webApps = 'webapps.example.com'
const finalizer = 'example.com/directory'
const label = 'example.com/webapp'
const asOperator = { fieldManager: 'webapp-operator', force: true }
const concurrency = 4

async function applyChildren(app: App, secretVersion: string, context: ReconcileContext): Promise<Deployment> {
  const { name, namespace } = app.metadata
  const { image, replicas = 1, config = {}, secretName } = app.spec
  const labels = { [label]: name }
  const metadata = { name, namespace, labels, ownerReferences: [controllerReference(app)] }
  // A new configuration or Secret changes the pod template, and so restarts the pods.
  const hash = createHash('sha256').update(JSON.stringify(config)).digest('hex')
  const annotations = { 'example.com/config': hash, 'example.com/secret': secretVersion }
  const envFrom = [{ configMapRef: { name } }, ...(secretName ? [{ secretRef: { name: secretName } }] : [])]
  const template = { metadata: { labels, annotations }, spec: { containers: [{ name: 'web', image, envFrom }] } }
  const service = { selector: labels, ports: [{ port: 80, targetPort: 8080 }] }
  const spec = { replicas, selector: { matchLabels: labels }, template }
  await context.resource<ConfigMap>('configmaps').apply({ metadata, data: config }, asOperator)
  await context.resource<Service>('services').apply({ metadata, spec: service }, asOperator)
  return context.resource<Deployment>('deployments').apply({ metadata, spec }, asOperator)
}

function readinessOf({ metadata, spec, status }: Deployment): Readiness {
  const [available, wanted] = [status?.availableReplicas ?? 0, spec?.replicas ?? 1]
  const isReady = status?.observedGeneration === metadata?.generation && available >= wanted
  const message = `${available} of ${wanted} replicas are available.`
  return { status: isReady ? 'True' : 'False', reason: isReady ? 'Available' : 'RollingOut', message }
}

export function startOperator(client: Client, options: Partial<ControllerOptions<WebApp>> = {}): Controller {
  const events = new EventRecorder(client, { component: 'webapp-operator', onError: options.onError })

  // Every app has a line in one ConfigMap. No owner reference could remove a line, hence the finalizer.
  async function publish({ metadata }: App, context: ReconcileContext, isListed: boolean): Promise<void> {
    const { name, namespace, uid } = metadata
    const data = isListed ? { [`${namespace}.${name}`]: `http://${name}.${namespace}.svc` } : {}
    const directory = { metadata: { namespace: client.namespace, name: 'webapp-directory' }, data }
    await context.resource<ConfigMap>('configmaps').apply(directory, { fieldManager: `webapp-${uid}`, force: true })
  }

  async function report(app: App, context: ReconcileContext, readiness: Readiness): Promise<void> {
    const before = app.status?.conditions
    const conditions = withCondition(before, {
      type: 'Ready',
      ...readiness,
      observedGeneration: app.metadata.generation,
    })
    // The server stores nothing for a patch that changes nothing, so this wakes nobody.
    await context.resource<WebApp>(webApps).patch(app.metadata, { status: { conditions } }, { subresource: 'status' })
    const { reason, message } = readiness
    if (reason === before?.find(({ type }) => type === 'Ready')?.reason) return
    void events.record(app, { type: /Invalid|Missing/.test(reason) ? 'Warning' : 'Normal', reason, message })
  }

  async function reconcile(app: App, context: ReconcileContext): Promise<void> {
    const { namespace, deletionTimestamp } = app.metadata
    if (deletionTimestamp) {
      await publish(app, context, false)
      await removeFinalizer(context.resource<WebApp>(webApps), app, finalizer)
      return
    }
    app = await addFinalizer(context.resource<WebApp>(webApps), app, finalizer)

    const { secretName } = app.spec
    const secret = secretName ? context.cache<Secret>('secrets').get(secretName, namespace) : undefined
    if (secretName && !secret) {
      return report(app, context, { status: 'False', reason: 'SecretMissing', message: `No Secret ${secretName}.` })
    }
    let deployment
    try {
      deployment = await applyChildren(app, secret?.metadata.resourceVersion ?? '', context)
    } catch (error) {
      // No retry can mend a bad spec. Its author must, and that change brings the next reconcile.
      if (!(error instanceof VigilError) || error.code !== 'VIGIL_BAD_REQUEST') throw error
      return report(app, context, { status: 'False', reason: 'Invalid', message: error.message })
    }
    await publish(app, context, true)
    await report(app, context, readinessOf(deployment))
  }

  return controller<WebApp>(client, webApps, {
    reconcile,
    concurrency,
    filter: generationChanged,
    indexes: { secret: ({ metadata, spec }) => spec.secretName && `${metadata.namespace}/${spec.secretName}` },
    owns: ['configmaps', 'services', 'deployments'].map(resource => ({ resource, labelSelector: label })),
    watches: [
      {
        resource: 'secrets',
        // A name and a version are enough, so no value of a Secret is ever held.
        metadataOnly: true,
        fields: [],
        map: ({ metadata }, { cache }) =>
          cache<WebApp>(webApps)
            .byIndex('secret', `${metadata.namespace}/${metadata.name}`)
            .map(app => app.metadata),
      },
    ],
    ...options,
  })
}

const probes = new Map<string | undefined, (status: ControllerStatus) => boolean>([
  // A restart mends a reconcile that ignores its deadline. It does not mend an outage.
  ['/livez', ({ active }) => !active.some(({ overdue }) => overdue)],
  // A standby that can read the Lease is ready, or a rolling update would never finish.
  ['/readyz', ({ phase, leader, pausedBy }) => (phase === 'standby' ? !!leader : phase === 'running' && !pausedBy)],
])

async function main(): Promise<void> {
  const client = await createClient()
  const { registry, onReconciled } = controllerMetrics('webapp', concurrency, () => operator.status)
  const operator: Controller = startOperator(client, {
    leaderElection: { name: 'webapp-operator' },
    onReconciled,
    onError: error => console.error(error.message),
  })

  const server = createServer(async ({ url }, response) => {
    if (url === '/metrics')
      return response.setHeader('content-type', registry.contentType).end(await registry.metrics())
    const { status } = operator
    const probe = probes.get(url)
    const code = probe ? (probe(status) ? 200 : 503) : 404
    return response.writeHead(code, { 'content-type': 'application/json' }).end(JSON.stringify(status))
  })
  server.listen(Number(process.env.PORT ?? 8080), process.env.HOST, () => {
    console.log(`listening on ${(server.address() as AddressInfo).port}`)
  })

  for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => operator.close())
  try {
    await operator.done
  } finally {
    server.close().closeAllConnections()
    await client.close()
  }
}

if (realpathSync(process.argv[1]!) === fileURLToPath(import.meta.url)) await main()
