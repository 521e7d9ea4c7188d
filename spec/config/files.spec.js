import { execFileSync } from 'node:child_process'
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { inspect } from 'node:util'
import t from 'tap'
import { findKubeConfig } from '../../lib/config/find.js'
import { loadKubeConfig } from '../../lib/config/load.js'
import { failureOf, kubeconfigOf, scratch, surroundings } from './support.js'

const clean = `apiVersion: v1
kind: Config
current-context: x
clusters:
- name: c
  cluster:
    server: https://127.0.0.1:6443
    insecure-skip-tls-verify: true
    disable-compression: false
users:
- name: u
  user:
    token: s3cret
    as: Zoë Li
    as-groups: [a, b]
contexts:
- name: x
  context:
    cluster: c
    user: u
`
const meaning = kubeconfigOf({
  cluster: { 'insecure-skip-tls-verify': true, 'disable-compression': false },
  user: { token: 's3cret', as: 'Zoë Li', 'as-groups': ['a', 'b'] },
})
const json = JSON.stringify(meaning, null, '\t')
const utf16 = text => Buffer.from(text, 'utf16le')
const withToken = lines => clean.replace('token: s3cret', lines)
const load = async (t, content) => structuredClone(await loadKubeConfig(scratch(t).write('config', content)))

const spellings = [
  ['clean YAML', clean],
  ['CRLF', clean.replaceAll('\n', '\r\n')],
  ['CR alone', clean.replaceAll('\n', '\r')],
  ['a byte order mark', `\uFEFF${clean}`],
  ['UTF-16 from PowerShell', utf16(`\uFEFF${clean.replaceAll('\n', '\r\n')}`)],
  ['big-endian UTF-16', utf16(`\uFEFF${clean}`).swap16()],
  ['JSON with tabs', json],
  ['JSON in UTF-16', utf16(`\uFEFF${json}`)],
  ['JSON with a trailing comma', json.replace(/\n}$/, ',\n}')],
  ['yes and no', clean.replace('true', 'yes').replace('false', 'no')],
  ['On and N', clean.replace('true', 'On').replace('false', 'N')],
  ['an alias', `t: &t s3cret\n${withToken('token: *t')}`],
  ['a thousand aliases', `t: &t s3cret\nall: [${'*t,'.repeat(1000)}]\n${clean}`],
  ['a merge key before a field', `d: &d {token: old}\n${withToken('<<: *d\n    token: s3cret')}`],
  ['a merge key after a field, where it wins', `d: &d {token: s3cret}\n${withToken('token: old\n    <<: *d')}`],
  ['a list of merges', `d: &d {token: s3cret}\ne: &e {token: old}\n${withToken('<<: [*d, *e]')}`],
  ['a repeated key', withToken('token: old\n    token: s3cret')],
  ['a trailing ---', `${clean}---\n`],
  ['a directive and a broken second document', `%YAML 1.1\n---\n${clean}---\n{{{\n`],
  ['no kind or apiVersion', clean.replace(/^.*\n.*\n/, '')],
  ['unknown keys and tags', `${clean}preferences: {}\n__proto__: {a: 1}\no: !!omap [a: 1]\n`],
  ['an empty list item', `${clean}-\n`],
  ['!!binary from Python', withToken('token: !!binary czNjcmV0')],
  ['brackets that go on at the margin', clean.replace('[a, b]', '[\n"a", # it\'s ]\nb\n]')],
  ['quotes that go on at the margin', clean.replace('Zoë Li', '"Zoë\nLi"').replace('s3cret', '"s3\\\ncret"')],
  ['the same after a block with an open quote', `note: |\n  "\n\n  [\n${clean.replace('Zoë Li', "'Zoë\r\nLi'")}`],
  ['a comment that touches a quote', withToken('token: "s3cret"# old')],
]
for (const [name, content] of spellings) {
  t.test(`a file with ${name} means the same`, async t => t.strictSame(await load(t, content), meaning))
}

for (const text of ['0123', '1e3', 'no', '2030-01-01', '1:20', '12345678901234567890']) {
  t.test(`the unquoted token ${text} stays as written`, async t => {
    t.equal((await load(t, withToken(`token: ${text}`))).users[0].user.token, text)
  })
}

for (const content of ['', '# nothing\n', '---\n', 'null', 'clusters: null\nusers:\ncontexts: ~\ncurrent-context:\n']) {
  t.test(`${JSON.stringify(content)} is an empty kubeconfig`, async t => {
    t.strictSame(await load(t, content), { ...meaning, 'current-context': '', clusters: [], users: [], contexts: [] })
  })
}

