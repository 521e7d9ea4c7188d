import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { createClient, createTransport } from '../../lib/index.js'
import { startCluster } from '../../scripts/cluster/cluster.js'
import { run } from '../cli/run.js'
import { line, record, take } from '../support/rig.js'
import { until } from '../support/until.js'

const cluster = await startCluster()
t.teardown(cluster.close)
const { admin } = cluster
const asUser = { ...cluster.clientOptions, token: cluster.tokens.user }
const configMaps = namespace => `/api/v1/namespaces/${namespace}/configmaps`
const create = (namespace, name, metadata) => admin.create(configMaps(namespace), { metadata: { name, ...metadata } })
const label = (name, team) => admin.patch(`/api/v1/namespaces/${name}`, { metadata: { labels: { team } } })

/** A client that logs its requests, and counts the lists that the server has not finished answering. */
async function observed(t, connection, options) {
  const inner = createTransport(connection)
  const log = { requests: [], open: 0, mostOpen: 0, throttled: 0 }
  async function request(outgoing) {
    const isList = Number(outgoing.query?.limit > 1)
    log.requests.push(outgoing)
    log.mostOpen = Math.max(log.mostOpen, (log.open += isList))
    const response = await inner.request(outgoing).finally(() => (log.open -= isList))
    if (response.status === 429) log.throttled++
    return response
  }
  const client = await createClient({ transport: { request, close: () => inner.close() }, ...options })
  t.teardown(() => client.close())
  return { client, log }
}

async function grantEverywhere(name, rule) {
  const rbac = '/apis/rbac.authorization.k8s.io/v1'
  await admin.create(`${rbac}/clusterroles`, { metadata: { name }, rules: [{ apiGroups: [''], ...rule }] })
  const binding = { roleRef: { kind: 'ClusterRole', name }, subjects: [{ kind: 'User', name: 'user' }] }
  await admin.create(`${rbac}/clusterrolebindings`, { metadata: { name }, ...binding })
}

async function example(t, name, namespace, ...args) {
  await admin.createNamespace(namespace)
  const env = { KUBECONFIG: cluster.writeKubeconfig({ namespace }) }
  return () => run(t, args, { script: `docs/examples/${name}`, env })
}

t.test('a resource with no watch and no versions is polled', async t => {
  const { client, log } = await observed(t, cluster.clientOptions)
  await t.rejects(client.watch('componentstatuses').next(), { code: 'VIGIL_NOT_WATCHABLE', message: /pollIntervalMs/ })
  const statuses = client.informer('componentstatuses', { pollIntervalMs: 20 })
  const seen = record(statuses)
  await statuses.synced
  const polls = log.requests.length
  await until(() => log.requests.length > polls + 3)
  t.strictSame(seen.fresh().sort(), ['ADDED controller-manager', 'ADDED etcd-0', 'ADDED scheduler', 'SYNCED initial'])
  t.notOk(log.requests.some(request => request.query?.watch))
})

t.test('a user who may only list gets the same events by polling', async t => {
  await admin.createNamespace('polled')
  for (const name of ['changed', 'deleted', 'recreated']) await create('polled', name)
  await admin.grant({ user: 'user', namespace: 'polled', resources: ['configmaps'], verbs: ['list'] })
  const { client } = await observed(t, asUser)
  const watch = client.watch('configmaps', { namespace: 'polled', pollIntervalMs: 20, startAttempts: Infinity })
  await take(watch, 4)
  const seen = record(watch)
  await admin.patch(`${configMaps('polled')}/changed`, { data: { a: 'b' } })
  for (const name of ['deleted', 'recreated']) await admin.delete(`${configMaps('polled')}/${name}`)
  await create('polled', 'recreated')
  const changes = ['ADDED recreated', 'DELETED? deleted', 'DELETED? recreated', 'MODIFIED changed']
  t.strictSame((await seen.drain(4)).sort(), changes)
  t.match(watch.status, { phase: 'watching', staleSince: null })
})

t.test('the subclass that selects by annotation', async t => {
  const start = await example(t, 'filtered-source.js', 'filtered')
  const annotate = (name, value) =>
    admin.patch(`${configMaps('filtered')}/${name}`, { metadata: { annotations: { 'example.com/backup': value } } })
  for (const name of ['in', 'out']) await create('filtered', name)
  await annotate('in', 'true')
  const program = start()
  await program.says('SYNCED initial\n')
  await annotate('out', 'not yet')
  await annotate('out', 'true')
  await annotate('in', null)
  await program.says('DELETED in\n')
  t.equal(program.stdout, 'ADDED in\nSYNCED initial\nADDED out\nDELETED in\n')
})

