import { join } from 'node:path'
import { inspect } from 'node:util'
import t from 'tap'
import { checkOptions } from '../../lib/api/options.js'
import { kubeconfigRules, resolveConnection } from '../../lib/auth/connection.js'
import { loadKubeConfig } from '../../lib/config/load.js'
import { createAuthority, issueCertificate } from '../../lib/testing/certificates.js'
import { base64, failureOf, kubeconfigOf, scratch, surroundings } from '../config/support.js'

const authority = createAuthority({ commonName: 'ca' })
const ca = authority.cert
const { cert, key } = issueCertificate(authority, { commonName: 'me' })
const { folder, write } = scratch(t)
const [caFile, certFile, keyFile] = [write('ca', ca), write('cert', cert), write('key', key)]
const tokenFile = write('token', 's3cret\n')
write('empty', '')

const server = 'https://127.0.0.1:6443'
const exec = { apiVersion: 'client.authentication.k8s.io/v1beta1', command: 'plugin' }
const oidc = { name: 'oidc', config: { 'idp-issuer-url': 'https://127.0.0.1:1', 'client-id': 'id' } }
const pair = { 'client-certificate': 'cert', 'client-key': 'key' }
const credentials = () => ({ token: 'mine' })

const resolve = (options, around) => resolveConnection(options, undefined, surroundings(around))
const resolveFile = ({ options, ...parts }) => resolve({ kubeconfig: write('config', kubeconfigOf(parts)), ...options })

const accepted = [
  ['a path prefix is kept', { cluster: { server: `${server}/k8s/c-1/?x#y` } }, { server: `${server}/k8s/c-1` }],
  ['a bare host and port is http', { cluster: { server: 'localhost:8001' } }, { server: 'http://localhost:8001' }],
  ['IPv6 keeps its brackets', { cluster: { server: 'https://[::1]:1' } }, { server: 'https://[::1]:1' }],
  [
    'a login in the URL is basic auth',
    { cluster: { server: 'https://me:p%40ss@127.0.0.1:6443' }, user: { token: 't' } },
    { username: 'me', password: 'p@ss' },
  ],
  [
    'http gets no credentials, but still impersonates',
    { cluster: { server: 'http://127.0.0.1:1', 'certificate-authority': 'ca' }, user: { token: 't', exec, as: 'a' } },
    { server: 'http://127.0.0.1:1', impersonate: { user: 'a', uid: undefined, groups: [], extra: {} } },
  ],
  [
    'route fields carry over',
    { cluster: { 'tls-server-name': 'n', 'proxy-url': 'socks5://127.0.0.1:1', 'disable-compression': 'yes' } },
    { tlsServerName: 'n', proxyUrl: 'socks5://127.0.0.1:1', disableCompression: true },
  ],
  [
    'files stay files, so that they can rotate',
    { cluster: { 'certificate-authority': 'ca' }, user: { ...pair, tokenFile: 'token' } },
    { caFile, certFile, keyFile, tokenFile },
  ],
  [
    'base64 may be wrapped or unpadded',
    {
      cluster: { 'certificate-authority-data': base64(ca).replace(/.{60}/g, '$&\r\n ') },
      user: { 'client-certificate-data': base64(cert).replaceAll('=', ''), 'client-key-data': base64(key) },
    },
    { ca, cert, key },
  ],
  ['empty and null fields are absent', { user: { token: '', exec: null, as: '', 'as-groups': null } }, {}],
  ['a lone key is ignored', { user: { 'client-key': 'missing' } }, {}],
  ['an unknown user has no credentials', { user: { token: 't' }, context: { user: 'nobody' } }, {}],
  ['a token excuses a missing file', { user: { token: 't', tokenFile: '/no' } }, { token: 't', tokenFile: '/no' }],
  ['a token overrides a plugin', { user: { token: 't', exec }, options: { plugins: false } }, { token: 't' }],
  ['so does basic auth', { user: { username: 'a', password: 'b', exec } }, { username: 'a', password: 'b' }],
  ['so does a certificate', { user: { ...pair, exec } }, { certFile, keyFile }],
  [
    'impersonation carries over',
    { user: { as: 'a', 'as-uid': 7, 'as-groups': ['g'], 'as-user-extra': { k: ['v'] } } },
    { impersonate: { user: 'a', uid: '7', groups: ['g'], extra: { k: ['v'] } } },
  ],
  [
    'options replace their rivals, which go unchecked',
    {
      cluster: { 'certificate-authority': 'missing' },
      user: { tokenFile: 'missing', 'client-certificate': 'missing', 'client-key': 'key' },
      options: { ca, cert, credentials, token: undefined },
    },
    { ca, cert, keyFile, credentials },
  ],
  [
    'the servers option replaces the server alone',
    { user: { token: 't' }, options: { servers: ['https://127.0.0.1:1'] } },
    { server: undefined, servers: ['https://127.0.0.1:1'], token: 't' },
  ],
  [
    "an http server option gets none of the file's credentials",
    { user: { token: 't' }, options: { server: 'http://127.0.0.1:1' } },
    { server: 'http://127.0.0.1:1' },
  ],
  [
    'skipping verification drops the CA',
    { cluster: { 'certificate-authority': 'ca' }, options: { insecureSkipTlsVerify: true } },
    { insecureSkipTlsVerify: true },
  ],
  ['a CA restores verification', { cluster: { 'insecure-skip-tls-verify': true }, options: { caFile } }, { caFile }],
]
for (const [claim, parts, settings] of accepted) {
  t.test(claim, async t => {
    t.strictSame({ server: undefined, ...(await resolveFile(parts)).settings }, { server, ...settings })
  })
}