const bomb = Array.from({ length: 12 }, (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(10)}]`).join('\n')
const badFiles = [
  ['an open quote', withToken('token: "s3cret'), /line \d+, column \d+ is not valid YAML/],
  ['a stray colon', withToken('token: s3cret: s3cret'), /line 13, column 12/],
  ['a bad escape', withToken('token: "\\qs3cret"'), /line 13.*escape/],
  ['a tab', clean.replace('    token', '\ttoken'), /line 13.*tab/],
  ['no-break spaces', clean.replace('    token', '\u00a0\u00a0token'), /line 13.*no-break space/],
  ['a Markdown fence', `\`\`\`yaml\n${clean}\`\`\``, /Markdown fence/],
  ['JSON with a comment', `// mine\n${json}`, /comment must start with #/],
  ['JSON cut short', json.slice(0, json.indexOf('s3cret') + 6), /not valid YAML or JSON/],
  ['an unknown alias', withToken('token: *s3cret'), /line 13.*no anchor/],
  ['an alias inside itself', 'a: &a [*a]', /no anchor/],
  ['a merge of text', withToken('<<: s3cret'), /line 13.*merge/],
  ['only a token', 's3cret', /top level is not a mapping/],
  ['a manifest', 'kind: Secret\ndata: s3cret', /field "kind"/],
  ['a section that is no list', 'users: {u: s3cret}', /field "users" must be a list/],
  ['an item that is text', 'users: [s3cret]', /field "users\[0\]"/],
  ['an entry that is text', 'users: [{name: u, user: s3cret}]', /user "u", field "user" must be a mapping/],
  ['a name used twice', `${clean}- name: x\n`, /context "x" is defined twice/],
  ['too many bytes', `#${'x'.repeat(8 * 1024 * 1024)}`, /limit of 8 MiB/],
  ['too many tokens', `a: [${'b,'.repeat(300_000)}]`, /limit of 500000 YAML tokens/],
  ['an alias bomb', `a0: &a0 []\n${bomb}`, /aliases expand past the limit of 16 MiB/],
  ['deep nesting', `${'- '.repeat(200)}a`, /limit of 100/],
  ['absurd nesting', `a: ${'['.repeat(20_000)}`, /limit of 100/],
]
for (const [name, content, message] of badFiles) {
  t.test(`a file with ${name} is refused by name, and not quoted`, async t => {
    const file = scratch(t).write('config', content)
    const error = await failureOf(loadKubeConfig(file))
    t.match(error, { code: 'VIGIL_CONFIG', phase: 'setup', message })
    t.match(error.message, file)
    t.notMatch(inspect(error), 's3cret')
  })
}

for (const source of ['', [], [1], 7, null, new URL('file:///config'), Buffer.of(1), Promise.resolve({})]) {
  t.test(`${inspect(source).split(/\s/)[0]} is no source`, async t => {
    await t.rejects(loadKubeConfig(source), { code: 'VIGIL_INVALID_OPTION' })
  })
}

t.test('a pipe can be a kubeconfig', async t => {
  const pipe = join(scratch(t).folder, 'pipe')
  execFileSync('mkfifo', [pipe])
  const [config] = await Promise.all([loadKubeConfig(pipe), writeFile(pipe, clean)])
  t.strictSame(structuredClone(config), meaning)
})

t.test("the YAML parser's debugging variables print nothing", async t => {
  const printed = [t.capture(console, 'log'), t.capture(console, 'dir')]
  Object.assign(process.env, { LOG_STREAM: 'app', LOG_TOKENS: '1' })
  t.teardown(() => delete process.env.LOG_STREAM && delete process.env.LOG_TOKENS)
  await load(t, clean)
  t.strictSame(
    printed.flatMap(calls => calls()),
    [],
  )
  t.equal(process.env.LOG_STREAM, 'app')
})

t.test('in a merge the first file wins whole entries, and paths start from the defining file', async t => {
  const { folder, write } = scratch(t)
  const first = write('one/config', { users: [{ name: 'u', user: { tokenFile: '../token' } }] })
  const second = write('two/config', {
    ...kubeconfigOf({ cluster: { 'certificate-authority': '~/ca' } }),
    users: [
      { name: 'u', user: { as: 'lost' } },
      { name: 'near', user: { exec: { command: './bin/plugin' }, 'client-key': '/key' } },
      { name: 'bare', user: { exec: { command: 'aws' } } },
    ],
  })
  const third = write('three', { 'current-context': 'late' })
  const KUBECONFIG = ['', join(folder, 'missing'), first, second, first, third].join(':')
  const { config } = await findKubeConfig(undefined, surroundings({ env: { KUBECONFIG } }))
  t.equal(config['current-context'], 'x')
  t.equal(config.clusters[0].cluster['certificate-authority'], join(folder, 'two/~/ca'))
  t.strictSame(structuredClone(config.users), [
    { name: 'u', user: { tokenFile: join(folder, 'token') } },
    { name: 'near', user: { exec: { command: join(folder, 'two/bin/plugin') }, 'client-key': '/key' } },
    { name: 'bare', user: { exec: { command: 'aws' } } },
  ])
})

/** Each file's current context is its own name. */
function machine(platform, env, files) {
  const readKubeConfig = async file => {
    if (files[file] !== true) throw Object.assign(new Error(file), { code: files[file] ?? 'ENOENT' })
    const user = { tokenFile: 'sub/token', exec: { command: 'bin\\plugin' } }
    return Buffer.from(JSON.stringify({ ...kubeconfigOf({ user }), 'current-context': file }))
  }
  return surroundings({ platform, env, readKubeConfig })
}

