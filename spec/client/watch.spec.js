import { channel } from 'node:diagnostics_channel'
import t from 'tap'
import { createClient, VigilError, WatchMachine } from '../../lib/index.js'
import { pod, record, rig, take } from '../support/rig.js'
import { until } from '../support/until.js'

const widgets = { group: 'example.com', version: 'v1', resource: 'widgets', kind: 'Widget' }

async function watching(t, setup = {}, options = {}) {
  const { server, client } = await rig(t, { pods: ['kept', 'changed', 'deleted', 'recreated'], ...setup })
  const errors = []
  const watch = client.watch('pods', { pageSize: 3, onError: error => errors.push(error), ...options })
  const seen = record(watch)
  await seen.drain(5)
  return { server, client, watch, seen, errors }
}

function churn(server) {
  server.create('pods', pod('added'))
  server.update('pods', pod('changed', { n: '2' }))
  server.delete('pods', 'deleted')
  server.delete('pods', 'recreated')
  server.create('pods', pod('recreated'))
}

const survivable = {
  'a black hole': [
    faults => faults.blackHole(),
    'VIGIL_CONNECTION_DEAD',
    { client: { ping: { intervalMs: 50, timeoutMs: 1000 } } },
  ],
  'a reset': [faults => faults.reset(), 'VIGIL_CONNECTION_LOST'],
  'a reset over HTTP/1.1': [faults => faults.reset(), 'VIGIL_CONNECTION_LOST', { server: { http1Only: true } }],
  'a cut frame': [faults => faults.cutWatches(), 'VIGIL_CONNECTION_LOST'],
  'an in-stream 429': [faults => faults.failWatches({ status: 429 }), 'VIGIL_THROTTLED'],
  'a 503 in HTML': [
    faults => (faults.fail({ kind: 'watch', status: 503, body: '<h1>No</h1>' }), faults.endWatches()),
    'VIGIL_SERVER',
  ],
  'a clean end': [faults => faults.endWatches()],
  GOAWAY: [faults => (faults.stallWatches(), faults.goAway())],
}
for (const [fault, [inject, code, setup]] of Object.entries(survivable)) {
  t.test(`after ${fault}, every step arrives with no relist`, async t => {
    const { server, seen, errors } = await watching(t, setup)
    inject(server.faults)
    churn(server)
    t.strictSame(await seen.drain(5), [
      'ADDED added',
      'MODIFIED changed',
      'DELETED deleted',
      'DELETED recreated',
      'ADDED recreated',
    ])
    t.strictSame([server.counts.list, errors[0]?.code], [1, code])
  })
}

for (const expiredWatches of ['frame', 'status']) {
  t.test(`410 as a ${expiredWatches} gives one quiet relist and the net changes`, async t => {
    const { server, seen, errors } = await watching(t, { server: { expiredWatches } })
    const { metadata } = server.get('pods', 'deleted')
    server.faults.endWatches()
    churn(server)
    server.compact()
    t.strictSame(await seen.drain(6), [
      'ADDED added',
      'MODIFIED changed',
      'DELETED? recreated',
      'ADDED recreated',
      'DELETED? deleted',
      'SYNCED relist',
    ])
    const { name, namespace, uid, resourceVersion } = metadata
    t.strictSame(seen.events.at(-2).object, {
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name, namespace, uid, resourceVersion },
    })
    t.strictSame([server.counts.list, errors, seen.events[5].initial], [2, [], false])
  })
}

t.test('an etcd restore is found by the probe', async t => {
  const { server, seen, watch } = await watching(t)
  const snapshot = server.snapshot()
  server.create('pods', pod('lost'))
  await seen.drain(1)
  snapshot.restore()
  const again = ['changed', 'deleted', 'kept', 'recreated'].map(name => `MODIFIED ${name}`)
  t.strictSame(await seen.drain(6), [...again, 'DELETED? lost', 'SYNCED relist'])
  t.equal(watch.status.relists.future, 1)
})

t.test('withdrawn rights show, and the version is kept', async t => {
  const { server, seen, watch, errors } = await watching(t)
  const restore = server.faults.fail({
    status: 403,
    message: 'User "sam" cannot watch resource "pods"',
    times: Infinity,
  })
  server.faults.endWatches()
  server.create('pods', pod('late'))
  await until(() => errors.length > 0)
  t.match(errors[0], {
    code: 'VIGIL_FORBIDDEN',
    fatal: false,
    phase: 'watching',
    message: /"sam" cannot watch resource "pods"/,
  })
  t.match(watch.status, { staleSince: Number, lastError: { code: 'VIGIL_FORBIDDEN' } })
  restore()
  t.strictSame([await seen.drain(1), server.counts.list], [['ADDED late'], 1])
})

