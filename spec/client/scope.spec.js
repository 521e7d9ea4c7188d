import t from 'tap'
import { WatchMachine } from '../../lib/index.js'
import { fnv1a, hex64, shardSelector } from '../../lib/source/shard.js'
import { FakeClock } from '../support/fake-clock.js'
import { pod, record, rig, take } from '../support/rig.js'
import { until } from '../support/until.js'

const namespace = ['web', 'db']

t.test('healthy namespaces flow at once, and the first SYNCED waits for all', async t => {
  const { server, client } = await rig(t, { pods: ['web/a', 'db/b', 'other/c'] })
  const heal = server.faults.fail({ kind: 'list', namespace: 'db', status: 503, times: Infinity })
  const built = []
  const machine = (transport, resource, options) => {
    built.push(options.namespace)
    return new WatchMachine(transport, resource, { ...options, onError() {} })
  }
  const watch = client.watch('pods', { namespace: [...namespace, 'web'], machine, startAttempts: Infinity })
  const seen = record(watch)
  await until(() => watch.status.namespaces.web.synced)
  server.create('pods', pod('web/live'))
  t.strictSame(await seen.drain(2), ['ADDED a', 'ADDED live'])
  t.match(watch.status, { synced: false, staleSince: Number })
  heal()
  t.strictSame(await seen.drain(2), ['ADDED b', 'SYNCED initial'])
  t.match(watch.status, { synced: true, phase: 'watching', staleSince: null, objects: 3, events: 3 })
  t.strictSame([built, watch.has('b', 'db'), watch.has('b', 'web')], [namespace, true, false])

  server.faults.fail({ namespace: 'db', status: 403, times: Infinity })
  server.faults.endWatches({ namespace: 'db' })
  await until(() => watch.status.lastError.code === 'VIGIL_FORBIDDEN')
  server.faults.failWatches({ namespace: 'web', status: 410 })
  await seen.drain(1)
  t.strictSame(
    seen.events.at(-1),
    { type: 'SYNCED', cause: 'relist', namespace: 'web' },
    'a failing one stalls no other',
  )
  t.match(watch.status.namespaces, { web: { staleSince: null }, db: { staleSince: Number } })
})

t.test('even one event that a stalled consumer has not taken shows as staleness', async t => {
  const { server, client } = await rig(t)
  const clock = new FakeClock()
  const watch = client.watch('pods', { namespace, clock })
  await take(watch, 1)
  for (const name of namespace) server.create('pods', pod(`${name}/a`))
  await until(() => watch.status.objects === 2)
  await clock.advance(1000)
  t.match(watch.status.namespaces, { web: { staleSince: Number }, db: { staleSince: Number } })
  t.strictSame([watch.has('a', 'web'), watch.has('a', 'db'), watch.status.events], [false, false, 0])
})

t.test('a namespace that cannot start fails the whole watch, by name', async t => {
  const { server, client } = await rig(t)
  server.faults.fail({ kind: 'list', namespace: 'db', status: 403 })
  const watch = client.watch('pods', { namespace })
  const seen = record(watch)
  await seen.finished
  t.match(seen.error, { code: 'VIGIL_FORBIDDEN', message: /pods in namespace "db"/ })
  t.equal(watch.status.namespaces.web.phase, 'stopped')
})

t.test('a cluster-scoped resource ignores one namespace, and refuses several', async t => {
  const { server, client } = await rig(t)
  server.create('nodes', { metadata: { name: 'n' } })
  const watch = client.watch('nodes', { namespace: 'web' })
  t.strictSame([await take(watch, 2), watch.has('n')], [['ADDED n', 'SYNCED initial'], true])
  await t.rejects(client.watch('nodes', { namespace }).next(), { code: 'VIGIL_INVALID_OPTION' })
})

t.test('the hash is 64-bit FNV-1a, and ranges are written as the server reads them', async t => {
  const slow = text =>
    [...Buffer.from(text)].reduce(
      (hash, byte) => BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n),
      0xcbf29ce484222325n,
    )
  t.equal(hex64(fnv1a('foobar')), '85944171f73967e8')
  for (const text of ['', 'é€😀', 'ffffffff-0000-4fff-bfff-ffffffffffff'.repeat(50)]) t.equal(fnv1a(text), slow(text))
  t.equal(
    shardSelector({ index: 0, count: 2 }),
    "shardRange(object.metadata.uid, '0x0000000000000000', '0x8000000000000000')",
  )
  t.match(shardSelector({ index: 2, count: 3 }), "'0xaaaaaaaaaaaaaaaa', '0x10000000000000000')")
})

t.test('shards are disjoint and whole on a server that ignores the selector', async t => {
  const all = Array.from({ length: 120 }, (_, n) => `p${n}`)
  const { server, client } = await rig(t, { pods: all.slice(0, 60) })
  const watches = [0, 1, 2].map(index => client.watch('pods', { shard: { index, count: 3 } }))
  const recordings = watches.map(record)
  await until(() => watches.every(watch => watch.status.synced))
  for (const name of all.slice(60)) server.create('pods', pod(name))
  await until(
    () => watches.every(watch => watch.checkpoint().scopes[0].resourceVersion === server.resourceVersion),
    'filtered events advance the version',
  )
  const shards = recordings.map(seen => seen.events.flatMap(event => event.object?.metadata.name ?? []))
  t.strictSame(shards.flat().sort(), all.toSorted())
  t.equal(shards.filter(names => names.length > 0).length, 3)
  t.match(server.requests.at(-1).query.shardSelector, /^shardRange/)
})

t.test('waitFor', async t => {
  const { server, client } = await rig(t, { pods: ['a'] })
  const one = { namespace: 'default', name: 'a', onError() {} }
  const ready = client.waitFor('pods', one, async object => object.metadata.labels?.ready)
  const gone = client.waitFor('pods', one, 'deleted')
  await until(() => server.openWatches === 2)
  server.faults.reset()
  server.update('pods', pod('a', { ready: 'yes' }))
  t.match(await ready, { metadata: { labels: { ready: 'yes' } } }, 'holds across a reconnect')
  server.faults.reset()
  server.delete('pods', 'a')
  server.create('pods', pod('a'))
  server.compact()
  await t.resolves(gone, 'a recreated object is another one')
  await t.resolves(client.waitFor('pods', { ...one, name: 'never' }, 'deleted'))

  const never = () => false
  await t.rejects(client.waitFor('pods', { timeoutMs: 1 }, never), { code: 'VIGIL_TIMEOUT' })
  await t.rejects(client.waitFor('pods', { signal: AbortSignal.abort() }, never), { code: 'VIGIL_ABORTED' })
  await t.rejects(
    client.waitFor('pods', {}, object => object.no.such),
    TypeError,
  )
  await t.rejects(client.waitFor('pods', {}, 'gone'), { code: 'VIGIL_INVALID_OPTION' })
  await until(() => client.status.streams === 0)
  const closed = t.rejects(client.waitFor('pods', {}, never), { code: 'VIGIL_CLOSED' })
  await client.close()
  await closed
})
