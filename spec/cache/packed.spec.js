import { Readable } from 'node:stream'
import { isDeepStrictEqual } from 'node:util'
import t from 'tap'
import { Random } from '../../scripts/simulate/random.js'
import { WatchMachine } from '../../lib/index.js'
import { pod, record, rig, take } from '../support/rig.js'
import { until } from '../support/until.js'

const indexes = { image: 'spec.containers.image', port: ['spec', 'containers', 'port'] }
const variants = {
  alone: {},
  'with omitManagedFields': { omitManagedFields: true },
  'with fields': { fields: ['metadata.labels', 'spec.containers'] },
  'with an index function': { indexes: { ...indexes, size: object => String(object.spec.padding.length % 2) } },
  'with a subclass': { machine: class extends WatchMachine {} },
}

function anyPod(random, name) {
  const { metadata } = pod(name, { tier: random.pick(['web', 'db']) })
  const containers = random.several(0, 3, () => ({ image: random.pick(['a', 'é']), port: random.between(1, 2) }))
  return {
    metadata: { ...metadata, managedFields: [{ manager: 'm' }] },
    spec: { containers, padding: 'x'.repeat(random.between(0, 900)) },
  }
}

async function takeUntil(events, isLast) {
  const taken = []
  while (!taken.some(isLast)) taken.push((await events.next()).value)
  return taken
}

for (const [name, options] of Object.entries(variants)) {
  t.test(`${name}: it shows what a plain informer shows, to readers and to prompt and slow subscribers`, async t => {
    const random = new Random(1, 1)
    const { server, client } = await rig(t)
    // Enough objects for pages to be shared, emptied and written again.
    const names = Array.from({ length: 1000 }, (_, index) => `pod-${index}`)
    for (const name of names) server.create('pods', anyPod(random, name))
    const both = [false, true].map(packed => client.informer('pods', { indexes, ...options, packed }))
    const prompt = both.map(record)
    await Promise.all(both.map(informer => informer.synced))
    const slow = both.map(informer => informer[Symbol.asyncIterator]())
    for (const events of slow) await takeUntil(events, event => event.object?.metadata.name === 'pod-300')

    for (let step = 0; step < 1500; step++) {
      const name = random.pick(names)
      if (!server.get('pods', name)) server.create('pods', anyPod(random, name))
      else if (random.chance(0.2)) server.delete('pods', name)
      else server.update('pods', anyPod(random, name))
    }
    server.create('pods', anyPod(random, 'last'))
    const isLast = event => event.object?.metadata.name === 'last'
    await until(() => prompt.every(({ events }) => isLast(events.at(-1))))

    const readsOf = informer => [
      informer.list(),
      informer.list({ labelSelector: 'tier in (db)' }),
      informer.byIndex('image', 'é'),
      informer.byIndex('port', '2'),
      options.indexes ? informer.byIndex('size', '1') : [informer.get('default/last')],
    ]
    t.equal(readsOf(both[0]).filter(objects => objects.length > 0).length, 5)
    const [plain, packed] = [0, 1].map(async side => [
      readsOf(both[side]),
      // Read only now, long after their bytes have been written over.
      prompt[side].events.map(event => ({ ...event })),
      (await takeUntil(slow[side], isLast)).map(event => ({ ...event })),
    ])
    t.ok(isDeepStrictEqual(await packed, await plain))
  })
}

t.test('each read gives an object of its own, which the caller may change', async t => {
  const { client } = await rig(t, { pods: ['a'] })
  const informer = client.informer('pods', { packed: true, namespace: 'default' })
  const [first, second] = [record(informer), record(informer)]
  await Promise.all([first.drain(2), second.drain(2)])
  for (const object of [informer.get('a'), ...informer.list(), first.events[0].object]) object.metadata.name = 'changed'
  t.strictSame(
    [informer.get('a'), first.events[0].object, second.events[0].object].map(object => object.metadata.name),
    ['a', 'changed', 'a'],
  )
})

