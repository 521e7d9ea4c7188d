import { execFileSync } from 'node:child_process'
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import t from 'tap'
import { resolveConnection } from '../../lib/auth/connection.js'
import { KubeconfigAuthenticator } from '../../lib/auth/kubeconfig-authenticator.js'
import { createClient, loadKubeConfig } from '../../lib/index.js'
import { createAuthority, issueCertificate } from '../../lib/testing/certificates.js'
import { startTestServer } from '../../lib/testing/index.js'
import { base64, kubeconfigOf, scratch, surroundings } from '../config/support.js'
import { FakeClock } from '../support/fake-clock.js'
import { pod, record } from '../support/rig.js'
import { until } from '../support/until.js'

const apiVersion = 'client.authentication.k8s.io/v1beta1'
const printing = token => ({
  exec: { apiVersion, command: '/bin/echo', args: [JSON.stringify({ apiVersion, status: { token } })] },
})
const oidc = token => ({
  'auth-provider': {
    name: 'oidc',
    config: { 'idp-issuer-url': 'https://127.0.0.1:1', 'client-id': 'id', 'id-token': token },
  },
})
const authority = createAuthority({ commonName: 'ca' })
const [first, second] = ['first', 'second'].map(commonName => issueCertificate(authority, { commonName }))
const pair = ({ cert, key }) => ({ 'client-certificate-data': base64(cert), 'client-key-data': base64(key) })
const presented = ({ cert, headers }) => cert ?? headers.authorization

/** An authenticator over a kubeconfig file, a count of the file's readings, and a way to rewrite it. */
async function signedIn(t, user, options) {
  const { write } = scratch(t)
  write('token', 'from-file')
  const save = config => write('config', config)
  const clock = new FakeClock()
  const given = { kubeconfig: save(kubeconfigOf({ user })), ...options }
  const { settings, reread } = await resolveConnection(given, undefined, surroundings())
  const readings = []
  const counted = () => readings[readings.push(reread()) - 1]
  const authenticator = new KubeconfigAuthenticator(settings, counted, clock)
  t.teardown(() => authenticator.close())
  return { authenticator, save, clock, readings }
}

const replacements = [
  ['a token', { token: 'old' }, { token: 'new' }, 'Bearer new'],
  ['a password', { username: 'me', password: 'a' }, { username: 'me', password: 'b' }, `Basic ${base64('me:b')}`],
  ['a client certificate', pair(first), pair(second), second.cert],
  ['a token, by a token file', { token: 'old' }, { tokenFile: 'token' }, 'Bearer from-file'],
  ['a token, by a plugin', { token: 'old' }, printing('new'), 'Bearer new'],
  ["a plugin's arguments", printing('old'), printing('new'), 'Bearer new'],
  ['a plugin, by a certificate', printing('old'), pair(second), second.cert],
  ['an OIDC token', oidc('old'), oidc('new'), 'Bearer new'],
  ['no credential, by a token', {}, { token: 'new' }, 'Bearer new'],
]
for (const [what, before, after, want] of replacements) {
  t.test(`a 401 takes up the replacement of ${what}`, async t => {
    const { authenticator, save } = await signedIn(t, before)
    const old = await authenticator.current()
    save(kubeconfigOf({ user: after }))
    t.equal(await authenticator.current(), old, 'not before')
    t.equal(await authenticator.refused(old), true)
    t.equal(presented(await authenticator.current()), want)
  })
}

