import t from 'tap'
import { createClient, WatchMachine } from '../../lib/index.js'
import { startCluster } from '../../scripts/cluster/cluster.js'
import { marked, selectFields } from '../support/select.js'
import { until } from '../support/until.js'

const cluster = await startCluster()
const client = await createClient(cluster.clientOptions)
t.teardown(async () => {
  await client.close()
  await cluster.close()
})
const { admin } = cluster

/** A namespace with some ConfigMaps. */
async function fill(namespace, names) {
  const path = `/api/v1/namespaces/${namespace}/configmaps`
  const create = (name, labels) => admin.create(path, { metadata: { name, labels }, data: { owner: 'ada' } })
  await admin.createNamespace(namespace)
  for (const name of names) await create(name)
  return {
    namespace,
    create,
    change: (name, data) => admin.patch(`${path}/${name}`, { data }),
    remove: name => admin.delete(`${path}/${name}`),
  }
}

const lineOf = ({ type, object }) => (object ? `${type} ${object.metadata.name}` : type)
const namesOf = objects => objects.map(object => object.metadata.name).sort()

/** The events up to and including the next one that is `last`. */
async function readTo(watch, last) {
  const events = []
  do events.push((await watch.next()).value)
  while (lineOf(events.at(-1)) !== last)
  return events
}

function open(t, resource, options, through = client) {
  const watch = through.watch(resource, options)
  t.teardown(() => watch.close())
  return watch
}

t.test('an informer keeps its cache and indexes, and gives a late subscriber the contents', async t => {
  const { namespace, create, change, remove } = await fill('informer', ['a', 'b'])
  const informer = client.informer('configmaps', { namespace, indexes: { owner: object => object.data.owner } })
  t.teardown(() => informer.close())
  await informer.synced
  const events = []
  informer.on('*', event => events.push(event))
  await create('c', { tier: 'web' })
  await change('a', { owner: 'grace' })
  await remove('b')
  await until(() => events.at(-1)?.type === 'DELETED')
  t.strictSame(events.map(lineOf), ['ADDED a', 'ADDED b', 'SYNCED', 'ADDED c', 'MODIFIED a', 'DELETED b'])
  t.has(events[4], { previous: { data: { owner: 'ada' } }, object: { data: { owner: 'grace' } } })
  t.strictSame(namesOf(informer.list({ labelSelector: 'tier in (web, db)' })), ['c'])
  t.strictSame([namesOf(informer.byIndex('owner', 'ada')), namesOf(informer.byIndex('owner', 'grace'))], [['c'], ['a']])
  t.has(informer.get('c'), { apiVersion: 'v1', kind: 'ConfigMap' })
})

t.test('several namespaces are one watch, with rights in only those', async t => {
  const [red, blue] = [await fill('red', ['r1']), await fill('blue', ['b1']), await fill('green', ['g1'])]
  for (const namespace of ['red', 'blue']) await admin.grant({ user: 'user', namespace, resources: ['configmaps'] })
  const limited = await createClient({ ...cluster.clientOptions, token: cluster.tokens.user })
  t.teardown(() => limited.close())
  const mayList = { path: '/api/v1/namespaces/blue/configmaps' }
  await until(async () => (await (await limited.transport.request(mayList)).text()).includes('b1'), 'the grants hold')

  const watch = open(t, 'configmaps', { namespace: ['red', 'blue'] }, limited)
  t.strictSame((await readTo(watch, 'SYNCED')).map(lineOf).sort(), ['ADDED b1', 'ADDED r1', 'SYNCED'])
  await red.create('r2')
  t.equal((await readTo(watch, 'ADDED r2')).length, 1)
  await blue.remove('b1')
  t.equal((await readTo(watch, 'DELETED b1')).length, 1)
  t.has(watch.status, { objects: 2, namespaces: { red: { objects: 2 }, blue: { objects: 0 } } })

  const refused = namespace => readTo(open(t, 'configmaps', { namespace }, limited), 'SYNCED')
  await t.rejects(refused(undefined), { code: 'VIGIL_FORBIDDEN' })
  await t.rejects(refused(['red', 'green']), { code: 'VIGIL_FORBIDDEN', message: /in namespace "green"/ })
})

t.test('shards are disjoint, and together they are the whole', async t => {
  const names = Array.from({ length: 90 }, (_, index) => `object-${index}`)
  const { namespace, create } = await fill('shards', names.slice(0, 60))
  const shards = [0, 1, 2].map(index => client.informer('configmaps', { namespace, shard: { index, count: 3 } }))
  for (const shard of shards) t.teardown(() => shard.close())
  await Promise.all(shards.map(shard => shard.synced))
  for (const name of names.slice(60)) await create(name)
  const union = () => namesOf(shards.flatMap(shard => shard.list()))
  await until(() => new Set(union()).size === names.length)
  t.strictSame(union(), names.toSorted())
  t.equal(shards.filter(shard => shard.list().length > 0).length, 3)
})

