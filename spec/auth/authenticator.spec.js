import { execFileSync } from 'node:child_process'
import { renameSync, rmSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { inspect } from 'node:util'
import t from 'tap'
import { createAuthenticator } from '../../lib/auth/authenticator.js'
import { createAuthority, issueCertificate } from '../../lib/testing/certificates.js'
import { base64, failureOf, scratch } from '../config/support.js'
import { FakeClock } from '../support/fake-clock.js'

const [authority, nextAuthority] = ['one', 'two'].map(commonName => createAuthority({ commonName }))
const [alice, bob] = ['alice', 'bob'].map(commonName => issueCertificate(authority, { commonName }))
const thousand = work => Promise.allSettled(Array.from({ length: 1000 }, work))

function start(t, settings) {
  const clock = new FakeClock()
  const auth = createAuthenticator(settings, clock)
  const seen = { changes: 0 }
  auth.onChange(() => seen.changes++)
  t.teardown(() => auth.close())
  const token = async () => (await auth.current()).headers.authorization.replace('Bearer ', '')
  return { auth, clock, seen, token, refuse: async () => auth.refused(await auth.current()) }
}

const headerRows = [
  ['no credentials', {}, {}],
  ['a token', { token: ' t\n' }, { authorization: 'Bearer t' }],
  ['basic auth', { username: 'zoë', password: 'a:b' }, { authorization: `Basic ${base64('zoë:a:b')}` }],
  [
    'impersonation',
    { impersonate: { user: 'zoë', uid: '1', groups: ['a,b', 'c'], extra: { 'a/%é': ['1'], K: ['2'], k: ['3'] } } },
    {
      'impersonate-user': 'zo\xc3\xab',
      'impersonate-uid': '1',
      'impersonate-group': ['a,b', 'c'],
      'impersonate-extra-a%2f%25%c3%a9': ['1'],
      'impersonate-extra-k': ['2', '3'],
    },
  ],
]
for (const [name, settings, headers] of headerRows) {
  t.test(`the headers for ${name}`, async t => {
    const { auth, clock, refuse } = start(t, settings)
    t.strictSame((await auth.current()).headers, headers)
    t.equal(await auth.current(), await auth.current())
    t.equal(await refuse(), false)
    t.equal(clock.pendingTimers, 0)
  })
}

const contradictions = [
  { ca: 'a', caFile: 'a' },
  { cert: 'a', certFile: 'a', key: 'a' },
  { cert: 'a' },
  { keyFile: 'a' },
  { token: 'a', username: 'a' },
  { password: 'a' },
  { tokenFile: 'a', credentials() {} },
  { impersonate: { groups: ['a'] } },
  { impersonate: { user: 'a ' } },
  { impersonate: { user: 'a', groups: ['a\r\nb'] } },
  { impersonate: { user: 'a', extra: { k: 'v' } } },
  { impersonate: { user: 'a', group: ['a'] } },
]
for (const settings of contradictions) {
  t.test(`${inspect(settings)} is refused`, async t => {
    t.throws(() => createAuthenticator(settings), { code: 'VIGIL_INVALID_OPTION' })
  })
}

t.test('unusable credentials get a coded error that does not quote them', async t => {
  const { folder, write } = scratch(t)
  execFileSync('mkfifo', [join(folder, 'pipe')])
  const rows = [
    [{ token: 's3cret\nx' }, 'VIGIL_CREDENTIALS', /line break/],
    [{ token: 's3cret€' }, 'VIGIL_CREDENTIALS', /header cannot carry/],
    [{ tokenFile: join(folder, 'none') }, 'VIGIL_CREDENTIALS', /none" cannot be used: it does not exist/],
    [{ tokenFile: join(folder, 'pipe') }, 'VIGIL_CREDENTIALS', /not a regular file/],
    [{ tokenFile: write('big', 's3cret'.repeat(200_000)) }, 'VIGIL_CREDENTIALS', /larger than 1 MiB/],
    [{ tokenFile: 'eyJhbGciOiJ9.s3cret.x' }, 'VIGIL_CREDENTIALS', /data, not a path/],
    [{ ca: 's3cret' }, 'VIGIL_CONFIG', /no PEM certificate/],
    [{ cert: alice.cert, key: bob.key }, 'VIGIL_CONFIG', /does not belong/],
    [{ cert: alice.cert, key: alice.key.replaceAll('PRIVATE', 'ENCRYPTED PRIVATE') }, 'VIGIL_CONFIG', /encrypted/],
    [{ credentials: () => 's3cret' }, 'VIGIL_CREDENTIALS', /neither a token nor a certificate/],
    [{ credentials: () => ({ token: ['s3cret'] }) }, 'VIGIL_CREDENTIALS', /must be strings/],
    [{ credentials: () => ({ token: 's3cret\0' }) }, 'VIGIL_CREDENTIALS', /header cannot carry/],
    [{ credentials: () => ({ key: 's3cret' }) }, 'VIGIL_CREDENTIALS', /come together/],
    [{ credentials: () => ({ token: 's3cret', expiresAt: 'soon' }) }, 'VIGIL_CREDENTIALS', /expiry/],
  ]
  for (const [settings, code, message] of rows) {
    const error = await failureOf(start(t, settings).auth.current())
    t.match(error, { code, message })
    t.notMatch(inspect(error), 's3cret')
  }
})

t.test('a token file is read again on schedule, through a symlink swap', async t => {
  const { folder, write } = scratch(t)
  write('one/token', 'one\n')
  write('two/token', Buffer.from('\uFEFFtwo\r\n', 'utf16le'))
  symlinkSync('one', join(folder, 'data'))
  const { clock, token, seen } = start(t, { tokenFile: join(folder, 'data/token') })
  t.equal(await token(), 'one')
  symlinkSync('two', join(folder, 'next'))
  renameSync(join(folder, 'next'), join(folder, 'data'))
  t.equal(await token(), 'one')
  await clock.advance(5000)
  t.equal(await token(), 'two')
  t.equal(seen.changes, 0, 'nobody was waiting for it')
})

t.test('a token file beats the inline token once it exists, and a bad read keeps the last', async t => {
  const { folder, write } = scratch(t)
  const tokenFile = join(folder, 'token')
  const { clock, token } = start(t, { token: 'inline', tokenFile })
  t.equal(await token(), 'inline')
  for (const step of ['file', '', 'a\nb', undefined]) {
    if (step === undefined) rmSync(tokenFile)
    else write('token', step)
    await clock.advance(5000)
    t.equal(await token(), 'file')
  }
})

t.test('a 401 reads the token file at once, for every request that held the old token', async t => {
  const { write } = scratch(t)
  const { auth, clock, token } = start(t, { tokenFile: write('token', 'one') })
  const old = await auth.current()
  write('token', 'two')
  t.strictSame([await auth.refused(old), await auth.refused(old), await token()], [true, true, 'two'])
  t.equal(clock.pendingTimers, 0)
})

t.test('after a 401 with nothing new, the file is polled until it changes', async t => {
  const { write } = scratch(t)
  const { auth, clock, token, seen, refuse } = start(t, { tokenFile: write('token', 'one') })
  auth.onChange(() => {
    throw new Error('harmless')
  })
  auth.onChange(() => t.fail('unsubscribed'))()
  await thousand(refuse)
  await clock.advance(60_000)
  t.strictSame([seen.changes, clock.pendingTimers], [0, 1])
  write('token', 'two')
  await clock.advance(1000)
  t.strictSame([seen.changes, clock.pendingTimers, await token()], [1, 0, 'two'])
  await refuse()
  auth.close()
  t.equal(clock.pendingTimers, 0)
  await t.rejects(auth.current(), { code: 'VIGIL_CLOSED' })
})

t.test('polling does not keep the process alive', async t => {
  const timers = () => process.getActiveResourcesInfo().filter(name => name === 'Timeout').length
  const auth = createAuthenticator({ tokenFile: scratch(t).write('token', 'one') })
  const before = timers()
  await auth.refused(await auth.current())
  t.equal(timers(), before)
  auth.close()
})

t.test('a replaced client certificate is announced with no request, once the pair is whole', async t => {
  const { write } = scratch(t)
  const { auth, clock, seen } = start(t, { certFile: write('cert', alice.cert), keyFile: write('key', alice.key) })
  const old = await auth.current()
  write('cert', bob.cert)
  await clock.advance(5000)
  t.equal(await auth.current(), old)
  write('key', bob.key)
  await clock.advance(5000)
  t.equal(seen.changes, 1)
  t.equal((await auth.current()).cert.trim(), bob.cert.trim())
})

t.test('a failed handshake reads the CA again, but not a half-written one', async t => {
  const { write } = scratch(t)
  const { auth } = start(t, { caFile: write('ca', authority.cert), credentials: () => t.fail('ran') })
  const bundle = nextAuthority.cert + authority.cert
  const trusted = async text => {
    write('ca', text)
    auth.invalidate()
    return (await auth.authorities()).trim()
  }
  t.equal(await trusted(`# ours\n${authority.cert}`), authority.cert.trim())
  t.equal(await trusted(bundle.slice(0, -100)), authority.cert.trim())
  t.equal(await trusted(bundle), bundle.trim())
})

t.test('one shared call serves until expiry', async t => {
  const calls = []
  const { clock, token } = start(t, {
    credentials: async ({ refused }) => ({
      token: `t${calls.push(refused)}`,
      expiresAt: new Date(clock.wallTime() + 500),
    }),
  })
  for (const [waitMs, want] of [
    [0, 't1'],
    [499, 't1'],
    [1, 't2'],
    [500, 't3'],
  ]) {
    await clock.advance(waitMs)
    t.strictSame(new Set((await thousand(token)).map(({ value }) => value)), new Set([want]))
  }
  t.strictSame(calls, [false, false, false])
})

t.test('a thousand 401s make one call, and all retry', async t => {
  const calls = []
  const { auth, seen } = start(t, { credentials: ({ refused }) => ({ token: `t${calls.push(refused)}` }) })
  const old = await auth.current()
  t.equal((await thousand(() => auth.refused(old))).filter(({ value }) => value).length, 1000)
  t.equal(await auth.refused(old), true, 'a late one too')
  t.strictSame([calls, seen.changes], [[false, true], 1])
})

const storms = [
  ['new tokens that are all refused', run => ({ token: `t${run}` }), 'refuse'],
  ['one token that is always refused', () => ({ token: 't' }), 'refuse'],
  ['tokens that have expired', () => ({ token: 't', expiresAt: 1 }), 'token'],
  ['a source that fails', () => Promise.reject(new Error('down')), 'token'],
]
for (const [name, answer, action] of storms) {
  t.test(`with ${name}, runs slow to one in 10 s and never stop`, async t => {
    const runs = new Set()
    let count = 0
    const { clock, ...actions } = start(t, { credentials: () => runs.add(clock.now()) && answer(++count) })
    for (; clock.now() < 40_000; await clock.advance(500)) {
      await Promise.allSettled(Array.from({ length: 20 }, actions[action]))
    }
    t.strictSame([...runs], [0, 1000, 3000, 7000, 15_000, 25_000, 35_000])
    t.ok(count <= runs.size + 1)
  })
}

t.test('a failing function is reported with its cause, and can recover', async t => {
  const cause = new Error('vault is sealed')
  const answers = [() => ({ token: 'one' }), () => Promise.reject(cause), () => ({ token: 'two' })]
  const { clock, token, refuse } = start(t, { credentials: () => answers.shift()() })
  t.equal(await refuse(), false)
  await t.rejects(token(), { code: 'VIGIL_CREDENTIALS', message: /function failed: vault is sealed/, cause })
  await clock.advance(1000)
  t.equal(await token(), 'two')
})

const endings = [
  ['its deadline', ({ clock }) => clock.advance(60_000), { code: 'VIGIL_CREDENTIALS', message: /60000 ms/ }],
  ['close', ({ auth }) => auth.close(), { code: 'VIGIL_CLOSED' }],
]
for (const [name, end, want] of endings) {
  t.test(`a function that hangs is aborted by ${name}`, async t => {
    let signal
    const started = start(t, { credentials: context => new Promise(() => ({ signal } = context)) })
    const failure = failureOf(started.auth.current())
    await started.clock.advance()
    await end(started)
    t.match(await failure, want)
    t.strictSame([signal.aborted, started.clock.pendingTimers], [true, 0])
  })
}

t.test('a renewed certificate is announced', async t => {
  const pairs = [alice, bob]
  const { auth, clock, seen } = start(t, { credentials: () => ({ ...pairs.shift(), expiresAt: clock.wallTime() + 1 }) })
  await auth.current()
  await clock.advance(1)
  t.strictSame([(await auth.current()).key, seen.changes], [bob.key, 1])
})
