// The set-ups of kubectl-parity.spec.js. Each row is [name, outcome, set-up].
// The outcome is the user that the server must see, or a refusal: our error code and kubectl's words.
// A set-up gives fields of the `cluster`, `user` and `context`, or whole `files`; and `env`, `contextName` and
// `explicitFile`. Files are relative to a fresh home folder. `since` is the first minor version with the feature.
import { stringify } from 'yaml'
import { createAuthority, issueCertificate } from '../../lib/testing/certificates.js'
import { base64, kubeconfigOf } from '../config/support.js'

const invalid = words => ({ code: 'VIGIL_CONFIG', words })
const untrusted = { code: 'VIGIL_TLS', words: /x509/ }
const unauthorized = { code: 'VIGIL_UNAUTHORIZED', words: /logged in/ }
const forbidden = { code: 'VIGIL_FORBIDDEN', words: /forbidden/i }
const noCredentials = words => ({ code: 'VIGIL_CREDENTIALS', words })
const noProxy = words => ({ code: 'VIGIL_PROXY', words })

/** The kubeconfig that a row starts from: the cluster's CA as data, and unless `user` is given, a token. */
export function configFor(world, { cluster, user = { token: world.tokens.user }, context } = {}) {
  return kubeconfigOf({
    cluster: { server: world.url, 'certificate-authority-data': base64(world.ca), ...cluster },
    user,
    context: { namespace: 'team', ...context },
  })
}

const noCa = { 'certificate-authority-data': undefined }

export function fileSetUps(world) {
  const config = configFor(world)
  const yaml = stringify(config, { indentSeq: false, lineWidth: 0 })
  const token = `token: ${world.tokens.user}`
  const saved = content => ({ files: { '.kube/config': content } })
  const { users, ...withoutUsers } = config
  const asAdmin = configFor(world, { user: { token: world.tokens.admin } })
  const two = {
    ...config,
    users: [...users, { name: 'root', user: { token: world.tokens.admin } }],
    contexts: [...config.contexts, { name: 'root', context: { cluster: 'c', user: 'root', namespace: 'team' } }],
  }
  return [
    ['~/.kube/config', 'user', {}],
    ['JSON', 'user', saved(config)],
    ['CRLF and a byte order mark', 'user', saved(`\uFEFF${yaml.replaceAll('\n', '\r\n')}`)],
    ['UTF-16', 'user', saved(Buffer.from(`\uFEFF${yaml}`, 'utf16le'))],
    ['anchors and merge keys', 'user', saved(`login: &login {${token}}\n${yaml.replace(token, '<<: *login')}`)],
    ['a repeated key', 'user', saved(yaml.replace(token, `token: old\n    ${token}`))],
    ['a trailing --- and null sections', 'user', saved(`${yaml}preferences:\nextensions: null\n---\n`)],
    ['brackets that go on at the margin', 'user', saved(yaml.replace(token, `{\n${token}\n}`))],
    [
      'wrapped base64',
      'user',
      { cluster: { 'certificate-authority-data': base64(world.ca).replace(/.{64}/g, '$&\n') } },
    ],
    ['yes for true', 'user', saved(yaml.replace(/certificate-authority-data.*/, 'insecure-skip-tls-verify: yes'))],
    [
      'a KUBECONFIG list, with gaps, where the first file wins',
      'user',
      { files: { a: { users }, b: asAdmin }, env: home => ({ KUBECONFIG: `${home}/none::${home}/a:${home}/b` }) },
    ],
    [
      'paths relative to the file that names them',
      'user',
      {
        files: {
          'a/config': { users: [{ name: 'u', user: { tokenFile: 'token' } }] },
          'a/token': `${world.tokens.user}\n`,
          'b/config': { ...configFor(world, { cluster: { ...noCa, 'certificate-authority': '../ca' } }), users: null },
          ca: world.ca,
        },
        env: home => ({ KUBECONFIG: `${home}/a/config:${home}/b/config` }),
      },
    ],
    [
      'an explicit file before KUBECONFIG',
      'admin',
      { files: { a: config, b: asAdmin }, explicitFile: 'b', env: home => ({ KUBECONFIG: `${home}/a` }) },
    ],
    ['a chosen context', 'admin', { ...saved(two), contextName: 'root' }],
    [
      'a broken entry that is not in use',
      'user',
      saved({ ...withoutUsers, users: [...users, { name: 'old', user: { 'client-certificate': 'gone' } }] }),
    ],
    ['no namespace, which means default', forbidden, { context: { namespace: undefined } }],
    ['an unknown context', invalid(/context/), { contextName: 'nowhere' }],
    ['a missing explicit file', invalid(/no such file/), { explicitFile: 'none' }],
    ['a malformed file', invalid(/error loading config/), saved('clusters: [')],
    [
      'a name used twice',
      { ...invalid(/duplicate name/), since: 30 },
      saved({ ...config, users: [...users, ...users] }),
    ],
    ['a CA as file and as data', invalid(/both specified/), { cluster: { 'certificate-authority': world.caFile } }],
    ['a missing CA file', invalid(/unable to read/), { cluster: { ...noCa, 'certificate-authority': 'gone' } }],
    ['a CA with skipped verification', invalid(/insecure flag/), { cluster: { 'insecure-skip-tls-verify': true } }],
  ]
}