t.test('a custom resource is followed when it goes, returns and moves', async t => {
  const { server, client } = await rig(t)
  server.addResource(widgets)
  server.create('widgets', pod('a'))
  const watch = client.watch('widgets', { onError() {} })
  const pinned = client.watch('widgets.v1.example.com', { onError() {} })
  const seen = record(watch)
  await Promise.all([seen.drain(2), record(pinned).drain(2)])
  server.removeResource('widgets')
  await until(() => watch.status.lastError?.code === 'VIGIL_NOT_FOUND')
  server.addResource(widgets)
  server.create('widgets', pod('b'))
  t.strictSame(await seen.drain(3), ['DELETED a', 'ADDED b', 'SYNCED relist'])
  await pinned.close()

  const stays = client.watch('widgets.v1.example.com', { onError() {} })
  await record(stays).drain(2)
  server.addResource({ ...widgets, version: 'v2' })
  server.create('widgets', pod('c'))
  t.strictSame(await seen.drain(2), ['ADDED c', 'SYNCED relist'])
  t.equal(seen.events.at(-2).object.apiVersion, 'example.com/v2')
  await until(() => stays.status.lastError?.code === 'VIGIL_NOT_FOUND')
  t.notOk(stays.has('c', 'default'), 'a pinned version is not left')
})

const failedStarts = [
  ['an unknown resource', 'podz', {}, undefined, 'VIGIL_UNKNOWN_RESOURCE', 0],
  ['a bad selector', 'pods', { labelSelector: 'a in' }, undefined, 'VIGIL_BAD_REQUEST', 1],
  ['no right to list', 'pods', {}, { kind: 'list', status: 403 }, 'VIGIL_FORBIDDEN', 1],
  ['no right to watch', 'pods', {}, { kind: 'watch', status: 403 }, 'VIGIL_FORBIDDEN', 1],
  ['405', '/api/v1/pods', {}, { kind: 'watch', status: 405 }, 'VIGIL_NOT_WATCHABLE', 1],
  ['no watch verb', 'componentstatuses', {}, undefined, 'VIGIL_NOT_WATCHABLE', 0],
  ['a lasting 503', 'pods', { startAttempts: 2 }, { kind: 'list', status: 503, times: 9 }, 'VIGIL_SERVER', 2],
  ['a name with no namespace', 'widgets', { name: 'a', startAttempts: Infinity }, undefined, 'VIGIL_INVALID_OPTION', 0],
]
for (const [what, resource, options, fault, code, lists] of failedStarts) {
  t.test(`${what} fails the start`, async t => {
    const { server, client } = await rig(t)
    server.addResource(widgets)
    if (fault) server.faults.fail(fault)
    const errors = []
    const seen = record(client.watch(resource, { ...options, onError: error => errors.push(error) }))
    await seen.finished
    t.type(seen.error, VigilError)
    t.match(seen.error, { code, fatal: true, message: resource })
    t.strictSame([errors.at(-1) === seen.error, server.counts.list, seen.events], [true, lists, []])
  })
}

t.test('startAttempts: Infinity waits for a resource to appear', async t => {
  const { server, client } = await rig(t)
  const watch = client.watch('widgets', { startAttempts: Infinity, onError() {} })
  const seen = record(watch)
  await until(() => watch.status.lastError?.code === 'VIGIL_UNKNOWN_RESOURCE')
  server.addResource(widgets)
  t.strictSame(await seen.drain(1), ['SYNCED initial'])
})

t.test('mistakes are errors at the call', async t => {
  const { server, client } = await rig(t)
  const mistakes = [
    { namespaces: 'a' },
    { namespace: '' },
    { namespace: [] },
    { namespace: ['a', ''] },
    { namespace: '../x' },
    { namespace: null },
    { namespace: 'a,b' },
    { namespace: 'Web' },
    { namespace: 'a?b&c' },
    { namespace: 'a\n' },
    { machine: class {} },
    { name: 'a' },
    { name: '..', namespace: 'a' },
    { pageSize: 0 },
    { idleTimeoutMs: '5' },
    { labelSelector: { a: 'b' } },
    { shard: { index: 2, count: 2 } },
    { startAttempts: 0 },
    { machine: () => ({}) },
    { transform() {} },
    null,
  ]
  for (const options of mistakes)
    t.throws(() => client.watch('pods', options), { code: 'VIGIL_INVALID_OPTION' }, JSON.stringify(options))
  const resources = [
    '',
    'pods/a',
    '/api/v1/namespaces/a/pods/b',
    '/api/v1/pods?x',
    '/apis/../v1/pods',
    { kind: 'Pod' },
    { version: 'v1', resource: '../x' },
    5,
  ]
  for (const resource of resources)
    t.throws(() => client.watch(resource), { code: 'VIGIL_INVALID_OPTION' }, JSON.stringify(resource))
  t.throws(() => client.watch('/api/v1/namespaces/a/pods', { namespace: 'b' }), /already names a namespace/)
  t.throws(() => client.informer('pods', { resumeFrom: {} }), /no option "resumeFrom"/)
  for (const namespace of ['a', ['a']])
    t.throws(() => client.watch('pods', { namespace }).onStatus(5), /takes a function/)
  await t.rejects(createClient({ servr: 'x' }), /no option "servr"/)
  await t.rejects(createClient({ transport: client.transport, token: 'x' }), /no effect beside "transport"/)
  client.watch('pods')
  await client.close()
  t.throws(() => client.watch('pods'), { code: 'VIGIL_CLOSED' })
  t.equal(server.counts.connections, 0, 'and a watch that is not iterated does no I/O')
})

