// A whole operator. operator.yaml installs it, and operator.test.js tests it.
import { createHash } from 'node:crypto'
import { realpathSync } from 'node:fs'
import { createServer } from 'node:http'
import { fileURLToPath } from 'node:url'
import { createClient } from 'kubevigil'
import {
  addFinalizer,
  controller,
  controllerReference,
  EventRecorder,
  removeFinalizer,
  withCondition,
} from 'kubevigil/controller'

const webApps = 'webapps.example.com'
const finalizer = 'example.com/directory'
const asOperator = { fieldManager: 'webapp-operator', force: true }

function childrenOf(app) {
  const { name, namespace } = app.metadata
  const { image, replicas = 1, config = {} } = app.spec
  const labels = { 'example.com/webapp': name }
  const metadata = { name, namespace, labels, ownerReferences: [controllerReference(app)] }
  // A new configuration changes the pod template, and so restarts the pods.
  const annotations = { 'example.com/config': createHash('sha256').update(JSON.stringify(config)).digest('hex') }
  const containers = [{ name: 'web', image, envFrom: [{ configMapRef: { name } }] }]
  const template = { metadata: { labels, annotations }, spec: { containers } }
  return {
    configmaps: { metadata, data: config },
    services: { metadata, spec: { selector: labels, ports: [{ port: 80, targetPort: 8080 }] } },
    deployments: { metadata, spec: { replicas, selector: { matchLabels: labels }, template } },
  }
}

function readinessOf({ metadata, spec, status = {} }) {
  const available = status.availableReplicas ?? 0
  const isReady = status.observedGeneration === metadata.generation && available >= spec.replicas
  const message = `${available} of ${spec.replicas} replicas are available.`
  return { type: 'Ready', status: isReady ? 'True' : 'False', reason: isReady ? 'Available' : 'RollingOut', message }
}

export function startOperator(client, options) {
  const events = new EventRecorder(client, { component: 'webapp-operator', onError: options?.onError })

  // Every app has a line in one ConfigMap. No owner reference could remove a line, hence the finalizer.
  function publish({ metadata: { name, namespace, uid } }, context, listed) {
    const data = listed ? { [`${namespace}.${name}`]: `http://${name}.${namespace}.svc` } : {}
    const directory = { metadata: { namespace: client.namespace, name: 'webapp-directory' }, data }
    return context.resource('configmaps').apply(directory, { fieldManager: `webapp-${uid}`, force: true })
  }

  async function report(app, context, condition) {
    const before = app.status?.conditions?.find(({ type }) => type === 'Ready')
    const ready = { ...condition, observedGeneration: app.metadata.generation }
    if (Object.keys(ready).every(field => ready[field] === before?.[field])) return
    const status = { conditions: withCondition(app.status?.conditions, ready) }
    await context.resource(webApps).patch(app.metadata, { status }, { subresource: 'status' })
    const { reason, message } = ready
    if (reason !== before?.reason)
      events.record(app, { type: reason === 'Invalid' ? 'Warning' : 'Normal', reason, message })
  }

  async function reconcile(app, context) {
    if (app.metadata.deletionTimestamp) {
      await publish(app, context, false)
      await removeFinalizer(context.resource(webApps), app, finalizer)
      return
    }
    await addFinalizer(context.resource(webApps), app, finalizer)
    const applied = {}
    try {
      for (const [resource, child] of Object.entries(childrenOf(app))) {
        applied[resource] = await context.resource(resource).apply(child, asOperator)
      }
    } catch (error) {
      // No retry can mend a bad spec. Its author must, and that change brings the next reconcile.
      if (error.code !== 'VIGIL_BAD_REQUEST') throw error
      return report(app, context, { type: 'Ready', status: 'False', reason: 'Invalid', message: error.message })
    }
    await publish(app, context, true)
    await report(app, context, readinessOf(applied.deployments))
  }

  const owns = ['configmaps', 'services', 'deployments'].map(resource => ({
    resource,
    labelSelector: 'example.com/webapp',
  }))
  return controller(client, webApps, { owns, concurrency: 4, reconcile, ...options })
}

async function main() {
  const client = await createClient()
  const operator = startOperator(client, {
    leaderElection: { name: 'webapp-operator' },
    onError: error => console.error(error.message),
  })

  const probes = {
    // A restart mends a reconcile that ignores its deadline. It does not mend an outage.
    '/livez': ({ active }) => !active.some(({ overdue }) => overdue),
    // A standby must count as ready, or a rolling update would never finish.
    '/readyz': ({ phase, pausedBy }) => phase === 'standby' || (phase === 'running' && !pausedBy),
  }
  const server = createServer(({ url }, response) => {
    const { status } = operator
    const code = Object.hasOwn(probes, url) ? (probes[url](status) ? 200 : 503) : 404
    response.writeHead(code, { 'content-type': 'application/json' }).end(JSON.stringify(status))
  })
  server.listen(process.env.PORT ?? 8080, process.env.HOST, () => console.log(`listening on ${server.address().port}`))

  for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => operator.close())
  try {
    await operator.done
  } finally {
    server.close().closeAllConnections()
    await client.close()
  }
}

if (realpathSync(process.argv[1]) === fileURLToPath(import.meta.url)) await main()
