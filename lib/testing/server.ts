import { randomUUID } from 'node:crypto'
import { checkOptions } from './checks.js'
import type { Collection, Item } from './storage/collection.js'
import type { Exchange } from './exchange.js'
import { createFaults, FaultScript } from './faults.js'
import { listen } from './listener.js'
import { Kubelet } from './node/kubelet.js'
import { startRelay } from './relay.js'
import { Replicas } from './replicas.js'
import { route } from './handlers/router.js'
import { definitionIn, isCrd } from './storage/custom.js'
import { Store } from './storage/store.js'
import type { LoggedRequest, ResourceDefinition, StoredObject, TestServer, TestServerOptions } from './types.js'
import { present } from './handlers/views.js'
import { Watches } from './handlers/watches.js'

const maxLoggedRequests = 1000

/** Starts an in-process Kubernetes API server on a free loopback port. */
export async function startTestServer(options: TestServerOptions = {}): Promise<TestServer> {
  checkOptions('startTestServer', options)
  const { documentsIn } = await import('./manifests.js')
  const store = new Store(options)
  const replicas = new Replicas(store)
  const watches = new Watches(store, replicas, options)
  const kubelet = new Kubelet(store)
  const script = new FaultScript()
  const requests: LoggedRequest[] = []
  const checks: LoggedRequest[] = []
  const counts = { discovery: 0, list: 0, page: 0, probe: 0, watch: 0, other: 0 }
  const listener = await listen(options, handle)
  const relay = await startRelay({ port: listener.port })
  const { bookmarkIntervalMs } = options
  const bookmarks = bookmarkIntervalMs && setInterval(() => watches.bookmark(), bookmarkIntervalMs)

  function handle(exchange: Exchange, goAway: () => void): void {
    const { request, isCheck } = exchange
    const log = isCheck ? checks : requests
    if (log.push(request) > maxLoggedRequests) log.shift()
    if (!isCheck) counts[request.kind]++
    if (replicas.suffers(exchange, 'upstream')) return
    const isAuthorized = request.headers.authorization === `Bearer ${server.token}`
    if (!isAuthorized) exchange.refuse({ status: 401, message: 'Unauthorized' })
    else if (!script.intercept(exchange)) void route(exchange, { store, replicas, watches, kubelet, options })
    // A real server also sends GOAWAY with each 401.
    if (!isAuthorized || (script.goAwayOnEveryRequest && !isCheck)) goAway()
  }

  function change<T>(resource: string, act: (collection: Collection) => Item): T & StoredObject {
    const collection = store.collection(resource)
    return present(collection.resource, act(collection)) as T & StoredObject
  }

  async function close(): Promise<void> {
    clearInterval(bookmarks)
    replicas.stop()
    await relay.close()
    await listener.close()
  }

  const server: TestServer = {
    url: `https://127.0.0.1:${relay.port}`,
    ca: listener.ca,
    token: options.token ?? randomUUID(),
    get clientOptions() {
      return { server: server.url, ca: server.ca, token: server.token }
    },
    get kubeconfig() {
      return kubeconfigFor(server)
    },

    create: (resource, object) => change(resource, collection => store.create(collection, object)),
    update: (resource, object) => change(resource, collection => store.update(collection, object)),
    delete: (resource, name, namespace) => change(resource, collection => store.delete(collection, name, namespace)),
    get(resource, name, namespace) {
      const collection = store.collection(resource)
      const item = store.find(collection, name, namespace)
      return item && present(collection.resource, item)
    },
    list(resource, namespace) {
      const collection = store.collection(resource)
      return collection
        .at(store.revision)
        .filter(([, item]) => namespace === undefined || item.metadata.namespace === namespace)
        .map(([, item]) => present(collection.resource, item))
    },

    get resourceVersion() {
      return store.versionOf()
    },
    compact: () => store.compact(),
    bookmark: () => watches.bookmark(),
    snapshot() {
      const restore = store.snapshot()
      return {
        restore() {
          for (const watch of watches.open) watch.stall()
          listener.dropConnections()
          restore()
        },
      }
    },
    addResource(given) {
      const crds = (typeof given === 'string' ? documentsIn(given) : [given]).filter(isCrd)
      if (!crds[0] && typeof given === 'string') throw new TypeError('The YAML holds no CustomResourceDefinition.')
      if (!crds[0]) checkOptions('addResource', given)
      const definitions = crds[0] ? crds.map(definitionIn) : [given as ResourceDefinition]
      for (const definition of definitions) watches.endAll(store.define(definition))
    },
    removeResource(resource) {
      const collection = store.collection(resource)
      for (const { metadata } of collection.items.values()) store.delete(collection, metadata.name, metadata.namespace)
      store.collections.delete(collection)
      watches.endAll(collection)
    },

    container(pod, options = {}) {
      checkOptions('container', options)
      return kubelet.container(pod, options.container, options.namespace)
    },
    onExec: handler => void (kubelet.onExec = handler),
    onPortForward: handler => void (kubelet.onPortForward = handler),

    faults: createFaults({ script, relay, listener, replicas, watches, kubelet }),
    get requests() {
      return [...requests]
    },
    get checks() {
      return [...checks]
    },
    get counts() {
      return { ...counts, connections: relay.connections }
    },
    get openWatches() {
      return [...watches.open].filter(({ exchange }) => !exchange.isCheck).length
    },

    close,
    [Symbol.asyncDispose]: close,
  }
  return server
}

function kubeconfigFor({ url, ca, token }: TestServer): Record<string, unknown> {
  const name = 'test'
  return {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    clusters: [{ name, cluster: { server: url, 'certificate-authority-data': Buffer.from(ca).toString('base64') } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
  }
}
