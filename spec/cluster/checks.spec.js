// What the checks ask of a real server: with few rights, in a full queue, and in its audit log.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import t from 'tap'
import { createTransport, wrapTransport } from '../../lib/index.js'
import { startCluster } from '../../scripts/cluster/cluster.js'
import { fillQueue } from '../../scripts/cluster/full-queue.js'
import { Sandbox } from '../../scripts/cluster/sandbox.js'
import { createScene } from '../../scripts/cluster/scene.js'
import { until } from '../support/until.js'
import { follow } from './follow.js'
import { runProgram } from './run-program.js'

const example = name => new URL(`../../docs/examples/${name}`, import.meta.url)
const audit = new Sandbox()
const auditLog = join(audit.folder, 'audit.log')
const cluster = await startCluster({
  flags: [
    '--authorization-mode=Node',
    `--audit-policy-file=${fileURLToPath(example('audit-policy.yaml'))}`,
    `--audit-log-path=${auditLog}`,
  ],
})
t.teardown(() => cluster.close().then(() => audit.close()))
const { admin } = cluster

/** A watch whose requests get these headers, and the checks that it has made, each with its `status` once it has one. */
async function followAs(t, clientOptions, headers, resource, options) {
  const inner = createTransport(clientOptions)
  t.teardown(() => inner.close())
  const requests = []
  const transport = wrapTransport(inner, async (request, next) => {
    const noted = requests[requests.push({ ...request.query, path: request.path }) - 1]
    const response = await next({ ...request, headers: { ...request.headers, ...headers } })
    noted.status = response.status
    return response
  })
  const reads = () => requests.filter(({ kubevigil, limit }) => kubevigil && limit)
  return { ...(await follow(t, { transport }, resource, options)), requests, reads }
}

async function sceneFor(t, user) {
  const scene = await createScene(cluster)
  t.teardown(() => scene.relay.close())
  const { namespace } = scene
  const binding = await admin.grant({ user, namespace, resources: ['configmaps'] })
  await until(() => admin.allows({ user, namespace, verb: 'watch', resource: 'configmaps' }))
  return { scene, namespace, binding }
}

t.jobs = 4

t.test("a node's watch of its own pods passes its checks and its probe", async t => {
  const { relay, clientOptions } = await createScene(cluster)
  t.teardown(() => relay.close())
  const node = { 'impersonate-user': 'system:node:n1', 'impersonate-group': 'system:nodes' }
  const run = await followAs(t, clientOptions, node, 'pods', { fieldSelector: 'spec.nodeName=n1' })
  t.equal(await until(() => run.reads()[0]?.status), 200)
  relay.reset()
  t.equal(await until(() => run.requests.find(request => request.resourceVersionMatch)?.status), 200)
  await until(run.isLive)
  t.match(run.watch.status, { lagBoundMs: 120_000, checks: { connection: 'passing', restore: 'on' } })
})

t.test('a RoleBinding that is deleted under an open stream is reported once', async t => {
  const { scene, namespace, binding } = await sceneFor(t, 'leaver')
  const run = await followAs(t, scene.clientOptions, { 'impersonate-user': 'leaver' }, 'configmaps', { namespace })
  await admin.delete(binding)
  await until(() => run.watch.status.checks.connection === 'off')
  const asked = run.requests.length
  await until(() => run.requests[asked]?.status, 'the next check')
  await scene.create('later')
  await run.hears('ADDED later')
  t.strictSame(
    run.errors.map(({ code }) => code),
    ['VIGIL_FORBIDDEN'],
  )

  const audited = readFileSync(auditLog, 'utf8')
  t.match(audited, `/namespaces/${namespace}/configmaps?`)
  t.notMatch(audited, /"requestURI":"(\/readyz|[^"]*kubevigil-check)/, 'audit-policy.yaml drops the checks')
})

t.test('a full queue is not taken for a lagging cache', async t => {
  // Only from then on is this version of Priority and Fairness served.
  if (cluster.minorVersion < 29) return t.notOk(await admin.exists('/apis/flowcontrol.apiserver.k8s.io/v1'))
  const { scene, namespace } = await sceneFor(t, 'user')
  const run = await followAs(t, { ...scene.clientOptions, token: cluster.tokens.user }, {}, 'configmaps', { namespace })
  const told = []
  run.watch.onStatus(status => told.push(status.staleReason))
  const queue = await fillQueue(cluster)
  t.teardown(queue.stop)
  const cached = () => run.reads().findIndex(read => read.resourceVersion === '0')
  await until(() => cached() >= 0 && run.reads()[cached() + 1], 'a slow read is looked into, and the next is made')
  await scene.create('meanwhile')
  await run.hears('ADDED meanwhile')
  t.strictSame([told, run.errors, scene.relay.connections], [[], [], 1])
})

t.test('impersonation.js serves each user with their own rights, over one connection', async t => {
  const { namespace } = await sceneFor(t, 'ada')
  const env = { KUBECONFIG: cluster.writeKubeconfig({ namespace }) }
  const program = runProgram(t, example('impersonation.js'), { args: ['ada', 'eve'], env })
  await program.says('ada sees kept')
  await program.says('eve gets VIGIL_FORBIDDEN')
  t.equal(await program.says(/^connections/), 'connections: 1')
})
