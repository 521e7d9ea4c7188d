import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { inspect } from 'node:util'
import t from 'tap'
import { stringify } from 'yaml'
import { createAuthenticator } from '../../lib/auth/authenticator.js'
import { resolveConnection } from '../../lib/auth/connection.js'
import { programCandidates } from '../../lib/auth/program.js'
import { createAuthority } from '../../lib/testing/certificates.js'
import { base64, failureOf, kubeconfigOf, scratch, surroundings } from '../config/support.js'
import { FakeClock } from '../support/fake-clock.js'
import { until } from '../support/until.js'

const apiVersion = 'client.authentication.k8s.io/v1'
const pair = createAuthority({ commonName: 'me' })
const prints = (status, rest) =>
  `printf %s '${JSON.stringify({ kind: 'ExecCredential', apiVersion, status, ...rest })}'`
const printsToken = prints({ token: 's3cret' })

/** A real plugin: a shell script that can leave notes in its own folder. */
async function start(t, script, { exec, cluster, terminal = false, name = 'plugin', shell = '/bin/sh' } = {}) {
  const { folder, write } = scratch(t)
  write(name, `#!${shell}\ncd "${folder}"\n${script}\n`, 0o700)
  const user = { exec: { apiVersion, command: name, interactiveMode: 'Never', args: ['s3cret'], ...exec } }
  const kubeconfig = write('config', stringify(kubeconfigOf({ user, cluster })))
  const env = { PATH: `${folder}:/usr/bin:/bin`, INHERITED: 'parent', SHADOWED: 'parent' }
  const around = surroundings({ env, stdinIsTerminal: () => terminal })
  const { settings } = await resolveConnection({ kubeconfig, pluginTimeoutMs: 7000 }, undefined, around)
  const clock = new FakeClock()
  const auth = createAuthenticator(settings, clock)
  t.teardown(() => auth.close())
  const note = file => (existsSync(join(folder, file)) ? readFileSync(join(folder, file), 'utf8') : '')
  return { auth, clock, note }
}

t.test('one run serves a thousand requests until it expires, and a 401 runs it again', async t => {
  const script = `echo >> runs\n${prints({ token: 't', expirationTimestamp: '2030-01-01T02:10:00+02:00' })}`
  const { auth, clock, note } = await start(t, script)
  const runsAfterMany = async () => {
    await Promise.all(Array.from({ length: 1000 }, () => auth.current()))
    return note('runs').length
  }
  t.equal(note('runs'), '', 'nothing runs before the first request')
  t.equal(await runsAfterMany(), 1)
  await clock.advance(599_999)
  t.equal(await runsAfterMany(), 1)
  await auth.refused(await auth.current())
  t.equal(await runsAfterMany(), 2)
  await clock.advance(1000)
  t.equal(await runsAfterMany(), 3)
})

t.test('a plugin can give a certificate, and speak YAML', async t => {
  const status = { clientCertificateData: pair.cert, clientKeyData: pair.key }
  const { auth } = await start(t, `cat <<END\n${stringify({ apiVersion, kind: 'ExecCredential', status })}END`)
  t.match(await auth.current(), pair)
})

t.test('arguments and variables arrive as they are, and cannot choose the program', async t => {
  const args = ['$(echo no); *', '', 'a b']
  const env = [
    { name: 'SHADOWED', value: '$HOME' },
    { name: 'PATH', value: '/nonexistent' },
  ]
  const script = `printf '%s|' "$@" "$INHERITED" "$SHADOWED" > seen\n${printsToken}`
  const { auth, note } = await start(t, script, { exec: { args, env } })
  await auth.current()
  t.equal(note('seen'), '$(echo no); *||a b|parent|$HOME|')
})

