import t from 'tap'
import { issueCertificate } from '../../lib/testing/certificates.js'
import { startCluster } from '../../scripts/cluster/cluster.js'
import { installPeers, modernNode } from '../../scripts/cluster/tools.js'
import { runProgram } from './run-program.js'

installPeers()
const node = modernNode()
const cluster = await startCluster()
t.teardown(cluster.close)
const { admin } = cluster
const namespace = 'compat'
const path = `/api/v1/namespaces/${namespace}/configmaps`

function writeKubeconfig() {
  const base64 = text => Buffer.from(text).toString('base64')
  const { cert, key } = issueCertificate(cluster.authority, { commonName: 'user' })
  const apiVersion = 'client.authentication.k8s.io/v1'
  const credential = JSON.stringify({ apiVersion, kind: 'ExecCredential', status: { token: cluster.tokens.user } })
  const users = {
    token: { token: cluster.tokens.admin },
    certificate: { 'client-certificate-data': base64(cert), 'client-key-data': base64(key) },
    plugin: { exec: { apiVersion, command: node, args: ['-p', JSON.stringify(credential)] } },
  }
  const kubeconfig = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'real', cluster: { server: cluster.url, 'certificate-authority': cluster.caFile } }],
    users: Object.entries(users).map(([name, user]) => ({ name, user })),
    contexts: Object.keys(users).map(name => ({ name, context: { cluster: 'real', user: name } })),
  }
  return cluster.sandbox.write('compat-kubeconfig', JSON.stringify(kubeconfig))
}

const create = name => admin.create(path, { metadata: { name } })
async function mutate(round) {
  await admin.patch(`${path}/changed`, { data: { round } })
  await admin.delete(`${path}/deleted-${round}`)
  await admin.delete(`${path}/recreated`)
  await create('recreated')
  await create(`zz-${round}`)
}

await admin.createNamespace(namespace)
await admin.grant({ user: 'user', namespace, resources: ['configmaps'] })
for (const name of ['changed', 'deleted-live', 'deleted-paused', 'deleted-expired', 'kept', 'recreated'])
  await create(name)

const env = { KUBECONFIG: writeKubeconfig() }
const pairs = ['client-node-1', '@kubernetes/client-node'].map(peer => {
  const run = library =>
    runProgram(t, new URL('compat-program.js', import.meta.url), { node, env, args: [peer, library, namespace] })
  return { peer, theirs: run(peer), ours: run('kubevigil/compat') }
})
const programs = pairs.flatMap(({ theirs, ours }) => [theirs, ours])
const allSay = wanted => Promise.all(programs.map(program => program.says(wanted)))
let commands = 0
function tellAll(command) {
  const line = `${command} ${commands++}`
  for (const program of programs) program.tell(line)
  return allSay(`finished: ${line}`)
}

const about = (topic, { lines }) =>
  lines.flatMap(line => (line.startsWith(`${topic}: `) ? line.slice(topic.length + 2) : []))
const briefly = lines => lines.map(line => line.split(' ', 2).join(' '))
function forget(topic) {
  for (const { lines } of programs) lines.splice(0, Infinity, ...lines.filter(line => !line.startsWith(`${topic}: `)))
}

/** Both libraries saw the same, in every detail; and that was `expected`, in its first two words. */
function agree(t, topic, expected) {
  for (const { peer, theirs, ours } of pairs) {
    t.strictSame(about(topic, ours), about(topic, theirs), `${topic}: as ${peer}`)
    if (expected) t.strictSame(briefly(about(topic, ours)), expected, `${topic}: as expected`)
    else t.not(about(topic, ours).length, 0)
  }
}
const steps = round => [
  'update changed',
  `delete deleted-${round}`,
  'delete recreated',
  'add recreated',
  `add zz-${round}`,
]

t.test('a start looks the same, with each kind of credential and refusal', async t => {
  await tellAll('begin')
  await allSay(/^selected: add/)
  for (const context of ['token', 'certificate', 'plugin']) {
    await allSay(new RegExp(`^${context}: done`))
    agree(t, context, ['ADDED kept', 'done null'])
  }
  agree(t, 'missing', ['done 404'])
  agree(t, 'bad selector', ['done 400'])
  agree(t, 'forbidden', ['done 403'])
  agree(t, 'informer')
  t.match(
    about('informer', pairs[0].ours)[0],
    /^add changed \d+ undefined V1ConfigMap object$/,
    'models and dates stay',
  )
  forget('informer')
})

t.test('live changes look the same', async t => {
  await mutate('live')
  for (const wanted of [/^informer: add zz-live/, /^live: ADDED zz-live/, /^selected: update/]) await allSay(wanted)
  await tellAll('report')
  await tellAll('abort')
  await allSay(/^live: done/)
  agree(t, 'informer', steps('live'))
  agree(t, 'selected', ['add changed', 'update changed'])
  agree(t, 'connects', ['0'])
  for (const topic of ['live', 'changes', 'cache']) agree(t, topic)
  t.equal(about('live', pairs[0].ours).at(-1), 'done AbortError')
  forget('informer')
})

t.test('start() after stop() catches up in the same way, but our stop() is no error', async t => {
  await tellAll('stop')
  await mutate('paused')
  await tellAll('start')
  await allSay(/^informer: add zz-paused/)
  agree(t, 'informer', steps('paused'))
  for (const { theirs, ours } of pairs) {
    t.strictSame([about('informer errors', theirs), about('informer errors', ours)], [['AbortError'], []])
  }
  forget('informer')
  forget('cache')
})

t.test('after a 410 the caches agree, and only we show that an object was recreated', async t => {
  await tellAll('stop')
  await mutate('expired')
  await allSay('restarting: zz-expired')
  await cluster.expireHistory()
  await tellAll('start')
  await tellAll('expired')
  for (const wanted of [/^expired: done/, /^informer: add zz-expired/, /^informer: delete deleted-expired/])
    await allSay(wanted)
  agree(t, 'expired', ['ERROR 410', 'done null'])
  for (const { theirs, ours } of pairs) {
    const [first, deletion, ...rest] = steps('expired')
    t.strictSame(briefly(about('informer', theirs)), [deletion, first, 'update recreated', 'add zz-expired'])
    t.strictSame(briefly(about('informer', ours)), [first, ...rest, deletion])
  }
  await create('last')
  for (const wanted of [/^informer: add last/, /^restarting cache/]) await allSay(wanted)
  await tellAll('report')
  agree(t, 'cache')
  agree(t, 'restarting cache')
})

t.test('our programs exit by themselves, having warned of nothing', async t => {
  for (const { ours } of pairs) ours.closeInput()
  for (const { ours } of pairs) t.strictSame([await ours.exit, ours.stderr], [0, ''])
})
