// Runs each set-up through the real kubectl and through createClient, against one real API server.
import { execFile } from 'node:child_process'
import { join } from 'node:path'
import t from 'tap'
import { stringify } from 'yaml'
import { createClient } from '../../lib/index.js'
import { scratch } from '../config/support.js'
import { until } from '../support/until.js'
import { configFor, credentialSetUps, fileSetUps, routeSetUps } from './kubectl-parity-set-ups.js'
import { startWorld } from './kubectl-parity-world.js'

t.setTimeout(300_000)
const world = await startWorld(t)
const tellsIdentity = world.minorVersion >= 28

/** A fresh home folder with the set-up's files. Each client gets its own, since both save OIDC tokens. */
function prepare(t, setUpOrMaker) {
  const setUp = typeof setUpOrMaker === 'function' ? setUpOrMaker() : setUpOrMaker
  const { folder, write } = scratch(t)
  const files = { '.kube/config': stringify(configFor(world, setUp)), ...setUp.files }
  for (const [name, content] of Object.entries(files)) write(name, content, 0o700)
  return {
    env: { HOME: folder, PATH: '/usr/bin:/bin', ...(typeof setUp.env === 'function' ? setUp.env(folder) : setUp.env) },
    kubeconfig: setUp.explicitFile && join(folder, setUp.explicitFile),
    context: setUp.contextName,
  }
}

async function askKubectl({ env, ...chosen }) {
  const flags = Object.entries({ ...chosen, 'cache-dir': join(world.folder, 'cache') })
    .filter(([, value]) => value)
    .map(([name, value]) => `--${name}=${value}`)
  const run = (...args) =>
    new Promise((resolve, reject) => {
      const done = (error, stdout) => (error ? reject(error) : resolve(JSON.parse(stdout)))
      execFile(world.kubectl, [...args, '--output=json', ...flags], { env }, done).stdin.end()
    })
  const { items } = await run('get', 'configmaps')
  const review = tellsIdentity ? await run('auth', 'whoami') : undefined
  return { names: items.map(item => item.metadata.name), identity: review?.status.userInfo }
}

async function askKubevigil({ env, ...options }) {
  const realEnv = process.env
  process.env = env
  let client
  try {
    client = await createClient(options)
    const names = []
    for await (const event of client.watch('configmaps', { namespace: client.namespace, startAttempts: 1 })) {
      if (event.type === 'SYNCED') break
      names.push(event.object.metadata.name)
    }
    if (!tellsIdentity) return { names, identity: undefined }
    const path = '/apis/authentication.k8s.io/v1/selfsubjectreviews'
    const review = await (await client.transport.request({ method: 'POST', path, body: {} })).json()
    return { names, identity: review.status.userInfo }
  } finally {
    process.env = realEnv
    await client?.close()
  }
}

// The server fetches the issuer's keys in the background.
const options = { ca: world.ca, server: world.url, token: world.issuer.idToken() }
const probe = await createClient(options)
await until(async () => {
  const response = await probe.transport.request({ path: '/api/v1/namespaces/team/configmaps' })
  await response.discard()
  return response.status === 200
}, 'the server accepts OIDC tokens')
await probe.close()

for (const [name, outcome, setUp] of [fileSetUps, credentialSetUps, routeSetUps].flatMap(rows => rows(world))) {
  const { user, code, words, since = 0 } = typeof outcome === 'string' ? { user: outcome } : outcome
  if (world.minorVersion < since) continue

  t.test(`${name}: both ${user ? `act as ${user}` : 'refuse'}`, async t => {
    if (!user) {
      const said = await askKubectl(prepare(t, setUp)).then(JSON.stringify, error => error.message)
      t.match(said.replace(/^Command failed.*/, ''), words, 'kubectl')
      return t.rejects(askKubevigil(prepare(t, setUp)), { code }, 'kubevigil')
    }
    const answers = []
    for (const ask of [askKubectl, askKubevigil]) {
      const uses = setUp.via?.uses()
      answers.push(await ask(prepare(t, setUp)))
      if (setUp.via) t.ok(setUp.via.uses() > uses, `${ask.name} went through the proxy`)
    }
    t.strictSame(answers[1], answers[0])
    t.strictSame(answers[0].names, ['proof'])
    if (tellsIdentity) t.equal(answers[0].identity.username, user)
  })
}
