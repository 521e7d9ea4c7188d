// The manual's operator, as two replicas with the rights of operator.yaml, beside the built-in controllers.
import { execFileSync } from 'node:child_process'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import t from 'tap'
import { startCluster } from '../../scripts/cluster/cluster.js'
import { kubernetesBinaries } from '../../scripts/cluster/tools.js'
import { until } from '../support/until.js'
import { runProgram, typeScript } from './run-program.js'

const cluster = await startCluster()
t.teardown(cluster.close)
const { admin } = cluster

const example = name => new URL(`../../docs/examples/${name}`, import.meta.url)
const kubectl = (...args) =>
  execFileSync(cluster.kubectl, ['--kubeconfig', cluster.kubeconfig, '--cache-dir', cluster.folder, ...args], {
    encoding: 'utf8',
  })

kubectl('apply', '-f', fileURLToPath(example('operator.yaml')))
await admin.waitForResource({ group: 'example.com', version: 'v1', plural: 'webapps' })
await admin.createNamespace('shop')
await cluster.sandbox
  .program({
    name: 'kube-controller-manager',
    command: join(dirname(kubernetesBinaries().apiserver), 'kube-controller-manager'),
    args: [
      `--kubeconfig=${cluster.kubeconfig}`,
      '--secure-port=0',
      '--leader-elect=false',
      '--controllers=deployment,replicaset,garbagecollector',
    ],
    isReady: async () => true,
  })
  .start()

const app = '/apis/example.com/v1/namespaces/shop/webapps/web'
const [core, deployment] = ['/api/v1/namespaces/shop', '/apis/apps/v1/namespaces/shop/deployments/web']
const children = [deployment, `${core}/services/web`, `${core}/configmaps/web`]
const lease = '/apis/coordination.k8s.io/v1/namespaces/webapp-system/leases/webapp-operator'
const token = kubectl('create', 'token', 'webapp-operator', '-n', 'webapp-system').trim()

const reports = reason => until(async () => (await admin.get(app)).status?.conditions[0].reason === reason, reason)
const directory = async () => (await admin.get('/api/v1/namespaces/webapp-system/configmaps/webapp-directory')).data
const template = async () => (await admin.get(deployment)).spec.template

function run(token) {
  const KUBECONFIG = cluster.writeKubeconfig({ token, namespace: 'webapp-system' })
  return runProgram(t, example('operator.ts'), { env: { ...typeScript, KUBECONFIG, PORT: '0', HOST: '127.0.0.1' } })
}

async function startReplica() {
  const program = run(token)
  const port = (await program.says(/^listening on/)).split(' ').at(-1)
  const ask = path => fetch(`http://127.0.0.1:${port}${path}`)
  await until(async () => (await ask('/readyz')).ok, 'it is ready')
  return Object.assign(program, {
    probes: () => Promise.all(['/livez', '/readyz', '/other'].map(async path => (await ask(path)).status)),
    status: async () => (await ask('/livez')).json(),
    metrics: async () => (await ask('/metrics')).text(),
  })
}

async function renewals(count) {
  const times = new Set()
  await until(async () => times.add((await admin.get(lease)).spec.renewTime).size > count, `${count} renewals`)
}

const [first, second] = [await startReplica(), await startReplica()]

t.test('the leader and the standby are both ready', async t => {
  t.strictSame([(await first.status()).phase, (await second.status()).phase], ['running', 'standby'])
  for (const replica of [first, second]) t.strictSame(await replica.probes(), [200, 200, 404])
  t.match(await first.metrics(), /^leader_election_master_status\{.*\} 1$/m)
  t.match(await second.metrics(), /^leader_election_master_status\{.*\} 0$/m)
})

t.test('one with no right to the Lease exits, and says why', async t => {
  const refused = run(cluster.tokens.user)
  t.equal(await refused.exit, 1)
  t.match(refused.stderr, /Cannot claim the Lease webapp-system\/webapp-operator/)
})

t.test('an app waits for its Secret, rolls out, and then draws no reconcile', async t => {
  const spec = { image: 'shop:1', replicas: 2, config: { COLOUR: 'red' }, secretName: 'keys' }
  const body = { apiVersion: 'example.com/v1', kind: 'WebApp', metadata: { name: 'web' }, spec }
  const { metadata } = await admin.create(dirname(app), body)
  await reports('SecretMissing')
  await admin.create(`${core}/secrets`, { metadata: { name: 'keys' }, stringData: { KEY: 'one' } })
  await reports('RollingOut')
  for (const path of children) t.equal((await admin.get(path)).metadata.ownerReferences[0].uid, metadata.uid, path)
  t.strictSame(await directory(), { 'shop.web': 'http://web.shop.svc' })

  // There is no kubelet to say so.
  const status = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] }
  await until(async () => (await admin.list(`${core}/pods`)).length === 2, 'two pods')
  for (const pod of await admin.list(`${core}/pods`))
    await admin.patch(`${core}/pods/${pod.metadata.name}/status`, { status })
  await reports('Available')
  const reasons = async () =>
    (await admin.list(`${core}/events?fieldSelector=source=webapp-operator`)).map(({ reason }) => reason).sort()
  await until(async () => first.stderr || (await reasons()).includes('Available'))
  t.strictSame([await reasons(), first.stderr], [['Available', 'RollingOut', 'SecretMissing'], ''])

  await renewals(1)
  const { reconciles } = await first.status()
  await renewals(2)
  t.equal((await first.status()).reconciles, reconciles)
  const successes = `^controller_runtime_reconcile_total\\{result="success",controller="webapp".*\\} ${reconciles}$`
  t.match(await first.metrics(), new RegExp(successes, 'm'))
})

t.test("after the leader's kill -9 and a restart of the server, the other replica makes up for all", async t => {
  const before = await template()
  await first.kill()
  const { resourceVersion } = (await admin.patch(`${core}/secrets/keys`, { stringData: { KEY: 'two' } })).metadata
  await admin.delete(children[1])
  await until(async () => (await template()).metadata.annotations['example.com/secret'] === resourceVersion)
  t.ok(await admin.exists(children[1]), 'the Service is back')
  t.strictSame([(await template()).spec, second.stderr], [before.spec, ''])

  await cluster.replicas[0].kill()
  await until(async () => (await second.probes())[1] === 503, 'it is not ready')
  t.equal((await second.probes())[0], 200, 'but alive')
  await cluster.replicas[0].start()
  await admin.patch(app, { spec: { image: 'shop:2' } })
  await until(async () => (await template()).spec.containers[0].image === 'shop:2')
  await admin.patch(app, { spec: { config: { 'not a key': 'x' } } })
  await reports('Invalid')
})

t.test('a deleted app takes its children with it, and SIGTERM frees the Lease', async t => {
  await admin.delete(app)
  await until(async () => !(await admin.exists(app)))
  t.equal(await directory(), undefined)
  for (const path of children) await until(async () => !(await admin.exists(path)), `${path} is collected`)
  second.signal('SIGTERM')
  t.strictSame([await second.exit, (await admin.get(lease)).spec.holderIdentity], [0, ''])
})
