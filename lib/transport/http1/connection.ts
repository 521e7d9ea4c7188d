import type { ClientRequest } from 'node:http'
import type { Duplex } from 'node:stream'
import type { VigilError } from '../../api/errors.js'
import { Connection, type ConnectionContext } from '../connection.js'
import { type Exchange, isSilence, type Outcome } from '../portable/exchange.js'
import { loadHttp1, type StartRequest } from './request.js'
import type { SocketStack } from '../dial/socket-stack.js'
import { codeOf, dialError, lostError, proxyError, reasonOf, unsendableError } from '../portable/network-errors.js'
import { proxyHeaders } from '../dial/proxy-choice.js'
import { type Outgoing, shortenWatch } from '../portable/request.js'
import { feed, requestHeaders, responseHeaders } from '../streams.js'
import { backgroundClock } from '../timers.js'

export async function openHttp1(stack: SocketStack, socket: Duplex, context: ConnectionContext): Promise<Connection> {
  return new Http1Connection(stack, socket, context, await loadHttp1())
}

/** A socket that carries one request at a time. It has no PING, so every exchange is bounded by time. */
class Http1Connection extends Connection {
  readonly protocol = 'http/1.1'
  readonly #socket: Duplex
  readonly #start: StartRequest
  #salvage: (() => void) | undefined

  constructor(stack: SocketStack, socket: Duplex, context: ConnectionContext, start: StartRequest) {
    super(stack, context)
    this.#socket = socket
    this.#start = start
    stack.onBreak = cause => this.close(this.#explain(cause))
    // Bytes that nobody asked for, such as a 408, must not pass for the next response.
    socket.on('data', () => this.exchanges.size === 0 && this.close())
  }

  protected get capacity(): number {
    return this.#socket.writable ? 1 : 0
  }

  protected carry(request: Outgoing, exchange: Exchange): void {
    if (request.upgrade) return this.#handOver(request, request.upgrade, exchange)
    const { route } = this.stack
    const { forwarder } = route
    const { target, lifetimeMs } = shortenWatch(request)
    let outgoing: ClientRequest | undefined
    let resume = (): unknown => undefined
    exchange.attach({
      resume: () => resume(),
      release: outcome => {
        this.#salvage = undefined
        if (isSilence(outcome)) this.close(outcome)
        // Checks go on other connections, so behind a balancer a watch could stay for good on a replica that they miss.
        if (request.observed || outcome !== 'complete' || !outgoing?.shouldKeepAlive || !outgoing.writableFinished) {
          this.retire()
          return this.release(exchange)
        }
        // node:http lets go of the socket a tick after the response ends.
        process.nextTick(() => this.release(exchange))
      },
    })
    exchange.bound(lifetimeMs, request.background ? backgroundClock(this.context.clock) : undefined)
    try {
      outgoing = this.#start(this.stack, this.#socket, {
        method: request.method,
        path: (forwarder ? route.server : route.prefix) + target,
        headers: {
          host: route.url.host,
          connection: 'keep-alive',
          ...requestHeaders(request, route),
          ...(forwarder && proxyHeaders(forwarder)),
        },
      })
    } catch (error) {
      return exchange.finish(unsendableError(error))
    }
    const fail = (cause: Error): void => void (exchange.finished || this.stack.destroy(cause))
    outgoing.on('error', fail)
    outgoing.on('response', incoming => {
      incoming.on('error', fail)
      if (forwarder && incoming.statusCode === 407) return exchange.finish(proxyError(forwarder, 'it answered 407'))
      this.proven = true
      exchange.respond(incoming.statusCode!, responseHeaders(incoming.headers))
      const flush = feed(incoming, exchange)
      resume = () => incoming.resume()
      this.#salvage = () => {
        flush()
        if (incoming.complete) exchange.finish()
      }
      incoming.on('end', () => incoming.complete && exchange.finish())
    })
    outgoing.end(request.body)
  }

  protected override failAll(failure: VigilError): void {
    if (failure.code !== 'VIGIL_CLOSED') this.#salvage?.()
    super.failAll(failure)
  }

  /** The socket serves this one request, and closes when its exchange ends. */
  #handOver(request: Outgoing, upgrade: NonNullable<Outgoing['upgrade']>, exchange: Exchange): void {
    const { route } = this.stack
    const release = (outcome: Outcome): void => {
      this.proven = exchange.status !== undefined
      if (isSilence(outcome)) this.close(outcome)
      this.retire()
      this.release(exchange)
    }
    exchange.attach({ resume() {}, release })
    exchange.bound()
    const headers = { host: route.url.host, ...request.headers }
    try {
      upgrade({ socket: this.#socket, target: route.prefix + request.target, headers, response: exchange })
    } catch (error) {
      exchange.finish(unsendableError(error))
    }
  }

  #explain(cause: Error): VigilError {
    const { server } = this.stack.route
    // In TLS 1.3 the server's verdict on our certificate comes after our side of the handshake has ended.
    if (!this.proven && codeOf(cause).startsWith('ERR_SSL_')) return dialError(server, cause)
    // The parser's error holds raw bytes of the response.
    return lostError(server, reasonOf(cause), 'rawPacket' in cause ? undefined : cause)
  }
}
