import { controller, controllerReference } from '../../lib/controller/index.js'
import { createClient, createTransport } from '../../lib/index.js'
import { rig } from '../support/rig.js'

/** A server with the custom resource `widgets`, and a client of it. */
export async function widgetRig(t, options) {
  const { server, client } = await rig(t, options)
  server.addResource({ group: 'example.com', version: 'v1', resource: 'widgets', kind: 'Widget' })
  const addWidget = (name, rest) => server.create('widgets', { metadata: { name }, ...rest })
  return { server, client, addWidget }
}

/** A second client, whose requests go through `intercept(request, send)`. */
export async function interceptedClient(t, server, intercept) {
  const inner = createTransport({ ...server.clientOptions, ping: { timeoutMs: 60_000 } })
  const request = each => intercept(each, (changed = each) => inner.request(changed))
  const client = await createClient({ transport: { request, close: () => inner.close() } })
  t.teardown(() => client.close())
  return client
}

/** A controller that closes with the test, and keeps what `onError` is told in `errors`. */
export function start(t, client, { of = 'widgets', ...options }) {
  const errors = []
  const running = controller(client, of, { onError: error => errors.push(error), ...options })
  t.teardown(() => running.close())
  return Object.assign(running, { errors })
}

export const childOf = (owner, metadata = { generateName: 'child-' }) => ({
  metadata: { namespace: 'default', ownerReferences: [controllerReference(owner)], ...metadata },
})

export function gate() {
  let open
  return Object.assign(new Promise(resolve => (open = resolve)), { open })
}

export const aborted = signal => new Promise(resolve => signal.addEventListener('abort', resolve))

export const isIdle = ({ status }) =>
  status.phase === 'running' && status.queued + status.active.length + status.awaitingWrites === 0
