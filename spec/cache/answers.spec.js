// A read gives the right answer, or says that it cannot.
import t from 'tap'
import { WatchMachine } from '../../lib/index.js'
import { FakeClock } from '../support/fake-clock.js'
import { pod, record, rig, take } from '../support/rig.js'
import { until } from '../support/until.js'

const names = objects => objects.map(object => object.name ?? object.metadata.name)
const widgets = { group: 'example.com', version: 'v1', resource: 'widgets', kind: 'Widget' }

t.test('a miss is "absent" only where the view could have had the object', async t => {
  const { server, client } = await rig(t, { pods: ['web/a', 'db/b'] })
  server.addResource(widgets)
  server.create('nodes', { metadata: { name: 'n' } })
  server.create('namespaces', { metadata: { name: 'web', labels: { team: 'web' } } })
  const [missing, outside] = [/needs a namespace/, /cannot answer for namespace "db"/]
  for (const [resource, options, name, namespace, wanted] of [
    ['pods', {}, 'a', undefined, missing],
    ['pods', {}, 'a', 'db', false],
    ['widgets', {}, 'a', undefined, missing],
    ['widgets', { namespace: 'web' }, 'b', 'db', outside],
    ['/api/v1/pods', {}, 'a', undefined, missing],
    ['/api/v1/namespaces/web/pods', {}, 'b', 'db', outside],
    ['pods', { namespace: 'web' }, 'a', undefined, true],
    ['pods', { namespace: 'web' }, 'b', 'db', outside],
    ['pods', { namespace: ['web', 'other'] }, 'a', undefined, missing],
    ['pods', { namespace: ['web', 'other'] }, 'b', 'db', outside],
    ['pods', { namespaceSelector: 'team=web' }, 'a', undefined, missing],
    ['pods', { namespaceSelector: 'team=web' }, 'b', 'db', false],
    ['pods', { labelSelector: 'app' }, 'a', 'web', false],
    ['nodes', { namespace: 'web' }, 'n', 'db', true],
    ['nodes', { namespace: 'web' }, 'm', 'db', false],
  ]) {
    const [informer, watch] = [client.informer(resource, options), client.watch(resource, options)]
    await informer.synced
    while ((await watch.next()).value.type !== 'SYNCED');
    const claim = JSON.stringify([resource, options, name, namespace])
    const reads = [() => informer.get(name, namespace) !== undefined, () => watch.has(name, namespace)]
    if (namespace) reads.push(() => names(informer.list({ namespace })).includes(name))
    if (namespace && resource !== 'nodes') reads.push(() => informer.get(`${namespace}/${name}`) !== undefined)
    for (const read of reads) {
      if (typeof wanted === 'boolean') t.equal(read(), wanted, claim)
      else t.throws(read, { code: 'VIGIL_INVALID_OPTION', message: wanted }, claim)
    }
    await Promise.all([informer.close(), watch.close()])
  }
})

t.test('a label selector sees the labels that a transform dropped, and those that it added', async t => {
  const { server, client } = await rig(t, { pods: ['bare'] })
  server.create('pods', pod('kept', { keep: 'yes' }))
  const dropAll = ({ metadata }) => ({ name: metadata.name })
  const replace = object => ((object.metadata.labels = { added: object.metadata.name }), object)
  const [slim, relabelled] = [dropAll, replace].map(transform => client.informer('pods', { transform }))
  await Promise.all([slim.synced, relabelled.synced])
  t.strictSame(names(slim.list({ labelSelector: '!keep' })), ['bare'])
  t.strictSame(names(relabelled.list({ labelSelector: 'keep,added=kept' })), ['kept'])
  await slim.seen(server.update('pods', pod('kept')))
  t.strictSame(slim.list({ labelSelector: 'keep' }), [])
})

t.test('an index of numbers or booleans is asked with either, or with text', async t => {
  const { server, client } = await rig(t)
  server.create('pods', { ...pod('a'), spec: { seconds: 15, on: false } })
  const indexes = { path: 'spec.seconds', call: ({ spec }) => [spec.seconds, spec.on] }
  const informer = client.informer('pods', { indexes })
  await informer.synced
  for (const asked of [
    ['path', 15],
    ['path', '15'],
    ['call', 15],
    ['call', false],
  ]) {
    t.strictSame(names(informer.byIndex(...asked)), ['a'], String(asked))
  }
})

