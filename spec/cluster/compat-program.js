// A program written for client-node. Its second argument says where Watch, ListWatch and makeInformer come from.
import { createInterface } from 'node:readline'
import { importPeer } from '../../scripts/peers/import.js'

const [peer, library, namespace] = process.argv.slice(2)
const k8s = await importPeer(peer)
const { ADD, CHANGE, CONNECT, DELETE, ERROR, ListWatch, makeInformer, UPDATE, Watch } =
  library === peer ? k8s : await import(library)

function configFor(context) {
  const config = new k8s.KubeConfig()
  config.loadFromDefault()
  config.setCurrentContext(context)
  return config
}
const config = configFor('token')
const api = config.makeApiClient(k8s.CoreV1Api)
const path = `/api/v1/namespaces/${namespace}/configmaps`
const say = (topic, ...words) => console.log(`${topic}: ${words.join(' ')}`)
const describeError = error => String(error && (error.statusCode ?? error.name))
const describe = ({ metadata, kind, constructor }) =>
  `${metadata.name} ${metadata.resourceVersion} ${kind} ${constructor.name} ${typeof metadata.creationTimestamp}`

function watch(topic, query, { at = path, context } = {}) {
  return new Watch(context ? configFor(context) : config).watch(
    at,
    query,
    (type, object, frame) => say(topic, type, object.code ?? describe(object), Object.keys(frame)),
    error => say(topic, 'done', describeError(error)),
  )
}

function follow(topic, informer) {
  for (const verb of [ADD, UPDATE, DELETE]) informer.on(verb, object => say(topic, verb, describe(object)))
  informer.on(ERROR, error => say(`${topic} errors`, describeError(error)))
  return informer
}

function report(topic, informer) {
  say(
    topic,
    informer
      .list(namespace)
      .map(({ metadata }) => `${metadata.name}@${metadata.resourceVersion}`)
      .sort(),
  )
}

const listAll = () => api.listNamespacedConfigMap({ namespace })
const informer = follow('informer', makeInformer(config, path, listAll))
informer.on(CHANGE, object => say('changes', object.metadata.name))
informer.on(CONNECT, () => say('connects', informer.list().length))

// It is never stopped until the end, and has the restart handler that client-node's README shows.
const restarting = makeInformer(config, path, listAll)
let restart
const restartLater = () => (restart = setTimeout(() => restarting.start(), 500))
restarting.on(ERROR, restartLater)
restarting.on(ADD, object => say('restarting', object.metadata.name))
restarting.on(ADD, object => object.metadata.name === 'last' && report('restarting cache', restarting))

let selected, live, oldVersion
const commands = {
  async begin() {
    await Promise.all([informer.start(), restarting.start()])
    oldVersion = informer.latestResourceVersion()
    const fieldSelector = 'metadata.name=changed'
    const listOne = () => api.listNamespacedConfigMap({ namespace, fieldSelector })
    selected = follow('selected', new ListWatch(path, new Watch(config), listOne, true, undefined, fieldSelector))
    live = await watch('live', { resourceVersion: oldVersion })
    await watch('missing', {}, { at: '/api/v1/nothings' })
    await watch('bad selector', { labelSelector: '=' })
    await watch('forbidden', {}, { at: '/api/v1/secrets', context: 'certificate' })
    const query = { resourceVersion: '0', fieldSelector: 'metadata.name=kept', timeoutSeconds: 1 }
    for (const context of ['token', 'certificate', 'plugin']) await watch(context, query, { context })
  },
  report() {
    report('cache', informer)
    say('cache', informer.get('kept', namespace).metadata.uid, informer.get('kept'), informer.latestResourceVersion())
  },
  async abort() {
    live.abort()
    await selected.stop()
  },
  stop: () => informer.stop(),
  start: () => informer.start(),
  expired: () => watch('expired', { resourceVersion: oldVersion }),
}

for await (const line of createInterface(process.stdin)) {
  await commands[line.split(' ')[0]]()
  say('finished', line)
}
restarting.off(ERROR, restartLater)
clearTimeout(restart)
await Promise.all([informer.stop(), restarting.stop()])
