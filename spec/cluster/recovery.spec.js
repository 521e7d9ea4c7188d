import t from 'tap'
import { crdVersion } from '../../scripts/cluster/admin.js'
import { startCluster } from '../../scripts/cluster/cluster.js'
import { advanceRevision, createScene, stateOf } from '../../scripts/cluster/scene.js'
import { until } from '../support/until.js'
import { everyStep, finish, follow, followScene } from './follow.js'

const cluster = await startCluster()
const { admin } = cluster
t.teardown(cluster.close)

// By name, and in the order delivered within one name.
const netChanges = [
  'MODIFIED changed',
  'ADDED created',
  'DELETED deleted (inferred)',
  'DELETED recreated (inferred)',
  'ADDED recreated',
]
const byName = lines => lines.toSorted((a, b) => a.split(' ')[1].localeCompare(b.split(' ')[1]))

const networkFaults = [
  ['a relay that silently drops all bytes', relay => relay.blackHole()],
  ['a reset', relay => relay.reset()],
  ['a spell of refused connections', relay => relay.refuse(), ({ errors }) => until(() => errors.length >= 3)],
]
for (const [fault, begin, last] of networkFaults) {
  t.test(`after ${fault} every step arrives, with no relist`, async t => {
    const run = await followScene(t, cluster)
    const { relay } = run.scene
    const connectionsBefore = relay.connections
    begin(relay)
    await run.scene.mutate()
    await last?.(run)
    await relay.restore()
    t.strictSame(await finish(t, run), everyStep)
    t.ok(relay.connections > connectionsBefore, 'over a new connection')
  })
}

t.test('a checkpoint resumes with no list while its history lasts', async t => {
  const { scene, watch } = await followScene(t, cluster)
  const resumeFrom = JSON.parse(JSON.stringify(watch.checkpoint()))
  await watch.close()
  await scene.mutate()
  const resumed = await follow(t, scene.clientOptions, 'configmaps', { namespace: scene.namespace, resumeFrom })
  await resumed.hears('DELETED brief')
  t.strictSame(resumed.all, ['SYNCED resume', ...everyStep])
})

t.test('when the server restarts and history expires', async t => {
  const [live, stopped] = [await followScene(t, cluster), await followScene(t, cluster)]
  const resumeFrom = JSON.parse(JSON.stringify(stopped.watch.checkpoint()))
  await stopped.watch.close()
  live.scene.relay.refuse()
  await live.scene.mutate()
  await stopped.scene.mutate()
  await cluster.expireHistory()
  await live.scene.relay.restore()

  await t.test('a running watch relists once, and gives exactly the net changes', async t => {
    await live.hears('SYNCED relist')
    const log = await finish(t, live)
    t.equal(log.pop(), 'SYNCED relist')
    t.strictSame(byName(log), netChanges)
    t.notOk(
      live.errors.some(error => error.code === 'VIGIL_EXPIRED'),
      'the 410 makes no noise',
    )
  })

  await t.test('a checkpoint gives exactly the net changes, and SYNCED only after them', async t => {
    const { clientOptions, namespace } = stopped.scene
    const { all } = await follow(t, clientOptions, 'configmaps', { namespace, resumeFrom })
    await until(() => all.length > netChanges.length)
    t.match(all.pop(), /^SYNCED/)
    t.strictSame(byName(all), netChanges)
  })
})

/** As a user who may read one name and no other. */
async function followOneByName(t) {
  const scene = await createScene(cluster)
  t.teardown(() => scene.relay.close())
  const { namespace } = scene
  await admin.grant({ user: 'user', namespace, resources: ['configmaps'], resourceNames: ['kept'] })
  await until(() => admin.allows({ user: 'user', namespace, verb: 'list', resource: 'configmaps', name: 'kept' }))
  const clientOptions = { ...scene.clientOptions, token: cluster.tokens.user }
  return { scene, ...(await follow(t, clientOptions, 'configmaps', { namespace, name: 'kept' })) }
}

t.test('after an etcd restore the view goes back with the server', async t => {
  const run = await followScene(t, cluster)
  const named = await followOneByName(t)
  const snapshot = cluster.snapshot()
  await advanceRevision(cluster)
  await run.scene.mutate()
  await run.hears('DELETED brief')
  await named.scene.change('kept', 'lost')
  await named.hears('MODIFIED kept')
  // The relay stays open, so the client meets the server at every stage of its start.
  await cluster.restore(snapshot)
  await run.hears('SYNCED relist')
  const log = (await finish(t, run)).slice(everyStep.length)
  t.equal(log.pop(), 'SYNCED relist')
  t.strictSame(byName(log), [
    'MODIFIED changed',
    'DELETED created (inferred)',
    'ADDED deleted',
    'MODIFIED kept',
    'DELETED recreated (inferred)',
    'ADDED recreated',
  ])
  await named.hears('SYNCED relist')
  t.strictSame(named.log(), ['MODIFIED kept', 'MODIFIED kept', 'SYNCED relist'], 'under resourceNames too')
})

