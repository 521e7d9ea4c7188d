// Faults behind a connection that still answers PING. The first replica stays healthy; the second takes the faults.
import t from 'tap'
import { makeInformer, Watch } from '../../lib/compat/index.js'
import { startCluster } from '../../scripts/cluster/cluster.js'
import { startGateway } from '../../scripts/cluster/gateway.js'
import { createScene } from '../../scripts/cluster/scene.js'
import { kubernetesBinaries, minorVersionOf } from '../../scripts/cluster/tools.js'
import { until } from '../support/until.js'
import { everyStep, finish, follow, followScene } from './follow.js'

const maxLagMs = 5000
// Only a server that reads from its cache shows that the cache lags, and the other faults look the same either way.
const readsFromCache = minorVersionOf(kubernetesBinaries().apiserver) >= 31
const cluster = await startCluster({
  replicas: 2,
  relaysEtcd: true,
  readsFromCache,
  flags: ['--shutdown-delay-duration=10m'],
})
t.teardown(cluster.close)
const { admin } = cluster
const [healthy, unwell] = cluster.replicas

async function gatewayTo(t, replica) {
  const gateway = await startGateway(cluster, replica)
  t.teardown(gateway.close)
  return gateway
}

/** Each case sets itself up and returns its second half. `strike` comes between the halves, once for all. */
function sideBySide(name, cases, { strike = () => {}, heal = () => {} } = {}) {
  t.test(name, async t => {
    t.jobs = cases.length
    let waiting = cases.length
    const struck = until(() => waiting === 0, 'every case is set up', 120_000).then(strike)
    const run = ([claim, setUp]) =>
      t.test(claim, async t => {
        const proceed = await setUp(t).finally(() => waiting--)
        await struck
        await proceed()
      })
    await Promise.all(cases.map(run))
    await heal()
  })
}

/** Resolves to a time by which its first change had been committed. */
async function mutate(scene) {
  await scene.create('first')
  const committedBy = Date.now()
  await scene.mutate()
  return committedBy
}

/** Changes the scene, and holds `status` to its bound for as long as the first change is missing and `isOver` is not. */
async function mutateUnderScrutiny(t, { scene, watch, log }, isOver = () => false) {
  const committedBy = await mutate(scene)
  let falseStatus
  await until(() => {
    if (log().includes('ADDED first')) return true
    const isDue = Date.now() - committedBy > watch.status.lagBoundMs
    const { status } = watch
    if (isDue && !(status.staleSince !== null && status.staleSince <= committedBy)) falseStatus ??= status
    return isOver(status, isDue)
  }, 'the first change arrives, or its absence is reported')
  t.equal(falseStatus, undefined, 'status never hid a change that was overdue')
  return committedBy
}

async function catchesUp(t, run, steps = ['ADDED first', ...everyStep]) {
  t.strictSame(await finish(t, run), steps, 'every step arrives, with no relist')
  await t.resolves(until(run.isLive), 'and the view is fresh again')
}

const hasReportedStale = ({ errors }) => errors.some(error => error.code === 'VIGIL_STALE')

async function setUpCompat(t) {
  const scene = await createScene(cluster, unwell)
  t.teardown(() => scene.relay.close())
  const { server, ca, token } = scene.clientOptions
  const config = {
    getCurrentCluster: () => ({ server }),
    applyToHTTPSOptions: options => void Object.assign(options, { ca, headers: { Authorization: `Bearer ${token}` } }),
  }
  return { scene, config, path: `/api/v1/namespaces/${scene.namespace}/configmaps` }
}

