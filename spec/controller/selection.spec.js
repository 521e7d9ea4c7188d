// What a controller's caches select, and what follows when an object is outside that.
import t from 'tap'
import { addFinalizer, controllerReference, electLeader, removeFinalizer } from '../../lib/controller/index.js'
import { WatchMachine } from '../../lib/index.js'
import { until } from '../support/until.js'
import { childOf, isIdle, start, widgetRig } from './support.js'

const widgets = { group: 'example.com', resource: 'widgets', kind: 'Widget' }

for (const packed of [false, true]) {
  t.test(`with fields${packed ? ' and packed' : ''}, owners, finalizers and indexes still work`, async t => {
    const { server, client, addWidget } = await widgetRig(t)
    addWidget('a', { metadata: { name: 'a', finalizers: ['other/one'] }, spec: { size: 1, colour: 'red', rest: 1 } })
    let seen
    const running = start(t, client, {
      packed,
      fields: ['spec.size'],
      indexes: { colour: 'spec.colour' },
      owns: [{ resource: 'pods', fields: [], packed }],
      async reconcile(widget, context) {
        await addFinalizer(context.resource('widgets'), widget, 'mine/one')
        const owned = context.owned('pods')
        if (!owned[0]) await context.resource('pods').create({ ...childOf(widget), spec: { nodeName: 'n' } })
        seen = [widget.spec, owned.map(pod => pod.spec), context.cache('widgets').byIndex('colour', 'red').length]
      },
    })
    await until(() => seen?.[1].length === 1 && isIdle(running))
    t.strictSame(seen, [{ size: 1, colour: 'red' }, [undefined], 1])
    t.strictSame(server.get('widgets', 'a').metadata.finalizers, ['other/one', 'mine/one'])
    t.strictSame([server.list('pods').length, running.errors], [1, []])
    const reads = server.requests.filter(({ method, path }) => method === 'GET' && path.endsWith('/widgets/a'))
    t.strictSame(reads, [], 'the finalizers are in the cache')
  })
}

t.test('of several caches of one resource, the one that keeps most answers, and none that lacks a field', async t => {
  const { server, client, addWidget } = await widgetRig(t)
  addWidget('a')
  server.create('pods', { metadata: { name: 'p' }, spec: { nodeName: 'n', hostname: 'h' } })
  async function read(...forms) {
    let spec
    const running = start(t, client, {
      watches: forms.map(form => ({ resource: 'pods', map: () => undefined, ...form })),
      reconcile: (_, context) => void (spec = context.cache('pods').get('p', 'default').spec),
    })
    await until(() => spec ?? running.errors[0])
    await running.close()
    return spec ?? running.errors[0].message
  }
  const [node, host] = [{ fields: ['spec.nodeName'] }, { fields: ['spec.hostname'] }]
  const both = { nodeName: 'n', hostname: 'h' }
  t.strictSame(await read(node, { fields: ['spec'] }), both)
  t.strictSame(await read({ fields: [] }, { metadataOnly: true }, {}), both)
  t.match(await read(node, host), /caches of pods keep different fields/)
  t.match(await read(node, { metadataOnly: true }), /caches of pods keep different fields/)
})

t.test('a copy of a part of an object, which has lost its mark, erases nothing', async t => {
  const { server, client, addWidget } = await widgetRig(t)
  const metadata = { name: 'a', labels: { kept: 'yes' }, finalizers: ['other/one'] }
  addWidget('a', { metadata, spec: { size: 1, colour: 'red' } })
  const objects = client.resource('widgets')
  const informer = client.informer('widgets', { fields: ['spec.size'] })
  await informer.synced
  const part = informer.get('a', 'default')
  const refusal = { code: 'VIGIL_INVALID_OPTION', message: /option "fields".*Use patch/ }
  await t.rejects(objects.update(structuredClone(part)), refusal)
  await t.rejects(objects.update({ metadata: part.metadata, spec: { size: 2 } }), refusal)
  const running = start(t, client, {
    reconcile: (_, context) => context.resource('widgets').update(structuredClone(part)),
  })
  await until(() => running.errors.length > 0)
  t.match(running.errors[0].cause, refusal)
  await running.close()

  const whole = await addFinalizer(objects, structuredClone(part), 'mine/one')
  t.strictSame(whole.metadata.finalizers, ['other/one', 'mine/one'])
  await objects.update({ ...structuredClone(whole), spec: { size: 2, colour: 'red' } })
  t.match(server.get('widgets', 'a'), { metadata: { labels: { kept: 'yes' } }, spec: { size: 2, colour: 'red' } })
})

