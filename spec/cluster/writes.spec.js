import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import t from 'tap'
import { createClient } from '../../lib/index.js'
import { startCluster } from '../../scripts/cluster/cluster.js'
import { builtInResources } from '../../lib/testing/storage/built-in.js'
import { rig } from '../support/rig.js'
import { until } from '../support/until.js'
import { widgets } from '../testing/bare-client.js'
import { namespace, runTable, tables } from '../testing/write-table.js'
import { runProgram } from './run-program.js'

const cluster = await startCluster()
const client = await createClient(cluster.clientOptions)
t.teardown(async () => {
  await client.close()
  await cluster.close()
})
const { admin } = cluster
await admin.createNamespace(namespace)
await admin.createCrd({ group: widgets.group, kind: widgets.kind })
await until(() => client.resolve('widgets').catch(() => false), 'widgets are in discovery')

const key = name => ({ namespace, name })

t.test('the embedded server answers as the real one does', async t => {
  const embedded = await rig(t)
  embedded.server.addResource(widgets)
  for (const table of tables) {
    const real = await runTable(client, table)
    const ours = await runTable(embedded.client, table)
    table.rows.forEach(([claim], index) => {
      const [{ said, ...wanted }, { said: _, ...found }] = [real[index], ours[index]]
      t.strictSame(found, wanted, `${table.name}: ${claim}`, { said })
    })
  }
})

t.test('the built-in kinds of the embedded server are those of the real one', async t => {
  const embedded = await rig(t)
  const described = async (client, { group, version, resource }) => {
    const { resources } = await (
      await client.transport.request({ path: group ? `/apis/${group}/${version}` : '/api/v1' })
    ).json()
    const { kind, namespaced, shortNames = [] } = resources.find(({ name }) => name === resource)
    return [kind, namespaced, shortNames, resources.some(({ name }) => name === `${resource}/status`)]
  }
  for (const each of builtInResources) {
    t.strictSame(await described(embedded.client, each), await described(client, each), each.resource)
  }
  const dataAfterWrites = async client => {
    const secrets = client.resource('secrets')
    const made = await secrets.create({ metadata: key('text'), data: { a: 'YQ==', b: 'Yg==' }, stringData: { b: 'é' } })
    const patched = await secrets.patch(key('text'), { stringData: { c: 'c' } })
    const applied = await secrets.apply({ metadata: key('text'), stringData: { d: 'd' } }, { fieldManager: 'test' })
    return [made, patched, applied].map(({ data, stringData }) => ({ data, stringData }))
  }
  t.strictSame(await dataAfterWrites(embedded.client), await dataAfterWrites(client), 'stringData')
})

t.test('what only a real server does', async t => {
  const labels = { app: 'web' }
  const containers = ['one', 'two'].map(name => ({ name, image: name }))
  const deployments = client.resource('deployments')
  const web = key('web')
  const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } }
  await deployments.create({ metadata: web, spec })
  const change = { spec: { template: { spec: { containers: [{ name: 'two', image: 'new' }] } } } }
  const patched = await deployments.patch(web, change, { type: 'strategic' })
  t.strictSame(
    patched.spec.template.spec.containers.map(({ image }) => image),
    ['one', 'new'],
    'a strategic patch merges lists',
  )

  const scale = await deployments.get(web, { subresource: 'scale' })
  await deployments.update({ ...scale, spec: { replicas: 3 } }, { subresource: 'scale' })
  t.equal((await deployments.get(web)).spec.replicas, 3)
  const held = await deployments.delete(web, { propagationPolicy: 'Foreground' })
  t.strictSame([held.gone, held.object.metadata.finalizers], [false, ['foregroundDeletion']])

  const pods = client.resource('pods')
  const running = await pods.create({
    metadata: { namespace, generateName: 'p-' },
    spec: { containers, nodeName: 'n' },
  })
  t.equal((await pods.delete(running.metadata)).gone, false, 'a grace period holds a pod')
  t.equal((await pods.delete(running.metadata, { gracePeriodSeconds: 0 })).gone, true)
  t.equal(await pods.get(running.metadata), undefined)
  await pods.create({ metadata: key('evicted'), spec: { containers } })
  await pods.create(
    { apiVersion: 'policy/v1', kind: 'Eviction', metadata: key('evicted') },
    { subresource: 'eviction' },
  )
  t.equal(await pods.get(key('evicted')), undefined)

  const namespaces = client.resource('namespaces')
  await namespaces.create({ metadata: { name: 'brief' } })
  t.equal((await namespaces.delete({ name: 'brief' })).gone, false, 'a namespace waits to be emptied')
  const review = await client.resource('selfsubjectreviews').create({})
  t.ok(review.status.userInfo.groups.includes('system:masters'))
})

t.test('writing.js loses no count to a race', async t => {
  const env = { KUBECONFIG: cluster.writeKubeconfig({ namespace }) }
  const program = runProgram(t, new URL('../../docs/examples/writing.js', import.meta.url), { env })
  t.equal(await program.says(/visits/), '3 visits')
  t.equal(await program.exit, 0)
})

t.test('a raw request still calls a taken name a conflict', async t => {
  const request = { method: 'POST', path: `/api/v1/namespaces/${namespace}/secrets`, body: { metadata: key('raw') } }
  const create = async () => (await client.transport.request({ ...request, timeoutMs: 60_000 })).json()
  await create()
  await t.rejects(create(), { code: 'VIGIL_CONFLICT', message: /choose another name/ })
})

t.test('a reply that is lost after the server applied the write', async t => {
  // The server's bytes stop here once `losing` is set, while the client's still get through.
  let losing = false
  const relay = await startOneWayRelay(t, () => losing)
  const remote = await createClient({ ...cluster.clientOptions, server: relay.url, ping: { timeoutMs: 60_000 } })
  t.teardown(() => remote.close())
  const secrets = remote.resource('secrets')
  const stored = async prefix =>
    (await admin.list(`/api/v1/namespaces/${namespace}/secrets`)).filter(
      ({ metadata }) => metadata.generateName === prefix,
    )

  for (const [code, interrupt] of [
    ['VIGIL_CONNECTION_LOST', () => relay.reset()],
    ['VIGIL_ABORTED', caller => caller.abort()],
  ]) {
    losing = false
    await secrets.get(key('warm-up'))
    losing = true
    const caller = new AbortController()
    const generateName = `${code.slice(-4).toLowerCase()}-`
    const failed = secrets
      .create({ metadata: { namespace, generateName } }, { signal: caller.signal })
      .catch(error => error)
    await until(async () => (await stored(generateName)).length > 0, 'the server has applied it')
    losing = false
    interrupt(caller)
    t.has(await failed, { code, mayHaveApplied: true })
    t.equal((await stored(generateName)).length, 1, 'it was not sent again')
  }
})

async function startOneWayRelay(t, isLosing) {
  const sockets = new Set()
  const listener = createServer(near => {
    const far = connect(cluster.port, '127.0.0.1')
    for (const socket of [near, far]) sockets.add(socket.on('error', () => {}))
    near.pipe(far).on('data', chunk => isLosing() || near.write(chunk))
  })
  await once(listener.listen(0, '127.0.0.1'), 'listening')
  const reset = () => sockets.forEach(socket => socket.destroy())
  t.teardown(() => (reset(), void listener.close()))
  return { url: `https://127.0.0.1:${listener.address().port}`, reset }
}
