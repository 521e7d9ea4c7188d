import t from 'tap'
import { systemClock } from '../../lib/api/clock.js'
import { FakeClock } from '../support/fake-clock.js'
import { pod, rig } from '../support/rig.js'
import { until } from '../support/until.js'

const key = { namespace: 'default', name: 'a' }
const chosen = { app: 'web' }
const selector = { labelSelector: 'app=web' }
// seen() asks for a relist after a second without proof. A loaded machine must not stall the watch for that long.
const slowClock = { ...systemClock, now: () => systemClock.now() / 60 }
const relistsOf = informer => informer.status.relists.requested

async function scene(t, numericVersions, options) {
  const { server, client } = await rig(t, { server: { numericVersions } })
  server.create('pods', pod('other', chosen))
  const informer = client.informer('pods', { onError() {}, ...options })
  await informer.synced
  await until(() => server.openWatches > 0)
  return { server, client, informer }
}

/** Each row writes while the watch is stalled, and gives the write to wait for and the labels then to be cached. */
const writes = {
  'a create': server => [server.create('pods', pod('b', chosen)), 'b', chosen],
  'a change': server => [server.update('pods', pod('a', { ...chosen, v: '2' })), 'a', { ...chosen, v: '2' }],
  'a change that was changed again': server => {
    const written = server.update('pods', pod('a', { ...chosen, v: '2' }))
    server.update('pods', pod('a', { ...chosen, v: '3' }))
    return [written, 'a', { ...chosen, v: '3' }, { ...chosen, v: '2' }]
  },
  'a change that leaves the selector': server => [server.update('pods', pod('a', { app: 'db' })), 'a', undefined],
  'a delete': server => {
    const { uid } = server.delete('pods', 'a').metadata
    return [{ gone: true, metadata: { ...key, uid } }, 'a', undefined]
  },
  'the removal of the last finalizer, which is answered with the old version': server => {
    const { metadata } = server.get('pods', 'a')
    server.delete('pods', 'a')
    return [{ metadata: { ...metadata, deletionTimestamp: '2030-01-01T00:00:00Z', finalizers: [] } }, 'a', undefined]
  },
  'a key': server => (server.update('pods', pod('a', { ...chosen, v: '2' })), [key, 'a', { ...chosen, v: '2' }]),
  'the key of a deleted object': server => (server.delete('pods', 'a'), [key, 'a', undefined]),
}

for (const numericVersions of [false, true]) {
  const versions = numericVersions ? 'decimal versions' : 'opaque versions'
  for (const [claim, write] of Object.entries(writes)) {
    for (const healing of ['a reconnect', 'a relist']) {
      t.test(`${versions}: ${claim} is seen after ${healing}, and not before`, async t => {
        const { server, informer } = await scene(t, numericVersions, { ...selector, clock: slowClock })
        await informer.seen(server.create('pods', pod('a', chosen)))
        server.faults.stallWatches()
        const [written, name, ...allowed] = write(server)
        const cachedThen = informer.seen(written).then(() => informer.get(name, 'default')?.metadata.labels)
        // A key is checked against a read, so by the time of this later one the first has had its chance to be early.
        await informer.seen({ namespace: 'default', name: 'other' })
        if (healing === 'a relist') server.compact()
        server.faults.reset()
        const labels = JSON.stringify(await cachedThen)
        t.ok(
          allowed.some(each => JSON.stringify(each) === labels),
          `the cache has ${labels}`,
        )
        t.equal(relistsOf(informer), 0)
      })
    }
  }

  t.test(`${versions}: writes that are already cached need no timer and no request`, async t => {
    const { server, informer } = await scene(t, numericVersions, { ...selector, clock: new FakeClock() })
    const unchanged = server.get('pods', 'other')
    const created = server.create('pods', pod('a', chosen))
    const left = server.update('pods', pod('a', { app: 'db' }))
    const deleted = server.delete('pods', server.create('pods', pod('b', chosen)).metadata.name)
    server.create('pods', pod('last', chosen))
    await until(() => informer.get('default/last'))
    const before = server.requests.length
    for (const written of [unchanged, created, left, { gone: true, metadata: deleted.metadata }]) {
      await informer.seen(written)
    }
    t.equal(server.requests.length, before)
  })

  t.test(`${versions}: a write that was overtaken long ago needs no relist`, async t => {
    const { server, informer } = await scene(t, numericVersions)
    const written = server.create('pods', pod('a'))
    for (let step = 0; step < 300; step++) server.update('pods', pod('a', { step: `s${step}` }))
    await until(() => informer.get('default/a')?.metadata.labels?.step === 's299')
    await informer.seen(written)
    t.equal(relistsOf(informer), 0)
  })

  t.test(`${versions}: a write that is never selected needs no bookmark`, async t => {
    const { server, informer } = await scene(t, numericVersions, selector)
    await informer.seen(server.create('pods', pod('a')))
    await informer.seen(server.update('pods', pod('a', { app: 'db' })))
    t.equal(informer.get('default/a'), undefined)
  })

  t.test(`${versions}: an object made and deleted behind a stalled watch does not appear afterwards`, async t => {
    const { server, informer } = await scene(t, numericVersions)
    server.faults.stallWatches()
    server.create('pods', pod('a'))
    await informer.seen({ gone: true, metadata: server.delete('pods', 'a').metadata })
    const added = []
    informer.on('ADDED', ({ object }) => added.push(object.metadata.name))
    server.faults.reset()
    await informer.seen(server.create('pods', pod('last')))
    t.strictSame(added, ['other', 'last'])
  })

  t.test(`${versions}: a transform may drop the metadata`, async t => {
    const { server, informer } = await scene(t, numericVersions, { transform: ({ metadata }) => metadata.name })
    await informer.seen(server.create('pods', pod('a')))
    t.equal(informer.get('default/a'), 'a')
    await informer.seen(key)
  })
}

