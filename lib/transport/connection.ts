import type { Clock } from '../api/clock.js'
import type { VigilError } from '../api/errors.js'
import type { TransportStatus } from '../api/transport.js'
import { publishSession, type SessionMessage } from './diagnostics.js'
import type { Exchange } from './exchange.js'
import type { PingSettings } from './heartbeat.js'
import type { Line } from './line.js'
import { lostError, reasonOf } from './network-errors.js'
import type { Outgoing } from './request.js'

export interface ConnectionContext {
  readonly clock: Clock
  /** Shared by all sessions, so that one server's complaint slows them all. */
  readonly ping: PingSettings
  /** How long an unused connection is kept. */
  readonly keepIdleMs: Readonly<Record<Connection['protocol'], number>>
}

export interface ConnectionOwner {
  /** It may take another request. */
  freed(connection: Connection): void
  closed(connection: Connection, failure: VigilError | undefined): void
}

/** What HTTP/2 and HTTP/1.1 connections have in common: the exchanges they carry, and how they idle and end. */
export abstract class Connection {
  abstract readonly protocol: 'h2' | 'http/1.1'
  readonly line: Line
  /** Whether the server has answered any request on it. */
  proven = false
  /** Whether the server has turned a request away unread. */
  refused = false
  protected readonly context: ConnectionContext
  protected readonly exchanges = new Set<Exchange>()
  #owner: ConnectionOwner | undefined
  #accepting = true
  #draining = false
  #closed = false
  #idleTimer: NodeJS.Timeout | undefined

  constructor(line: Line, context: ConnectionContext) {
    this.line = line
    this.context = context
    line.onBreak = cause => this.close(lostError(line.route.server, reasonOf(cause), cause))
  }

  /** How many exchanges it can carry at once, as of now. */
  protected abstract get capacity(): number
  /** Starts an exchange, whose carrier must call `release`. */
  protected abstract carry(request: Outgoing, exchange: Exchange): void

  protected get pingMs(): number | null {
    return null
  }

  get hasRoom(): boolean {
    return this.#accepting && !this.line.broken && this.exchanges.size < this.capacity
  }

  get idle(): boolean {
    return this.exchanges.size === 0
  }

  get status(): TransportStatus['sessions'][number] {
    const { protocol, pingMs } = this
    return {
      server: this.line.route.server,
      protocol,
      streams: this.exchanges.size,
      draining: !this.#accepting,
      pingMs,
    }
  }

  joinPool(owner: ConnectionOwner): void {
    this.#owner = owner
    this.#publish('open')
    this.rest()
  }

  send(request: Outgoing, exchange: Exchange): void {
    if (this.idle) this.wake()
    this.exchanges.add(exchange)
    if (this.proven) exchange.setback = 'reused'
    this.carry(request, exchange)
  }

  /** Takes no more requests, and closes after those it has. */
  retire(): void {
    this.#accepting = false
    if (this.idle) this.close()
  }

  /** Retires, and asks its watches to move. */
  drain(): void {
    if (!this.#draining && !this.#closed) this.#publish('draining')
    this.#draining = true
    for (const exchange of this.exchanges) exchange.drain()
    this.retire()
  }

  /** `failure` may be left out only when no exchange is open. */
  close(failure?: VigilError): void {
    if (this.#closed) return
    this.#closed = true
    this.#accepting = false
    if (failure) this.failAll(failure)
    this.rest()
    this.line.destroy()
    if (this.#owner) this.#publish('close', failure)
    this.#owner?.closed(this, failure)
  }

  protected failAll(failure: VigilError): void {
    for (const exchange of this.exchanges) exchange.finish(failure)
  }

  protected release(exchange: Exchange): void {
    this.exchanges.delete(exchange)
    if (!this.#accepting) return this.retire()
    if (this.idle) this.rest()
    this.#owner?.freed(this)
  }

  protected wake(): void {
    clearTimeout(this.#idleTimer)
    this.line.keepProcessAlive(true)
  }

  /** With nothing to carry, it must not keep the process alive. */
  protected rest(): void {
    clearTimeout(this.#idleTimer)
    if (this.#closed) return
    this.line.keepProcessAlive(false)
    this.#idleTimer = setTimeout(() => this.close(), this.context.keepIdleMs[this.protocol]).unref()
  }

  #publish(event: SessionMessage['event'], error?: VigilError): void {
    const { route, address } = this.line
    publishSession(() => ({ event, server: route.server, address, protocol: this.protocol, ...(error && { error }) }))
  }
}
