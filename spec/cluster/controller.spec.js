import { dirname, join } from 'node:path'
import t from 'tap'
import { createClient } from '../../lib/index.js'
import { startRelay } from '../../lib/testing/relay.js'
import { startCluster } from '../../scripts/cluster/cluster.js'
import { kubernetesBinaries } from '../../scripts/cluster/tools.js'
import { until } from '../support/until.js'
import { runProgram } from './run-program.js'

const cluster = await startCluster()
t.teardown(cluster.close)
const { admin } = cluster

const example = name => new URL(`../../docs/examples/${name}`, import.meta.url)
const beside = name => new URL(name, import.meta.url)
const leasePath = (namespace, name) => `/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases/${name}`

async function relayed(t) {
  const relay = await startRelay({ port: cluster.port })
  t.teardown(() => relay.close())
  return { relay, kubeconfig: cluster.writeKubeconfig({ server: `https://127.0.0.1:${relay.port}` }) }
}

t.test('seen() follows every kind of write, with no relist and no bookmark', async t => {
  const namespace = 'seen'
  await admin.createNamespace(namespace)
  const client = await createClient(cluster.clientOptions)
  t.teardown(() => client.close())
  const maps = client.resource('configmaps')
  const informer = client.informer('configmaps', { namespace, labelSelector: 'app=web' })
  // Bookmarks come once a minute.
  const cachedAfter = async write => {
    const written = await write
    await informer.seen(written, { signal: AbortSignal.timeout(30_000) })
    return informer.get(written.metadata.name)?.data.step
  }
  const [key, outsider] = ['a', 'b'].map(name => ({ namespace, name }))
  const make = (key, metadata) => maps.create({ metadata: { ...key, ...metadata }, data: { step: '1' } })
  const labels = { app: 'web' }

  t.equal(await cachedAfter(make(key, { labels })), '1')
  t.equal(await cachedAfter(maps.patch(key, { data: { step: '2' } })), '2')
  t.equal(await cachedAfter(maps.patch(key, { data: { step: '2' } })), '2', 'a write that changes nothing')
  t.equal(await cachedAfter(maps.patch(key, { metadata: { labels: null } })), undefined, 'out of the selector')
  t.equal(await cachedAfter(maps.patch(key, { metadata: { labels } })), '2')
  t.equal(await cachedAfter(maps.delete(key)), undefined)
  t.equal(await cachedAfter(make(outsider)), undefined, 'never selected')
  t.equal(await cachedAfter(maps.patch(outsider, { data: { step: '2' } })), undefined)
  t.equal(await cachedAfter(maps.delete(outsider)), undefined)
  t.equal(await cachedAfter(make(key, { labels, finalizers: ['example.com/hold'] })), '1')
  t.equal(await cachedAfter(maps.delete(key)), '1', 'a finalizer keeps it')
  t.equal(
    await cachedAfter(maps.patch(key, { metadata: { finalizers: null } })),
    undefined,
    'and its removal deletes it',
  )
  t.equal(informer.status.relists.requested, 0)
})

t.test('leader.js leads, and frees its Lease when it is told to stop', async t => {
  const program = runProgram(t, example('leader.js'), { env: { KUBECONFIG: cluster.kubeconfig } })
  await program.says('leading')
  program.signal('SIGTERM')
  t.strictSame([await program.exit, program.stderr], [0, ''])
  t.equal((await admin.get(leasePath('default', 'reporter'))).spec.holderIdentity, '')
})

