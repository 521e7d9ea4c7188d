import { setImmediate as settle } from 'node:timers/promises'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import t from 'tap'
import { SharingDecoder } from '../../lib/cache/sharing/decoder.js'
import { Model } from '../../lib/cache/sharing/model.js'
import { generationMs, PartTable } from '../../lib/cache/sharing/table.js'
import { WatchMachine } from '../../lib/index.js'
import { branchesOf } from '../support/branches.js'
import { FakeClock } from '../support/fake-clock.js'
import { record, rig } from '../support/rig.js'
import { until } from '../support/until.js'

setFlagsFromString('--expose-gc')
const gc = runInNewContext('gc')
const heapUsed = () => (gc(), process.memoryUsage().heapUsed)

const replica = name => ({
  metadata: { name, namespace: 'default', labels: { app: 'storefront' }, managedFields: [{ manager: 'kubelet' }] },
  spec: { containers: [{ image: 'storefront:1', ports: [{ containerPort: 80 }] }], securityContext: {} },
})

async function replicas(t, resource = 'pods') {
  const { server, client } = await rig(t)
  for (const name of ['a', 'b']) server.create(resource, replica(name))
  const synced = async (options, of = resource) => {
    const informer = client.informer(of, { namespace: 'default', ...options })
    await informer.synced
    return informer
  }
  return { server, client, synced }
}

function tableOf(...settings) {
  const clock = new FakeClock()
  const table = new PartTable(...settings)
  const leave = table.join(clock)
  const decoder = new SharingDecoder(table, 'things', 'parts')
  const partOf = part => decoder.decode(JSON.stringify({ part }), false).part
  // It takes two sights, and neighbours share with no table.
  const entered = part => [part, null, part].map(partOf)[2]
  return { clock, table, leave, partOf, entered }
}

for (const options of [
  {},
  { streamingList: true },
  { omitManagedFields: true },
  { metadataOnly: true },
  { table: true, omitManagedFields: true },
  { fields: ['metadata.labels', 'spec'] },
  { namespace: ['default', 'other'] },
]) {
  t.test(`with ${JSON.stringify(options)}, listed and live objects share equal parts, and are frozen`, async t => {
    const { server, synced } = await replicas(t)
    const informer = await synced(options)
    const recording = record(informer)
    await recording.drain(3)
    server.create('pods', replica('c'))
    server.update('pods', { ...replica('a'), status: { phase: 'Running' } })
    server.delete('pods', 'b')
    await recording.drain(3)

    const objects = recording.events.flatMap(({ object, previous }) => [object, previous].filter(Boolean))
    t.equal(objects.length, 6)
    const labels = objects.map(object => object.metadata.labels)
    t.equal(labels[0], labels[1])
    t.ok(new Set(labels).size <= 2, 'a part is built once more as it enters the table')
    t.strictSame([...objects, ...informer.list()].flatMap(branchesOf).filter(Object.isExtensible), [])
    t.throws(() => (informer.get('default/a').metadata.labels.app = 'other'), TypeError)
  })
}

t.test("a client's informers share with each other, and its watches, lists and packed reads with nobody", async t => {
  const { client, synced } = await replicas(t)
  const [first, second, packed] = await Promise.all([synced(), synced(), synced({ packed: true })])
  t.equal(first.get('a').spec, second.get('b').spec)

  const own = packed.list()
  for await (const object of client.list('pods')) own.push(object)
  for await (const event of client.watch('pods', { fields: ['spec'] })) {
    if (event.type === 'SYNCED') break
    own.push(event.object)
  }
  const branches = own.flatMap(branchesOf)
  t.strictSame([own.length, new Set(branches).size], [6, branches.length])
  t.strictSame(branches.filter(Object.isFrozen), [])
})

for (const options of [{ transform: object => object }, { machine: class extends WatchMachine {} }]) {
  t.test(`with ${Object.keys(options)}, each object is its own, and only strings are shared`, async t => {
    const { server, synced } = await replicas(t)
    await synced()
    const branches = (await synced(options)).list().flatMap(branchesOf)
    t.ok(branches.length > 10)
    t.equal(new Set(branches.filter(Object.isExtensible)).size, branches.length)

    const text = 'x'.repeat(50_000)
    for (let index = 0; index < 200; index++) server.create('pods', { ...replica(`big-${index}`), spec: { text } })
    const before = heapUsed()
    const informer = await synced(options)
    t.ok(heapUsed() - before < 100 * text.length, 'the strings cost less than half of their length')
    t.equal(informer.get('big-199').spec.text, text)
  })
}

t.test('no part stands twice in one object, so a change to a clone stays where it is made', async t => {
  const { server, synced } = await replicas(t)
  const labels = { app: 'storefront' }
  const side = { resources: { limits: { memory: '100Mi' }, requests: { memory: '100Mi' } }, securityContext: {} }
  const spec = { selector: { matchLabels: labels }, containers: Array(12).fill(side) }
  for (const name of ['c', 'd']) server.create('pods', { ...replica(name), spec })
  const informer = await synced()
  t.equal(informer.get('c').spec, informer.get('d').spec)
  const branches = branchesOf(structuredClone(informer.get('d')))
  t.equal(new Set(branches).size, branches.length)
})

