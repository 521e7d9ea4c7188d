import type { Clock } from '../api/clock.js'
import type { VigilError } from '../api/errors.js'
import type { TransportStatus } from '../api/transport.js'
import { publishSession, type SessionMessage } from './diagnostics.js'
import type { Exchange } from './portable/exchange.js'
import type { PingSettings } from './http2/heartbeat.js'
import type { SocketStack } from './dial/socket-stack.js'
import { lostError, reasonOf } from './portable/network-errors.js'
import type { Outgoing } from './portable/request.js'
import { setBackgroundTimer } from './timers.js'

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
  released?(connection: Connection, exchange: Exchange): void
  draining?(connection: Connection): void
  closed(connection: Connection, failure: VigilError | undefined): void
}

// One for a check, and one for `Link.request`. A session that has few streams cannot afford them.
const spareStreams = 2
const minStreamsForSpares = 16

/** What HTTP/2 and HTTP/1.1 connections have in common: the exchanges they carry, and how they idle and end. */
export abstract class Connection {
  abstract readonly protocol: 'h2' | 'http/1.1'
  readonly stack: SocketStack
  /** Whether the server has answered any request on it. */
  proven = false
  /** Whether the server has turned a request away unread. */
  refused = false
  /** How long the dial took: two round trips, or a little more. */
  dialMs = 0
  protected readonly context: ConnectionContext
  protected readonly exchanges = new Set<Exchange>()
  /** The exchanges that are not the program's own. They do not show in `status`, or keep the process alive. */
  readonly #background = new Set<Exchange>()
  #observed = false
  #owner: ConnectionOwner | undefined
  #accepting = true
  #draining = false
  #closed = false
  #cancelIdleTimer: (() => void) | undefined

  constructor(stack: SocketStack, context: ConnectionContext) {
    this.stack = stack
    this.context = context
    stack.onBreak = cause => this.close(lostError(stack.route.server, reasonOf(cause), cause))
  }

  /** How many exchanges it can carry at once, as of now. */
  protected abstract get capacity(): number
  /** Starts an exchange, whose carrier must call `release`. */
  protected abstract carry(request: Outgoing, exchange: Exchange): void

  protected get pingMs(): number | null {
    return null
  }

  get hasRoom(): boolean {
    if (!this.#accepting || this.stack.broken) return false
    return this.exchanges.size < this.capacity && this.streams < this.maxRequests
  }

  /** How many of the program's requests it can carry at once. */
  get maxRequests(): number {
    return this.capacity - this.#spares
  }

  get draining(): boolean {
    return this.#draining
  }

  /** What the link adds to an answer just now. */
  get delayMs(): number {
    return this.dialMs / 2
  }

  /** Whether it has been silent for longer than a live one would be. */
  get overdue(): boolean {
    return false
  }

  get idle(): boolean {
    return this.exchanges.size === 0
  }

  get status(): TransportStatus['sessions'][number] {
    const { protocol, pingMs } = this
    return {
      server: this.stack.route.server,
      protocol,
      streams: this.streams,
      draining: !this.#accepting,
      pingMs,
    }
  }

  /** The program's own exchanges. */
  protected get streams(): number {
    return this.exchanges.size - this.#background.size
  }

  get #spares(): number {
    return this.#observed && this.capacity >= minStreamsForSpares ? spareStreams : 0
  }

  /** Whether a background request would leave `spare` streams free. A connection that is merely retired takes one. */
  takesBackground(spare: number): boolean {
    if (this.#draining || this.#closed || this.refused || this.stack.broken) return false
    return this.exchanges.size + Math.min(spare, this.#spares) < this.capacity
  }

  joinPool(owner: ConnectionOwner): void {
    this.#owner = owner
    this.#publish('open')
    this.rest()
  }

  send(request: Outgoing, exchange: Exchange): void {
    const wasIdle = this.idle
    this.exchanges.add(exchange)
    if (request.background) this.#background.add(exchange)
    else if (this.streams === 1) this.stack.keepProcessAlive(true)
    this.#observed ||= request.observed !== undefined
    if (wasIdle) this.wake()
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
    const isNews = !this.#draining && !this.#closed
    this.#draining = true
    if (isNews && this.#owner) this.#publish('draining')
    if (isNews) this.#owner?.draining?.(this)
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
    this.stack.destroy()
    if (this.#owner) this.#publish('close', failure)
    this.#owner?.closed(this, failure)
  }

  protected failAll(failure: VigilError): void {
    for (const exchange of this.exchanges) exchange.finish(failure)
  }

  protected release(exchange: Exchange): void {
    this.exchanges.delete(exchange)
    if (!this.#background.delete(exchange) && this.streams === 0) this.stack.keepProcessAlive(false)
    this.#owner?.released?.(this, exchange)
    if (!this.#accepting) return this.retire()
    if (this.idle) this.rest()
    this.#owner?.freed(this)
  }

  protected wake(): void {
    this.#cancelIdleTimer?.()
  }

  /** With nothing to carry, it must not keep the process alive. */
  protected rest(): void {
    this.#cancelIdleTimer?.()
    if (this.#closed) return
    this.stack.keepProcessAlive(false)
    this.#cancelIdleTimer = setBackgroundTimer(() => this.close(), this.context.keepIdleMs[this.protocol])
  }

  #publish(event: SessionMessage['event'], error?: VigilError): void {
    const { route, address } = this.stack
    publishSession(() => ({ event, server: route.server, address, protocol: this.protocol, ...(error && { error }) }))
  }
}