const config = { audience: 'a', port: 1, on: [true] }
const infoRows = [
  ['Never is not interactive on a terminal', { terminal: true }, { interactive: false }],
  ['IfAvailable is on a terminal', { terminal: true, exec: { interactiveMode: 'IfAvailable' } }, { interactive: true }],
  ['IfAvailable is not elsewhere', { exec: { interactiveMode: 'IfAvailable' } }, { interactive: false }],
  [
    'provideClusterInfo describes the cluster',
    {
      exec: { provideClusterInfo: 'yes' },
      cluster: {
        'certificate-authority': scratch(t).write('ca', pair.cert),
        'tls-server-name': 'api',
        extensions: [{ name: 'other' }, { name: 'client.authentication.k8s.io/exec', extension: config }],
      },
    },
    {
      interactive: false,
      cluster: {
        server: 'https://127.0.0.1:6443',
        'tls-server-name': 'api',
        'certificate-authority-data': base64(pair.cert),
        config,
      },
    },
  ],
]
for (const [claim, options, spec] of infoRows) {
  t.test(`KUBERNETES_EXEC_INFO: ${claim}`, async t => {
    const { auth, note } = await start(t, `printf %s "$KUBERNETES_EXEC_INFO" > info\n${printsToken}`, options)
    await auth.current()
    t.strictSame(JSON.parse(note('info')), { kind: 'ExecCredential', apiVersion, spec })
  })
}

const failures = [
  ['is missing', '', /not found.*brew install it/, { exec: { command: 'plugin-2', installHint: 'brew install\nit' } }],
  ['cannot start', '', /could not be started \(ENOENT\)/, { shell: '/nonexistent' }],
  ['is a batch file', '', /needs a shell/, { name: 'plugin.cmd' }],
  ['needs a terminal', printsToken, /no terminal/, { exec: { interactiveMode: 'Always' } }],
  ['prompts with no terminal', 'read answer || exit 4', /exited with code 4/],
  ['fails after printing', `${printsToken}; exit 3`, /exited with code 3/],
  ['is killed', 'kill -9 $$', /ended by SIGKILL/],
  ['prints nothing', '', /not an ExecCredential/],
  ['prints rubbish', `echo '{"token": s3cret'`, /not an ExecCredential/],
  ['never stops printing', 'exec yes s3cret 2>/dev/null', /more than 1 MiB/],
  ['answers in another version', prints({ token: 's3cret' }, { apiVersion: `${apiVersion}beta1` }), /apiVersion/],
  ['gives an empty status', prints({}), /neither a token nor a certificate/],
  ['gives half a pair', prints({ clientKeyData: 's3cret' }), /come together/],
  ['gives a bad time', prints({ token: 's3cret', expirationTimestamp: '1' }), /RFC 3339/],
]
for (const [name, script, message, options] of failures) {
  t.test(`a plugin that ${name} gets an error with its name and no secret`, async t => {
    const error = await failureOf((await start(t, script, options)).auth.current())
    t.match(error, { code: 'VIGIL_CREDENTIALS', message })
    t.match(error.message, 'plugin "plugin')
    t.notMatch(inspect(error, { depth: Infinity, showHidden: true }), 's3cret')
  })
}

function isRunning(pid) {
  try {
    return process.kill(pid, 0)
  } catch {
    return false
  }
}

const endings = [
  ['the deadline', '', ({ clock }) => clock.advance(7000), { message: /"plugin" gave no answer in 7000 ms/ }],
  ['close, though it ignores SIGTERM', "trap '' TERM", ({ auth }) => auth.close(), { code: 'VIGIL_CLOSED' }],
]
for (const [name, preamble, end, want] of endings) {
  t.test(`a plugin that hangs is ended by ${name}`, async t => {
    const started = await start(t, `${preamble}\necho $$ > pid\nexec sleep 100`)
    const failure = failureOf(started.auth.current())
    const pid = await until(() => Number(started.note('pid')))
    await end(started)
    t.match(await failure, want)
    await until(() => !isRunning(pid))
  })
}

const searches = [
  ['linux', { PATH: '/a::.:/b' }, 'aws', ['/a/aws', '/b/aws']],
  ['linux', { PATH: '/a' }, '/k/aws', ['/k/aws']],
  ['win32', { PATH: '"C:\\a b";.', PATHEXT: '.EXE;.CMD' }, 'aws', ['C:\\a b\\aws.exe', 'C:\\a b\\aws.cmd']],
  ['win32', { PATHEXT: '.EXE' }, 'D:\\aws.exe', ['D:\\aws.exe', 'D:\\aws.exe.exe']],
]
for (const [platform, env, command, want] of searches) {
  t.test(`on ${platform}, ${command} is never sought in the working directory`, async t => {
    t.strictSame(programCandidates(command, { platform, env }), want)
  })
}