t.test("a reconcile's object and children are its own to change, and those of a cache are not", async t => {
  const { server, client, addWidget } = await widgetRig(t)
  server.create('pods', childOf(addWidget('a', { spec: { size: 1 } })))
  let cached
  const running = start(t, client, {
    owns: ['pods'],
    reconcile(widget, context) {
      widget.spec.size = 2
      context.owned('pods')[0].metadata.name = 'changed'
      cached = [context.cache('widgets').get('a', 'default'), context.cache('pods').list()[0]]
    },
  })
  await until(() => cached || running.errors[0])
  t.strictSame([cached[0].spec.size, cached[1].metadata.name.startsWith('child-'), running.errors], [1, true, []])
})

t.test('entries inherit the namespaces alone, and follow them as they come and go', async t => {
  const { server, client, addWidget } = await widgetRig(t)
  const setTeam = (name, team) => ({ metadata: { name, labels: { team } } })
  server.create('namespaces', setTeam('one', 'web'))
  server.create('namespaces', setTeam('two', 'db'))
  const owners = ['one', 'two'].map(namespace =>
    addWidget('a', { metadata: { name: 'a', namespace, labels: { ours: 'yes' } } }),
  )
  server.create('pods', childOf(owners[1], { name: 'p', namespace: 'two' }))
  const [calls, built] = [[], []]
  const running = start(t, client, {
    namespaceSelector: 'team=web',
    labelSelector: 'ours',
    machine: (transport, resource, options) => (built.push(resource), new WatchMachine(transport, resource, options)),
    owns: ['pods'],
    reconcile: ({ metadata }, context) => void calls.push(`${metadata.namespace} ${context.owned('pods').length}`),
  })
  await until(() => calls.length === 1 && isIdle(running))
  const mend = server.faults.fail({ resource: 'pods', namespace: 'two', status: 403, times: Infinity })
  server.update('namespaces', setTeam('two', 'web'))
  await until(() => running.errors.length > 0)
  running.enqueue(owners[0].metadata)
  await until(() => calls.length === 2)
  t.strictSame(calls, ['one 0', 'one 0'], 'a namespace whose children are not listed yet holds up only its own')
  mend()
  await until(() => calls.length >= 3)
  t.strictSame([calls[2], built], ['two 1', ['widgets', 'widgets']])
})

t.test('shards divide the reconciled objects, see all children, and each lead under a Lease of their own', async t => {
  const { server, client, addWidget } = await widgetRig(t)
  for (let index = 0; index < 20; index++) server.create('pods', childOf(addWidget(`w${index}`)))
  const children = [new Map(), new Map()]
  const shards = children.map((counts, index) =>
    start(t, client, {
      shard: { index, count: 2 },
      owns: ['pods'],
      leaderElection: { name: 'lock' },
      reconcile: ({ metadata }, context) => void counts.set(metadata.name, context.owned('pods').length),
    }),
  )
  await until(() => children[0].size + children[1].size >= 20 && shards.every(isIdle))
  t.strictSame([...children[0].values(), ...children[1].values()], Array(20).fill(1))
  t.strictSame(
    server.list('leases').map(({ metadata }) => metadata.name),
    ['lock-0', 'lock-1'],
  )
  const [shard, reconcile] = [{ index: 0, count: 2 }, () => {}]
  t.throws(() => start(t, client, { owns: [{ resource: 'pods', shard }], reconcile }), { message: /own uids/ })
  const leaderElection = electLeader(client, { name: 'other' })
  t.throws(() => start(t, client, { shard, leaderElection, reconcile }), { message: /Lease of its own/ })
  await leaderElection.close()
})

t.test('a mapping reads the indexes, and an unknown index is named', async t => {
  const { server, client, addWidget } = await widgetRig(t)
  for (const name of 'abc') addWidget(name, { spec: { secret: name === 'c' ? 'other' : 'keys' } })
  const calls = []
  const byIndex = (cache, index, value) => cache('widgets').byIndex(index, value)
  const running = start(t, client, {
    indexes: { secret: ({ spec }) => spec.secret },
    watches: [
      {
        resource: 'secrets',
        map: ({ metadata }, { cache }) => byIndex(cache, 'secret', metadata.name).map(each => each.metadata),
      },
      { resource: 'services', map: (_, { cache }) => byIndex(cache, 'service', 'x') },
    ],
    reconcile: ({ metadata }) => void calls.push(metadata.name),
  })
  await until(() => calls.length === 3)
  server.create('secrets', { metadata: { name: 'keys' } })
  server.create('services', { metadata: { name: 'x' } })
  await until(() => calls.length >= 5 && running.errors[0] && isIdle(running))
  t.strictSame(calls.slice(3), ['a', 'b'])
  t.match(running.errors, [{ message: /map\(\) of services.*no.* index "service"/i }])
})

