import t from 'tap'
import { createFetchTransport } from '../../lib/core.js'
import { systemClock } from '../../lib/api/clock.js'
import { resourceClient } from '../../lib/resource/writes.js'
import { rig } from '../support/rig.js'

const object = { metadata: { namespace: 'default', name: 'a' } }
const path = '/api/v1/namespaces/default/configmaps'
/** Backoff takes no time on it, and the deadline never comes. */
const eager = {
  ...systemClock,
  setTimer: (callback, delayMs) => (delayMs < 20_000 ? systemClock.setTimer(callback, 0) : () => {}),
}

t.test('a 429 in plain text is retried', async t => {
  const { server, client } = await rig(t)
  server.faults.fail({ kind: 'other', status: 429, body: 'Too many requests', retryAfterSeconds: 1, times: 7 })
  await resourceClient(client.transport, path, new AbortController().signal, eager).create(object)
  t.strictSame([server.counts.other, server.list('configmaps').length], [8, 1])
})

t.test('a write that found no connection was not applied', async t => {
  const { server, client } = await rig(t)
  server.faults.refuse()
  for (const transport of [client.transport, createFetchTransport({ server: server.url })]) {
    // Discovery is answered here, so that it is the write that meets the failure.
    const resources = [{ name: 'configmaps', kind: 'ConfigMap', namespaced: true }]
    const discovery = () => ({ status: 200, headers: {}, body: new Response(JSON.stringify({ resources })).body })
    const request = async given => (given.method === 'POST' ? transport.request(given) : discovery())
    const configMaps = resourceClient({ request }, path, new AbortController().signal, eager)
    await t.rejects(configMaps.create(object), { code: 'VIGIL_CONNECT', mayHaveApplied: false })
  }
})
