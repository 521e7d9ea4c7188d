// Each row is [name, whether the plugin runs, the kuberc, and optionally the plugin's command and the variables].
// The plugin is ~/bin/login, which is on PATH. ~/link/login is a link to it, and ~/other/login is another program.
import { mkdirSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { scratch } from '../config/support.js'

export const header = 'apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\n'
export const denyAll = `${header}credentialPluginPolicy: DenyAll\n`
const policy = name => `${header}credentialPluginPolicy: ${name}\n`
const list = (...names) => `credentialPluginAllowlist:\n${names.map(name => `- name: ${name}\n`).join('')}`
const allow = (...names) => policy('Allowlist') + list(...names)

/** By kubectl 1.35's rules. `~` stands for the home folder. */
export const policies = [
  ['no kuberc', true, undefined],
  ['an empty kuberc', true, ''],
  ['no policy', true, `${header}# credentialPluginPolicy: DenyAll\naliases: []\n`],
  ['a broken kuberc with no policy', true, `${header}aliases: [`],
  ['AllowAll', true, policy('AllowAll')],
  ['an empty policy', true, policy('""')],
  ['DenyAll', false, denyAll],
  ['DenyAll beside an unknown field', false, `${denyAll}colour: red\n`],
  ['DenyAll with CRLF and a byte order mark', false, `\uFEFF${denyAll.replaceAll('\n', '\r\n')}`],
  ['DenyAll after a document of a later version', false, `${header.replace('v1beta1', 'v9')}---\n${denyAll}`],
  ['a listed name', true, allow('aws', 'login')],
  ['an unlisted name', false, allow('aws', 'logi')],
  ['a name whose path is listed', true, allow('~/bin/login')],
  ['a path whose name is listed', true, allow('login'), '~/bin/login'],
  ['a relative path whose name is listed', true, allow('login'), '../bin/login'],
  ['a listed path that is not on PATH', true, allow('~/other/login'), '~/other/login'],
  ['another program of a listed name', false, allow('login'), '~/other/login'],
  ['a link to a listed program', false, allow('~/bin/login'), '~/link/login'],
  ['a pattern', false, allow('~/bin/*')],
  ['a path that is not in its shortest form', false, allow('~/bin/../bin/login', 'login')],
  ['a misspelt policy', false, policy('allowall')],
  ['Allowlist with no list', false, policy('Allowlist')],
  ['Allowlist with an empty list', false, `${policy('Allowlist')}credentialPluginAllowlist: []\n`],
  ['an empty entry', false, `${allow('login')}- {}\n`],
  ['a list with no Allowlist', false, header + list('login')],
  ['KUBERC=off', true, denyAll, 'login', { KUBERC: 'off' }],
  ['KUBECTL_KUBERC=false', true, denyAll, 'login', { KUBECTL_KUBERC: 'false' }],
  ['KUBERC before the home folder', false, policy('AllowAll'), 'login', { KUBERC: '~/deny' }],
  ['KUBERC that names nothing', false, undefined, 'login', { KUBERC: '~/none' }],
  ['DenyAll for the files of KUBECONFIG', false, denyAll, 'login', { KUBECONFIG: '~/none:~/.kube/copy' }],
]

/** A home folder for one row. `configOf` makes a kubeconfig from a user, and the plugin prints `token`. */
export function homeFor(t, configOf, token, [kuberc, command = 'login', variables = {}]) {
  const { folder, write } = scratch(t)
  const expand = text => text.replaceAll('~', folder)
  const apiVersion = 'client.authentication.k8s.io/v1beta1'
  const credential = JSON.stringify({ kind: 'ExecCredential', apiVersion, status: { token } })
  for (const name of ['bin', 'other'])
    write(`${name}/login`, `#!/bin/sh\n: >"$HOME/ran"\necho '${credential}'\n`, 0o700)
  mkdirSync(join(folder, 'link'))
  symlinkSync('../bin/login', join(folder, 'link/login'))
  const config = configOf({ exec: { apiVersion, command: expand(command) } })
  for (const name of ['config', 'copy']) write(`.kube/${name}`, config)
  write('deny', denyAll)
  if (kuberc !== undefined) write('.kube/kuberc', expand(kuberc))
  const env = Object.entries({ HOME: '~', PATH: '~/bin', ...variables }).map(([name, text]) => [name, expand(text)])
  return { folder, write, env: Object.fromEntries(env), marker: join(folder, 'ran') }
}
