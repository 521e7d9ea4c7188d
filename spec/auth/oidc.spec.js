import { lstatSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { inspect } from 'node:util'
import t from 'tap'
import { stringify } from 'yaml'
import { createAuthenticator } from '../../lib/auth/authenticator.js'
import { resolveConnection } from '../../lib/auth/connection.js'
import { loadKubeConfig } from '../../lib/config/load.js'
import { saveProviderConfig } from '../../lib/config/save.js'
import { createTransport } from '../../lib/transport/index.js'
import { failureOf, kubeconfigOf, scratch, surroundings } from '../config/support.js'
import { startIssuer } from './issuer.js'

async function signIn(t, kubeconfig) {
  const { settings } = await resolveConnection({ kubeconfig }, createTransport, surroundings())
  const auth = createAuthenticator(settings)
  t.teardown(() => auth.close())
  return { auth, token: async () => (await auth.current()).headers.authorization.replace('Bearer ', '') }
}

async function start(t, changes = () => ({}), options = {}) {
  const issuer = await startIssuer(options)
  t.teardown(issuer.close)
  const provider = issuer.provider(changes(issuer))
  const config = kubeconfigOf({ user: { 'auth-provider': provider } })
  const file = scratch(t).write('config', `# mine\n${stringify(config)}`)
  const stored = async () => (await loadKubeConfig(file)).users[0].user['auth-provider'].config
  return { issuer, provider, config, file, stored, ...(await signIn(t, file)) }
}

t.test('a valid ID token serves until the server refuses it', async t => {
  const { issuer, provider, auth, token } = await start(t, issuer => ({ 'id-token': issuer.idToken() }))
  t.strictSame([await token(), issuer.refreshes], [provider.config['id-token'], 0])
  t.equal(await auth.refused(await auth.current()), true)
  t.equal(await token(), issuer.last.id_token)
})

const refreshes = [
  ['an expired ID token'],
  ['one that expires within 10 s', issuer => ({ 'id-token': issuer.idToken(9) })],
  ['a missing one', () => ({ 'id-token': undefined })],
  ['an issuer that wants the secret in the form', undefined, { credentialsIn: 'form' }],
]
for (const [name, changes, options] of refreshes) {
  t.test(`with ${name}, one refresh serves all and is saved`, async t => {
    const { issuer, token, stored } = await start(t, changes, options)
    const tokens = new Set(await Promise.all(Array.from({ length: 100 }, token)))
    t.strictSame([[...tokens], issuer.refreshes], [[issuer.last.id_token], 1])
    t.has(await stored(), { 'id-token': issuer.last.id_token, 'refresh-token': issuer.last.refresh_token })
  })
}

t.test('tokens that another program has saved are taken up, from a loaded kubeconfig too', async t => {
  const { issuer, file, token } = await start(t)
  const other = await signIn(t, await loadKubeConfig(file))
  t.strictSame([await token(), await other.token(), issuer.refreshes], [issuer.last.id_token, issuer.last.id_token, 1])
})

t.test('a parsed kubeconfig keeps its rotated token in memory', async t => {
  const { issuer, config } = await start(t)
  const { auth, token } = await signIn(t, config)
  await auth.refused(await auth.current())
  t.strictSame([await token(), issuer.refreshes], [issuer.last.id_token, 2])
})

t.test('a token that cannot be saved still serves, with one warning', async t => {
  const warnings = t.capture(process, 'emitWarning')
  const { issuer, file, auth, token } = await start(t)
  rmSync(file)
  await auth.refused(await auth.current())
  t.strictSame([await token(), issuer.refreshes], [issuer.last.id_token, 2])
  const [warning, ...more] = warnings()
  t.match(warning.args[0], { code: 'VIGIL_CREDENTIALS', message: /could not be saved/ })
  t.strictSame(more, [])
})

t.test('a rotated token is saved even when the answer lacks an ID token', async t => {
  const { issuer, token, stored } = await start(t)
  issuer.answer = ({ refresh_token }) => [200, { refresh_token }]
  await t.rejects(token(), /no id_token/)
  t.equal((await stored())['refresh-token'], issuer.last.refresh_token)
})

const failures = [
  ['a spent refresh token', () => ({ 'refresh-token': 's3cret' }), /400 invalid_grant. Sign in again/],
  ['no refresh token', () => ({ 'refresh-token': undefined }), /no refresh-token. Sign in again/],
  ['an untrusted issuer', () => ({ 'idp-certificate-authority-data': undefined }), /certificate/],
  ['a wrong issuer URL', ({ url }) => ({ 'idp-issuer-url': `${url}/x` }), /404 with no token_endpoint/],
  ['a token endpoint in the clear', issuer => void (issuer.tokenEndpoint = issuer.url.replace('s:', ':')), /not https/],
  [
    'an issuer that echoes secrets',
    issuer => void (issuer.answer = () => [500, { error: 's3cret' }]),
    /answered 500\./,
  ],
]
for (const [name, changes, message] of failures) {
  t.test(`${name} gets an error with the user's name and no secret`, async t => {
    const error = await failureOf((await start(t, changes)).token)
    t.match(error, { code: 'VIGIL_CREDENTIALS', message })
    t.match(error.message, 'user "u"')
    t.notMatch(inspect(error, { depth: Infinity }), 's3cret')
  })
}

const yaml = field => `# Zoë's
users:
- name: other   # keep
  user: {auth-provider: {config: {client-id: app, refresh-token: old}}}
- name: u
  user:
    auth-provider:
      config:
        ${field}
        client-id: 'app'
`
const json = fields =>
  `{"users": [{"name": "u", "user": {"auth-provider": {"config": {\n\t${fields}"client-id": "app"}}}}]}`
const saved = 'refresh-token: "new"'
const crlf = text => text.replaceAll('\n', '\r\n')
const edits = [
  ['a plain value and its comment', yaml('refresh-token:  old # why'), yaml('refresh-token:  "new" # why')],
  ['a quoted value', yaml("refresh-token: 'old'"), yaml(saved)],
  ['a folded value', yaml('refresh-token: >-\n          old'), yaml(saved)],
  ['an empty value', yaml('refresh-token:'), yaml(saved)],
  ['an empty value with a comment', yaml('refresh-token: # why'), yaml(`${saved} # why`)],
  ['a missing field, with CRLF', crlf(yaml('# here')), crlf(yaml(`# here\n        ${saved}`))],
  ['loose brackets before it', `a: {b: [\n1\n]}\n${yaml('refresh-token: "o\nld"')}`, `a: {b: [\n1\n]}\n${yaml(saved)}`],
  ['JSON', json('"refresh-token": "old", '), json('"refresh-token": "new", ')],
  ['JSON with a missing field', json(''), json('"refresh-token": "new",\n\t')],
  ...[
    ['a byte order mark', text => Buffer.from(`\uFEFF${text}`)],
    ['UTF-16', text => Buffer.from(`\uFEFF${text}`, 'utf16le')],
    ['big-endian UTF-16', text => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16()],
  ].map(([name, encode]) => [name, encode(yaml('refresh-token: old')), encode(yaml(saved))]),
]
const save = (file, clientId = 'app') =>
  saveProviderConfig(file, 'u', { 'client-id': clientId }, { 'refresh-token': 'new' })
for (const [name, before, after] of edits) {
  t.test(`saving changes only the token in a file with ${name}`, async t => {
    const file = scratch(t).write('config', before)
    await save(file)
    t.equal(readFileSync(file, 'latin1'), Buffer.from(after).toString('latin1'))
  })
}

t.test(
  "saving keeps a symlink and the mode, outlasts a stale lock, and leaves another client's entry alone",
  async t => {
    const { folder, write } = scratch(t)
    const real = write('real', yaml('refresh-token: old'), 0o640)
    const { mode } = statSync(real)
    const link = join(folder, 'link')
    symlinkSync(real, link)
    await t.rejects(save(link, 'another'), /entry has changed/)
    t.equal(readFileSync(real, 'utf8'), yaml('refresh-token: old'))
    t.strictSame(readdirSync(folder).sort(), ['link', 'real'])
    write('link.lock', '')
    await save(link)
    t.equal(readFileSync(real, 'utf8'), yaml(saved))
    t.strictSame([lstatSync(link).isSymbolicLink(), statSync(real).mode], [true, mode])
    t.strictSame(readdirSync(folder).sort(), ['link', 'link.lock', 'real'])
  },
)