const home = '/h/.kube/config'
const profile = 'C:\\Users\\z\\.kube\\config'
const windowsEnv = { HOME: 'C:\\h', HOMEDRIVE: 'H:', HOMEPATH: '\\z', USERPROFILE: 'C:\\Users\\z' }
const lookups = [
  ['KUBECONFIG beats the home folder', 'linux', { KUBECONFIG: '/a', HOME: '/h' }, { '/a': true, [home]: true }, '/a'],
  ['even if its files are missing', 'linux', { KUBECONFIG: '/a', HOME: '/h' }, { [home]: true }, ''],
  ['an empty KUBECONFIG is unset', 'linux', { KUBECONFIG: '', HOME: '/h' }, { [home]: true }, home],
  ['no home is no error', 'linux', {}, {}, ''],
  ['a home outside the sandbox is no error', 'linux', { HOME: '/h' }, { [home]: 'ERR_ACCESS_DENIED' }, ''],
  ['Windows splits on semicolons', 'win32', { KUBECONFIG: 'C:\\a;"D:/b c"' }, { 'D:\\b c': true }, 'D:\\b c'],
  ['Windows takes the first home with a file', 'win32', windowsEnv, { [profile]: true }, profile],
  ['and no later one', 'win32', windowsEnv, { 'H:\\z\\.kube\\config': true, [profile]: 'EIO' }, 'H:\\z\\.kube\\config'],
]
for (const [claim, platform, env, files, found] of lookups) {
  t.test(claim, async t => {
    t.equal((await findKubeConfig(undefined, machine(platform, env, files))).config['current-context'], found)
  })
}

t.test('Windows paths start from their file, with either separator', async t => {
  const { config } = await findKubeConfig('D:\\k\\config', machine('win32', {}, { 'D:\\k\\config': true }))
  t.match(config.users[0].user, { tokenFile: 'D:\\k\\sub\\token', exec: { command: 'D:\\k\\bin\\plugin' } })
})

const failedLookups = [
  ['a named file must exist', '/a', {}, {}, /"\/a" cannot be read: it does not exist/],
  ['so must one file of a list', ['/a', '/b'], {}, {}, /None of the kubeconfig files exists: "\/a", "\/b"/],
  ['an unreadable file is not skipped', undefined, { KUBECONFIG: '/a:/b' }, { '/a': 'EACCES', '/b': true }, /EACCES/],
  ['text in place of a path is not quoted', clean, {}, {}, /data, not a path/],
  ['nor is text in KUBECONFIG', undefined, { KUBECONFIG: JSON.stringify(meaning) }, {}, /KUBECONFIG holds data/],
]
for (const [claim, source, env, files, message] of failedLookups) {
  t.test(claim, async t => {
    const error = await failureOf(findKubeConfig(source, machine('linux', env, files)))
    t.match(error, { code: 'VIGIL_CONFIG', message })
    t.notMatch(inspect(error), 's3cret')
  })
}

t.test('a loaded kubeconfig gives its secrets to code, and not to logs', async t => {
  const source = kubeconfigOf({
    cluster: { 'proxy-url': 'http://me:s3cret@127.0.0.1:1', extensions: [{ name: 'e', extension: 's3cret' }] },
    user: {
      token: 's3cret',
      Token: 's3cret',
      password: 's3cret',
      'client-key-data': 's3cret',
      'client-key': '/-----BEGIN s3cret',
      exec: { command: 'aws', args: ['s3cret'], env: [{ name: 'KEY', value: 's3cret' }] },
      'auth-provider': { name: 'oidc', config: { 'refresh-token': 's3cret' } },
    },
  })
  const config = await loadKubeConfig(source)
  const deep = { showHidden: true, depth: Infinity }
  for (const text of [
    JSON.stringify(config),
    inspect(config, deep),
    inspect(config, { ...deep, customInspect: false }),
  ]) {
    t.notMatch(text, 's3cret')
    t.match(text, /127.0.0.1:6443[^]*aws/)
  }
  t.strictSame(structuredClone(config), source)
  config.users[0].user.token = 'next'
  t.equal({ ...config.users[0].user }.token, 'next')
  t.equal(source.users[0].user.token, 's3cret', 'the source is left alone')
})

t.test('a file that is not in UTF-8, and has no mark of UTF-16, is refused as by kubectl', async t => {
  const text = clean.replace('Zoë Li', 'José')
  t.equal((await loadKubeConfig(scratch(t).write('config', text))).users[0].user.as, 'José')
  for (const bytes of [Buffer.from(text, 'latin1'), utf16(clean), utf16(`\uFEFF${text}`).subarray(0, -1)]) {
    const refused = { code: 'VIGIL_CONFIG', message: /it is not UTF-(8|16LE) text, so it must be saved again as UTF-8/ }
    await t.rejects(loadKubeConfig(scratch(t).write('config', bytes)), refused)
  }
})