const forms = [
  ['objects are whole by default', {}, { data: true, managedFields: true }],
  ['metadataOnly leaves out the body', { metadataOnly: true }, { data: false, managedFields: true }],
  ['omitManagedFields leaves out only those', { omitManagedFields: true }, { data: true, managedFields: false }],
  ['the two combine', { metadataOnly: true, omitManagedFields: true }, { data: false, managedFields: false }],
]
for (const [index, [claim, options, expected]] of forms.entries()) {
  t.test(`${claim}, listed and live`, async t => {
    const { namespace, change } = await fill(`form-${index}`, ['a'])
    const watch = open(t, 'configmaps', { namespace, ...options })
    const [listed] = await readTo(watch, 'SYNCED')
    await change('a', { owner: 'grace' })
    const [live] = await readTo(watch, 'MODIFIED a')
    for (const { object } of [listed, live]) {
      t.strictSame({ data: 'data' in object, managedFields: 'managedFields' in object.metadata }, expected)
    }
    t.equal(listed.object.kind, live.object.kind)
  })
}

t.test('waitFor resolves on a condition and on a deletion, and times out', async t => {
  const { namespace, change, remove } = await fill('wait', ['a'])
  const target = { namespace, name: 'a' }
  const owners = []
  const handedOver = client.waitFor(
    'configmaps',
    target,
    ({ data }) => owners.push(data.owner) && data.owner === 'grace',
  )
  await until(() => owners.length > 0)
  await change('a', { owner: 'grace' })
  t.has(await handedOver, { data: { owner: 'grace' } })
  await t.rejects(client.waitFor('configmaps', { ...target, timeoutMs: 200 }, 'deleted'), { code: 'VIGIL_TIMEOUT' })

  const phases = []
  const gone = client.waitFor('configmaps', { ...target, onTransition: ({ to }) => phases.push(to) }, 'deleted')
  await until(() => phases.includes('watching'))
  await remove('a')
  await t.resolves(gone)
})

t.test("resources go by kubectl's names, also one defined after discovery was read", async t => {
  await client.resolve('pods')
  await admin.createCrd({ group: 'example.com', kind: 'Widget' })
  await admin.patchCrd('widgets.example.com', { spec: { names: { shortNames: ['wd'] } } })
  await until(async () => (await admin.get('/apis/example.com/v1')).resources[0].shortNames, 'the short name is served')
  await until(() => client.resolve('wd').catch(() => false), 'discovery has the short name')
  const widget = { apiVersion: 'example.com/v1', kind: 'Widget', namespaced: true }
  const deployment = { apiVersion: 'apps/v1', kind: 'Deployment', namespaced: true }
  const rows = [
    ...['widgets', 'widget', 'Widget', 'widgets.example.com', 'widgets.v1.example.com'].map(name => [name, widget]),
    ...['deploy', 'deployments.apps', 'deployment.v1.apps'].map(name => [name, deployment]),
    [{ apiVersion: 'example.com/v1', kind: 'Widget' }, widget],
    ...['storageclasses.stor', 'sc.s'].map(name => [name, { apiVersion: 'storage.k8s.io/v1', kind: 'StorageClass' }]),
    ['no', { apiVersion: 'v1', kind: 'Node', namespaced: false }],
    ['events', { apiVersion: 'v1', kind: 'Event' }],
    ['events.events.k8s.io', { apiVersion: 'events.k8s.io/v1', kind: 'Event' }],
  ]
  for (const [name, expected] of rows) t.has(await client.resolve(name), expected, JSON.stringify(name))
  await t.rejects(client.resolve('gadgets'), { code: 'VIGIL_UNKNOWN_RESOURCE' })

  const { apiVersion, kind } = widget
  await admin.create('/apis/example.com/v1/namespaces/default/widgets', { apiVersion, kind, metadata: { name: 'w' } })
  t.strictSame((await readTo(open(t, 'wd'), 'SYNCED')).map(lineOf), ['ADDED w', 'SYNCED'])
})

t.test('a watch of componentstatuses fails at once, and says what to do', async t => {
  const expected = { code: 'VIGIL_NOT_WATCHABLE', fatal: true, message: /Poll it/ }
  await t.rejects(open(t, 'componentstatuses').next(), expected)
})