const refused = [
  ['cluster', { server: null }, 'server', /missing/],
  ['cluster', { server: 'ftp://me:s3cret@host' }, 'server', /must be a URL/],
  ['cluster', { server: 'host:1/path' }, 'server', /must be a URL/],
  ['cluster', { 'proxy-url': 'me:s3cret@proxy' }, 'proxy-url', /must be a URL/],
  ['cluster', { 'certificate-authority': 'missing' }, 'certificate-authority', /missing".*does not exist/],
  ['cluster', { 'certificate-authority': '.' }, 'certificate-authority', /not a regular file/],
  ['cluster', { 'certificate-authority': 'token' }, 'certificate-authority', /no PEM certificate/],
  ['cluster', { 'certificate-authority-data': ca }, 'certificate-authority-data', /not base64/],
  ['cluster', { 'certificate-authority': 'ca', 'certificate-authority-data': 'x' }, 'certificate-authority', /-data/],
  ['cluster', { 'certificate-authority': 'ca', 'insecure-skip-tls-verify': true }, 'insecure-skip-tls-verify', /auth/],
  ['cluster', { 'insecure-skip-tls-verify': 'maybe' }, 'insecure-skip-tls-verify', /true or false/],
  ['user', { 'client-certificate': 'cert' }, 'client-key', /missing/],
  ['user', { ...pair, 'client-key': write('other', authority.key) }, 'client-key', /does not belong/],
  ['user', { ...pair, 'client-key': 'token' }, 'client-key', /not a PEM private key/],
  ['user', { ...pair, 'client-key': `${base64(key).slice(0, 40)}s3cret` }, 'client-key', /data, not a path/],
  ['user', { token: ['s3cret'] }, 'token', /must be a string/],
  ['user', { token: 's3cret\r\nx: y' }, 'token', /line break/],
  ['user', { token: 's3cret', username: 'a' }, 'token', /together with "username"/],
  ['user', { tokenFile: 'missing' }, 'tokenFile', /does not exist/],
  ['user', { tokenFile: 'empty' }, 'tokenFile', /is empty/],
  ['user', { 'as-groups': ['g'] }, 'as', /must name the user/],
  ['user', { as: 'a\nb' }, 'as', /control character/],
  ['user', { as: 'a', 'as-groups': 'g' }, 'as-groups', /must be a list/],
  ['user', { exec, 'auth-provider': oidc }, 'exec', /together/],
  ['user', { exec: 'aws' }, 'exec', /must be a mapping/],
  ['user', { exec: { ...exec, command: '' } }, 'exec.command', /missing/],
  ['user', { exec: { ...exec, args: ['s3cret\0'] } }, 'exec.args[0]', /NUL/],
  ['user', { exec: { ...exec, env: [{ value: 's3cret' }] } }, 'exec.env[0].name', /missing/],
  ['user', { exec: { ...exec, apiVersion: 'client.authentication.k8s.io/v1alpha1' } }, 'exec.apiVersion', /v1beta1/],
  ['user', { exec: { ...exec, apiVersion: 'client.authentication.k8s.io/v1' } }, 'exec.interactiveMode', /Never/],
  ['user', { 'auth-provider': { name: 'gcp' } }, 'auth-provider.name', /gke-gcloud-auth-plugin/],
  ['user', { 'auth-provider': { ...oidc, config: {} } }, 'auth-provider.config.idp-issuer-url', /missing/],
  ['context', { cluster: 'gone' }, 'cluster', /"gone", which does not exist.*clusters: "c"/],
]
for (const [kind, fields, field, message] of refused) {
  t.test(`a bad ${field} (${message.source}) names the file, the entry and the field`, async t => {
    const error = await failureOf(resolveFile({ [kind]: fields }))
    const name = { cluster: 'c', user: 'u', context: 'x' }[kind]
    t.match(error, { code: 'VIGIL_CONFIG', phase: 'setup', message })
    t.match(error.message, `"${join(folder, 'config')}", ${kind} "${name}", field "${field}"`)
    t.notMatch(inspect(error), 's3cret')
  })
}

t.test('contexts', async t => {
  const kubeconfig = kubeconfigOf({ user: { tokenFile: '/missing', exec: 7 } })
  kubeconfig.contexts.push({ name: 'y', context: { cluster: 'c', namespace: 'web' } })
  t.strictSame(
    await resolve({ kubeconfig, context: 'y' }),
    { settings: { server }, namespace: 'web' },
    'only the entries in use are checked',
  )
  await t.rejects(resolve({ kubeconfig, context: 'y\u00a0' }), /no context "y\\u\{a0\}" .* contexts: "x", "y"/)
  await t.rejects(resolve({ kubeconfig: { ...kubeconfig, 'current-context': '' } }), /No "current-context".*"x", "y"/)
  await t.rejects(resolve({ kubeconfig: { currentContext: 'x' } }), /must be "current-context"/)
  await t.rejects(resolve({}, { env: { HOME: folder } }), /none at ".*config".*not a pod/)
})

t.test('a loaded kubeconfig serves as the option, but its redacted JSON does not', async t => {
  const loaded = await loadKubeConfig(write('loaded', kubeconfigOf({ user: { ...pair, token: 't' } })))
  t.strictSame((await resolve({ kubeconfig: loaded })).settings, { server, certFile, keyFile, token: 't' })
  await t.rejects(resolve({ kubeconfig: JSON.parse(JSON.stringify(loaded)) }), /"token" was redacted/)
})

t.test('an explicit server touches no file and no variable', async t => {
  const untouchable = new Proxy({}, { get: (_, name) => t.fail(`read ${String(name)}`) })
  t.strictSame(await resolveConnection({ server, token: 't', plugins: false }, undefined, untouchable), {
    settings: { server, token: 't' },
    namespace: 'default',
  })
})

t.test('in a pod', async t => {
  const account = { tokenFile: write('sa/token', 't'), caFile: write('sa/ca.crt', ca) }
  write('sa/namespace', 'own\n')
  const pod = (env, name = 'sa') => ({
    serviceAccountFolder: join(folder, name),
    env: { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: '6443', HOME: folder, ...env },
  })
  t.strictSame(await resolve({}, pod()), { settings: { server, ...account }, namespace: 'own' })
  t.match(await resolve({}, pod({ KUBERNETES_SERVICE_HOST: '::1', POD_NAMESPACE: 'set' })), {
    settings: { server: 'https://[::1]:6443' },
    namespace: 'set',
  })
  const KUBECONFIG = write('in-pod', kubeconfigOf())
  const { settings, namespace } = await resolve({}, pod({ KUBECONFIG }))
  t.strictSame({ settings, namespace }, { settings: { server }, namespace: 'own' }, 'a kubeconfig wins')
  const kubeconfig = kubeconfigOf({ context: { cluster: '', namespace: 'web' } })
  t.match(await resolve({ kubeconfig }, pod()), { settings: account, namespace: 'web' }, 'unless it has no cluster')
  t.strictSame((await resolve({ token: 'mine' }, pod({}, 'none'))).settings, { server, token: 'mine' })
  await t.rejects(resolve({}, pod({}, 'none')), /automountServiceAccountToken/)
  await t.rejects(resolve({}, pod({ KUBERNETES_SERVICE_PORT: 'tcp://x' })), /not a host and a port/)
  await t.rejects(resolve({ context: 'x' }, pod()), /no context "x"/)
})

const policies = [
  ['false forbids every plugin', false, {}, /"plugins" option forbids/],
  ['a list forbids the others', ['aws'], {}, /runs "plugin"/],
  ['a listed name does not admit a path that ends in it', ['plugin'], { command: './plugin' }, /option forbids/],
  ['a listed plugin cannot be made to load code', ['plugin'], { env: [{ name: 'LD_PRELOAD' }] }, /"LD_PRELOAD"/],
  ['a listed name is allowed', ['plugin'], { env: [{ name: 'AWS_PROFILE', value: 'a' }] }],
  ['a listed path is allowed', [join(folder, 'plugin')], { command: './plugin' }],
]
for (const [claim, plugins, fields, message] of policies) {
  t.test(`plugins: ${claim}`, async t => {
    const resolving = resolveFile({ user: { exec: { ...exec, ...fields } }, options: { plugins } })
    if (message) await t.rejects(resolving, { code: 'VIGIL_CONFIG', message })
    else t.type((await resolving).settings.credentials, 'function')
  })
}

t.test('ill-typed options are refused', async t => {
  for (const options of [{ kubeconfig: [] }, { context: '' }, { plugins: 'aws' }, { pluginTimeoutMs: 0 }]) {
    t.throws(() => checkOptions('createClient', options, kubeconfigRules), { code: 'VIGIL_INVALID_OPTION' })
  }
})
