// A real control plane with everything that may stand before it, all on loopback.
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import https from 'node:https'
import net from 'node:net'
import { delimiter, join } from 'node:path'
import { pipeline } from 'node:stream'
import { createAuthority, issueCertificate } from '../../lib/testing/certificates.js'
import { startCluster } from '../../scripts/cluster/cluster.js'
import { freePort } from '../../scripts/cluster/sandbox.js'
import { startIssuer } from '../auth/issuer.js'
import { base64, scratch } from '../config/support.js'
import { startProxy } from '../support/proxies.js'

export async function startWorld(t) {
  const tinyproxy = findTinyproxy()
  const issuer = await startIssuer()
  t.teardown(issuer.close)
  const cluster = await startCluster({
    hosts: ['api.example.test'],
    flags: [
      `--oidc-issuer-url=${issuer.url}`,
      `--oidc-ca-file=${scratch(t).write('issuer.crt', issuer.ca)}`,
      '--oidc-client-id=app',
      '--oidc-signing-algs=ES256',
      '--oidc-username-prefix=oidc:',
    ],
  })
  t.teardown(cluster.close)

  const proxies = { tinyproxy: await startTinyproxy(cluster, tinyproxy) }
  const certificate = issueCertificate(cluster.authority, { commonName: 'proxy', hosts: ['127.0.0.1'] })
  for (const kind of ['http', 'https', 'socks5']) {
    const login = kind === 'socks5' ? { username: 'me', password: 'p@ss:/' } : undefined
    const proxy = await startProxy({ kind, certificate, login })
    t.teardown(proxy.close)
    proxies[kind] = { url: proxy.url, port: proxy.port, uses: () => proxy.requests.length }
  }
  const relay = net.createServer(client => pipeline(client, net.connect(cluster.port, '127.0.0.1'), client, () => {}))
  return {
    ...cluster,
    issuer,
    proxies,
    deadProxy: `http://127.0.0.1:${await freePort()}`,
    account: await populate(cluster.admin),
    gateway: await startGateway(t, cluster),
    kubectlProxy: await startKubectlProxy(cluster),
    ipv6Port: await listen(t, relay, '::1'),
  }
}

async function listen(t, server, host) {
  await once(server.listen(0, host), 'listening')
  t.teardown(() => void server.close())
  return server.address().port
}

async function accepts(port) {
  const socket = net.connect(port, '127.0.0.1')
  await once(socket, 'connect')
  return Boolean(socket.destroy())
}

/** One config map in "team", some who may read it, and a token for the service account among them. */
async function populate(admin) {
  const team = '/api/v1/namespaces/team'
  await admin.createNamespace('team')
  await admin.create(`${team}/configmaps`, { metadata: { name: 'proof' } })
  await admin.create(`${team}/serviceaccounts`, { metadata: { name: 'robot' } })
  const name = 'system:serviceaccount:team:robot'
  const binding = await admin.grant({ user: 'user', namespace: 'team', resources: ['configmaps'] })
  const users = ['user', 'oidc:olga', name].map(user => ({ kind: 'User', name: user }))
  await admin.patch(binding, { subjects: [...users, { kind: 'Group', name: 'readers' }] })
  const { status } = await admin.create(`${team}/serviceaccounts/robot/token`, { spec: {} })
  return { name, token: status.token }
}

function findTinyproxy() {
  const found = process.env.PATH.split(delimiter)
    .map(folder => join(folder, 'tinyproxy'))
    .find(existsSync)
  if (found) return found
  throw new Error('This spec needs tinyproxy on PATH: "apt-get install tinyproxy-bin" or "brew install tinyproxy".')
}

async function startTinyproxy({ sandbox }, command) {
  const port = await freePort()
  const config = sandbox.write(
    'tinyproxy.conf',
    `Listen 127.0.0.1\nPort ${port}\nBasicAuth me sesame\nLogLevel Connect\n`,
  )
  const program = sandbox.program({
    name: 'tinyproxy',
    command,
    args: ['-d', '-c', config],
    isReady: () => accepts(port),
  })
  await program.start()
  return { url: `http://me:sesame@127.0.0.1:${port}`, uses: () => program.log().split('Established connection').length }
}

async function startKubectlProxy({ sandbox, kubectl, kubeconfig }) {
  const port = await freePort()
  const args = ['proxy', `--kubeconfig=${kubeconfig}`, `--port=${port}`]
  await sandbox.program({ name: 'kubectl-proxy', command: kubectl, args, isReady: () => accepts(port) }).start()
  return `127.0.0.1:${port}`
}

/** Serves the API under /k8s/one on HTTP/1.1 alone, and trades one password for a token. */
async function startGateway(t, { url, ca, tokens }) {
  const intermediate = createAuthority({ commonName: 'gateways', parent: createAuthority({ commonName: 'root' }) })
  const serving = issueCertificate(intermediate, { commonName: 'gateway', hosts: ['127.0.0.1'] })
  const login = { username: 'me', password: 'sesäme' }
  const server = https.createServer(serving, (request, response) => {
    const [, path] = /^\/k8s\/one(\/.*)/.exec(request.url) ?? []
    if (!path) return response.writeHead(404).end()
    const { host: _, ...headers } = request.headers
    if (headers.authorization === `Basic ${base64(`${login.username}:${login.password}`)}`) {
      headers.authorization = `Bearer ${tokens.user}`
    }
    const onward = https.request(url + path, { method: request.method, headers, ca }, answer => {
      response.writeHead(answer.statusCode, answer.headers).flushHeaders()
      pipeline(answer, response, () => {})
    })
    request.pipe(onward.on('error', () => response.destroy()))
  })
  return { url: `https://127.0.0.1:${await listen(t, server, '127.0.0.1')}`, intermediate: intermediate.cert, login }
}