t.test('label queries, path indexes and unread events decode no more than they give', async t => {
  const { server, client } = await rig(t)
  for (let index = 0; index < 20; index++) {
    server.create('pods', { ...pod(`p${index}`, { n: `${index}` }), spec: { nodeName: `n${index}`, rest: 'marker' } })
  }
  const parses = t.capture(JSON, 'parse', JSON.parse)
  const wholeParses = () => parses().filter(({ args: [text] }) => /^\{.*marker/.test(text)).length
  const informer = client.informer('pods', { packed: true, indexes: { node: 'spec.nodeName' } })
  informer.on('*', event => event.type)
  await informer.synced
  t.equal(wholeParses(), 0)
  t.equal(informer.list({ labelSelector: 'n=3' }).length + informer.byIndex('node', 'n4').length, 2)
  t.equal(wholeParses(), 2)
})

t.test('a relist gives the last state of what has gone, and finds new content under an old version', async t => {
  const { server, client } = await rig(t, { pods: ['kept', 'reused'] })
  const snapshot = server.snapshot()
  const lost = server.update('pods', { ...pod('reused'), spec: { from: 'lost' } })
  const gone = server.create('pods', { ...pod('gone'), spec: { nodeName: 'n1' } })
  const informer = client.informer('pods', { packed: true, onError() {} })
  const seen = record(informer)
  await seen.drain(4)
  server.faults.stallWatches()
  snapshot.restore()
  const reused = server.update('pods', { ...pod('reused'), spec: { from: 'restored' } })
  t.equal(reused.metadata.resourceVersion, lost.metadata.resourceVersion)
  informer.relist()
  t.strictSame(await seen.drain(3), ['MODIFIED reused', 'DELETED? gone', 'SYNCED relist'])
  t.strictSame([seen.events[4].previous, seen.events[4].object, seen.events[5].object], [lost, reused, gone])
})

for (const packed of [false, true]) {
  t.test(`packed ${packed}: it outlives a subclass that holds back the adds`, async t => {
    class NoAdds extends WatchMachine {
      async next() {
        const result = await super.next()
        return result.value?.type === 'ADDED' ? this.next() : result
      }
    }
    const { server, client } = await rig(t, { pods: ['changed', 'deleted', 'missed'] })
    const informer = client.informer('pods', { packed, machine: NoAdds })
    const [prompt, slow] = [record(informer), informer[Symbol.asyncIterator]()]
    await prompt.drain(1)
    for (const n of '12') server.update('pods', pod('changed', { n }))
    server.delete('pods', 'deleted')
    await until(() => prompt.events.at(-1).type === 'DELETED')
    server.faults.stallWatches()
    server.delete('pods', 'missed')
    informer.relist()
    await until(() => prompt.events.at(-1).cause === 'relist')
    t.strictSame(await take(slow, 4), ['SYNCED initial', 'MODIFIED changed', 'DELETED deleted', 'DELETED? missed'])
  })
}

t.test("a subclass's objects may be frozen, and one that is no JSON gets a clear error", async t => {
  const { client } = await rig(t)
  const { freeze } = Object
  const giving = spec =>
    class extends WatchMachine {
      createSource(standard) {
        const metadataOf = name =>
          freeze({ name, uid: name, resourceVersion: '1', labels: freeze({ a: 'long enough to be shared' }) })
        const items = ['a', 'b'].map(name =>
          freeze({ apiVersion: 'v1', kind: 'Pod', metadata: metadataOf(name), spec }),
        )
        return { ...standard, list: () => Readable.from([{ items, resourceVersion: '1' }]) }
      }
    }
  for (const options of [{}, { fields: ['spec'] }, { packed: true }]) {
    const informer = client.informer('pods', { ...options, machine: giving({}) })
    await informer.synced
    t.equal(informer.list().length, 2)
  }
  const informer = client.informer('pods', { packed: true, machine: giving({ size: 1n }), onError() {} })
  await t.rejects(informer.synced, { code: 'VIGIL_INVALID_OPTION', message: /"a".*cannot be written as JSON/ })
})
