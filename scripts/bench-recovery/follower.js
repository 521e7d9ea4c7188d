// One client library in a process of its own. It follows each namespace it is sent, and reports what it sees.
import { importPeer } from '../peers/import.js'

async function followWithKubevigil({ clientOptions, namespace }, report) {
  const { createClient } = await import('kubevigil')
  const client = await createClient(clientOptions)
  const consume = async () => {
    for await (const { type, object } of client.watch('configmaps', { namespace, onError() {} })) report(type, object)
  }
  void consume()
  return () => client.close()
}

async function followWithClientNode({ clientOptions, namespace }, report, restartDelayMs) {
  const { CoreV1Api, KubeConfig, makeInformer } = await importPeer('@kubernetes/client-node')
  const { server, ca, token } = clientOptions
  const config = new KubeConfig()
  config.loadFromClusterAndUser({ name: 'c', server, caData: Buffer.from(ca).toString('base64') }, { name: 'u', token })
  const api = config.makeApiClient(CoreV1Api)
  const informer = makeInformer(config, `/api/v1/namespaces/${namespace}/configmaps`, async () => {
    const list = await api.listNamespacedConfigMap({ namespace })
    report('SYNCED')
    return list
  })
  informer.on('add', object => report('ADDED', object))
  informer.on('update', object => report('MODIFIED', object))
  informer.on('delete', object => report('DELETED', object))
  let timer
  let stopped = false
  const restart = () => {
    clearTimeout(timer)
    if (!stopped) timer = setTimeout(() => informer.start().catch(restart), restartDelayMs)
  }
  informer.on('error', restart)
  await informer.start()
  return () => {
    stopped = true
    clearTimeout(timer)
    return informer.stop()
  }
}

const [library, restartDelayMs] = process.argv.slice(2)
const follow = library === 'kubevigil' ? followWithKubevigil : followWithClientNode
const stops = new Map()

process.on('disconnect', () => process.exit())
process.on('message', async ({ namespace, clientOptions }) => {
  if (!clientOptions) return (await stops.get(namespace))()
  const report = (type, object) => process.send({ namespace, type, metadata: object?.metadata })
  stops.set(namespace, follow({ clientOptions, namespace }, report, Number(restartDelayMs)))
})