export function credentialSetUps(world) {
  const { tokens, authority, issuer } = world
  const carol = issueCertificate(authority, { commonName: 'carol', organizations: ['readers'] })
  const pair = ({ cert, key }) => ({ 'client-certificate-data': base64(cert), 'client-key-data': base64(key) })
  const stranger = issueCertificate(createAuthority({ commonName: 'kubevigil cluster' }), { commonName: 'user' })
  const as = fields => ({ user: { token: tokens.admin, ...fields } })
  const oidc = changes => () => ({ user: { 'auth-provider': issuer.provider(changes) } })
  return [
    ['a TokenRequest token', world.account.name, { user: { token: world.account.token } }],
    [
      'a token file before a token',
      world.account.name,
      { user: { token: tokens.user, tokenFile: 'token' }, files: { '.kube/token': world.account.token } },
    ],
    ['a client certificate as data', 'carol', { user: pair(carol) }],
    [
      'a client certificate and its key in one file',
      'carol',
      { user: { 'client-certificate': 'both', 'client-key': 'both' }, files: { '.kube/both': carol.key + carol.cert } },
    ],
    ['a certificate and a token', 'carol', { user: { ...pair(carol), token: tokens.user } }],
    [
      'a PKCS#8 key under another label',
      'carol',
      { user: pair({ ...carol, key: carol.key.replaceAll('PRIVATE', 'ED25519 PRIVATE') }) },
    ],
    ['a lone key', 'user', { user: { token: tokens.user, 'client-key-data': base64(carol.key) } }],
    ['impersonation', 'user', as({ as: 'user' })],
    [
      'impersonation with groups and extras',
      'zoë',
      as({ as: 'zoë', 'as-groups': ['a, b', 'readers'], 'as-user-extra': { 'example.com/Why%': ['one', 'twö'] } }),
    ],
    ['impersonation with a uid', { user: 'user', since: 23 }, as({ as: 'user', 'as-uid': 'u-1' })],
    ['a valid OIDC token', 'oidc:olga', oidc({ 'id-token': issuer.idToken() })],
    ['an OIDC refresh', 'oidc:olga', oidc()],
    ['a spent OIDC refresh token', noCredentials(/invalid_grant|failed to refresh/), oidc({ 'refresh-token': 'x' })],
    ['a wrong token', unauthorized, { user: { token: 'wrong' } }],
    ["another authority's client certificate", unauthorized, { user: pair(stranger) }],
    ['a certificate with no key', invalid(/client-key/), { user: pair({ ...carol, key: '' }) }],
    ['a token with basic auth', invalid(/more than one/), { user: { token: 't', username: 'a', password: 'b' } }],
    ['an impersonated user with no rights', forbidden, as({ as: 'nobody' })],
    ['impersonation without the right to', forbidden, { user: { token: tokens.user, as: 'admin' } }],
    ['groups with no user', invalid(/without impersonating a user/), as({ 'as-groups': ['readers'] })],
    ...pluginSetUps(world, carol),
  ]
}

function pluginSetUps({ tokens, url }, certificate) {
  const [v1, v1beta1] = ['v1', 'v1beta1'].map(version => `client.authentication.k8s.io/${version}`)
  const status = { token: tokens.user }
  const plugin = (exec, { answer, before = '', user, env } = {}) => {
    const credential = { kind: 'ExecCredential', apiVersion: exec.apiVersion ?? v1beta1, status, ...answer }
    return {
      user: { ...user, exec: { apiVersion: v1beta1, command: '../bin/login', ...exec } },
      files: { 'bin/login': `#!/bin/sh\nset -e\n${before}\nprintf %s '${JSON.stringify(credential)}'\n` },
      env,
    }
  }
  const pem = { clientCertificateData: certificate.cert, clientKeyData: certificate.key }
  const needs = text => `case "$KUBERNETES_EXEC_INFO" in *'${text}'*) ;; *) exit 1 ;; esac`
  return [
    ['a v1beta1 plugin by relative path', 'user', plugin({ args: null, env: null })],
    [
      'a v1 plugin on PATH, with arguments and variables',
      { user: 'user', since: 22 },
      plugin(
        {
          apiVersion: v1,
          interactiveMode: 'Never',
          command: 'login',
          args: ['$A b'],
          env: [{ name: 'A', value: 'c' }],
        },
        { before: `[ "$1 $A" = '$A b c' ]`, env: home => ({ PATH: `${home}/bin` }) },
      ),
    ],
    ['a plugin that gives a certificate', 'carol', plugin({}, { answer: { status: pem } })],
    [
      'a plugin that needs the cluster info',
      'user',
      plugin({ provideClusterInfo: true }, { before: needs(`"server":"${url}"`) }),
    ],
    [
      'a plugin whose token says that it has expired',
      'user',
      plugin({}, { answer: { status: { ...status, expirationTimestamp: '2001-01-01T00:00:00Z' } } }),
    ],
    ['a token before a plugin', { user: 'admin', since: 22 }, plugin({}, { user: { token: tokens.admin } })],
    ['a missing plugin', noCredentials(/not found/), plugin({ command: 'no-such-plugin' })],
    ['a plugin that fails', noCredentials(/exit code 3/), plugin({}, { before: 'exit 3' })],
    ['a plugin that answers in another version', noCredentials(/v1/), plugin({}, { answer: { apiVersion: v1 } })],
    [
      'a plugin that needs a terminal',
      { ...noCredentials(/interactive mode/), since: 22 },
      plugin({ interactiveMode: 'Always' }),
    ],
  ]
}

