import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { issueCertificate } from '../../lib/testing/certificates.js'
import { startRelay } from '../../lib/testing/relay.js'
import type { Cluster } from './types.js'
import { freePort } from './sandbox.js'

/** HAProxy in front of one replica. It ends TLS and HTTP/2, so it answers PING by itself. */
export interface Gateway {
  url: string
  port: number
  /** TLS with HTTP/1.1 alone. */
  http1Port: number
  /** HTTP/1.1 with no TLS, as `kubectl proxy` serves it. */
  plainPort: number
  /** All bytes to and from the replica vanish, on new connections too, until `thaw()`. */
  freeze(): void
  thaw(): Promise<void>
  /** The responses under way never go on. New requests work, since each has an upstream connection of its own. */
  silenceStreams(): void
  close(): Promise<void>
}

/** `reusesUpstream` spares a handshake for each request, but `silenceStreams()` then hits new requests too. */
export async function startGateway(
  cluster: Cluster,
  replica: { port: number },
  { reusesUpstream = false } = {},
): Promise<Gateway> {
  const { sandbox, admin } = cluster
  const command = findHaproxy()
  const upstream = await startRelay({ port: replica.port })
  const [port, http1Port, plainPort] = [await freePort(), await freePort(), await freePort()]
  const url = `https://127.0.0.1:${port}`
  const { cert, key } = issueCertificate(cluster.authority, { commonName: 'gateway', hosts: ['127.0.0.1'] })
  const identityFile = sandbox.write(`gateway-${port}.pem`, cert + key)
  // Watches are long and quiet, so a gateway for Kubernetes has long timeouts.
  const configuration = `
global
  nbthread 1
  maxconn 400
  tune.h2.initial-window-size 4194304
defaults
  mode http
  ${reusesUpstream ? 'http-reuse always' : 'option http-server-close'}
  timeout connect 1h
  timeout client 1h
  timeout server 1h
listen kubernetes
  bind 127.0.0.1:${port} ssl crt ${identityFile} alpn h2,http/1.1
  bind 127.0.0.1:${http1Port} ssl crt ${identityFile} alpn http/1.1
  bind 127.0.0.1:${plainPort}
  server replica 127.0.0.1:${upstream.port} ssl ca-file ${cluster.caFile} alpn http/1.1
`
  const program = sandbox.program({
    name: `haproxy-${port}`,
    command,
    args: ['-db', '-f', sandbox.write(`gateway-${port}.cfg`, configuration)],
    isReady: () => admin.request('GET', '/readyz', undefined, { url, timeoutMs: 5000 }),
  })
  await program.start()
  return {
    url,
    port,
    http1Port,
    plainPort,
    freeze: () => upstream.blackHole({ newConnections: true }),
    silenceStreams: () => upstream.blackHole(),
    async thaw() {
      await upstream.restore()
      upstream.reset()
    },
    async close() {
      await program.kill()
      await upstream.close()
    },
  }
}

function findHaproxy(): string {
  const folders = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin']
  const found = folders.map(folder => join(folder, 'haproxy')).find(path => existsSync(path))
  if (!found) throw new Error('This needs HAProxy. On Debian: apt-get install haproxy')
  return found
}
