import { ListWatch, Watch } from '../../lib/compat/index.js'
import { startTestServer } from '../../lib/testing/index.js'

export const path = '/api/v1/namespaces/default/configmaps'

/** Behaves as client-node's `KubeConfig` does, in the little that is used of it. */
export function configFor(server) {
  const cluster = { server: server.url }
  return {
    getCurrentCluster: () => cluster,
    async applyToHTTPSOptions(options) {
      options.ca = Buffer.from(server.ca)
      options.headers.Authorization = `Bearer ${server.token}`
    },
  }
}

export async function serve(t, names = ['a'], options = {}) {
  const server = await startTestServer(options)
  t.teardown(() => server.close())
  const create = (name, metadata) => server.create('configmaps', { metadata: { name, ...metadata } })
  const change = name => server.update('configmaps', { metadata: { name }, data: { at: server.resourceVersion } })
  const remove = name => server.delete('configmaps', name)
  const snapshot = () => ({ metadata: { resourceVersion: server.resourceVersion }, items: server.list('configmaps') })
  for (const name of names) create(name)
  return { server, config: configFor(server), create, change, remove, snapshot }
}

/** An informer that has not started. `log` has a line for each object event, and `all` for every verb. */
export function inform(t, { config, snapshot }, { listFn, watch = new Watch(config), options, at = path } = {}) {
  const seen = { log: [], all: [], errors: [], lists: 0 }
  const counted = async () => {
    seen.lists++
    return (listFn ?? snapshot)()
  }
  const informer = new ListWatch(at, watch, counted, false, undefined, undefined, options)
  t.teardown(() => informer.stop())
  for (const verb of ['add', 'update', 'delete']) {
    informer.on(verb, object => seen.log.push(`${verb} ${object.metadata.name}`))
  }
  for (const verb of ['add', 'update', 'delete', 'connect', 'error']) informer.on(verb, () => seen.all.push(verb))
  informer.on('error', error => seen.errors.push(error))
  return Object.assign(seen, { informer })
}

/** A stand-in for `Watch`, as users' tests have. `calls` lets a test play the server. */
export function scriptedWatch() {
  const calls = []
  return {
    calls,
    live: () => calls.filter(call => !call.controller.signal.aborted),
    async watch(path, query, send, done) {
      const controller = new AbortController()
      calls.push({ path, query, send, done, controller })
      return controller
    },
  }
}

export function collectWarnings(t) {
  const warnings = []
  t.capture(process, 'emitWarning', warning => void warnings.push(warning))
  return warnings
}
