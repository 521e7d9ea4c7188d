// Ways to reach one cluster, as contexts of a YAML kubeconfig. Between them they load every lazy part of the package.
import assert from 'node:assert/strict'
import { randomUUID } from 'node:crypto'
import { fileURLToPath } from 'node:url'
import { stringify } from 'yaml'
import { createAuthority, issueCertificate } from '../../lib/testing/certificates.js'
import { proxyKinds, startProxy } from '../../spec/support/proxies.js'
import { freePort } from '../cluster/sandbox.js'
import { run } from './run.js'

export const programsFolder = fileURLToPath(new URL('programs', import.meta.url))
export const plugin = '/bin/echo'

const base64 = text => Buffer.from(text).toString('base64')

/** The returned function lends a new kubeconfig to a program, and checks that the program went through its proxies. */
export async function startSetups(cluster) {
  const { authority, tokens, sandbox } = cluster
  const certificate = issueCertificate(authority, { commonName: 'proxy', hosts: ['127.0.0.1'] })
  const admin = issueCertificate(authority, { commonName: 'admin', organizations: ['system:masters'] })
  const stranger = createAuthority({ commonName: 'stranger' })
  const apiVersion = 'client.authentication.k8s.io/v1'
  const credential = JSON.stringify({ apiVersion, kind: 'ExecCredential', status: { token: tokens.admin } })
  const direct = {
    token: {},
    certificate: { user: { 'client-certificate-data': base64(admin.cert), 'client-key-data': base64(admin.key) } },
    plugin: { user: { exec: { apiVersion, command: plugin, args: [credential], interactiveMode: 'Never' } } },
    'kubectl proxy': { cluster: { server: await startKubectlProxy(cluster) } },
    'server name': { cluster: { 'tls-server-name': 'localhost' } },
    'wrong name': { cluster: { 'tls-server-name': 'stranger.example' }, outcome: 'VIGIL_TLS' },
    'wrong authority': { cluster: { 'certificate-authority-data': base64(stranger.cert) }, outcome: 'VIGIL_TLS' },
  }

  return async (use, exceptionFor = () => undefined) => {
    const setups = { ...direct }
    for (const kind of proxyKinds) {
      const proxy = await startProxy({ kind, certificate })
      setups[`${kind} proxy`] = { proxy, cluster: { 'proxy-url': proxy.url } }
    }
    const rows = Object.entries(setups)
    const outcomes = Object.fromEntries(rows.map(([name, { outcome = 'ok' }]) => [name, exceptionFor(name) ?? outcome]))
    try {
      await use(sandbox.write(`${randomUUID()}.yaml`, kubeconfigText(cluster, rows)), outcomes)
      for (const [name, { proxy }] of rows) {
        if (proxy && outcomes[name] === 'ok') assert(proxy.requests.length > 0, `The ${name} was bypassed.`)
      }
    } finally {
      await Promise.all(rows.map(([, { proxy }]) => proxy?.close()))
    }
  }
}

/** Runs programs/try-contexts.js by the given command. `exceptionFor` gives the error code of a context that must fail. */
export function tryContexts(withSetups, [command, ...args], { exceptionFor, cwd, env } = {}) {
  return withSetups(async (KUBECONFIG, outcomes) => {
    const { stdout, stderr } = await run(command, args, { cwd, env: { ...env, KUBECONFIG }, timeout: 90_000 })
    assert.deepEqual(JSON.parse(stdout), outcomes, `Expected ${JSON.stringify(outcomes)}\nbut got  ${stdout}${stderr}`)
  }, exceptionFor)
}

function kubeconfigText({ url, ca, tokens }, rows) {
  const each = describe => rows.map(([name, setup]) => ({ name, ...describe(setup, name) }))
  return stringify({
    'current-context': 'token',
    clusters: each(({ cluster }) => ({
      cluster: { server: url, 'certificate-authority-data': base64(ca), ...cluster },
    })),
    users: each(({ user = { token: tokens.admin } }) => ({ user })),
    contexts: each((_, name) => ({ context: { cluster: name, user: name } })),
  })
}

async function startKubectlProxy({ sandbox, kubectl, kubeconfig }) {
  const port = await freePort()
  const url = `http://127.0.0.1:${port}`
  const args = ['--kubeconfig', kubeconfig, 'proxy', `--port=${port}`]
  const isReady = async () => (await fetch(`${url}/readyz`)).ok
  await sandbox.program({ name: 'kubectl-proxy', command: kubectl, args, isReady }).start()
  return url
}
