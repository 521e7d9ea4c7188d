import { type Clock, systemClock } from '../api/clock.js'
import type { Authenticator, Identity } from '../api/connection.js'
import { closedError, invalidOption, VigilError } from '../api/errors.js'
import { type Limits, resolveLimits } from '../api/limits.js'
import { checkOptions } from '../api/options.js'
import { orAbort } from '../api/signals.js'
import type {
  ClientTransport,
  ClusterIdentity,
  RawResponse,
  Transport,
  TransportRequest,
  TransportStatus,
} from '../api/transport.js'
import { createAuthenticator } from '../auth/authenticator.js'
import { CheckedPool, type Dispatch } from './checked-pool.js'
import { completeTransport } from './portable/complete.js'
import type { ConnectionContext } from './connection.js'
import { nodeHost, publishWarnings } from './diagnostics.js'
import { Dialer } from './dial/dialer.js'
import { gunzipBody } from './gzip.js'
import { Exchange } from './portable/exchange.js'
import { pingRules, type TransportOptions, transportRules } from './options.js'
import { Pool } from './pool.js'
import type { Environment } from './dial/proxy-choice.js'
import { type HeaderMap, mergeHeaders, type Outgoing, prepareRequest, withoutObserver } from './portable/request.js'
import { discardBody } from './portable/response.js'
import { type Route, routesOf } from './dial/route.js'
import { fingerprint } from './portable/server-url.js'
import { publicKeysOf, sameTls } from './dial/tls.js'

/** Parts that tests and other shells supply in place of the usual ones. */
export interface TransportParts {
  /** Replaces the credential options. The transport closes it. */
  authenticator?: Authenticator
  clock?: Clock
  /** Where the proxy variables are read. */
  environment?: Environment
  keepIdleMs?: ConnectionContext['keepIdleMs']
}

const safeMethods = ['GET', 'HEAD', 'OPTIONS']

export function buildTransport(options: TransportOptions, parts: TransportParts = {}): ClientTransport {
  checkOptions('createTransport', options, transportRules)
  checkOptions('ping', options.ping ?? {}, pingRules)
  if (options.insecureSkipTlsVerify && (options.ca || options.caFile)) {
    throw invalidOption('A certificate authority means nothing with insecureSkipTlsVerify. Give only one of them.')
  }
  checkRuntime()
  return completeTransport(new NodeTransport(options, parts), parts.clock)
}

function checkRuntime(): void {
  const { deno } = process.versions
  // Older releases never answer PING, or ignore a private authority.
  if (!deno || !/^(1|2\.[0-7])\./.test(deno)) return
  const message = `Deno ${deno} has no working node:http2 client. Use Deno 2.8 or later, or kubevigil/core, which uses fetch.`
  throw new VigilError('VIGIL_UNSUPPORTED_RUNTIME', message, { phase: 'setup' })
}

/** Adds credentials to requests, and decides which failures deserve another attempt. */
class NodeTransport implements Transport {
  readonly host = nodeHost
  readonly limits: Readonly<Limits>
  readonly checkClock: Clock
  readonly #routes: Route[]
  readonly #clusterId: string | undefined
  readonly #headers: HeaderMap
  readonly #pool: CheckedPool
  /** Connections that each serve one upgrade. */
  readonly #upgrades: Pool
  /** Connections on which no list or stream can be in the way. */
  readonly #urgent: Pool
  readonly #authenticator: Authenticator
  readonly #closing = new AbortController()

