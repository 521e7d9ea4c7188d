import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startRelay } from '../../lib/testing/relay.js'
import { startCluster } from '../../scripts/cluster/cluster.js'
import { until } from '../support/until.js'
import { runProgram } from './run-program.js'

const cluster = await startCluster()
t.teardown(cluster.close)
const { admin } = cluster

const example = name => new URL(`../../docs/examples/${name}`, import.meta.url)

/** A namespace of its own, and a way to run an example in it through a relay. */
async function stage(t, namespace, { token } = {}) {
  await admin.createNamespace(namespace)
  const relay = await startRelay({ port: cluster.port })
  t.teardown(() => relay.close())
  const KUBECONFIG = cluster.writeKubeconfig({ server: `https://127.0.0.1:${relay.port}`, namespace, token })
  const run = (name, ...args) => runProgram(t, example(name), { args, env: { KUBECONFIG, PORT: '0' } })
  return { relay, run, path: `/api/v1/namespaces/${namespace}` }
}

async function serverOf(program) {
  const port = (await program.says(/^listening on/)).split(' ').at(-1)
  return async path => {
    const response = await fetch(`http://127.0.0.1:${port}${path}`)
    return { status: response.status, text: await response.text() }
  }
}

const podNamed = name => ({ metadata: { name }, spec: { containers: [{ name: 'main', image: 'busybox' }] } })

t.test('controller.js keeps the status in step with the spec, and retries a write that was refused', async t => {
  const namespace = 'controller'
  const { run, relay } = await stage(t, namespace, { token: cluster.tokens.user })
  await admin.createCrd({ group: 'example.com', kind: 'Greeting' })
  const rbac = '/apis/rbac.authorization.k8s.io/v1'
  const [metadata, apiGroups] = [{ name: 'greetings' }, ['example.com']]
  await admin.create(`${rbac}/clusterroles`, {
    metadata,
    rules: [{ apiGroups, resources: ['greetings'], verbs: ['list', 'watch'] }],
  })
  await admin.create(`${rbac}/clusterrolebindings`, {
    metadata,
    roleRef: { kind: 'ClusterRole', ...metadata },
    subjects: [{ kind: 'User', name: 'user' }],
  })
  const path = `/apis/example.com/v1/namespaces/${namespace}/greetings`
  const create = (name, who) =>
    admin.create(path, { apiVersion: 'example.com/v1', kind: 'Greeting', metadata: { name }, spec: { who } })
  const statusOf = (name, generation) =>
    until(async () => {
      const { status } = await admin.get(`${path}/${name}`)
      return status?.observedGeneration === generation && status.text
    })

  const resourceAttributes = { group: 'example.com', resource: 'greetings', verb: 'watch' }
  const review = () =>
    admin.create('/apis/authorization.k8s.io/v1/subjectaccessreviews', { spec: { user: 'user', resourceAttributes } })
  await until(async () => (await review()).status.allowed, 'the binding holds')

  await create('early', 'Ada')
  const controller = run('controller.js')
  await until(() => controller.stderr.includes('403'))
  await admin.grant({ user: 'user', namespace, apiGroups, resources: ['greetings/status'], verbs: ['patch'] })
  t.equal(await statusOf('early', 1), 'Hello, Ada!')

  relay.refuse()
  await admin.patch(`${path}/early`, { spec: { who: 'Grace' } })
  await create('late', 'Edsger')
  await relay.restore()
  t.equal(await statusOf('early', 2), 'Hello, Grace!')
  t.equal(await statusOf('late', 1), 'Hello, Edsger!')
})

