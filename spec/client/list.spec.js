import { Readable } from 'node:stream'
import t from 'tap'
import { decodeFrames, decodeList } from '../../lib/core.js'
import { createClient } from '../../lib/index.js'
import { rig } from '../support/rig.js'
import { until } from '../support/until.js'

async function names(objects, into = []) {
  for await (const object of objects) into.push(object.metadata.name)
  return into
}

t.test('a list pages through every namespace given, once', async t => {
  const { server, client } = await rig(t, { pods: ['a', 'b', 'c', 'web/d', 'db/e'] })
  server.faults.fail({ kind: 'list', status: 503 })
  const list = client.list('pods', { namespace: ['default', 'web'], pageSize: 2 })
  t.strictSame(await names(list), ['a', 'b', 'c', 'd'], 'with a retry before the first object')
  await t.rejects(names(list), { code: 'VIGIL_ALREADY_CONSUMED' })
  const objects = []
  for await (const object of client.list('pods', { namespace: 'db' })) objects.push(object)
  t.strictSame(objects, [server.get('pods', 'e', 'db')])
})

t.test('a resource with no list verb is not told to use list()', async t => {
  const reviews = { name: 'reviews', kind: 'Review', namespaced: false, verbs: ['create'] }
  const body = [Buffer.from(JSON.stringify({ kind: 'APIResourceList', resources: [reviews] }))]
  const request = async () => ({ status: 200, headers: {}, body: Readable.from(body) })
  const client = await createClient({ transport: { request } })
  await t.rejects(names(client.list({ apiVersion: 'example.com/v1', kind: 'Review' })), {
    code: 'VIGIL_NOT_WATCHABLE',
    message: /no "list" for it\. Use client\.transport/,
  })
})

t.test('a list follows a custom resource that has moved since discovery was cached', async t => {
  const { server, client } = await rig(t)
  const widgets = { group: 'example.com', resource: 'widgets', kind: 'Widget' }
  server.addResource({ ...widgets, version: 'v1' })
  server.create('widgets', { metadata: { name: 'a' } })
  await client.resolve('widgets')
  server.addResource({ ...widgets, version: 'v2' })
  t.strictSame(await names(client.list('widgets')), ['a'])
  t.equal((await client.resolve('widgets')).apiVersion, 'example.com/v2')
  server.removeResource('widgets')
  await t.rejects(names(client.list('widgets')), { code: 'VIGIL_NOT_FOUND' })
})

for (const [status, code] of [
  [503, 'VIGIL_SERVER'],
  [410, 'VIGIL_LIST_TOO_SLOW'],
]) {
  t.test(`a list that has yielded throws on ${status} and does not restart`, async t => {
    const { server, client } = await rig(t, { pods: ['a', 'b', 'c'] })
    server.faults.fail({ kind: 'page', status })
    const got = []
    await t.rejects(names(client.list('pods', { pageSize: 2 }), got), { code, fatal: true })
    t.strictSame([got, server.counts.list], [['a', 'b'], 1])
  })
}

const interruptions = {
  abort: [({ controller }) => controller.abort(), 'VIGIL_ABORTED'],
  'client.close()': [({ client }) => client.close(), 'VIGIL_CLOSED'],
  'return()': [({ iterator }) => iterator.return(), 'VIGIL_CLOSED'],
}
for (const [how, [interrupt, code]] of Object.entries(interruptions)) {
  t.test(`${how} makes a waiting list throw`, async t => {
    const { server, client } = await rig(t)
    server.faults.stall({ kind: 'list' })
    const controller = new AbortController()
    const iterator = client.list('pods', { signal: controller.signal })[Symbol.asyncIterator]()
    const rejected = t.rejects(iterator.next(), { code })
    await until(() => server.counts.list === 1)
    await interrupt({ controller, client, iterator })
    await rejected
    t.equal(client.status.streams, 0)
  })
}