const user = { token: 'new' }
const withCluster = cluster => kubeconfigOf({ user, cluster })
const elsewhere = kubeconfigOf({ user: { token: 'old' }, context: { user: 'root' } })
elsewhere.users.push({ name: 'root', user })
const rewrites = [
  ['another server', withCluster({ server: 'https://127.0.0.1:1' }), 'old'],
  ['another authority', withCluster({ 'certificate-authority-data': base64(authority.cert) }), 'old'],
  ['no cluster', { ...withCluster(), clusters: [] }, 'old'],
  ["a new timestamp in the cluster's extensions", withCluster({ extensions: [{ name: 'at', extension: 1 }] }), 'new'],
  ['another current context', { ...withCluster(), 'current-context': 'gone' }, 'new'],
  ['a context that now names another user', elsewhere, 'old'],
  ['a sign-out', kubeconfigOf(), 'old'],
  ['half a file', JSON.stringify(withCluster()).slice(0, -20), 'old'],
  ['an empty file', '', 'old'],
  ['a plugin that the options forbid', kubeconfigOf({ user: printing('new') }), 'old', { plugins: false }],
  ['a token that an option replaces', withCluster(), 'mine', { token: 'mine' }],
]
for (const [what, config, token, options] of rewrites) {
  t.test(`after ${what}, the token is "${token}"`, async t => {
    const { authenticator, save } = await signedIn(t, { token: 'old' }, options)
    const old = await authenticator.current()
    save(config)
    t.equal(await authenticator.refused(old), token === 'new')
    t.equal(presented(await authenticator.current()), `Bearer ${token}`)
  })
}

t.test('a plugin that fails gives way to what replaces it', async t => {
  const { authenticator, save } = await signedIn(t, { exec: { apiVersion, command: '/no/such/plugin' } })
  await t.rejects(authenticator.current(), { code: 'VIGIL_CREDENTIALS' })
  save(kubeconfigOf({ user }))
  t.equal(presented(await authenticator.current()), 'Bearer new')
})

t.test('a crowd of refusals shares one reading, and polling ends with a sign-in, a quiet minute or close', async t => {
  const { authenticator, save, clock, readings } = await signedIn(t, { token: 'old' })
  const aSecond = async () => {
    await clock.advance(1000)
    await Promise.all(readings)
    await clock.advance()
  }
  let changes = 0
  authenticator.onChange(() => changes++)
  const old = await authenticator.current()
  await Promise.all(Array.from({ length: 100 }, () => authenticator.refused(old)))
  t.equal(readings.length, 1)
  for (let seconds = 0; seconds < 70; seconds++) await aSecond()
  t.strictSame([readings.length, clock.pendingTimers, changes], [61, 0, 0])

  await authenticator.refused(old)
  save(kubeconfigOf({ user }))
  await aSecond()
  t.strictSame([presented(await authenticator.current()), clock.pendingTimers, changes], ['Bearer new', 0, 1])

  await authenticator.refused(await authenticator.current())
  t.equal(clock.pendingTimers, 1)
  authenticator.close()
  t.equal(clock.pendingTimers, 0)
})

t.test('a pipe is not opened twice, and a parsed kubeconfig is not read again', async t => {
  const { folder, write } = scratch(t)
  const kubeconfig = join(folder, 'pipe')
  execFileSync('mkfifo', [kubeconfig])
  const resolve = options => resolveConnection(options, undefined, surroundings())
  const [{ reread }] = await Promise.all([
    resolve({ kubeconfig }),
    writeFile(kubeconfig, JSON.stringify(withCluster())),
  ])
  await t.rejects(reread(), /not a regular file/)
  t.equal((await resolve({ kubeconfig: await loadKubeConfig(write('config', withCluster())) })).reread, undefined)
})

t.test('a refused watch resumes after a sign-in, with the user and the cluster in different files', async t => {
  const server = await startTestServer({ token: 'old' })
  const { write } = scratch(t)
  const cluster = { server: server.url, 'certificate-authority-data': base64(server.ca) }
  const signIn = token => write('users', `users:\n- name: u\n  user:\n    token: ${token}\n`)
  const kubeconfig = [signIn('old'), write('rest', kubeconfigOf({ cluster }))]
  const client = await createClient({ kubeconfig, ping: { timeoutMs: 60_000 } })
  t.teardown(() => client.close().then(server.close))
  const watch = client.watch('pods', { onError() {} })
  const seen = record(watch)
  t.strictSame(await seen.drain(1), ['SYNCED initial'])

  server.token = 'new'
  server.faults.reset()
  await until(() => watch.status.lastError?.code === 'VIGIL_UNAUTHORIZED')
  server.create('pods', pod('a'))
  signIn('new')
  t.strictSame(await seen.drain(1), ['ADDED a'])

  signIn((server.token = 'newer'))
  t.equal((await client.transport.request({ path: '/api/v1/pods' })).status, 200, 'a request is sent again')
})
