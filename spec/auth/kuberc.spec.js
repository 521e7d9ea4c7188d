import { existsSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { resolveConnection } from '../../lib/auth/connection.js'
import { loadKubeConfig } from '../../lib/index.js'
import { run as runCommand } from '../cli/run.js'
import { kubeconfigOf, surroundings } from '../config/support.js'
import { denyAll, header, homeFor, policies } from './kuberc-policies.js'

const home = (t, ...row) => homeFor(t, user => kubeconfigOf({ user }), 'issued', row)
const resolve = ({ env }, options = {}) => resolveConnection(options, undefined, surroundings({ env }))
const run = ({ settings }) => settings.credentials({ signal: new AbortController().signal })
const forbidden = {
  code: 'VIGIL_CONFIG',
  message: /runs "login", which "credentialPluginPolicy" in ".*kuberc" forbids/,
}

const beyondKubectl135 = [
  [
    "kubectl 1.36's field",
    true,
    `${header}credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [command: login]`,
  ],
  ['a broken kuberc with a policy', false, `${denyAll}aliases: [`],
  [
    'DenyAll in JSON, after a #',
    false,
    JSON.stringify({ aliases: [{ name: '#' }], credentialPluginPolicy: 'DenyAll' }),
  ],
  ['DenyAll with no apiVersion', false, 'credentialPluginPolicy: DenyAll'],
]
for (const [what, runs, ...row] of [...policies, ...beyondKubectl135]) {
  t.test(`${what}: the plugin ${runs ? 'runs' : 'is refused'}`, async t => {
    const at = home(t, ...row)
    if (runs) t.equal((await run(await resolve(at))).token, 'issued')
    else await t.rejects(resolve(at), { code: 'VIGIL_CONFIG', message: /kuberc|KUBERC|credentialPluginPolicy/ })
    t.equal(existsSync(at.marker), runs)
  })
}

t.test("the policy governs the user's own kubeconfig however it is named, and no other", async t => {
  const at = home(t, denyAll)
  const own = join(at.folder, '.kube/config')
  for (const options of [{ plugins: ['login'] }, { kubeconfig: own }, { kubeconfig: await loadKubeConfig(own) }]) {
    await t.rejects(resolve(at, options), forbidden)
  }
  t.equal((await resolve(at, { token: 'mine' })).settings.token, 'mine', 'no plugin is needed')
  t.equal((await run(await resolve(at, { kubeconfig: join(at.folder, '.kube/copy') }))).token, 'issued')
})

t.test("the policy governs the command's --kubeconfig, as it does kubectl's", async t => {
  const at = home(t, denyAll)
  const command = runCommand(t, ['pods', '--kubeconfig', '.kube/copy'], { env: at.env, cwd: at.folder })
  t.strictSame([await command.exit, existsSync(at.marker)], [1, false])
  t.match(command.stderr, forbidden.message)
})

t.test('a policy that comes later stops the next run', async t => {
  const at = home(t)
  const resolved = await resolve(at)
  at.write('.kube/kuberc', denyAll)
  await t.rejects(run(resolved), forbidden)
  t.notOk(existsSync(at.marker))
})
