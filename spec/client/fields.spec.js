import t from 'tap'
import { WatchMachine } from '../../lib/index.js'
import { line, pod, record, rig, take } from '../support/rig.js'
import { marked, selectFields } from '../support/select.js'
import { until } from '../support/until.js'

const fields = ['spec.nodeName', 'spec.containers.image', ['metadata', 'labels', 'app.example.com/name']]
const fullPod = (name, nodeName = 'n1', more) => ({
  ...pod(name, { 'app.example.com/name': 'shop', tier: 'web' }),
  spec: { nodeName, containers: [{ name: 'a', image: 'one' }, { name: 'b' }], ...more },
})

const variants = {
  pages: {},
  'a streaming list': { streamingList: true },
  'several namespaces': { namespace: ['default', 'web'] },
  'a subclass': { machine: class extends WatchMachine {} },
}
for (const [name, options] of Object.entries(variants)) {
  t.test(`${name}: a watch gives just the fields and the identity, through bookmarks and a 410`, async t => {
    const { server, client } = await rig(t, { server: { streamingLists: 'supported' } })
    const created = server.create('pods', fullPod('a'))
    const seen = record(client.watch('pods', { fields, ...options }))
    await seen.drain(2)
    const { uid, resourceVersion } = created.metadata
    t.strictSame(
      seen.events[0].object,
      marked({
        apiVersion: 'v1',
        kind: 'Pod',
        metadata: { name: 'a', namespace: 'default', uid, resourceVersion, labels: { 'app.example.com/name': 'shop' } },
        spec: { nodeName: 'n1', containers: [{ image: 'one' }, {}] },
      }),
    )
    server.bookmark()
    const updated = server.update('pods', fullPod('a', 'n2'))
    t.strictSame(await seen.drain(1), ['MODIFIED a'])
    t.strictSame(seen.events.at(-1).object, marked(selectFields(updated, fields)))
    server.faults.failWatches({ status: 410, namespace: options.namespace?.[0] })
    t.strictSame(await seen.drain(1), ['SYNCED relist'])
    t.equal(server.counts.list > 0, !options.streamingList)
  })
}

t.test('a list gives the same, and no fields at all leaves the identity', async t => {
  const { server, client } = await rig(t)
  const secret = server.create('secrets', { ...pod('a'), data: { password: 'c2VjcmV0' }, type: 'Opaque' })
  for (const some of [['type'], []]) {
    const listed = []
    for await (const object of client.list('secrets', { fields: some })) listed.push(object)
    t.strictSame(listed, [marked(selectFields(secret, some))])
  }
})

t.test('damage in a skipped part is a coded error, and the watch goes on', async t => {
  const { server, client } = await rig(t)
  const errors = []
  const seen = record(client.watch('pods', { fields, onError: error => errors.push(error) }))
  await seen.drain(1)
  const metadata = '{"name":"bad","namespace":"default","uid":"1","resourceVersion":"9"}'
  server.faults.writeToWatches(`{"type":"ADDED","object":{"metadata":${metadata},"data":{"password":hunter2}}}\n`)
  await until(() => errors.length > 0)
  server.create('pods', pod('good'))
  t.strictSame(await seen.drain(1), ['ADDED good'])
  t.equal(errors[0].code, 'VIGIL_BAD_RESPONSE')
  t.notMatch(errors[0].message, /hunter2/)
})

t.test('a checkpoint passes between a watch with fields and one without', async t => {
  const { server, client } = await rig(t, { pods: ['a'] })
  const watch = client.watch('pods', { fields })
  await take(watch, 1)
  const resumeFrom = watch.checkpoint((await watch.next()).value)
  server.delete('pods', 'a')
  t.strictSame(await take(client.watch('pods', { resumeFrom }), 2), ['SYNCED resume', 'DELETED a'])
})

