// What shows only in a whole process: bundles, sandboxes, stderr and exiting.
import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { build } from 'esbuild'
import t from 'tap'
import { stringify } from 'yaml'
import { startTestServer } from '../../lib/testing/index.js'
import { base64, kubeconfigOf, scratch } from '../config/support.js'
import { startIssuer } from './issuer.js'

const { folder, write } = scratch(t)
const server = await startTestServer()
const issuer = await startIssuer()
t.teardown(() => Promise.all([server.close(), issuer.close()]))
server.token = issuer.idToken()
server.create('pods', { metadata: { name: 'web' } })
issuer.answer = tokens => [200, { ...tokens, id_token: server.token }]

const near = path => fileURLToPath(new URL(path, import.meta.url))
const node = (args, env) =>
  promisify(execFile)(process.execPath, args, { cwd: folder, env: { PATH: '/usr/bin:/bin', ...env } })

async function bundle(name, format, plugins = []) {
  const outfile = join(folder, name)
  await build({
    entryPoints: [near('program.js')],
    bundle: true,
    platform: 'node',
    format,
    plugins,
    outfile,
    logLevel: 'error',
  })
  return (options, flags = []) => node([...flags, outfile, JSON.stringify(options)], { HOME: folder })
}

const configOf = user =>
  kubeconfigOf({ cluster: { server: server.url, 'certificate-authority-data': base64(server.ca) }, user })
const apiVersion = 'client.authentication.k8s.io/v1beta1'
const plugin = script => configOf({ exec: { apiVersion, command: 'sh', args: ['-c', script] } })
const working = plugin(
  `echo 'Signing in' >&2; echo '${JSON.stringify({ apiVersion, status: { token: server.token } })}'`,
)

const [esm, cjs] = await Promise.all([bundle('one.mjs', 'esm'), bundle('one.cjs', 'cjs')])

for (const [format, run] of Object.entries({ esm, cjs })) {
  t.test(`YAML, a plugin with its stderr, and OIDC work in one ${format} file`, async t => {
    t.strictSame(await run({ kubeconfig: write('exec', stringify(working)) }), {
      stdout: 'web\n',
      stderr: 'Signing in\n',
    })
    const kubeconfig = write('oidc', configOf({ 'auth-provider': issuer.provider() }))
    t.strictSame(await run({ kubeconfig }), { stdout: 'web\n', stderr: '' })
  })
}

t.test('JSON needs no YAML parser', async t => {
  const contents = 'throw new Error("loaded"); export const parseYaml = null'
  const setup = builder => builder.onLoad({ filter: /yaml-\w+\.js$/ }, () => ({ contents }))
  const run = await bundle('no-yaml.mjs', 'esm', [{ name: 'no-yaml', setup }])
  t.equal((await run({ kubeconfig: write('json', working) })).stdout, 'web\n')
  t.match((await run({ kubeconfig: write('yaml', stringify(working)) })).stdout, /^VIGIL_CONFIG.*loaded/)
})

const known = flag => process.allowedNodeEnvironmentFlags.has(flag)
const sandbox = [
  ['--permission', '--experimental-permission'].find(known),
  ...['--allow-net'].filter(known),
  `--allow-fs-read=${join(folder, 'one.cjs')}`,
]

t.test('explicit settings need no right to any file', async t => {
  t.equal((await cjs(server.clientOptions, sandbox)).stdout, 'web\n')
  t.match((await cjs({ kubeconfig: write('denied', working) }, sandbox)).stdout, /^VIGIL_CONFIG.*permissions forbid/)
})

t.test('a plugin that the sandbox forbids is not called missing', async t => {
  t.match((await cjs({ kubeconfig: working }, sandbox)).stdout, /^VIGIL_CREDENTIALS.*permissions forbid/)
})

t.test('the process exits by itself after a plugin hangs', async t => {
  const { stdout } = await esm({ kubeconfig: plugin('exec sleep 1000'), pluginTimeoutMs: 100 })
  t.match(stdout, /^VIGIL_CREDENTIALS.*no answer in 100 ms/)
})

t.test('the example with a credentials function runs', async t => {
  write('ca.crt', server.ca)
  write('session.json', { token: server.token, expires: '2100-01-01T00:00:00Z' })
  const { stdout } = await node([near('../../docs/examples/connect-with-function.js')], { API_SERVER: server.url })
  t.equal(stdout, 'web\n')
})
