// Credentials and authorities are replaced under live watches, while objects keep coming.
import { setTimeout as delay } from 'node:timers/promises'
import t from 'tap'
import { createClient } from '../../lib/index.js'
import { createAuthority, issueCertificate } from '../../lib/testing/certificates.js'
import { startRelay } from '../../lib/testing/relay.js'
import { startCluster } from '../../scripts/cluster/cluster.js'
import { kubeconfigOf, scratch } from '../config/support.js'
import { until } from '../support/until.js'

t.setTimeout(300_000)
const [first, second] = ['first', 'second'].map(commonName => createAuthority({ commonName }))
// The server and its admin trust both; the first signs.
const cluster = await startCluster({ authority: { cert: first.cert + second.cert, key: first.key } })
t.teardown(cluster.close)
const { admin } = cluster
const [server] = cluster.replicas

/** Starts a watch in a new namespace that `users` may read. `add` creates an object; `check` wants each seen once. */
async function follow(t, namespace, users, options) {
  await admin.createNamespace(namespace)
  const bindings = []
  for (const user of users) bindings.push(await admin.grant({ user, namespace, resources: ['configmaps'] }))
  const client = await createClient(await options())
  const [made, seen, errors] = [[], [], []]
  const watch = client.watch('configmaps', { namespace, startAttempts: Infinity, onError: e => errors.push(e.code) })
  const reading = (async () => {
    for await (const { type, object } of watch) if (object) seen.push(`${type} ${object.metadata.name}`)
  })()
  t.teardown(() => client.close().then(() => reading))
  const add = async () => {
    const name = `n${made.length}`
    made.push(`ADDED ${name}`)
    await admin.create(`/api/v1/namespaces/${namespace}/configmaps`, { metadata: { name } })
  }
  const check = async claim => {
    await add()
    await until(() => seen.includes(made.at(-1)) && watch.status.staleSince === null, claim)
    t.strictSame(seen.toSorted(), made.toSorted(), claim)
  }
  await check('the watch starts')
  return { watch, add, check, errors, bindings }
}

/** A service account's token that is good until the Secret of that name is deleted. */
async function boundToken(namespace, name) {
  const base = `/api/v1/namespaces/${namespace}`
  if (!(await admin.exists(`${base}/serviceaccounts/robot`))) {
    await admin.create(`${base}/serviceaccounts`, { metadata: { name: 'robot' } })
  }
  await admin.create(`${base}/secrets`, { metadata: { name } })
  const spec = { boundObjectRef: { apiVersion: 'v1', kind: 'Secret', name } }
  return (await admin.create(`${base}/serviceaccounts/robot/token`, { spec })).status.token
}

t.test('revoked tokens are replaced from a file and from a plugin', async t => {
  const { write } = scratch(t)
  const apiVersion = 'client.authentication.k8s.io/v1beta1'
  const sources = {
    file: token => ({ tokenFile: write('token', token) }),
    plugin: token => ({
      exec: { apiVersion, command: 'cat', args: [write('answer', { apiVersion, status: { token } })] },
    }),
  }
  const watches = {}
  for (const [name, provide] of Object.entries(sources)) {
    watches[name] = await follow(t, name, [`system:serviceaccount:${name}:robot`], async () => ({
      kubeconfig: kubeconfigOf({
        cluster: { server: cluster.url, 'certificate-authority': cluster.caFile },
        user: provide(await boundToken(name, 'old')),
      }),
    }))
    await admin.delete(`/api/v1/namespaces/${name}/secrets/old`)
  }
  // An open watch outlives its token, and the server remembers a good token for some seconds.
  await server.kill()
  await server.start()
  for (const [name, provide] of Object.entries(sources)) {
    await until(() => watches[name].errors.includes('VIGIL_UNAUTHORIZED'))
    await watches[name].add()
    provide(await boundToken(name, 'new'))
    await watches[name].check(`nothing is lost with the ${name}`)
  }
})

t.test('a new client certificate retires the connection of the old one', async t => {
  const { write } = scratch(t)
  const relay = await startRelay({ port: cluster.port })
  t.teardown(() => relay.close())
  const [alice, bob] = ['alice', 'bob'].map(commonName => issueCertificate(first, { commonName }))
  const { watch, add, check, errors, bindings } = await follow(t, 'certificates', ['alice', 'bob'], () => ({
    server: `https://127.0.0.1:${relay.port}`,
    ca: first.cert,
    certFile: write('cert', alice.cert),
    keyFile: write('key', alice.key),
  }))
  const before = relay.connections
  errors.length = 0
  await admin.delete(bindings[0])
  write('cert', bob.cert)
  await check('half of a new pair changes nothing')
  write('key', bob.key)
  await until(async () => {
    await add()
    await delay(50)
    return relay.connections > before && relay.openConnections === 1
  }, 'only a new connection is open')
  await check('nothing is lost, and only the new user may watch')
  t.strictSame(errors, [])
  t.strictSame(Object.values(watch.status.relists).filter(Boolean), [])
})

t.test('a new authority is trusted once its file says so, and not before', async t => {
  const { write } = scratch(t)
  const { add, check, errors } = await follow(t, 'authorities', ['user'], () => ({
    server: cluster.url,
    caFile: write('ca', first.cert),
    token: cluster.tokens.user,
  }))
  const serving = issueCertificate(second, { commonName: 'kube-apiserver', hosts: ['127.0.0.1'] })
  await server.kill()
  cluster.sandbox.write('serving.crt', serving.cert)
  cluster.sandbox.write('serving.key', serving.key)
  await server.start()
  await until(() => errors.includes('VIGIL_TLS'))
  await add()
  write('ca', second.cert)
  await check('nothing is lost')
})