t.test('what could select nothing is refused at the call', async t => {
  const { client } = await rig(t)
  const paths = [
    '',
    '.spec',
    'spec.',
    'spec..a',
    'spec.containers[0]',
    'spec.*',
    'spec.containers.0.image',
    '{.spec}',
    'a, b',
    'a\\.b',
    [],
    [1],
    1,
    null,
  ]
  const rows = [
    ...paths.map(path => [{ fields: [path] }, /path .* is not valid.*list of keys/]),
    [{ fields: 'spec' }, /"fields".*a list of paths/],
    [{ fields, table: true }, /"table".*Leave out "fields"/],
    [{ fields, metadataOnly: true }, /"spec.nodeName" is left out by "metadataOnly"/],
    [{ fields: ['metadata.managedFields'], omitManagedFields: true }, /left out by "omitManagedFields"/],
    [{ fields: Array(1) }, /is not valid/],
  ]
  for (const [options, message] of rows) {
    for (const method of ['watch', 'list', 'informer']) {
      t.throws(() => client[method]('pods', options), { code: 'VIGIL_INVALID_OPTION', message })
    }
  }
  for (const [options, message] of [
    [{ skipUnchanged: true }, /needs "fields"/],
    [{ fields, indexes: { ip: 'status.podIP' } }, /index needs "status.podIP"/],
    [{ indexes: { ip: 'status..podIP' } }, /"status..podIP" is not valid/],
    [{ indexes: { ip: 1 } }, /"indexes".*functions or paths/],
    [{ indexes: { ip: ['status.podIP'] } }, /one path, not a list/],
    [{ indexes: { ip: 'status.podIP' }, metadataOnly: true }, /left out by "metadataOnly"/],
    [{ fields: [null], packed: true }, /null is not valid/],
    [{ packed: true, transform: Object }, /"packed".*"transform"/],
    [{ packed: true, table: true }, /"packed".*"table"/],
  ]) {
    t.throws(() => client.informer('pods', options), { code: 'VIGIL_INVALID_OPTION', message })
  }
  t.throws(() => client.watch('pods', { packed: true }), /no option "packed"/)
})

t.test('an informer selects by the labels that it keeps, and the server by any', async t => {
  const { server, client } = await rig(t, { pods: ['other'] })
  server.create('pods', fullPod('a'))
  const informer = client.informer('pods', { fields, labelSelector: 'tier=web' })
  await informer.synced
  t.equal(informer.list().length, 1)
  t.equal(informer.list({ labelSelector: 'app.example.com/name=shop' }).length, 1)
  t.throws(() => informer.list({ labelSelector: '!tier' }), {
    code: 'VIGIL_INVALID_OPTION',
    message: 'The label selector needs ["metadata","labels","tier"]. Add it to option "fields".',
  })
})

const forms = { plain: {}, packed: { packed: true }, transformed: { transform: object => ({ ...object, mine: true }) } }
for (const [name, options] of Object.entries(forms)) {
  t.test(`${name}: skipUnchanged leaves out the event, and still moves the cache on`, async t => {
    const { server, client } = await rig(t)
    server.create('pods', fullPod('a'))
    const informer = client.informer('pods', { fields, skipUnchanged: true, namespace: 'default', ...options })
    const seen = record(informer)
    await seen.drain(2)
    const unseen = server.update('pods', fullPod('a', 'n1', { priority: 1 }))
    await informer.seen(unseen)
    t.equal(informer.get('a').metadata.resourceVersion, unseen.metadata.resourceVersion)
    server.update('pods', fullPod('a', 'n2'))
    t.strictSame(await seen.drain(1), ['MODIFIED a'])
    t.match(seen.events.at(-1), { previous: { spec: { nodeName: 'n1' } }, object: { spec: { nodeName: 'n2' } } })
  })
}

for (const packed of [false, true]) {
  t.test(`packed ${packed}: a slow subscriber is spared a change that was undone`, async t => {
    const { server, client } = await rig(t)
    server.create('pods', fullPod('a'))
    const informer = client.informer('pods', { fields, skipUnchanged: true, packed })
    const events = informer[Symbol.asyncIterator]()
    await take(events, 2)
    for (const node of ['n2', 'n1']) server.update('pods', fullPod('a', node))
    await informer.seen(server.create('pods', pod('b')))
    t.equal(line((await events.next()).value), 'ADDED b')
  })
}

t.test('a dotted path also finds a key that holds dots', async t => {
  const { server, client } = await rig(t)
  const secret = crt => ({
    ...pod('a', { 'app.example.com/name': 'shop' }),
    data: { 'tls.crt': crt, 'tls.key': 'a2V5' },
  })
  server.create('secrets', secret('b25l'))
  const indexes = { crt: 'data.tls.crt' }
  const options = { fields: ['data.tls.crt', 'metadata.labels.app.example.com/name'], skipUnchanged: true, indexes }
  const informer = client.informer('secrets', options)
  const seen = record(informer)
  await seen.drain(2)
  server.update('secrets', secret('dHdv'))
  t.strictSame(await seen.drain(1), ['MODIFIED a'])
  t.strictSame(informer.byIndex('crt', 'dHdv')[0].data, { 'tls.crt': 'dHdv' })
  t.equal(informer.list({ labelSelector: 'app.example.com/name=shop' }).length, 1)
  t.throws(() => informer.list({ labelSelector: 'app' }), /needs/)
  await client.informer('secrets', { fields: [Array(64).fill('a').join('.')] }).synced
})
