// One client library in a process of its own. It follows a namespace's ConfigMaps, and reports what it sees.
import { once } from 'node:events'
import { importPeer } from '../peers/import.js'

async function prepareKubevigil({ clientOptions, namespace }, tally) {
  const { createClient } = await import('kubevigil')
  const client = await createClient(clientOptions)
  const watches = []
  tally.read = () => ({
    dials: client.transport.status.dials,
    // A watch that the server ends on time is reopened where it was.
    moves: watches
      .flatMap(({ status }) => Object.entries(status.reconnects))
      .reduce((sum, [cause, count]) => sum + (cause === 'ended' ? 0 : count), 0),
  })
  return async (report, options) => {
    const watch = client.watch('configmaps', { namespace, ...options, onError: () => tally.errors++ })
    watches.push(watch)
    let wasStale = true
    watch.onStatus(({ staleSince }) => {
      if (staleSince !== null && !wasStale) tally.alarms++
      wasStale = staleSince !== null
    })
    for await (const { type, object } of watch) report(type, object)
  }
}

async function prepareClientNode({ namespace, restartDelayMs }, tally) {
  const { CoreV1Api, KubeConfig, makeInformer } = await importPeer('@kubernetes/client-node')
  const config = new KubeConfig()
  config.loadFromDefault()
  const api = config.makeApiClient(CoreV1Api)
  return async report => {
    const informer = makeInformer(config, `/api/v1/namespaces/${namespace}/configmaps`, async () => {
      const list = await api.listNamespacedConfigMap({ namespace })
      report('SYNCED')
      return list
    })
    informer.on('add', object => report('ADDED', object))
    informer.on('update', object => report('MODIFIED', object))
    informer.on('delete', object => report('DELETED', object))
    let timer
    const restart = () => {
      tally.errors++
      clearTimeout(timer)
      timer = setTimeout(() => informer.start().catch(restart), restartDelayMs)
    }
    informer.on('error', restart)
    await informer.start().catch(restart)
  }
}

async function prepareFluent({ namespace }, tally) {
  const { K8s, kind } = await importPeer('kubernetes-fluent-client')
  return async report => {
    const watcher = K8s(kind.ConfigMap)
      .InNamespace(namespace)
      .Watch((object, phase) => report(phase, object))
    watcher.events.on('list', () => report('SYNCED')).on('network_error', () => tally.errors++)
    await watcher.start()
  }
}

const libraries = { kubevigil: prepareKubevigil, 'client-node': prepareClientNode, fluent: prepareFluent }

process.on('disconnect', () => process.exit())
const [job] = await once(process, 'message')
const tally = { errors: 0, alarms: 0, lists: 0, events: 0 }
const follow = await libraries[job.library](job, tally)
process.on('message', () => {
  const { user, system } = process.cpuUsage()
  process.send({ tally: { ...tally, ...tally.read?.(), cpuMs: (user + system) / 1000, at: performance.now() } })
})

for (const [index, options] of job.watches.entries()) {
  // One after another, so that a thousand do not storm the server.
  await new Promise(resolve => {
    const report = (type, object) => {
      tally[type === 'SYNCED' ? 'lists' : 'events']++
      if (type === 'SYNCED') resolve()
      if (index === 0) process.send({ type, metadata: object?.metadata })
    }
    void follow(report, options)
  })
}