t.test('the elector and kube-scheduler take one Lease from each other, and never lead together', async t => {
  const name = 'contended'
  const [ours, theirs] = [await relayed(t), await relayed(t)]
  cluster.sandbox.write('kube-scheduler.log', '')
  const scheduler = cluster.sandbox.program({
    name: 'kube-scheduler',
    command: join(dirname(kubernetesBinaries().apiserver), 'kube-scheduler'),
    args: [
      `--kubeconfig=${theirs.kubeconfig}`,
      '--secure-port=0',
      `--leader-elect-resource-name=${name}`,
      '--leader-elect-lease-duration=5s',
      '--leader-elect-renew-deadline=2500ms',
      '--leader-elect-retry-period=500ms',
    ],
    isReady: async () => true,
  })
  t.teardown(() => scheduler.kill())
  const holder = () =>
    admin.get(leasePath('kube-system', name)).then(
      ({ spec }) => spec.holderIdentity,
      () => '',
    )
  const logged = pattern =>
    scheduler
      .log()
      .split('\n')
      .filter(line => pattern.test(line))
  const candidacies = () => logged(/attempting to acquire leader lease/i).length
  const acquisitions = () => logged(/successfully acquired lease/i).length
  const startScheduler = async () => {
    const before = candidacies()
    await scheduler.start()
    await until(() => candidacies() > before, 'the scheduler campaigns')
  }

  /** The spans in which the scheduler may act: from before it takes the Lease until its exit, or its freezing. */
  const spans = []
  const schedulerTakesOver = async cause => {
    const before = acquisitions()
    await cause()
    await until(() => acquisitions() > before, 'the scheduler leads')
    spans.push({ from: Date.parse((await admin.get(leasePath('kube-system', name))).spec.acquireTime), to: Infinity })
  }
  const schedulerEnds = async () => {
    await until(() => scheduler.state === 'stopped', 'the scheduler gives up')
    spans.at(-1).to = Math.min(spans.at(-1).to, Date.now())
  }
  const acts = () => elector.lines.filter(line => line.startsWith('acting')).map(line => Number(line.split(' ')[1]))
  const weTakeOver = async () => {
    const before = acts().length
    await until(async () => acts().length > before && (await holder()) === 'ours', 'the elector leads')
  }
  const weFollow = () => until(() => /^following (?!ours)/.test(elector.lines.at(-1)), 'the elector follows')

  await schedulerTakesOver(startScheduler)
  const elector = runProgram(t, beside('elector-program.js'), { args: [name], env: { KUBECONFIG: ours.kubeconfig } })
  await weFollow()

  theirs.relay.blackHole({ newConnections: true })
  await Promise.all([schedulerEnds(), weTakeOver()])
  await theirs.relay.restore()

  await startScheduler()
  // For longer than the lease lasts, so the scheduler must be counting our renewals.
  const since = Date.now()
  await until(() => acts().at(-1) > since + 5000, 'the elector keeps the Lease')
  t.equal(acquisitions(), 1)
  await schedulerTakesOver(() => ours.relay.blackHole({ newConnections: true }))
  await ours.relay.restore()
  await weFollow()

  scheduler.pause()
  spans.at(-1).to = Date.now()
  await weTakeOver()
  await scheduler.kill()

  await startScheduler()
  await schedulerTakesOver(() => elector.signal('SIGSTOP'))
  elector.signal('SIGCONT')
  await weFollow()

  await Promise.all([scheduler.stop(), schedulerEnds()])
  await weTakeOver()
  await startScheduler()
  await schedulerTakesOver(() => elector.signal('SIGTERM'))
  t.equal(await elector.exit, 0)

  t.strictSame(
    acts().filter(time => spans.some(({ from, to }) => time >= from && time <= to)),
    [],
  )
  t.equal((await admin.get(leasePath('kube-system', name))).spec.leaseTransitions, 6)
})

t.test('1,000 parents get exactly 1,000 children, through kill -9 of the server and two handovers', async t => {
  const namespace = 'parents'
  await admin.createNamespace(namespace)
  await admin.createCrd({ group: 'example.com', kind: 'Parent' })
  const names = Array.from({ length: 1000 }, (_, index) => `parent-${index}`)
  const createSome = async () => {
    for (let name; (name = names.pop());) {
      const parent = { apiVersion: 'example.com/v1', kind: 'Parent', metadata: { name } }
      await admin.create(`/apis/example.com/v1/namespaces/${namespace}/parents`, parent)
    }
  }
  await Promise.all(Array.from({ length: 8 }, createSome))

  const replicas = new Map()
  const start = identity => {
    const options = { args: [namespace, identity], env: { KUBECONFIG: cluster.kubeconfig } }
    replicas.set(identity, runProgram(t, beside('controller-program.js'), options))
  }
  const created = () => [...replicas.values()].flatMap(({ lines }) => lines).filter(line => line === 'created').length
  /** The replica that is making children, once it has made `count` more. */
  const leaderAfter = async count => {
    const before = new Map([...replicas.values()].map(replica => [replica, replica.lines.length]))
    return until(() => [...before].find(([{ lines }, length]) => lines.length >= length + count)?.[0], `${count} more`)
  }
  start('a')
  start('b')
  await leaderAfter(150)
  await cluster.replicas[0].kill()
  t.ok(created() < 1000, 'the server died in the middle')
  // It serves writes before it says that it is ready, and the rest could be made meanwhile.
  const restarted = cluster.replicas[0].start()

  await (await leaderAfter(150)).kill()
  start('c')
  const stopping = await leaderAfter(150)
  stopping.signal('SIGTERM')
  t.equal(await stopping.exit, 0)

  const last = await leaderAfter(50)
  await until(async () => {
    const asked = last.lines.length
    last.tell('status')
    const status = JSON.parse(await until(() => last.lines.slice(asked).find(line => line.startsWith('{'))))
    return status.phase === 'running' && status.queued + status.active.length + status.awaitingWrites === 0
  }, 'the last leader has nothing to do')
  await restarted
  const children = await admin.list(`/api/v1/namespaces/${namespace}/configmaps`)
  t.equal(children.length, 1000)
  t.equal(new Set(children.map(({ metadata }) => metadata.ownerReferences[0].uid)).size, 1000)
  t.strictSame([...new Set(children.map(({ data }) => data.by))].sort(), ['a', 'b', 'c'])
  t.match([...replicas.values()].map(({ stderr }) => stderr).join(), /unknown outcome/)
})
