import { inspect } from 'node:util'
import t from 'tap'
import { createClient } from '../../lib/index.js'
import { createAuthority } from '../../lib/testing/certificates.js'
import { startTestServer } from '../../lib/testing/index.js'
import { base64, failureOf, kubeconfigOf, scratch } from '../config/support.js'
import { startProxy } from '../support/proxies.js'
import { until } from '../support/until.js'
import { startIssuer } from './issuer.js'

const token = 'token-s3cret'
const login = { username: 'me', password: 'password-s3cret' }
const pair = createAuthority({ commonName: 'me' })
const issuer = await startIssuer()
const proxies = { http: await startProxy({ login }), socks5: await startProxy({ kind: 'socks5', login }) }
t.teardown(() => Promise.all([issuer, ...Object.values(proxies)].map(each => each.close())))
const idToken = issuer.idToken()

const keyLine = pair.key.split('\n')[2]
const secrets = ['s3cret', idToken, keyLine, base64(pair.key).slice(80, 140), base64(`me:${login.password}`)]

function toJson(value) {
  try {
    return JSON.stringify(value)
  } catch (error) {
    return error.message
  }
}

function leaksIn(value) {
  const everything = { showHidden: true, depth: Infinity, maxStringLength: Infinity, maxArrayLength: Infinity }
  const views = [inspect(value, everything), inspect(value, { ...everything, getters: true, customInspect: false })]
  const text = [...views, toJson(value)].join().replace(/\s+/g, '')
  const asBytes = secret => Buffer.from(secret).join()
  return secrets.filter(secret => text.includes(secret) || text.includes(asBytes(secret)))
}

t.test('the search finds a secret that is hidden, nested or in bytes', async t => {
  const error = new Error('outer', {
    cause: Object.defineProperty({}, Symbol(), { value: new TextEncoder().encode(token) }),
  })
  t.strictSame(leaksIn(error), ['s3cret'])
})

const apiVersion = 'client.authentication.k8s.io/v1beta1'
const exec = {
  apiVersion,
  command: 'echo',
  args: [JSON.stringify({ apiVersion, status: { token } })],
  env: [{ name: 'KEY', value: token }],
}
const keyData = { 'client-certificate-data': base64(pair.cert), 'client-key-data': base64(pair.key) }
const setUps = [
  ['a token and a client key', { user: { token, ...keyData } }],
  ['a token file', { user: { tokenFile: scratch(t).write('token', token) } }],
  ['a plugin', { user: { exec } }],
  ['OIDC', { user: { 'auth-provider': issuer.provider({ 'id-token': idToken }) }, accepted: idToken }],
  ['a function', { options: { credentials: () => ({ token, ...pair }) } }],
  ['an HTTP proxy password', { user: { token }, options: { proxyUrl: proxies.http.url } }],
  ['a SOCKS5 password, and HTTP/1.1', { user: { token }, options: { proxyUrl: proxies.socks5.url }, http1Only: true }],
]

async function connect(t, { user, options, accepted = token, http1Only }) {
  const server = await startTestServer({ token: accepted, http1Only })
  t.teardown(() => server.close())
  const cluster = { server: server.url, 'certificate-authority-data': base64(server.ca) }
  const client = await createClient({ kubeconfig: kubeconfigOf({ cluster, user }), ...options })
  t.teardown(() => client.close())
  return { server, client }
}

for (const [name, setUp] of setUps) {
  t.test(`with ${name}, no secret shows while healthy, refused, cut off or closed`, async t => {
    const { server, client } = await connect(t, setUp)
    const errors = []
    const onError = error => errors.push(error)
    const watch = client.watch('pods', { onError })
    const informer = client.informer('pods', { onError })
    const reading = (async () => {
      for await (const event of watch) t.equal(event.type, 'SYNCED')
    })()
    await informer.synced
    await until(() => server.openWatches === 2)
    const response = await client.transport.request({ path: '/api' })
    const { transport } = client
    const look = when => {
      const statuses = [client, transport, watch, informer].map(each => each.status)
      const subjects = [client, transport, watch, informer, response, watch.checkpoint(), ...statuses, ...errors]
      t.strictSame(subjects.flatMap(leaksIn), [], when)
    }
    look('healthy')
    server.token = 'another'
    server.faults.endWatches()
    await until(() => errors.some(error => error.code === 'VIGIL_UNAUTHORIZED'))
    look('refused')
    server.faults.refuse()
    await until(() => transport.request({ path: '/api' }).then(answer => answer.discard(), onError))
    look('cut off')
    await client.close()
    await reading
    look('closed')
  })
}

const wrongPassword = proxy => ({ user: { token }, options: { proxyUrl: proxy.url.replace('@', 'x@') } })
const failures = [
  ['basic auth that is refused', { user: login }, 'VIGIL_UNAUTHORIZED'],
  ['a wrong CA', { user: { token, ...keyData }, options: { ca: pair.cert } }, 'VIGIL_TLS'],
  ['a wrong HTTP proxy password', wrongPassword(proxies.http), 'VIGIL_PROXY'],
  ['a wrong SOCKS5 password', wrongPassword(proxies.socks5), 'VIGIL_PROXY'],
  ['a malformed proxy URL', { options: { proxyUrl: `http://me:${token}@[` } }, 'VIGIL_INVALID_OPTION'],
  ['a password in the server option', { options: { server: `https://me:${token}@127.0.0.1` } }, 'VIGIL_INVALID_OPTION'],
  ['an ill-typed token', { options: { token: [token] } }, 'VIGIL_INVALID_OPTION'],
  ['a key in place of its file', { options: { cert: pair.cert, keyFile: pair.key } }, 'VIGIL_CONFIG'],
  ['a plugin that fails', { user: { exec: { ...exec, command: 'false' } } }, 'VIGIL_CREDENTIALS'],
]
for (const [name, setUp, code] of failures) {
  t.test(`the error for ${name} holds no secret`, async t => {
    const error = await failureOf(async () => {
      const { client } = await connect(t, setUp)
      await client.informer('pods', { startAttempts: 1, onError() {} }).synced
    })
    t.equal(error.code, code)
    t.strictSame(leaksIn(error), [])
  })
}