t.test('a child that no entry of owns selects is refused, and others are not', async t => {
  const { server, client, addWidget } = await widgetRig(t)
  addWidget('a')
  let outcomes
  start(t, client, {
    namespace: 'default',
    owns: [{ resource: 'pods', labelSelector: 'app=shop' }],
    async reconcile(widget, context) {
      const [pods, labels] = [context.resource('pods'), { app: 'shop' }]
      outcomes ??= Promise.allSettled([
        pods.create(childOf(widget)),
        pods.apply(childOf(widget, { name: 'applied' }), { fieldManager: 'test' }),
        pods.create(childOf(widget, { name: 'elsewhere', namespace: 'other', labels })),
        pods.create(childOf(widget, { name: 'selected', labels })),
        pods.create({ metadata: { name: 'unowned', namespace: 'default' } }),
        context.resource('services').create(childOf(widget, { name: 'unwatched' })),
      ])
      await outcomes
    },
  })
  await until(() => outcomes)
  const refusals = (await outcomes).map(({ reason }) => reason && /No entry of "owns".*app=shop/.test(reason.message))
  t.strictSame(refusals, [true, true, true, undefined, undefined, undefined])
  t.strictSame(
    server.list('pods').map(({ metadata }) => metadata.name),
    ['selected', 'unowned'],
  )
})

t.test('the delete of a cluster-scoped child wakes its namespaced owner', async t => {
  const { server, client, addWidget } = await widgetRig(t)
  const owner = addWidget('a', { metadata: { name: 'a', namespace: 'web' } })
  server.create('nodes', { metadata: { name: 'n', ownerReferences: [controllerReference(owner)] } })
  const counts = []
  const running = start(t, client, {
    namespace: ['web', 'db'],
    owns: ['nodes'],
    reconcile: (_, context) => void counts.push(context.owned('nodes').length),
  })
  await until(() => counts.length > 0 && isIdle(running))
  server.delete('nodes', 'n')
  await until(() => counts.at(-1) === 0)
  t.strictSame([counts[0], running.errors], [1, []])
})

t.test(
  "an object that leaves the selector with the controller's finalizer is reported, and a deleted one is not",
  async t => {
    const { server, client, addWidget } = await widgetRig(t)
    const labels = { ours: 'yes' }
    addWidget('', { metadata: { name: 'deleted', labels } })
    // An earlier run has added this finalizer.
    addWidget('', { metadata: { name: 'left', labels, finalizers: ['mine/one', 'other/one'] } })
    const running = start(t, client, {
      labelSelector: 'ours',
      async reconcile(widget, context) {
        const change = widget.metadata.deletionTimestamp ? removeFinalizer : addFinalizer
        await change(context.resource('widgets'), widget, 'mine/one')
      },
    })
    await until(() => server.get('widgets', 'deleted').metadata.finalizers && isIdle(running))
    await client.resource('widgets').delete({ namespace: 'default', name: 'deleted' })
    await until(() => !server.get('widgets', 'deleted') && isIdle(running))
    const left = server.get('widgets', 'left')
    server.update('widgets', { ...left, metadata: { ...left.metadata, labels: {} } })
    await until(() => running.errors.length > 0)
    t.strictSame(
      running.errors.map(({ code, key }) => `${code} ${key}`),
      ['VIGIL_FINALIZER_LEFT default/left'],
    )
    t.match(running.errors[0].message, /finalizer mine\/one, so/)
  },
)

for (const form of [{}, { packed: true }, { fields: ['spec'], skipUnchanged: true }, { metadataOnly: true }]) {
  t.test(`when a CRD moves, unchanged objects are in the served version, with ${JSON.stringify(form)}`, async t => {
    const { server, client, addWidget } = await widgetRig(t)
    addWidget('a', { spec: { size: 1 } })
    const versions = []
    const running = start(t, client, {
      ...form,
      async reconcile(widget, context) {
        await context.resource('widgets').patch(widget.metadata, { spec: { size: 1 } })
        versions.push(controllerReference(widget).apiVersion)
      },
    })
    await until(() => versions.length > 0 && isIdle(running))
    server.addResource({ ...widgets, version: 'v2' })
    await until(() => versions.length > 1)
    t.strictSame([versions[0], versions.at(-1)], ['example.com/v1', 'example.com/v2'])
  })
}