t.test('names and selectors cannot change the request', async t => {
  const { server, client } = await rig(t)
  const text = 'a?watch=1&b,c=d\n#'
  await client
    .watch('pods', { namespace: 'web', name: text, labelSelector: `../${text}` })
    .next()
    .catch(() => {})
  const { namespace, resource, query } = server.requests.at(-1)
  t.strictSame([namespace, resource], ['web', 'pods'])
  t.strictSame(
    { ...query },
    { labelSelector: `../${text}`, fieldSelector: 'metadata.name=a?watch\\=1&b\\,c\\=d\n#', limit: '500' },
  )
})

t.test('leaving a selector is a delete, and has() follows what was delivered', async t => {
  const { server, client } = await rig(t, { pods: ['other'] })
  for (const name of ['a', 'b']) server.create('pods', pod(name, { app: 'web' }))
  const watch = client.watch('pods', { namespace: 'default', labelSelector: 'app=web' })
  await watch.next()
  t.strictSame([watch.has('a'), watch.has('b')], [true, false])
  await take(watch, 2)
  server.update('pods', pod('a', { app: 'db' }))
  t.strictSame([await take(watch, 1), watch.has('a'), watch.has('b', 'default')], [['DELETED a'], false, true])
})

t.test('objects arrive whole unless an option trims them', async t => {
  const { server, client } = await rig(t)
  const make = name =>
    server.create('pods', { metadata: { name, managedFields: [{ manager: 'x' }] }, spec: { managedFields: 1 } })
  const made = [make('a')]
  const all = [{}, { omitManagedFields: true }, { metadataOnly: true }].map(options =>
    record(client.watch('pods', options)),
  )
  await Promise.all(all.map(seen => seen.drain(2)))
  made.push(make('b'))
  await Promise.all(all.map(seen => seen.drain(1)))
  const [whole, trimmed, partial] = all.map(seen => seen.events.flatMap(event => event.object ?? []))
  t.strictSame(whole, made)
  t.strictSame(
    trimmed,
    made.map(({ metadata: { managedFields, ...metadata }, ...rest }) => ({ ...rest, metadata })),
  )
  t.strictSame(
    partial.map(each => [each.kind, each.spec]),
    Array(2).fill(['PartialObjectMetadata', undefined]),
  )
})

for (const [streamingLists, lists] of [
  ['supported', 0],
  ['rejected', 1],
  ['broken', 1],
]) {
  t.test(`a streaming list that is ${streamingLists} syncs`, async t => {
    const { server, seen, errors } = await watching(t, { server: { streamingLists } }, { streamingList: true })
    server.create('pods', pod('live'))
    t.strictSame([await seen.drain(1), errors, server.counts.list], [['ADDED live'], [], lists])
  })
}

t.test('a stalled consumer slows no other watch', async t => {
  const { server, client } = await rig(t)
  const stalled = client.watch('pods')
  const flowing = record(client.watch('pods'))
  await Promise.all([stalled.next(), flowing.drain(1)])
  for (let n = 0; n < 100; n++) {
    server.create('pods', { ...pod(`p${n}`), spec: { filler: 'x'.repeat(200_000) } })
    await flowing.drain(1)
  }
  t.ok(stalled.status.objects < 10, 'it has decoded little')
  t.equal((await take(stalled, 100)).at(-1), 'ADDED p99')
})

t.test('the machine option, a supplied transport, and the diagnostics channel', async t => {
  const { client: owner } = await rig(t, { pods: ['a'] })
  const client = await createClient({ transport: { request: request => owner.transport.request(request) } })
  const published = []
  const listener = message => published.push(message)
  channel('kubevigil:transition').subscribe(listener)
  t.teardown(() => channel('kubevigil:transition').unsubscribe(listener))
  class Mine extends WatchMachine {}
  const watch = client.watch('pods', { namespace: 'default', machine: Mine })
  t.type(watch, Mine)
  t.strictSame(await take(watch, 2), ['ADDED a', 'SYNCED initial'])
  await client.close()
  t.match(published, [{ from: 'listing', to: 'watching', resource: 'pods', namespace: 'default' }, { to: 'stopped' }])
})