sideBySide(
  'with one replica cut off from etcd, and other faults on the way to the healthy one',
  [
    [
      'a watch reports it and moves',
      async t => {
        const run = await followScene(t, cluster, { port: unwell.port })
        return async () => {
          run.scene.redirect(healthy.port)
          await mutateUnderScrutiny(t, run)
          t.ok(hasReportedStale(run))
          await catchesUp(t, run)
        }
      },
    ],
    [
      "compat's Watch ends, and the next one catches up",
      async t => {
        const { scene, config, path } = await setUpCompat(t)
        const { resourceVersion } = (await admin.get(path)).metadata
        const seen = []
        let ends = 0
        const open = async () => {
          const record = (type, { metadata }) => seen.push(`${type} ${metadata.name}`)
          const controller = await new Watch(config).watch(path, { resourceVersion }, record, () => ends++)
          t.teardown(() => controller.abort())
        }
        await open()
        return async () => {
          scene.redirect(healthy.port)
          await scene.mutate()
          await until(() => ends > 0, 'the watch ends')
          await open()
          await until(() => seen.includes('DELETED brief'))
          t.strictSame(seen, everyStep)
        }
      },
    ],
    [
      "compat's informer catches up by itself",
      async t => {
        const { scene, config, path } = await setUpCompat(t)
        let lists = 0
        const informer = makeInformer(config, path, () => admin.get(path).finally(() => lists++))
        t.teardown(() => informer.stop())
        await informer.start()
        return async () => {
          scene.redirect(healthy.port)
          await scene.create('last')
          await until(() => informer.get('last', scene.namespace))
          t.equal(lists, 1)
        }
      },
    ],
    [
      'a gateway that has lost its upstream is left',
      async t => {
        const gateway = await gatewayTo(t, healthy)
        const run = await followScene(t, cluster, { port: gateway.port })
        return async () => {
          gateway.freeze()
          run.scene.redirect(healthy.port)
          await mutateUnderScrutiny(t, run)
          t.ok(hasReportedStale(run))
          await catchesUp(t, run)
        }
      },
    ],
    [
      'maxLagMs finds one silent stream',
      async t => {
        const gateway = await gatewayTo(t, healthy)
        const run = await followScene(t, cluster, { port: gateway.port, maxLagMs })
        return async () => {
          gateway.silenceStreams()
          await mutateUnderScrutiny(t, run)
          await catchesUp(t, run)
        }
      },
    ],
    [
      'a session that is draining after GOAWAY keeps its bound',
      async t => {
        const scene = await createScene(cluster)
        t.teardown(() => scene.relay.close())
        const { namespace } = scene
        const user = 'system:anonymous'
        await admin.grant({ user, namespace, resources: ['configmaps'] })
        await until(() => admin.allows({ user, namespace, verb: 'watch', resource: 'configmaps' }))
        const resource = { group: '', version: 'v1', resource: 'configmaps' }
        const run = await follow(t, { ...scene.clientOptions, token: undefined }, resource, { namespace })
        return async () => {
          // Since 1.29 each anonymous request draws a GOAWAY. The watch moves twice, and then stays.
          if (cluster.minorVersion >= 29) await until(() => run.watch.status.reconnects.goaway >= 2)
          await scene.change('kept', 'before')
          await run.hears('MODIFIED kept')
          t.equal(run.watch.status.staleBoundMs, 5000)
          scene.relay.blackHole()
          await scene.mutate()
          await catchesUp(t, { scene, ...run }, ['MODIFIED kept', ...everyStep])
          t.ok(run.errors.some(error => error.code === 'VIGIL_CONNECTION_DEAD'))
        }
      },
    ],
    [
      'changes that outrun a slow link make the view stale',
      async t => {
        const run = await followScene(t, cluster)
        return async () => {
          run.scene.relay.slow({ bytesPerSecond: 100_000 })
          // Thirty seconds' worth.
          for (let step = 0; step < 60; step++) await run.scene.change('changed', `${step}`.padEnd(50_000))
          const committedBy = Date.now()
          const staleSince = await until(() => run.watch.status.staleSince, 'the lag is seen', 30_000)
          t.ok(staleSince <= committedBy)
          await run.scene.relay.restore()
          await catchesUp(t, run, Array(60).fill('MODIFIED changed'))
        }
      },
    ],
    [
      'a large write over a slow link is not taken for a dead connection',
      async t => {
        const run = await followScene(t, cluster, await gatewayTo(t, healthy).then(({ port }) => ({ port })))
        return async () => {
          const { namespace, relay } = run.scene
          relay.slow({ bytesPerSecond: 100_000 })
          const large = { metadata: { namespace, name: 'large' }, stringData: { text: 'x'.repeat(900_000) } }
          await t.resolves(run.client.resource('secrets').create(large))
          t.notOk(run.errors.some(error => error.code === 'VIGIL_CONNECTION_DEAD'))
          await catchesUp(t, run, [])
        }
      },
    ],
  ],
  {
    strike: () => unwell.etcdRelay.cut(),
    async heal() {
      unwell.etcdRelay.restore()
      await until(() => admin.request('GET', '/readyz', undefined, unwell).catch(() => false))
    },
  },
)

sideBySide(
  "with one replica's watch cache behind",
  [
    [
      'a failover to it is not taken for a restore',
      async t => {
        const run = await followScene(t, cluster)
        return async () => {
          const { scene } = run
          await scene.mutate()
          await run.hears('DELETED brief')
          scene.redirect(unwell.port)
          // An outage makes the client ask whether the server still has its version.
          scene.relay.refuse()
          await until(() => run.errors.length > 0)
          await scene.relay.restore()
          t.strictSame(await finish(t, run), everyStep)
          t.equal(run.watch.status.relists.future, 0)
        }
      },
    ],
    [
      // Reads that go to etcd say nothing of the cache, which docs/freshness.md states as a limit.
      cluster.readsFromCache ? 'maxLagMs shows the lag' : 'a watch with maxLagMs waits it out with no relist',
      async t => {
        const run = await followScene(t, cluster, { port: unwell.port, maxLagMs })
        return async () => {
          await (cluster.readsFromCache ? mutateUnderScrutiny(t, run) : mutate(run.scene))
          run.scene.redirect(healthy.port)
          await catchesUp(t, run)
        }
      },
    ],
  ],
  { strike: () => unwell.etcdRelay.delayCache(8000), heal: () => unwell.etcdRelay.delayCache(0) },
)

t.test('a replica that is shutting down is left while it still serves', async t => {
  const run = await followScene(t, cluster, { port: unwell.port })
  const { relay } = run.scene
  run.scene.redirect(healthy.port)
  void unwell.stop({ graceMs: 600_000 })
  await until(() => relay.connections > 1 && relay.openConnections === 1, 'the old connection is given up')
  t.equal(unwell.state, 'stopping')
  await unwell.kill()
  await run.scene.mutate()
  await catchesUp(t, run, everyStep)
  t.strictSame(
    run.errors.filter(error => error.code !== 'VIGIL_STALE'),
    [],
    'so its end goes unnoticed',
  )
})
