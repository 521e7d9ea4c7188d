import { type ClientHttp2Session, connect, constants } from 'node:http2'
import type { Duplex } from 'node:stream'
import { VigilError } from '../../api/errors.js'
import { printable } from '../../api/status.js'
import { Connection, type ConnectionContext } from '../connection.js'
import type { Exchange } from '../portable/exchange.js'
import { Heartbeat, type HeartbeatClock } from './heartbeat.js'
import { LinkMeter } from './link-meter.js'
import { Http2Reader } from './stream-reader.js'
import { isUnsent, StreamResets } from './stream-resets.js'
import { Uploads } from './uploads.js'
import type { SocketStack } from '../dial/socket-stack.js'
import { lostError, unsendableError } from '../portable/network-errors.js'
import type { HeaderMap, Outgoing } from '../portable/request.js'
import { requestHeaders } from '../streams.js'
import { backgroundClock } from '../timers.js'

const MiB = 1024 * 1024
// What a stalled reader can hold, and what one stream can move in a round trip. At 2 MiB a sync peaked 20 MiB higher.
const streamWindowBytes = MiB / 2
// Node reopens this window as bytes arrive, read or not, so stalled streams never use it up.
const connectionWindowBytes = 16 * MiB
const lastUsableStreamId = 2 ** 31 - 1000
// The API server's own limit, and that of node:http2 for a server that names none.
const maxHeaderBytes = MiB
const usualHeaderBytes = 65_535
const slowestPingIntervalMs = 300_000
// Node destroys a session that has more than 10 unacknowledged.
const maxSettingsInFlight = 6
const maxPingsInFlight = 256
// Deno never reports the acknowledgement of SETTINGS.
const reportsSettingsAck = !process.versions.deno

/** Starts a session on a socket. Until the server's SETTINGS come, neither its health nor its stream limit is known. */
export async function startSession(stack: SocketStack, origin: string, socket: Duplex): Promise<ClientHttp2Session> {
  const session = connect(origin, {
    createConnection: () => socket,
    settings: { enablePush: false, initialWindowSize: streamWindowBytes },
    // In megabytes. Past it Node resets streams, and it counts request bodies that wait to be sent.
    maxSessionMemory: 1024,
    maxSendHeaderBlockLength: 2 * maxHeaderBytes,
    maxOutstandingPings: maxPingsInFlight,
  })
  await stack.reach(stack.add(session), 'remoteSettings')
  // On Bun, a wider connection window stalls the body for good.
  if (!process.versions.bun) session.setLocalWindowSize(connectionWindowBytes)
  return session
}

export class Http2Connection extends Connection {
  readonly protocol = 'h2'
  readonly #session: ClientHttp2Session
  readonly #readers = new Map<Exchange, Http2Reader>()
  /** Requests that wait for the places of streams that are being reset. */
  readonly #queued = new Map<Exchange, Outgoing>()
  readonly #heartbeat: Heartbeat
  readonly #meter: LinkMeter
  readonly #resets: StreamResets
  readonly #uploads = new Uploads(onAnswer => this.#heartbeat.ping(onAnswer))
  #observedRequests = 0
  #lastingRequests = 0
  #pingsInFlight = 0
  #streamLimit = 0
  #lastProcessedId = Infinity
  #pinged = false

