import t from 'tap'
import { line, pod, record, rig, take } from '../support/rig.js'
import { until } from '../support/until.js'

const names = objects => objects.map(object => object.metadata.name).sort()

t.test('reads throw until it has synced, then answer by name, namespace, label and index', async t => {
  const { server, client } = await rig(t)
  server.create('pods', { ...pod('web/a', { app: 'x' }), spec: { nodeName: 'n1' } })
  server.create('pods', { ...pod('web/b'), spec: { nodeName: 'n1' } })
  server.create('pods', pod('db/__proto__', { app: 'x' }))
  const informer = client.informer('pods', { indexes: { node: object => object.spec?.nodeName } })
  for (const read of [() => informer.get('a'), () => informer.list(), () => informer.byIndex('node', 'n1')]) {
    t.throws(read, { code: 'VIGIL_NOT_SYNCED' })
  }
  await informer.synced
  t.strictSame(informer.get('a', 'web'), server.get('pods', 'a', 'web'))
  t.strictSame(names(informer.list({ namespace: 'web' })), ['a', 'b'])
  t.strictSame(names(informer.list({ labelSelector: 'app in (x)' })), ['__proto__', 'a'])
  t.strictSame(names(informer.byIndex('node', 'n1')), ['a', 'b'])
  t.throws(() => informer.byIndex('nod', 'n1'), /no index "nod".*node/)
  t.throws(() => informer.list('web'), { code: 'VIGIL_INVALID_OPTION' })
  t.throws(() => informer.on('add', () => {}), { code: 'VIGIL_INVALID_OPTION' })

  server.update('pods', { ...pod('web/a'), spec: { nodeName: 'n2' } })
  server.delete('pods', 'b', 'web')
  await until(() => !informer.get('b', 'web'))
  t.strictSame([informer.byIndex('node', 'n1'), names(informer.byIndex('node', 'n2'))], [[], ['a']])
})

t.test('a relist keeps reads, identities and the last known object', async t => {
  const { server, client } = await rig(t, { pods: ['changed', 'deleted', 'kept'] })
  const informer = client.informer('pods', {
    namespace: 'default',
    onError() {},
    transform: object => ({ ...object, mine: true }),
  })
  const seen = record(informer)
  await seen.drain(4)
  const [changed, deleted, kept] = informer.list()
  const heal = server.faults.fail({ kind: 'list', status: 503, times: Infinity })
  server.faults.failWatches({ status: 410 })
  server.update('pods', pod('changed', { n: '2' }))
  server.delete('pods', 'deleted')
  await until(() => server.counts.list > 1)
  t.equal(informer.list().length, 3)
  heal()
  t.strictSame(await seen.drain(3), ['MODIFIED changed', 'DELETED? deleted', 'SYNCED relist'])
  t.equal(seen.events[4].previous, changed)
  t.equal(seen.events[4].object.mine, true)
  t.equal(seen.events[5].object, deleted)
  t.equal(informer.get('kept'), kept)
})

t.test('subscribers share one watch, come late and leave alone', async t => {
  const { server, client } = await rig(t, { pods: ['a'] })
  const informer = client.informer('pods')
  await informer.synced
  const added = []
  const unsubscribe = informer.on('ADDED', event => added.push(line(event)))
  const leaving = informer[Symbol.asyncIterator]()
  const staying = record(informer)
  t.strictSame(await take(leaving, 2), ['ADDED a', 'SYNCED initial'])
  const pending = leaving.next()
  await leaving.return()
  t.equal((await pending).done, true)
  unsubscribe()
  server.create('pods', pod('b'))
  t.strictSame(await staying.drain(3), ['ADDED a', 'SYNCED initial', 'ADDED b'])
  t.strictSame([added, staying.events[0].initial, server.counts.watch], [['ADDED a'], true, 1])
  await informer.close()
  await staying.finished
  t.equal(staying.error, undefined)
})

t.test('a slow handler is awaited, and gets its backlog merged', async t => {
  const { server, client } = await rig(t, { pods: ['a'] })
  const informer = client.informer('pods')
  const [slow, quick] = [[], []]
  let release
  informer.on('*', event => {
    slow.push(event)
    if (event.type === 'SYNCED') return new Promise(resolve => (release = resolve))
  })
  informer.on('MODIFIED', event => quick.push(event))
  await until(() => release)
  for (let n = 1; n <= 200; n++) server.update('pods', pod('a', { n: String(n) }))
  await until(() => quick.length === 200)
  t.equal(slow.length, 2)
  release()
  await until(() => slow.length > 2)
  t.strictSame(slow.slice(2), [{ type: 'MODIFIED', object: informer.get('a', 'default'), previous: slow[0].object }])
})

t.test("the caller's failing code harms no one else", async t => {
  const { client } = await rig(t, { pods: ['a', 'b'] })
  const boom = new Error('boom')
  const explode = () => {
    throw boom
  }
  const errors = []
  const informer = client.informer('pods', {
    onError: error => errors.push(error),
    indexes: { bad: explode },
  })
  informer.on('ADDED', explode)
  informer.on('ADDED', async () => explode())
  t.strictSame(await record(informer).drain(3), ['ADDED a', 'ADDED b', 'SYNCED initial'])
  await until(() => errors.length === 6)
  t.equal(errors.filter(error => error.code === 'VIGIL_CALLBACK' && error.cause === boom && !error.fatal).length, 6)
  t.strictSame(names(informer.list()), ['a', 'b'])
})

t.test('with no onError, a failed start and a throwing handler each warn once', async t => {
  const { client } = await rig(t, { pods: ['a', 'b', 'c'] })
  const warnings = t.capture(process, 'emitWarning', () => {})
  const failed = client.informer('podz')
  const seen = record(failed)
  await seen.finished
  t.equal(seen.error.code, 'VIGIL_UNKNOWN_RESOURCE')
  await t.rejects(failed.synced, seen.error)
  await t.rejects(failed[Symbol.asyncIterator]().next(), seen.error)

  const informer = client.informer('pods')
  informer.on('*', event => event.no.such)
  await informer.synced
  t.strictSame(
    warnings.args().map(([error]) => error.code),
    ['VIGIL_UNKNOWN_RESOURCE', 'VIGIL_CALLBACK'],
  )
})

t.test('closing before the sync rejects synced', async t => {
  const { client } = await rig(t)
  const informer = client.informer('pods')
  await client.close()
  await t.rejects(informer.synced, { code: 'VIGIL_CLOSED' })
})
