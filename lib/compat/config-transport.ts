import { readFile } from 'node:fs/promises'
import { isDeepStrictEqual } from 'node:util'
import { invalidOption, VigilError } from '../api/errors.js'
import { orAbort } from '../api/signals.js'
import type { RawResponse, Transport, TransportRequest } from '../api/transport.js'
import { basicAuthorization } from '../auth/headers.js'
import { buildTransport } from '../transport/node-transport.js'
import type { TransportOptions } from '../transport/options.js'
import { checkHeaders, type HeaderMap } from '../transport/portable/request.js'
import { carry } from './errors.js'
import type { KubeConfigLike } from './types.js'

type Cluster = NonNullable<ReturnType<KubeConfigLike['getCurrentCluster']>>
type Pem = string | Uint8Array

/** What `applyToHTTPSOptions` fills in. */
interface HttpsOptions {
  headers?: HeaderMap
  auth?: string
  ca?: Pem | Pem[]
  cert?: Pem
  key?: Pem
  servername?: string
  rejectUnauthorized?: boolean
}

interface Settings {
  readonly connection: TransportOptions
  readonly headers: HeaderMap
}

// A plugin that hangs must not hold up every later request.
const joinWithinMs = 60_000

const transports = new WeakMap<KubeConfigLike, Transport>()

/** The one transport that all watches of a `KubeConfig` share. Idle, it keeps no process alive, so it has no `close`. */
export function transportOf(config: KubeConfigLike): Transport {
  if (typeof config?.getCurrentCluster !== 'function' || typeof config.applyToHTTPSOptions !== 'function') {
    throw invalidOption('Pass the KubeConfig object of @kubernetes/client-node 1.x or 2.x.')
  }
  let transport = transports.get(config)
  if (!transport) transports.set(config, (transport = new ConfigTransport(config)))
  return transport
}

/** Asks the `KubeConfig` before each request, as client-node does, so that new credentials and contexts take effect. */
class ConfigTransport implements Transport {
  readonly #config: KubeConfigLike
  #pool: { connection: TransportOptions; transport: Transport } | undefined
  #reading: { cluster: Cluster; user: unknown; startedAt: number; settings: Promise<Settings> } | undefined

  constructor(config: KubeConfigLike) {
    this.#config = config
  }

  async request(request: TransportRequest): Promise<RawResponse> {
    const { connection, headers } = await orAbort(this.#settings(), request.signal)
    if (!this.#pool || !isDeepStrictEqual(this.#pool.connection, connection)) {
      // The pool before it closes each of its connections when that falls idle.
      // With no environment, a proxy variable cannot send the watch another way than client-node sends the list.
      this.#pool = { connection, transport: buildTransport(connection, { environment: {} }) }
    }
    return this.#pool.transport.request({ ...request, headers: { ...headers, ...request.headers } })
  }

  /** Watches that reconnect together share one reading, and so one run of a plugin. */
  #settings(): Promise<Settings> {
    const cluster = this.#config.getCurrentCluster()
    if (!cluster) throw new VigilError('VIGIL_CONFIG', 'No currently active cluster. Load a kubeconfig that has one.')
    const user = this.#config.getCurrentUser?.()
    const now = performance.now()
    const shared = this.#reading
    if (shared?.cluster === cluster && shared.user === user && now - shared.startedAt < joinWithinMs) {
      return shared.settings
    }
    const settings = readSettings(this.#config, cluster)
      .catch((thrown: unknown) => Promise.reject(carry('VIGIL_CREDENTIALS', 'The KubeConfig', thrown)))
      .finally(() => {
        if (this.#reading?.settings === settings) this.#reading = undefined
      })
    this.#reading = { cluster, user, startedAt: now, settings }
    return settings
  }
}

async function readSettings(config: KubeConfigLike, cluster: Cluster): Promise<Settings> {
  const options: HttpsOptions = { headers: {} }
  await config.applyToHTTPSOptions(options)
  // With no current user client-node applies none of the cluster's TLS settings, so they are the fallback.
  const insecure = options.rejectUnauthorized === undefined ? cluster.skipTLSVerify : !options.rejectUnauthorized
  const connection = {
    server: cluster.server,
    proxyUrl: cluster.proxyUrl || undefined,
    tlsServerName: options.servername || cluster.tlsServerName || undefined,
    insecureSkipTlsVerify: Boolean(insecure),
    ca: insecure ? undefined : textOf(options.ca ?? (await authoritiesOf(cluster))),
    cert: textOf(options.cert),
    key: textOf(options.key),
  }
  // A token read from a file keeps its last line break.
  const trimmed = Object.entries(options.headers ?? {}).map(([name, value]) => [
    name,
    typeof value === 'string' ? value.trim() : value,
  ])
  const headers = checkHeaders(Object.fromEntries(trimmed))
  if (options.auth) headers.authorization ??= basicAuthorization(...splitLogin(options.auth))
  return { connection, headers }
}

async function authoritiesOf({ caFile, caData }: Cluster): Promise<Pem | undefined> {
  if (caFile) return readFile(caFile)
  return caData ? Buffer.from(caData, 'base64') : undefined
}

function textOf(pem: Pem | Pem[] | undefined): string | undefined {
  const parts = [pem ?? []].flat().map(part => Buffer.from(part).toString())
  return parts.join('\n') || undefined
}

function splitLogin(login: string): [username: string, password: string] {
  const [username = '', ...password] = login.split(':')
  return [username, password.join(':')]
}