  constructor(stack: SocketStack, session: ClientHttp2Session, context: ConnectionContext) {
    super(stack, context)
    this.#session = session
    this.#meter = new LinkMeter({ clock: context.clock, intervalMs: context.ping.intervalMs, streamWindowBytes })
    this.#resets = new StreamResets(session, {
      streamWindowBytes,
      canHold: reportsSettingsAck && !process.versions.bun,
      isBusy: () => this.exchanges.size > this.#lastingRequests,
      onFreed: () => this.#openQueued(),
      onSpent: () => this.retire(),
    })
    const background = backgroundClock(context.clock)
    // A socket that Node has stopped reading holds no process, so the heartbeat must, for the program's own requests.
    const clock: HeartbeatClock = {
      now: () => context.clock.now(),
      setTimer: (callback, delayMs) => (this.streams > 0 ? context.clock : background).setTimer(callback, delayMs),
    }
    this.#heartbeat = new Heartbeat(context.ping, clock, {
      received: () => stack.tcp.bytesRead,
      ping: onAnswer => this.#ping(onAnswer),
      dead: () => this.#die(),
      wantsMarker: () => this.#observedRequests > 0 && this.#meter.wantsMarker,
      examine: isReceiving => {
        stack.checkForReset()
        this.#meter.tick(isReceiving)
      },
    })
    this.#onSettings()
    session.on('remoteSettings', () => this.#onSettings())
    session.on('goaway', (code, lastId, data?: Buffer) => this.#onGoaway(code, lastId, data?.toString() ?? ''))
    // Node closes a session that failed to send a frame, as it does after GOAWAY.
    session.on('frameError', () => this.#onClosing())
  }

  protected get capacity(): number {
    return this.#session.closed || this.#session.destroyed ? 0 : this.#streamLimit
  }

  protected override get pingMs(): number | null {
    return this.#heartbeat.pingMs
  }

  override get overdue(): boolean {
    const { intervalMs, timeoutMs } = this.context.ping
    return this.#heartbeat.silentMs >= Math.max(intervalMs, timeoutMs)
  }

  override get delayMs(): number {
    return this.#meter.delayMs ?? super.delayMs
  }

  protected carry(request: Outgoing, exchange: Exchange): void {
    const observed = Number(request.observed !== undefined)
    const lasting = Number(request.stream !== undefined)
    this.#observedRequests += observed
    this.#lastingRequests += lasting
    const release = (): void => {
      this.#observedRequests -= observed
      this.#lastingRequests -= lasting
      this.#queued.delete(exchange)
      this.#free(exchange, request)
      this.release(exchange)
    }
    exchange.attach({ resume: () => this.#readers.get(exchange)?.stream.resume(), release }, this.#heartbeat)
    this.#queued.set(exchange, request)
    this.#openQueued()
  }

  protected override wake(): void {
    super.wake()
    this.#heartbeat.start()
  }

  protected override rest(): void {
    super.rest()
    this.#heartbeat.stop()
  }

  protected override failAll(failure: VigilError): void {
    for (const [exchange, reader] of this.#readers) {
      if (reader.stream.id! > this.#lastProcessedId && !exchange.answered) this.#markUnprocessed(exchange)
      if (failure.code !== 'VIGIL_CLOSED') reader.salvage()
    }
    for (const exchange of this.#queued.keys()) this.#markUnprocessed(exchange)
    super.failAll(failure)
  }

  #openQueued(): void {
    for (const [exchange, request] of this.#queued) {
      const { size } = this.#resets
      if (size > 0 && this.#readers.size + size >= this.#streamLimit) return this.#resets.hurry()
      this.#queued.delete(exchange)
      this.#open(request, exchange)
    }
  }

  #open(request: Outgoing, exchange: Exchange): void {
    const { route } = this.stack
    const headers = {
      ':method': request.method,
      ':authority': route.url.host,
      ':path': route.prefix + request.target,
      ...requestHeaders(request, route),
    }
    try {
      // Bun would drop the body, and the server would delete with no preconditions or dry run.
      if (request.body && request.method === 'DELETE' && process.versions.bun) {
        throw new VigilError('VIGIL_UNSUPPORTED_RUNTIME', 'Bun cannot send a DELETE with a body. Use the query.')
      }
      this.#checkSize(headers)
      const stream = this.#session.request(headers, { endStream: !request.body })
      const reader: Http2Reader = new Http2Reader(stream, exchange, () => this.#onCut(exchange, reader))
      this.#readers.set(exchange, reader)
      const observer = request.observed?.observer
      if (observer && request.stream === 'watch') this.#meter.add(reader, since => observer.onBacklog?.(since))
      // Node 26 answers with a stream that is never sent, where older releases throw.
      if (stream.id === undefined && this.capacity === 0) throw new Error('the session had closed')
      stream.on('response', () => (this.proven = true))
      stream.on('frameError', () => this.#onClosing())
      if (request.body && this.context.ping.unwelcome) stream.end(request.body)
      else if (request.body) this.#uploads.send(stream, request.body)
      if (stream.id! > lastUsableStreamId) this.retire()
    } catch (error) {
      if (this.capacity > 0) return exchange.finish(unsendableError(error))
      this.#refuse(exchange, 'the session had closed')
    }
  }

  #free(exchange: Exchange, { stream }: Outgoing): void {
    const reader = this.#readers.get(exchange)
    if (!reader) return
    this.#readers.delete(exchange)
    this.#meter.remove(reader)
    if (reader.free()) this.#resets.reset(reader, stream === 'watch')
    if (this.#queued.size > 0) queueMicrotask(() => this.#openQueued())
  }

  /** Headers past the server's limit may cost the whole session, and not only their own stream. */
  #checkSize(headers: HeaderMap): void {
    const { maxHeaderListSize: named = Infinity } = this.#session.remoteSettings
    const limit = named < 2 ** 31 ? Math.min(named, maxHeaderBytes) : usualHeaderBytes
    let size = 0
    // As HTTP/2 counts it, with 32 bytes for each field.
    for (const [name, values] of Object.entries(headers)) {
      for (const value of [values].flat()) size += name.length + value.length + 32
    }
    if (size <= limit) return
    const problem = `The request's path and headers come to ${size} bytes, and ${this.stack.route.server} takes ${limit}.`
    throw new VigilError('VIGIL_LIMIT', `${problem} Use a shorter token, selector or list of groups.`)
  }

  #ping(onAnswer: () => void): void {
    const session = this.#session
    if (session.destroyed || this.#pingsInFlight >= (session.closed ? maxSettingsInFlight : maxPingsInFlight)) return
    const onMarked = this.#meter.mark(this.dialMs, this.#resets.holding)
    const answered = (error?: Error | null): void => {
      this.#pingsInFlight--
      if (error) return
      onAnswer()
      onMarked()
    }
    this.#pingsInFlight++
    this.#pinged ||= !session.closed
    // Node sends no PING on a session that is closing, but the server still acknowledges empty SETTINGS.
    if (session.closed) session.settings({}, answered)
    else session.ping(answered)
  }

  #die(): void {
    const silence = `${this.stack.route.server} sent nothing for ${this.#heartbeat.staleBoundMs} ms, not even an answer to PING.`
    const advice = 'Check the server and the network, or raise ping.timeoutMs on a slow link.'
    this.close(new VigilError('VIGIL_CONNECTION_DEAD', `${silence} ${advice}`))
  }

  #onSettings(): void {
    if (this.#session.destroyed) return
    this.#streamLimit = this.#session.remoteSettings.maxConcurrentStreams ?? Infinity
    if (this.#streamLimit === 0) this.retire()
    if (this.#readers.size <= this.#streamLimit) return
    // Requests that had not left yet would wait, unseen, for a watch to end.
    for (const [exchange, { stream }] of this.#readers) {
      if (!exchange.answered && isUnsent(stream)) this.#refuse(exchange, 'the server lowered its stream limit')
    }
  }

  #onGoaway(code: number, lastId: number, reason: string): void {
    this.#lastProcessedId = lastId
    if (code === constants.NGHTTP2_NO_ERROR) {
      // Node does this by itself. Bun would destroy the open streams.
      this.#session.close()
      return this.#onClosing()
    }
    if (code === constants.NGHTTP2_ENHANCE_YOUR_CALM && (reason ? /ping/i.test(reason) : this.#pinged)) {
      const { ping } = this.context
      // From this session's own interval, so that ten sessions told off at once double it only once.
      const doubledMs = Math.min(2 * (this.#heartbeat.staleBoundMs - ping.timeoutMs), slowestPingIntervalMs)
      ping.intervalMs = Math.max(ping.intervalMs, doubledMs)
      ping.unwelcome = true
    }
    const said = reason && ` (${printable(reason, 100)})`
    this.close(lostError(this.stack.route.server, `the server sent GOAWAY with code ${code}${said}`))
  }

  #onClosing(): void {
    if (!reportsSettingsAck) {
      this.#heartbeat.stop()
      for (const exchange of this.exchanges) exchange.bound()
    }
    this.drain()
  }

  #onCut(exchange: Exchange, { stream, error }: Http2Reader): void {
    const { rstCode, id = Infinity } = stream
    const { server } = this.stack.route
    if (this.#session.destroyed || this.stack.tcp.destroyed) return this.stack.destroy(error)
    if (!exchange.answered && (rstCode === constants.NGHTTP2_REFUSED_STREAM || id > this.#lastProcessedId)) {
      return this.#refuse(exchange, 'the server refused the stream')
    }
    if (rstCode === constants.NGHTTP2_ENHANCE_YOUR_CALM) this.drain()
    exchange.finish(lostError(server, `the stream was reset with code ${rstCode}`, error))
  }

  #markUnprocessed(exchange: Exchange): void {
    this.refused = true
    const tookOthers = this.proven || (this.#lastProcessedId > 0 && this.#lastProcessedId < lastUsableStreamId)
    exchange.setback = tookOthers ? 'crowded-out' : 'refused'
  }

  /** The server has provably not acted on the request, so another session may take it. */
  #refuse(exchange: Exchange, reason: string): void {
    this.#markUnprocessed(exchange)
    this.retire()
    exchange.finish(lostError(this.stack.route.server, reason))
  }
}