t.test('the worker pool', async t => {
  const file = join(cluster.folder, 'pool.json')
  const start = await example(t, 'worker-pool.js', 'pool', file)
  for (let n = 0; n < 20; n++) await create('pool', `job-${n}`)
  const program = start()
  const saved = () => (existsSync(file) && readFileSync(file, 'utf8').match(/pool\/job-/g)) || []
  await until(() => saved().length === 20)
  t.equal(new Set(program.stdout.match(/^finished ADDED job-\d+$/gm)).size, 20)
})

t.test('namespaces come and go by their labels, and rights may come later', async t => {
  for (const name of ['first', 'second']) {
    await admin.createNamespace(name)
    await create(name, `in-${name}`)
  }
  await grantEverywhere('namespaces', { resources: ['namespaces'], verbs: ['list', 'watch'] })
  const binding = await admin.grant({ user: 'user', namespace: 'first', resources: ['configmaps'] })
  await label('first', 'web')
  const errors = []
  const client = await createClient(asUser)
  t.teardown(() => client.close())
  const options = { namespaceSelector: 'team=web', startAttempts: Infinity, onError: error => errors.push(error) }
  const watch = client.watch('configmaps', options)
  const seen = record(watch)
  t.strictSame(await seen.drain(2), ['ADDED in-first', 'SYNCED initial'])
  await label('second', 'web')
  await until(() => errors.some(error => error.code === 'VIGIL_FORBIDDEN' && error.message.includes('"second"')))
  await admin.delete(binding)
  await label('first', 'db')
  t.strictSame(await seen.drain(1), ['DELETED? in-first'])
  await admin.grant({ user: 'user', namespace: 'second', resources: ['configmaps'] })
  t.strictSame(await seen.drain(2), ['ADDED in-second', 'SYNCED initial'])
  t.strictSame([seen.events.at(-1).namespace, Object.keys(watch.status.namespaces)], ['second', ['second']])
})

t.test('under resourceNames, the restore probe and the reads of maxLagMs are allowed', async t => {
  await admin.createNamespace('named')
  await create('named', 'only')
  await grantEverywhere('one-name', { resources: ['configmaps'], resourceNames: ['only'], verbs: ['list', 'watch'] })
  const client = await createClient(asUser)
  t.teardown(() => client.close())
  const options = { namespace: 'named', name: 'only', maxLagMs: 5000, startAttempts: Infinity }
  const before = client.watch('configmaps', options)
  await before.next()
  const watch = client.watch('configmaps', { ...options, resumeFrom: before.checkpoint((await before.next()).value) })
  t.equal(line((await watch.next()).value), 'SYNCED resume')
  await until(() => watch.status.lagBoundMs !== null)
  t.match(watch.status, { lagBoundMs: 5000, checks: { connection: 'passing', restore: 'on' } })
})

t.test('500 namespaces start as one watch', async t => {
  // A list in a namespace that does not exist is a list all the same.
  const namespace = Array.from({ length: 500 }, (_, index) => `tenant-${index}`)
  await grantEverywhere('tenants', { resources: ['secrets'], verbs: ['list', 'watch'] })

  await t.test('no more than maxConcurrentLists at a time', async t => {
    const { client, log } = await observed(t, cluster.clientOptions, { maxConcurrentLists: 3 })
    t.strictSame([await take(client.watch('secrets', { namespace }), 1), log.mostOpen], [['SYNCED initial'], 3])
  })

  await t.test('under a priority level that rejects', async t => {
    const flowControl = `/apis/flowcontrol.apiserver.k8s.io/${cluster.minorVersion < 29 ? 'v1beta1' : 'v1'}`
    const shares = cluster.minorVersion < 29 ? 'assuredConcurrencyShares' : 'nominalConcurrencyShares'
    const limited = { [shares]: 1, borrowingLimitPercent: 0, limitResponse: { type: 'Reject' } }
    const metadata = { name: 'narrow' }
    await admin.create(`${flowControl}/prioritylevelconfigurations`, { metadata, spec: { type: 'Limited', limited } })
    const all = ['*']
    const rule = {
      subjects: [{ kind: 'User', user: { name: 'user' } }],
      resourceRules: [{ verbs: all, apiGroups: all, resources: all, namespaces: all }],
    }
    const spec = { priorityLevelConfiguration: metadata, matchingPrecedence: 100, rules: [rule] }
    const schema = await admin.create(`${flowControl}/flowschemas`, { metadata, spec })
    const { client, log } = await observed(t, asUser)
    await until(async () => {
      const response = await client.transport.request({ path: '/api/v1/namespaces/default/secrets' })
      await response.discard()
      return response.status === 200 && response.headers['x-kubernetes-pf-flowschema-uid'] === schema.metadata.uid
    })
    const startedAt = performance.now()
    const watch = client.watch('secrets', { namespace, onError() {} })
    t.strictSame(await take(watch, 1), ['SYNCED initial'])
    await until(() => watch.status.staleSince === null)
    t.comment(`${log.throttled} of ${log.requests.length} requests were rejected, ${performance.now() - startedAt} ms`)
    t.ok(log.throttled > 0, 'the level did reject')
  })
})