export function routeSetUps(world) {
  const { port, gateway, proxies, deadProxy, kubectlProxy } = world
  const at = (server, more) => ({ cluster: { server, ...more } })
  const through = proxy => ({ cluster: { 'proxy-url': proxy.url }, via: proxy })
  // Loopback is exempt from the proxy variables, so these rows use a name that only the proxy turns into loopback.
  const remote = env => ({ ...at(`https://api.example.test:${port}`), env })
  const viaGateway = at(`${gateway.url}/k8s/one`, { 'certificate-authority-data': base64(gateway.intermediate) })
  const otherCa = base64(createAuthority({ commonName: 'other' }).cert)
  const down = noProxy(/proxyconnect|refused/)
  return [
    ['a host name', 'user', at(`https://localhost:${port}/`)],
    ['an IPv6 address', 'user', at(`https://[::1]:${world.ipv6Port}`)],
    ['tls-server-name', 'user', { cluster: { 'tls-server-name': 'api.example.test' } }],
    ['disable-compression', 'user', { cluster: { 'disable-compression': true } }],
    ['an HTTP/1.1 gateway with a path prefix and an intermediate CA', 'user', viaGateway],
    ['basic auth at that gateway', 'user', { ...viaGateway, user: gateway.login }],
    ['kubectl proxy', 'admin', at(`http://${kubectlProxy}`, noCa)],
    ['kubectl proxy as a bare host and port', 'admin', { ...at(kubectlProxy, noCa), user: {} }],
    ['proxy-url to tinyproxy, with a password', 'user', through(proxies.tinyproxy)],
    ['proxy-url to an HTTPS proxy', 'user', through(proxies.https)],
    ['proxy-url to a SOCKS5 proxy, with a password', 'user', through(proxies.socks5)],
    [
      'proxy-url for a server on plain HTTP',
      'admin',
      { ...at(`http://${kubectlProxy}`, { 'proxy-url': proxies.tinyproxy.url }), via: proxies.tinyproxy },
    ],
    ['proxy-url before the variables', 'user', { ...through(proxies.http), env: { NO_PROXY: '*' } }],
    ['HTTPS_PROXY', 'user', { ...remote({ HTTPS_PROXY: proxies.http.url }), via: proxies.http }],
    [
      'https_proxy with no scheme',
      'user',
      { ...remote({ https_proxy: `127.0.0.1:${proxies.http.port}` }), via: proxies.http },
    ],
    [
      'HTTP_PROXY, which is not for https',
      'user',
      { ...remote({ HTTP_PROXY: deadProxy, https_proxy: proxies.http.url }), via: proxies.http },
    ],
    [
      'NO_PROXY with a CIDR, which no name matches',
      down,
      remote({ HTTPS_PROXY: deadProxy, NO_PROXY: 'other.test, 127.0.0.0/8' }),
    ],
    ['HTTPS_PROXY, which is not for loopback', 'user', { env: { HTTPS_PROXY: deadProxy } }],
    ['NO_PROXY for another port', down, remote({ HTTPS_PROXY: deadProxy, NO_PROXY: 'api.example.test:1' })],
    ['a proxy that is down', down, { cluster: { 'proxy-url': deadProxy } }],
    [
      'a wrong proxy password',
      noProxy(/Unauthorized|Proxy Authentication/),
      { cluster: { 'proxy-url': proxies.tinyproxy.url.replace('@', 'x@') } },
    ],
    ['a wrong CA', untrusted, { cluster: { 'certificate-authority-data': otherCa } }],
    [
      'no CA, and the issuer in SSL_CERT_FILE',
      'user',
      { cluster: noCa, files: { ca: world.ca }, env: home => ({ SSL_CERT_FILE: `${home}/ca` }) },
    ],
    [
      'no CA, and the issuer in SSL_CERT_DIR',
      'user',
      { cluster: noCa, files: { 'certs/ca': world.ca }, env: home => ({ SSL_CERT_DIR: `${home}/none:${home}/certs` }) },
    ],
    [
      'a wrong CA, and the issuer in SSL_CERT_FILE',
      untrusted,
      {
        cluster: { 'certificate-authority-data': otherCa },
        files: { ca: world.ca },
        env: home => ({ SSL_CERT_FILE: `${home}/ca` }),
      },
    ],
    ['no CA', untrusted, { cluster: noCa }],
    ['a wrong tls-server-name', untrusted, { cluster: { 'tls-server-name': 'other.example.test' } }],
  ]
}