t.test('what fields leaves out never enters the table', async t => {
  const { server, synced } = await replicas(t)
  const added = t.capture(PartTable.prototype, 'add', PartTable.prototype.add)
  const kept = t.capture(Model.prototype, 'keep', Model.prototype.keep)
  const informer = await synced({ fields: ['metadata.labels'] })
  server.create('pods', replica('c'))
  await until(() => informer.get('c'))
  const values = JSON.stringify([added.args().map(([value]) => value), kept.args().map(([, root]) => root.value)])
  t.match(values, '"app":"storefront"')
  t.notMatch(values, /storefront:1|kubelet/)
})

t.test("a deleted Secret's values are let go, with no further event", async t => {
  const { server, synced } = await replicas(t, 'secrets')
  const clock = new FakeClock()
  const informer = await synced({ clock, idleTimeoutMs: 3_600_000 })
  const spec = new WeakRef(informer.get('a').spec)
  for (const name of ['a', 'b']) server.delete('secrets', name)
  // The watch keeps its last two events, for checkpoints.
  for (const name of ['c', 'd']) server.create('secrets', { metadata: { name, namespace: 'default' } })
  await until(() => informer.get('d'))
  const isKept = async () => (await settle(), gc(), spec.deref() !== undefined)
  t.ok(await isKept())
  await clock.advance(2 * generationMs)
  t.notOk(await isKept())
})

t.test('the last document is let go too', async t => {
  const { clock, partOf } = tableOf()
  const part = new WeakRef(partOf(['met only once']))
  const isKept = async () => (await settle(), gc(), part.deref() !== undefined)
  t.ok(await isKept())
  await clock.advance(generationMs)
  t.notOk(await isKept())
})

t.test('neighbours share around what differs, and around a member that one of them lacks', async t => {
  const { partOf } = tableOf()
  const shapes = [{ id: 1, extra: [0] }, { id: 12 }, { id: 'a longer one', extra: [] }]
  const parts = shapes.map(shape => partOf({ before: ['first of two'], ...shape, after: ['second of two'] }))
  t.equal(new Set(parts.flatMap(part => [part.before, part.after])).size, 2)
})

t.test('a part stays while it is used, and an idle table has no timer', async t => {
  const { clock, partOf, entered } = tableOf()
  const [used, unused] = [['used again and again'], ['never used again']].map(entered)
  for (let count = 0; count < 2; count++) {
    await clock.advance(generationMs)
    t.equal(partOf(used), used)
  }
  t.not(partOf(unused), unused)
  await clock.advance(2 * generationMs)
  t.equal(clock.pendingTimers, 0)
})

t.test('the table outlives the user whose clock it took, and is emptied with the last', async t => {
  const { clock, table, leave, partOf, entered } = tableOf()
  const other = new FakeClock()
  const leaveOther = table.join(other)
  const part = entered(['a part of some length'])
  leave()
  t.strictSame([clock.pendingTimers, other.pendingTimers], [0, 1])
  t.equal(partOf(part), part)
  leaveOther()
  t.not(partOf(part), part)
  t.equal(other.pendingTimers, 0)
})

t.test('the table has a cap', async t => {
  const keptOf = generationBytes => {
    const { partOf, entered } = tableOf(generationBytes)
    const parts = Array.from({ length: 500 }, (_, index) => entered([`part ${index}`.repeat(100)]))
    return partOf(parts[0]) === parts[0]
  }
  t.strictSame([keptOf(undefined), keptOf(64 * 1024)], [true, false])
})

t.test("the cap is one for all of a client's informers, and small ones take little of it", async t => {
  const { server, synced } = await replicas(t)
  const added = t.capture(PartTable.prototype, 'add', PartTable.prototype.add)
  for (const name of ['a', 'b']) server.create('secrets', replica(name))
  await Promise.all([synced(), synced({}, 'secrets'), synced({ transform: object => object })])
  const calls = added()
  t.equal(new Set(calls.map(call => call.receiver)).size, 1)
  const pages = [...new Set(calls.map(call => call.returned.page))]
  t.ok(pages.reduce((sum, page) => sum + page.byteLength, 0) < 16 * 1024)
})

t.test('where little is shared it falls back on JSON.parse, and comes back when that changes', async t => {
  const { partOf } = tableOf()
  // Only what has been through the table comes out frozen.
  const sharedOf = make =>
    Array.from({ length: 4000 }, (_, index) => partOf(make(index))).filter(Object.isFrozen).length
  const sameAgain = () => ['the same'.repeat(100)]
  t.ok(sharedOf(index => [`${index} only`.repeat(100)]) < 1000)
  for (let count = 0; count < 4; count++) sharedOf(sameAgain)
  t.equal(sharedOf(sameAgain), 4000)
})
