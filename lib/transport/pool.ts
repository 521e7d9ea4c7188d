import type { Clock } from '../api/clock.js'
import type { Identity } from '../api/connection.js'
import { closedError, VigilError } from '../api/errors.js'
import type { TransportStatus } from '../api/transport.js'
import type { Connection, ConnectionOwner } from './connection.js'
import type { Connector } from './dial/dialer.js'
import { type Exchange, isSilence } from './portable/exchange.js'
import type { Outgoing } from './portable/request.js'
import { sameClientCertificate } from './dial/tls.js'

const redialFloorMs = 250
// For a server that is known to be up, when the waiting requests need that many connections.
const maxParallelDials = 16

/** Gives each request a connection with room. Requests that find none share one dial, and its failure. */
export class Pool implements ConnectionOwner {
  readonly #dialer: Connector
  readonly #clock: Clock
  readonly #connections = new Set<Connection>()
  readonly #waiters = new Map<Exchange, Outgoing>()
  /** What cancels each dial under way, or the pause before one. */
  readonly #dials = new Set<() => void>()
  #identity: Identity = { headers: {} }
  #maxDials = 1
  #requestsPerConnection = 1
  #nextDialAt = -Infinity

  constructor(dialer: Connector, clock: Clock) {
    this.#dialer = dialer
    this.#clock = clock
  }

  get status(): TransportStatus {
    const sessions = Array.from(this.#connections, connection => connection.status)
    const streams = sessions.reduce((sum, session) => sum + session.streams, this.#waiters.size)
    return { dials: this.#dialer.dials, streams, sessions }
  }

  protected get connections(): ReadonlySet<Connection> {
    return this.#connections
  }

  protected get identity(): Identity {
    return this.#identity
  }

  /** Sets what the next handshake presents, and retires connections that present another certificate. */
  present(identity: Identity): void {
    const replaced = !sameClientCertificate(this.#identity, identity)
    this.#identity = identity
    if (replaced) this.drain()
  }

  /** Starts over with new connections. */
  drain(): void {
    this.#cancelDials()
    for (const connection of this.#connections) connection.drain()
    this.#dialIfNeeded()
  }

  /** Starts over, with other addresses first. */
  moveOn(): void {
    for (const { stack } of this.#connections) this.#dialer.suspect(stack)
    this.drain()
  }

  send(request: Outgoing, exchange: Exchange): void {
    if (exchange.finished) return
    const connection = this.choose()
    if (connection) return this.carry(connection, request, exchange)
    this.#waiters.set(exchange, request)
    exchange.attach({
      resume() {},
      release: () => {
        this.#waiters.delete(exchange)
        this.#cancelUnwantedDials()
      },
    })
    this.#dialIfNeeded()
  }

  close(): void {
    const error = closedError('transport')
    this.#cancelDials()
    this.#failWaiters(error)
    for (const connection of this.#connections) connection.close(error)
  }

  freed(connection: Connection): void {
    for (const [exchange, request] of this.#waiters) {
      if (!connection.hasRoom) return
      this.#waiters.delete(exchange)
      this.carry(connection, request, exchange)
    }
    this.#cancelUnwantedDials()
  }

  closed(connection: Connection, failure: VigilError | undefined): void {
    this.#connections.delete(connection)
    this.#cancelUnwantedDials()
    // A server that completes handshakes and answers nothing must not draw a storm of them.
    if (!connection.proven && (failure || connection.refused)) this.#pause()
    if (!failure || failure.code === 'VIGIL_CLOSED') return
    this.#dialer.suspect(connection.stack)
    if (connection.protocol === 'h2') this.#maxDials = 1
    if (!isSilence(failure)) return
    // These have likely died with this one, and its requests must not wait out a second deadline on them.
    for (const other of this.#connections) if (other.idle || other.overdue) other.retire()
  }

  protected choose(): Connection | undefined {
    for (const connection of this.#connections) if (connection.hasRoom) return connection
    return undefined
  }

  protected carry(connection: Connection, request: Outgoing, exchange: Exchange): void {
    connection.send(request, exchange)
  }

  protected adopt(connection: Connection): void {
    this.#maxDials = maxParallelDials
    this.#connections.add(connection)
    connection.joinPool(this)
    this.freed(connection)
    this.#requestsPerConnection = Math.max(1, Math.min(connection.maxRequests, 2 ** 31))
  }

  #dialIfNeeded(): void {
    while (this.#dials.size < Math.min(this.#maxDials, Math.ceil(this.#waiters.size / this.#requestsPerConnection))) {
      const pauseMs = this.#nextDialAt - this.#clock.now()
      const done = (outcome?: Connection | VigilError): void => {
        this.#dials.delete(cancel)
        if (outcome instanceof VigilError) {
          this.#pause()
          this.#failWaiters(outcome)
        } else if (outcome) {
          this.adopt(outcome)
        }
        this.#dialIfNeeded()
      }
      const cancel = pauseMs > 0 ? this.#clock.setTimer(done, pauseMs) : this.#dialer.dial(this.#identity, done)
      this.#dials.add(cancel)
    }
  }

  #pause(): void {
    this.#maxDials = 1
    this.#nextDialAt = this.#clock.now() + redialFloorMs * (1 + this.#clock.random())
  }

  #failWaiters(error: VigilError): void {
    for (const exchange of this.#waiters.keys()) exchange.finish(error)
  }

  /** A busy pool will use the connection soon. For an unused one, the dial would only keep the process alive. */
  #cancelUnwantedDials(): void {
    if (this.#dials.size === 0 || this.#waiters.size > 0) return
    if ([...this.#connections].every(connection => connection.idle)) this.#cancelDials()
  }

  #cancelDials(): void {
    for (const cancel of this.#dials) cancel()
    this.#dials.clear()
  }
}
