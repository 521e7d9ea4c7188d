import { readFileSync } from 'node:fs'
import t from 'tap'
import { createClient } from '../../lib/index.js'
import { line, pod, rig, take } from '../support/rig.js'

const stored = value => JSON.parse(JSON.stringify(value))
const keys = checkpoint => checkpoint.scopes.flatMap(scope => scope.objects.map(([key]) => key)).sort()

async function checkpointAfterSync(client, options) {
  const watch = client.watch('pods', options)
  for await (const event of watch) if (event.type === 'SYNCED') return stored(watch.checkpoint(event))
}

for (const namespace of [undefined, ['default', 'web']]) {
  t.test(`${namespace ?? 'all'}: resuming needs no list while the history lasts`, async t => {
    const { server, client } = await rig(t, { pods: ['a', 'web/b'] })
    const resumeFrom = await checkpointAfterSync(client, { namespace })
    const lists = server.counts.list
    server.delete('pods', 'a')
    const watch = client.watch('po', { namespace: namespace?.toReversed(), resumeFrom })
    t.strictSame(keys(watch.checkpoint()), keys(resumeFrom))
    t.strictSame((await take(watch, 2)).sort(), ['DELETED a', 'SYNCED resume'])
    t.equal(server.counts.list, lists)
  })

  t.test(`${namespace ?? 'all'}: after expiry it gives the net changes, and never says "resume"`, async t => {
    const { server, client } = await rig(t, { pods: ['a', 'b', 'web/c'] })
    const resumeFrom = await checkpointAfterSync(client, { namespace })
    server.delete('pods', 'a')
    server.create('pods', pod('d'))
    server.compact()
    t.strictSame(await take(client.watch('pods', { namespace, resumeFrom }), 3), [
      'ADDED d',
      'DELETED? a',
      'SYNCED relist',
    ])
  })

  t.test(`${namespace ?? 'all'}: the event in hand is left out, even after break`, async t => {
    const { client } = await rig(t, { pods: ['a', 'b', 'c'] })
    const watch = client.watch('pods', { namespace })
    let last
    for await (last of watch) if (line(last) === 'ADDED b') break
    t.strictSame(keys(watch.checkpoint()), ['default/a'])
    t.strictSame(keys(watch.checkpoint(last)), ['default/a', 'default/b'])
    t.equal(watch.checkpoint(last).scopes[0].resourceVersion, null, 'and in mid-list there is no version')
    const resumed = client.watch('pods', { namespace, resumeFrom: stored(watch.checkpoint()) })
    t.strictSame(await take(resumed, 3), ['ADDED b', 'ADDED c', 'SYNCED initial'])
  })
}

t.test('live events that were read but not taken come again', async t => {
  const { server, client } = await rig(t)
  const watch = client.watch('pods')
  await take(watch, 1)
  for (const name of ['a', 'b', 'c']) server.create('pods', pod(name))
  server.bookmark()
  await take(watch, 2)
  const resumed = client.watch('pods', { resumeFrom: watch.checkpoint() })
  t.strictSame(await take(resumed, 3), ['SYNCED resume', 'ADDED b', 'ADDED c'])
})

t.test('a checkpoint from before an etcd restore relists', async t => {
  const { server, client } = await rig(t)
  const snapshot = server.snapshot()
  server.create('pods', pod('lost'))
  const resumeFrom = await checkpointAfterSync(client)
  snapshot.restore()
  t.strictSame(await take(client.watch('pods', { resumeFrom, onError() {} }), 2), ['DELETED? lost', 'SYNCED relist'])
})

t.test('a checkpoint that does not fit is refused with the cause', async t => {
  const { server, client } = await rig(t, { pods: ['a'] })
  const good = await checkpointAfterSync(client)
  const rows = [
    [{ labelSelector: 'a=b' }, /labelSelector "", not "a=b"/],
    [{ fieldSelector: 'a=b' }, /fieldSelector/],
    [{ shard: { index: 0, count: 2 } }, /shard/],
    [{ namespace: 'web' }, /all namespaces, not namespace "web"/],
    [{ namespace: ['a', 'b'] }, /not namespace "a", "b"/],
    [{ resumeFrom: {} }, /damaged/],
    [{ resumeFrom: { ...good, scopes: [{ ...good.scopes[0], objects: [] }] } }, /damaged/],
    [{ resumeFrom: { ...good, format: 2 } }, /Upgrade/],
  ]
  for (const [options, message] of rows) {
    t.throws(() => client.watch('pods', { resumeFrom: good, ...options }), { code: 'VIGIL_CHECKPOINT', message })
  }
  const start = (from, resource) => from.watch(resource, { resumeFrom: good, startAttempts: Infinity }).next()
  await t.rejects(start(client, 'secrets'), { code: 'VIGIL_CHECKPOINT', message: /resource "pods", not "secrets"/ })
  const other = await rig(t)
  await t.rejects(start(other.client, 'pods'), { code: 'VIGIL_CHECKPOINT', message: /another cluster: its server/ })
  const reborn = await createClient({ ...server.clientOptions, ca: other.server.ca })
  t.teardown(() => reborn.close())
  await t.rejects(start(reborn, '/api/v1/pods'), { code: 'VIGIL_CHECKPOINT', message: /certificate authority/ })
})

t.test('a stored checkpoint of format 1 opens whole, with its keys in any order', async t => {
  const { server, client } = await rig(t, { client: { clusterId: 'sample' } })
  const text = readFileSync(new URL('fixtures/checkpoint-format-1.json', import.meta.url), 'utf8')
  const reorder = (_, value) =>
    value?.constructor === Object ? Object.fromEntries(Object.entries(value).reverse()) : value
  server.faults.fail({ kind: 'watch', status: 410, times: 2 })
  const watch = client.watch('pods', {
    namespace: ['web', 'db'],
    labelSelector: 'tier',
    resumeFrom: JSON.parse(text, reorder),
  })
  t.strictSame(watch.checkpoint(), JSON.parse(text))
  t.strictSame((await take(watch, 4)).sort(), ['DELETED? api-0', 'DELETED? api-1', 'DELETED? pg-0', 'SYNCED relist'])
})