  constructor(options: TransportOptions, parts: TransportParts) {
    const { clock = systemClock, keepIdleMs = { h2: 60_000, 'http/1.1': 4000 } } = parts
    this.limits = resolveLimits(options.limits)
    this.#routes = routesOf(options, parts.environment ?? process.env)
    this.#clusterId = options.clusterId
    this.#headers = { 'user-agent': options.userAgent ?? 'kubevigil' }
    this.checkClock = clock
    const dialer = new Dialer({
      clock,
      keepIdleMs,
      routes: this.#routes,
      ping: { intervalMs: options.ping?.intervalMs ?? 2000, timeoutMs: options.ping?.timeoutMs ?? 3000 },
      connectTimeoutMs: options.connectTimeoutMs ?? 10_000,
      verify: !options.insecureSkipTlsVerify,
      tlsServerName: options.tlsServerName,
      lookup: options.lookup,
    })
    this.#pool = new CheckedPool(dialer, clock, {
      limits: this.limits,
      prepare: () => this.#identity(undefined),
      send: (request, dispatch) => this.#send(request, dispatch),
    })
    this.#upgrades = new Pool(dialer.forUpgrades(), clock)
    this.#urgent = new Pool(dialer, clock)
    this.#authenticator = parts.authenticator ?? createAuthenticator(options, clock)
    // A failure here reaches the next request, which asks again.
    this.#authenticator.onChange(() => void this.#identity(undefined).catch(() => {}))
  }

  get status(): TransportStatus {
    const all = this.#pools.map(({ status }) => status)
    const streams = all.reduce((sum, each) => sum + each.streams, 0)
    return { dials: all[0]!.dials, streams, sessions: all.flatMap(each => each.sessions) }
  }

  request(given: TransportRequest): Promise<RawResponse> {
    const pool = given?.urgent ? this.#urgent : given?.upgrade ? this.#upgrades : this.#pool
    const response = this.#send(given, (request, exchange) => pool.send(request, exchange))
    // No check watches over these connections, so any failure leaves the replica behind them.
    const moveOn = (): void => pool.moveOn()
    if (pool === this.#urgent) response.then(({ status }) => status >= 500 && moveOn(), moveOn)
    return response
  }

  async identify(): Promise<ClusterIdentity> {
    if (this.#clusterId) return { servers: [this.#clusterId], authorities: [] }
    const keys = publicKeysOf(await this.#authenticator.authorities())
    return {
      servers: await Promise.all(this.#routes.map(route => fingerprint(route.server))),
      authorities: [...new Set(await Promise.all(keys.map(fingerprint)))],
    }
  }

  onCredentialsChange(listener: () => void): () => void {
    return this.#authenticator.onChange(listener)
  }

  async close(): Promise<void> {
    this.#closing.abort()
    for (const pool of this.#pools) pool.close()
    this.#authenticator.close()
  }

  get #pools(): Pool[] {
    return [this.#pool, this.#upgrades, this.#urgent]
  }

  async #send(given: TransportRequest, dispatch: Dispatch): Promise<RawResponse> {
    const prepared = prepareRequest(withoutObserver(given), this.#headers)
    const { observer, headers } = given
    const request = observer ? { ...prepared, observed: { observer, headers } } : prepared
    const response = await this.#authenticated(request, dispatch)
    // A check would repeat its watch's warnings for ever.
    if (given.query?.kubevigil !== 'check') publishWarnings(response.headers.warning, request.method, given.path)
    if (response.headers['content-encoding']?.toLowerCase() !== 'gzip') return response
    return { ...response, body: gunzipBody(response.body, this.limits, request.signal) }
  }

  /** A request that drew a 401 was not acted on, so any method may go again with a new credential. */
  async #authenticated(request: Outgoing, dispatch: Dispatch): Promise<RawResponse> {
    const [response, identity] = await this.#deliver(request, dispatch)
    if (response.status !== 401 || request.headers.authorization) return response
    try {
      if (!(await this.#wait(this.#authenticator.refused(identity), request.signal))) return response
    } catch (error) {
      void discardBody(response.body)
      throw error
    }
    void discardBody(response.body)
    return (await this.#deliver(request, dispatch))[0]
  }

  async #deliver(request: Outgoing, dispatch: Dispatch): Promise<[RawResponse, Identity]> {
    const retriesLeft = {
      refused: 3,
      // A server that sends GOAWAY after each request may take only one of a burst on each session.
      'crowded-out': 100,
      reused: safeMethods.includes(request.method) ? 1 : 0,
      tls: 1,
    }
    for (;;) {
      const identity = await this.#identity(request.signal)
      const exchange = new Exchange(request, this.checkClock)
      if (this.#closing.signal.aborted) exchange.finish(closedError('transport'))
      dispatch({ ...request, headers: mergeHeaders(identity.headers, request.headers) }, exchange)
      try {
        return [await exchange.response, identity]
      } catch (error) {
        const { code } = error as VigilError
        const broke = code === 'VIGIL_CONNECTION_LOST' || code === 'VIGIL_CONNECTION_DEAD'
        if (broke && exchange.setback && retriesLeft[exchange.setback]-- > 0) continue
        if (code !== 'VIGIL_TLS' || retriesLeft.tls-- === 0) throw error
        // The files may have been replaced since they were read.
        this.#authenticator.invalidate()
        if (sameTls(identity, await this.#identity(request.signal))) throw error
      }
    }
  }

  async #identity(signal: AbortSignal | undefined): Promise<Identity> {
    const identity = await this.#wait(this.#authenticator.current(), signal)
    for (const pool of this.#pools) pool.present(identity)
    return identity
  }

  /** Waits for the authenticator, but not past an abort or a close. */
  async #wait<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
    try {
      return await orAbort(orAbort(work, this.#closing.signal), signal)
    } catch (error) {
      throw this.#closing.signal.aborted ? closedError('transport') : error
    }
  }
}