t.test('an object that a transform fails on is withheld, and the view is stale meanwhile', async t => {
  const { server, client } = await rig(t)
  const secret = (name, text) => ({ ...pod(name), data: { config: btoa(text) } })
  server.create('secrets', secret('a', 'hunter2'))
  const errors = []
  const informer = client.informer('secrets', {
    transform: ({ metadata, data }) => ({ metadata, size: JSON.parse(atob(data.config)) }),
    onError: error => errors.push(error),
  })
  const reasons = []
  informer.onStatus(({ staleReason }) => reasons.push(staleReason))
  const seen = record(informer)
  t.strictSame(await seen.drain(1), ['SYNCED initial'])
  t.strictSame(
    [informer.list(), informer.status.staleReason, typeof informer.status.staleSince],
    [[], 'consumer', 'number'],
  )
  t.strictSame(
    errors.map(({ code, message }) => [code, /default\/a is withheld/.test(message), /hunter2/.test(message)]),
    [['VIGIL_CALLBACK', true, false]],
  )

  server.update('secrets', secret('a', '1'))
  t.strictSame(await seen.drain(1), ['ADDED a'])
  await until(() => reasons.at(-1) === null)

  const isSeen = informer.seen(server.update('secrets', secret('a', 'hunter3'))).then(() => informer.get('default/a'))
  server.create('secrets', secret('b', 'hunter4'))
  await until(() => errors.length === 3 && reasons.at(-1) === 'consumer')
  t.strictSame(
    informer.list().map(({ size }) => size),
    [1],
    'the last good state stays',
  )
  server.delete('secrets', 'b')
  server.delete('secrets', 'a')
  t.strictSame(await seen.drain(1), ['DELETED a'])
  t.strictSame([seen.events.at(-1).object.size, await isSeen, informer.status.staleSince], [1, undefined, null])
  t.notMatch(JSON.stringify(seen.events), /config/)
})

t.test('a wait for a delete goes on when the object only leaves the selector', async t => {
  const { server, client } = await rig(t)
  for (const name of ['a', 'b']) server.create('pods', pod(name, { app: 'web' }))
  let isDone = false
  const waiting = client.waitFor('pods', { labelSelector: 'app=web' }, 'deleted').then(() => (isDone = true))
  await until(() => server.openWatches === 1)
  server.update('pods', pod('a'))
  server.delete('pods', 'b')
  await until(() =>
    server.requests.some(({ kind, query }) => kind === 'watch' && query.fieldSelector === 'metadata.name=a'),
  )
  t.equal(isDone, false)
  server.delete('pods', 'a')
  server.create('pods', pod('a'))
  await waiting
  await until(() => server.openWatches === 0)
})

t.test('a wait that times out says what it last saw', async t => {
  const { server, client } = await rig(t)
  const status = { phase: 'Pending', conditions: [{ type: 'Ready', status: 'False', reason: 'Pulling' }] }
  for (const [name, act, message] of [
    ['absent', undefined, /No pods named "absent" in default were found\.$/],
    ['slow', () => {}, /pods: default\/slow: phase Pending, Ready=False \(Pulling\)\.$/],
    ['gone', () => server.delete('pods', 'gone'), /pods: default\/gone: deleted\.$/],
  ]) {
    if (act) server.create('pods', { ...pod(name), status })
    const clock = new FakeClock()
    let watch
    const machine = (...given) => (watch = new WatchMachine(...given))
    const options = { name, namespace: 'default', clock, machine, timeoutMs: 500 }
    const ended = t.rejects(
      client.waitFor('pods', options, () => false),
      { code: 'VIGIL_TIMEOUT', message },
    )
    await until(() => watch.status.synced)
    act?.()
    await until(() => watch.has(name) === (name === 'slow'))
    await clock.advance(500)
    await ended
  }
})

for (const namespace of ['default', ['default', 'web']]) {
  t.test(`workers that share next() get no checkpoint without ack, in ${namespace}`, async t => {
    const { client } = await rig(t, { pods: ['a', 'b', 'c', 'd', 'e', 'f'] })
    const open = options => client.watch('pods', { namespace, ...options })
    const [early, late, acked, alone] = [open(), open(), open({ ack: 'manual' }), open()]
    await take(late, 1)
    for (const watch of [early, late, acked]) await Promise.all([1, 2, 3, 4].map(() => watch.next()))
    await take(alone, 4)
    for (const call of [() => early.checkpoint(), () => late.checkpoint(), () => late.checkpointChunks()]) {
      t.throws(call, { code: 'VIGIL_CHECKPOINT', message: /overlapped.*ack: "manual"/ })
    }
    t.strictSame(
      [acked, alone].map(watch => watch.checkpoint().scopes[0].objects.length),
      [0, 3],
    )
  })
}

t.test('what could never work is refused at the call', async t => {
  const { client } = await rig(t)
  const machine = (transport, resource) => new WatchMachine(transport, resource)
  t.throws(() => client.watch('secrets', { machine, fields: ['type'] }), /must hand on the options/)
  const tried = await client.resource('pods').create(pod('a'), { dryRun: true })
  await t.rejects(client.informer('pods').seen(tried), /cannot wait for a dry run/)
})