t.test('streamingList gives the same events, whether or not this server can stream', async t => {
  const { namespace, create } = await fill('streaming', ['a', 'b'])
  const requests = []
  class Recorder extends WatchMachine {
    buildRequest(draft, purpose) {
      if (purpose === 'list') requests.push(draft.query.sendInitialEvents ? 'stream' : 'page')
      return draft
    }
  }
  const errors = []
  const watch = open(t, 'configmaps', {
    namespace,
    streamingList: true,
    machine: Recorder,
    onError: error => errors.push(error),
  })
  t.strictSame((await readTo(watch, 'SYNCED')).map(lineOf), ['ADDED a', 'ADDED b', 'SYNCED'])
  await create('c')
  t.equal((await readTo(watch, 'ADDED c')).length, 1)
  t.strictSame(errors, [])

  // It depends on the release, its feature gates and its etcd. The default pairing cannot.
  const query = { watch: 1, sendInitialEvents: true, resourceVersionMatch: 'NotOlderThan', allowWatchBookmarks: true }
  const path = `/api/v1/namespaces/${namespace}/configmaps`
  const answer = await (await client.transport.request({ path, query: { ...query, timeoutSeconds: 1 } })).text()
  const canStream = answer.includes('initial-events-end')
  t.strictSame(requests, canStream ? ['stream'] : ['stream', 'page'], canStream ? 'it streamed' : 'it fell back')
})

t.test('an informer may start the moment that its CRD is Established', async t => {
  const crds = 'customresourcedefinitions'
  const versions = [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }]
  const isEstablished = crd =>
    crd.status?.conditions?.some(each => each.type === 'Established' && each.status === 'True')
  const follow = async ({ group, names: { plural, kind } }, name) => {
    await client.waitFor(crds, { name }, isEstablished)
    const informers = [{ apiVersion: `${group}/v1`, kind }, plural, name].map(each =>
      client.informer(each, { onError() {} }),
    )
    const outcomes = await Promise.allSettled(informers.map(informer => informer.synced))
    await Promise.all(informers.map(informer => informer.close()))
    return outcomes.flatMap(({ reason }) => reason?.message ?? [])
  }
  // Discovery lags most while further definitions arrive, so no creation waits for the informers before it.
  const following = []
  for (let index = 0; index < 30; index++) {
    const [plural, group] = [`parts${index}`, `g${index % 10}.example.org`]
    const name = `${plural}.${group}`
    const spec = { group, scope: 'Cluster', names: { plural, kind: `Part${index}` }, versions }
    following.push(follow(spec, name))
    await admin.create(`/apis/apiextensions.k8s.io/v1/${crds}`, { metadata: { name }, spec })
  }
  t.strictSame((await Promise.all(following)).flat(), [])
})

await admin.createCrd({ group: 'fields.example.com', kind: 'Part' })
for (const [resource, base, content] of [
  ['configmaps', '/api/v1', { data: { owner: 'é "ada"', other: '<x>' } }],
  [
    'parts',
    '/apis/fields.example.com/v1',
    { apiVersion: 'fields.example.com/v1', kind: 'Part', data: { owner: [[{}]], n: 1 } },
  ],
]) {
  t.test(`${resource}: fields and packed informers hold what the server has, by pages and by events`, async t => {
    const namespace = `kept-${resource}`
    const path = `${base}/namespaces/${namespace}/${resource}`
    await admin.createNamespace(namespace)
    // Large enough for the server to compress its pages.
    const annotations = { padding: 'x'.repeat(60_000) }
    for (const name of 'abcdefg')
      await admin.create(path, { ...content, metadata: { name, annotations, labels: { name } } })
    const fields = ['data.owner', 'metadata.labels']
    const informers = [
      { fields },
      { packed: true },
      { fields, packed: true },
      { packed: true, omitManagedFields: true },
    ].map(options => ({ options, informer: client.informer(resource, { namespace, pageSize: 3, ...options }) }))
    await Promise.all(informers.map(({ informer }) => informer.synced))
    await admin.delete(`${path}/a`)
    const last = await admin.patch(`${path}/b`, { data: { owner: 'grace' } })
    const stored = await Promise.all([...'bcdefg'].map(name => admin.get(`${path}/${name}`)))
    for (const { options, informer } of informers) {
      await informer.seen(last)
      const wanted = structuredClone(stored).map(object =>
        options.fields ? marked(selectFields(object, fields)) : object,
      )
      if (options.omitManagedFields) for (const { metadata } of wanted) delete metadata.managedFields
      t.strictSame(informer.list({ labelSelector: 'name' }), wanted, JSON.stringify(options))
      await informer.close()
    }
  })
}