t.test('a read that is refused once is tried again, where a relist would cost far more', async t => {
  const { server, informer } = await scene(t, false, { ...selector, clock: slowClock })
  const before = server.counts.list
  server.faults.fail({ kind: 'list', status: 429 })
  await informer.seen(key)
  t.strictSame([server.counts.list - before, relistsOf(informer)], [2, 0])
})

t.test('an object outside the namespaces is seen at once, and one inside waits for the sync', async t => {
  const { server, client } = await rig(t)
  const informer = client.informer('pods', { namespace: ['one', 'two'], clock: new FakeClock() })
  await informer.seen(server.create('pods', pod('two/a')))
  t.ok(informer.get('two/a'))
  await informer.seen(server.create('pods', pod('three/a')))
})

t.test('a polling informer sees writes, whether it selects them or not', async t => {
  const { server, client } = await rig(t)
  const informer = client.informer('pods', { ...selector, pollIntervalMs: 20 })
  await informer.synced
  const overtaken = server.create('pods', pod('a', chosen))
  const { metadata } = server.update('pods', pod('a', { ...chosen, v: '2' }))
  await informer.seen(overtaken)
  t.equal(informer.get('default/a').metadata.resourceVersion, metadata.resourceVersion)
  server.update('pods', pod('a', { app: 'db' }))
  const hidden = server.update('pods', pod('a', { app: 'cache' }))
  server.create('configmaps', pod('moves-the-version-on'))
  await informer.seen(hidden)
  t.equal(informer.get('default/a'), undefined)
})

t.test('a signal, a close and a bad argument reject, and leave no timer', async t => {
  const clock = new FakeClock()
  const { server, informer } = await scene(t, false, { clock })
  server.faults.stallWatches()
  const written = server.create('pods', pod('a'))
  const controller = new AbortController()
  const aborted = t.rejects(informer.seen(written, { signal: controller.signal }), { code: 'VIGIL_ABORTED' })
  const closed = t.rejects(informer.seen(written), { code: 'VIGIL_CLOSED' })
  await clock.advance()
  controller.abort()
  await aborted
  for (const bad of [undefined, {}, { kind: 'Status' }, { name: 'a/b' }]) {
    await t.rejects(informer.seen(bad), { code: 'VIGIL_INVALID_OPTION', message: /result of a write/ })
  }
  await informer.close()
  await closed
  await t.rejects(informer.seen(written), { code: 'VIGIL_CLOSED' })
  await clock.advance()
  t.equal(clock.pendingTimers, 0)
})