t.test("scheduler.js accounts for every pod's ending across a 410 and its own kill -9", async t => {
  const { run, relay, path } = await stage(t, 'scheduler')
  const pod = name => `${path}/pods/${name}`
  const finish = (name, phase) => admin.patch(`${pod(name)}/status`, { status: { phase } })
  const expected = {
    live: 'Succeeded',
    'gap-failed': 'Failed',
    'gap-deleted': 'Deleted',
    'down-cleaned': 'Succeeded',
    'down-deleted': 'Deleted',
    last: 'Failed',
  }
  const file = join(cluster.folder, 'endings.json')
  const start = () => run('scheduler.js', file, ...Object.keys(expected))

  const first = start()
  await first.says('synced: initial')
  await finish('live', 'Succeeded')
  await first.says('live Succeeded')
  await admin.delete(pod('live'))

  relay.refuse()
  await finish('gap-failed', 'Failed')
  await admin.delete(pod('gap-deleted'))
  await cluster.expireHistory()
  await relay.restore()
  await first.says('synced: relist')
  t.equal(await first.kill(), 'SIGKILL')

  await finish('down-cleaned', 'Succeeded')
  await admin.delete(pod('down-cleaned'))
  await admin.delete(pod('down-deleted'))
  const second = start()
  await second.says('synced: initial')
  await finish('last', 'Failed')
  t.equal(await second.exit, 0)

  t.strictSame(Object.fromEntries(JSON.parse(readFileSync(file, 'utf8'))), expected)
  const left = (await admin.list(`${path}/pods`)).map(({ metadata }) => [metadata.name, metadata.finalizers])
  t.strictSame(
    left,
    [
      ['gap-failed', undefined],
      ['last', undefined],
    ],
    'no job ran twice, and no pod is held',
  )
})

t.test('circuit-breaker.js opens in an outage, closes after it, and misses nothing', async t => {
  const { run, relay, path } = await stage(t, 'breaker')
  const breaker = run('circuit-breaker.js')
  await breaker.says('SYNCED initial')
  relay.refuse()
  await breaker.says('circuit open for 5000 ms')
  await admin.create(`${path}/configmaps`, { metadata: { name: 'meanwhile' } })
  await relay.restore()
  await breaker.says('ADDED meanwhile')
  t.ok(await breaker.says('circuit closed'))
})

t.test('transport.js writes an object, sees its frame and exits', async t => {
  const env = { API_SERVER: cluster.url, API_CA: cluster.ca, API_TOKEN: cluster.tokens.admin }
  const program = runProgram(t, example('transport.js'), { env })
  t.strictSame([await program.exit, program.lines, program.stderr], [0, ['ADDED hello'], ''])
})

t.test('health.js is ready only while current, and stays alive in an outage', async t => {
  const { run, relay } = await stage(t, 'health')
  const get = await serverOf(run('health.js'))
  const becomes = status => until(async () => (await get('/readyz')).status === status)
  await becomes(200)
  relay.refuse()
  await becomes(503)
  const live = await get('/livez')
  t.match([live.status, JSON.parse(live.text)], [200, { synced: true, lastError: { code: /^VIGIL_CONNECT/ } }])
  await relay.restore()
  await becomes(200)
  t.equal((await get('/other')).status, 404)
})

t.test('health.js is neither ready nor alive when its watch cannot start', async t => {
  const { run } = await stage(t, 'no-rights', { token: cluster.tokens.user })
  const get = await serverOf(run('health.js'))
  await until(async () => (await get('/livez')).status === 503)
  t.match(await get('/readyz'), { status: 503, text: /VIGIL_FORBIDDEN/ })
})

t.test('metrics.js shows the objects, the staleness and the reconnects', async t => {
  const { run, relay, path } = await stage(t, 'metrics')
  await admin.create(`${path}/pods`, podNamed('one'))
  const get = await serverOf(run('metrics.js'))
  const shows = pattern => until(async () => pattern.exec((await get('/metrics')).text)?.input, String(pattern))
  t.match(await shows(/^watch_stale_seconds 0$/m), /^watch_objects 1$/m)
  relay.refuse()
  await shows(/^watch_stale_seconds (?!0$)/m)
  await relay.restore()
  const text = await shows(/^watch_stale_seconds 0$/m)
  t.match(text, /^watch_reconnects_total{cause="network"} [1-9]/m)
  t.match(text, /^watch_relists_total{cause="expired"} 0$/m)
})