for (const discovery of ['aggregated', 'legacy']) {
  t.test(`${discovery} discovery resolves what kubectl takes`, async t => {
    const { server, client } = await rig(t, { server: { discovery } })
    const deployment = 'apps/v1 Deployment'
    await Promise.all(Array.from({ length: 20 }, () => client.resolve('pods')))
    t.equal(server.counts.discovery, discovery === 'legacy' ? 2 : 1, 'one shared request, and no /apis for a core name')
    server.addResource({ group: 'example.com', version: 'v1', resource: 'pods', kind: 'Pod' })
    server.addResource({ group: 'example.com', version: 'v1', resource: 'deploys', kind: 'Deploy' })
    const rows = [
      ['po', 'v1 Pod'],
      ['Pod', 'v1 Pod'],
      ['pods.v1.', 'v1 Pod'],
      ['pods.example.com', 'example.com/v1 Pod'],
      ['deploy', 'example.com/v1 Deploy'],
      ['deploy.apps', deployment],
      ['pods.example', 'example.com/v1 Pod'],
      ['deployments.v1.apps', deployment],
      [{ apiVersion: 'apps/v1', kind: 'Deployment' }, deployment],
      [{ group: 'apps', version: 'v1', resource: 'deployments' }, deployment],
      ['/apis/apps/v1/deployments', deployment],
    ]
    for (const [resource, want] of rows) {
      const { apiVersion, kind } = await client.resolve(resource)
      t.equal(`${apiVersion} ${kind}`, want, JSON.stringify(resource))
    }
    for (const unknown of ['deployments.v9.apps', 'pods.exam', { apiVersion: 'no.such/v1', kind: 'X' }]) {
      await t.rejects(client.resolve(unknown), { code: 'VIGIL_UNKNOWN_RESOURCE' })
    }
    server.addResource({ group: 'late.io', version: 'v1', resource: 'gadgets', kind: 'Gadget' })
    t.equal((await client.resolve('gadgets')).kind, 'Gadget', 'a miss refreshes the cache')
  })
}

t.test('paths', async t => {
  const { server, client } = await rig(t, { pods: ['a'] })
  t.strictSame([await names(client.list({ version: 'v1', resource: 'pods' })), server.counts.discovery], [['a'], 0])
  const [pods, nodes] = await Promise.all([client.resolve('pods'), client.resolve('nodes')])
  t.equal(
    pods.path({ namespace: 'web', name: 'a b', subresource: 'status' }),
    '/api/v1/namespaces/web/pods/a%20b/status',
  )
  t.equal(nodes.path({ namespace: 'web', name: 'n' }), '/api/v1/nodes/n')
  for (const parts of [{ name: 'a' }, { namespace: 'a', subresource: 's' }, { namespace: '..' }, { nmae: 'a' }]) {
    t.throws(() => pods.path(parts), { code: 'VIGIL_INVALID_OPTION' })
  }
})

t.test('resolve() outlasts a passing failure, and its result keeps the namespace of a path', async t => {
  const { server, client } = await rig(t, { pods: ['a', 'web/b'] })
  server.faults.fail({ kind: 'discovery', status: 503 })
  t.strictSame(await names(client.list(await client.resolve('/api/v1/namespaces/web/pods'))), ['b'])
  t.strictSame(await names(client.list(await client.resolve('pods'))), ['a', 'b'])
})

t.test('a transport is disposable', async t => {
  const { client } = await rig(t)
  await client.transport[Symbol.asyncDispose]()
  await t.rejects(client.resolve('pods'), { code: 'VIGIL_CLOSED' })
})

t.test('the public decoders', async t => {
  const bytes = text => [Buffer.from(text)]
  const frames = decodeFrames(bytes('{"type":"ADDED","object":{}}\nnonsense\n'))
  t.strictSame((await frames.next()).value, { type: 'ADDED', object: {} })
  await t.rejects(frames.next(), { code: 'VIGIL_BAD_RESPONSE' })
  await t.rejects(decodeFrames(bytes('{"type"')).next(), { code: 'VIGIL_CONNECTION_LOST' })
  const items = decodeList(bytes('{"items":[{"a":1}],"metadata":{"continue":"t"}}'))
  t.strictSame((await items.next()).value, { a: 1 })
  t.match(await items.next(), { done: true, value: { metadata: { continue: 't' } } })
})
