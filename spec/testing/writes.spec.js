import t from 'tap'
import { pod, record, rig } from '../support/rig.js'
import { widgets } from './bare-client.js'
import { runTable, tables } from './write-table.js'

const a = { namespace: 'default', name: 'a' }

t.test('the table that spec/cluster compares with a real server', async t => {
  const { server, client } = await rig(t)
  server.addResource(widgets)
  for (const table of tables) {
    const results = await runTable(client, table)
    table.rows.forEach(([claim, , outcome], index) =>
      t.equal(results[index].outcome, outcome, `${table.name}: ${claim}`),
    )
  }
})

t.test('what is not implemented is refused, and changes nothing', async t => {
  const { server, client } = await rig(t)
  const before = server.create('pods', { ...pod('a'), spec: { nodeName: 'n', containers: [{ name: 'one' }] } })
  const containers = { spec: { containers: [{ name: 'two' }] } }
  for (const call of [
    it => it.patch(a, containers, { type: 'strategic' }),
    it => it.patch(a, { spec: { $patch: 'replace' } }, { type: 'strategic' }),
    it => it.apply({ metadata: a, ...containers }, { fieldManager: 'me', force: true }),
    it => it.delete(a, { propagationPolicy: 'Foreground' }),
    it => it.delete(a, { propagationPolicy: 'Orphan' }),
    it => it.delete(a, { gracePeriodSeconds: 30 }),
    it => it.get(a, { subresource: 'scale' }),
    it => it.create({ metadata: a }, { subresource: 'eviction' }),
  ]) {
    await t.rejects(
      call(client.resource('pods')),
      { message: /does not implement/, mayHaveApplied: false },
      String(call),
    )
  }
  t.equal((await client.transport.request({ method: 'DELETE', path: '/api/v1/namespaces/default/pods' })).status, 405)
  const doubling = Array.from({ length: 40 }, (_, n) => ({ op: 'copy', from: '/spec', path: `/spec/${n}` }))
  await t.rejects(client.resource('pods').patch(a, doubling), /copies too much/)
  t.strictSame(server.list('pods'), [before])
})

t.test('a watch sees a held delete as a change, and then as a delete', async t => {
  const { client } = await rig(t)
  const pods = client.resource('pods')
  const watch = record(client.watch('pods'))
  await watch.drain(1)
  await pods.create({ metadata: { ...a, name: 'dry' } }, { dryRun: true })
  await pods.create({ metadata: { ...a, finalizers: ['example.com/hold'] } })
  await pods.delete(a)
  await pods.patch(a, { metadata: { finalizers: null } })
  t.strictSame(await watch.drain(3), ['ADDED a', 'MODIFIED a', 'DELETED a'])
})

t.test("the server's own methods skip those rules", async t => {
  const { server, client } = await rig(t)
  const held = { metadata: { ...a, finalizers: ['example.com/hold'] }, status: { phase: 'Running' } }
  t.strictSame(server.create('pods', held).status, held.status)
  server.delete('pods', 'a')
  t.equal(server.get('pods', 'a'), undefined)

  const apply = () => client.resource('configmaps').apply({ metadata: a, data: { x: '1' } }, { fieldManager: 'me' })
  server.update('configmaps', { ...(await apply()), data: { x: 'edited' } })
  await t.rejects(apply(), { code: 'VIGIL_CONFLICT' }, 'but their edits do take a field from its manager')
})