t.test('a restore is found even when the server has passed our version again', async t => {
  const [live, stopped] = [await followScene(t, cluster), await followScene(t, cluster)]
  const snapshot = cluster.snapshot()
  await advanceRevision(cluster)
  for (const run of [live, stopped]) {
    await run.scene.create('ghost')
    await run.hears('ADDED ghost')
  }
  const resumeFrom = stopped.watch.checkpoint()
  await stopped.watch.close()
  live.scene.relay.refuse()
  await cluster.restore(snapshot)
  for (const { scene } of [live, stopped]) await scene.create('new')
  for (let round = 0; round < 2; round++) await advanceRevision(cluster)
  await live.scene.relay.restore()
  const { clientOptions, namespace } = stopped.scene
  const resumed = await follow(t, clientOptions, 'configmaps', { namespace, resumeFrom })
  for (const { all, watch } of [live, resumed]) {
    await until(() => all.includes('SYNCED relist'))
    t.ok(all.includes('DELETED ghost (inferred)') && all.includes('ADDED new'))
    t.equal(watch.status.relists.future, 1)
  }
})

t.test('rights that are withdrawn are reported, and their return needs no relist', async t => {
  const scene = await createScene(cluster)
  t.teardown(() => scene.relay.close())
  const { namespace } = scene
  const isAllowed = () => admin.allows({ user: 'user', namespace, verb: 'watch', resource: 'configmaps' })
  const grant = () => admin.grant({ user: 'user', namespace, resources: ['configmaps'] })
  const binding = await grant()
  await until(isAllowed)
  const run = await follow(t, { ...scene.clientOptions, token: cluster.tokens.user }, 'configmaps', { namespace })

  await admin.delete(binding)
  await until(async () => !(await isAllowed()))
  // The server checks rights only when a watch starts.
  scene.relay.reset()
  const error = await until(() => run.errors.find(error => error.code === 'VIGIL_FORBIDDEN'))
  t.match(error, { fatal: false, message: /User "user" cannot watch resource "configmaps"/ })
  t.equal(run.watch.status.lastError.code, 'VIGIL_FORBIDDEN')
  t.not(run.watch.status.staleSince, null)

  await scene.mutate()
  await grant()
  t.strictSame(await finish(t, { scene, ...run }), everyStep)
  t.equal(run.watch.status.staleSince, null)
})

t.test('a custom resource is followed', async t => {
  const definition = { group: 'example.com', kind: 'Widget', plural: 'widgets' }
  const crdName = 'widgets.example.com'
  const create = (name, version = 'v1') =>
    admin.create(`/apis/example.com/${version}/namespaces/default/widgets`, {
      apiVersion: `example.com/${version}`,
      kind: 'Widget',
      metadata: { name },
    })
  await admin.createCrd(definition)
  await create('first')
  const run = await follow(t, cluster.clientOptions, crdName, { namespace: 'default' })

  await t.test('through the deletion of its definition', async t => {
    await admin.deleteCrd(crdName)
    await run.hears('DELETED first')
    const error = await until(() => run.errors.find(error => /NOT_FOUND|UNKNOWN_RESOURCE/.test(error.code)))
    t.equal(error.fatal, false)
    t.not(run.watch.status.staleSince, null)
  })

  await t.test('through its return', async t => {
    await admin.createCrd(definition)
    const second = await create('second')
    await run.hears('ADDED second')
    await until(run.isLive)
    t.strictSame(run.view, new Map([['second', stateOf(second)]]))
  })

  await t.test('through its move to another version', async t => {
    const informer = run.client.informer(crdName, { namespace: 'default', onError() {} })
    await informer.synced
    const versions = [crdVersion('v1', { served: false, storage: false }), crdVersion('v2')]
    await admin.patchCrd(crdName, { spec: { versions } })
    await admin.waitForResource({ ...definition, version: 'v2' })
    const third = await create('third', 'v2')
    await run.hears('ADDED third')
    t.strictSame([...run.view.keys()], ['second', 'third'])
    t.equal(run.view.get('third'), stateOf(third))
    t.notOk(
      run.log().some(line => line.startsWith('DELETED second')),
      'an object that stayed is never deleted',
    )
    await until(() => informer.status.relists.moved > 0 && informer.status.staleSince === null)
    t.equal(informer.get('second', 'default').apiVersion, 'example.com/v2', 'an informer has it in the served version')
  })
})
