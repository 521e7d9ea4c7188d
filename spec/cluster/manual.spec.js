import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { parse } from 'yaml'
import { createClient } from '../../lib/index.js'
import { startCluster } from '../../scripts/cluster/cluster.js'
import { fromRoot, run } from '../cli/run.js'
import { take } from '../support/rig.js'
import { until } from '../support/until.js'

const cluster = await startCluster()
t.teardown(cluster.close)
const { admin } = cluster
const pods = '/api/v1/namespaces/default/pods'
const rbac = '/apis/rbac.authorization.k8s.io/v1/namespaces/default'

const createPod = (name, labels, nodeName) =>
  admin.create(pods, {
    metadata: { name, labels },
    spec: { nodeName, terminationGracePeriodSeconds: 0, containers: [{ name: 'main', image: 'none' }] },
  })
const example = (t, name, ...args) =>
  run(t, args, { script: `docs/examples/${name}`, env: { KUBECONFIG: cluster.kubeconfig } })

await createPod('web-0', { app: 'web' }, 'node-1')
await createPod('db-0', { app: 'db' })

t.test('the quick start', async t => {
  const program = example(t, 'quick-start.js')
  await program.says('caught up\n')
  t.equal(program.stdout, 'ADDED web-0\ncaught up\n')
})

t.test('the least RBAC is enough, and narrowing it by name works', async t => {
  const role = parse(readFileSync(fromRoot('docs/examples/role.yaml'), 'utf8'))
  const { name } = role.metadata
  await admin.create(`${rbac}/roles`, role)
  await admin.create(`${rbac}/rolebindings`, {
    metadata: { name },
    roleRef: { kind: 'Role', name },
    subjects: [{ kind: 'User', name: 'user' }],
  })
  const client = await createClient({ ...cluster.clientOptions, token: cluster.tokens.user })
  t.teardown(() => client.close())
  const patient = { namespace: 'default', startAttempts: Infinity }
  t.strictSame(await take(client.watch('pods', patient), 3), ['ADDED db-0', 'ADDED web-0', 'SYNCED initial'])

  await admin.patch(`${rbac}/roles/${name}`, { rules: [{ ...role.rules[0], resourceNames: ['db-0'] }] })
  await until(async () => {
    const response = await client.transport.request({ path: pods })
    await response.discard()
    return response.status === 403
  })
  t.strictSame(await take(client.watch('pods', { ...patient, name: 'db-0' }), 2), ['ADDED db-0', 'SYNCED initial'])
})

t.test('the informer', async t => {
  const program = example(t, 'informer.js')
  await program.says('web pods')
  await admin.delete(`${pods}/db-0`)
  await program.says('db-0\n')
  t.equal(program.stdout, 'on node-1: 1\nweb pods: 1\ngone: db-0\n')
})

t.test('fields', async t => {
  const program = example(t, 'fields.js')
  t.equal(await program.exit, 0)
  t.equal(program.stdout, 'web-0 {"containers":[{"image":"none"}],"nodeName":"node-1"}\n')
})

t.test('the checkpoint', async t => {
  const file = join(t.testdir(), 'place.json')
  const first = example(t, 'checkpoint.js', file)
  await first.says('SYNCED initial')
  await until(() => existsSync(file) && JSON.parse(readFileSync(file, 'utf8')).scopes[0].synced)
  await first.stop('SIGKILL')
  await createPod('late')
  const second = example(t, 'checkpoint.js', file)
  await second.says('late\n')
  t.equal(second.stdout, 'SYNCED resume\nADDED late\n')
})

t.test('an error at the start', async t => {
  const program = example(t, 'errors.js', 'widgets.example.com')
  t.strictSame([await program.exit, program.stdout, program.stderr], [0, 'Install the CRD first.\n', ''])
})

t.test('waiting', async t => {
  const program = example(t, 'wait-for.js')
  await createPod('migrate')
  await admin.patch(`${pods}/migrate/status`, { status: { phase: 'Succeeded' } })
  await program.says('Succeeded')
  await admin.delete(`${pods}/migrate`)
  t.equal(await program.exit, 0)
})
