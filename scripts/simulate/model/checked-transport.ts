// Bundled with the library, whose real pool, connection checks and replacement search it runs over the model's sockets.
import type { Clock } from '../../../lib/api/clock.js'
import type { VigilError } from '../../../lib/api/errors.js'
import type { Limits } from '../../../lib/api/limits.js'
import type { RawResponse, Transport, TransportRequest } from '../../../lib/api/transport.js'
import { CheckedPool, type Dispatch } from '../../../lib/transport/checked-pool.js'
import { Connection } from '../../../lib/transport/connection.js'
import type { Address, Dialer } from '../../../lib/transport/dial/dialer.js'
import type { SocketStack } from '../../../lib/transport/dial/socket-stack.js'
import { Exchange } from '../../../lib/transport/portable/exchange.js'
import type { Outgoing } from '../../../lib/transport/portable/request.js'

/** The model's side of one request. */
interface ModelExchange {
  readonly head: Promise<Pick<RawResponse, 'status' | 'headers'>>
  readonly body: RawResponse['body']
  readonly failure: VigilError | undefined
  readonly timeoutMs: number
  fail(error: VigilError): void
  untilReleased(cleanUp: () => void): void
}

interface ModelSocket {
  roundTripMs(): number
  onGoAway: () => void
  onBreak: (error: VigilError) => void
  send(request: TransportRequest): ModelExchange
  close(): void
}

export interface ModelNetwork {
  readonly protocol: Connection['protocol']
  readonly addresses: readonly string[]
  readonly limits: Limits
  readonly dialMs: number
  connect(address: string): ModelSocket
}

const route = { server: 'https://model' } as Address['route']
const keepIdleMs = { h2: 60_000, 'http/1.1': 20_000 }
const calls = new WeakMap<Exchange, { request: TransportRequest; body?: RawResponse['body'] }>()

/** `clock` is the watch's, and `backgroundClock` has the timers that may outlive a watch. */
export function checkedTransport(network: ModelNetwork, clock: Clock, backgroundClock: Clock): Transport {
  const { limits } = network
  const send = async (request: TransportRequest, dispatch: Dispatch): Promise<RawResponse> => {
    const { observer, headers, signal, path, stream } = request
    const observed = observer && { observer, headers }
    const outgoing = { signal, observed, target: path, stream } as Outgoing
    const exchange = new Exchange(outgoing, backgroundClock)
    calls.set(exchange, { request })
    dispatch(outgoing, exchange)
    // The body comes straight from the model, which can then tell when it is read.
    return { ...(await exchange.response), body: calls.get(exchange)!.body! }
  }
  const sender = { limits, send, prepare: () => Promise.resolve() }
  const pool = new CheckedPool(modelDialer(network, backgroundClock), backgroundClock, sender)
  return {
    limits,
    checkClock: clock,
    request: request => send(request, (outgoing, exchange) => pool.send(outgoing, exchange)),
    close: () => Promise.resolve(pool.close()),
  }
}

function modelDialer(network: ModelNetwork, clock: Clock): Dialer {
  let addresses = network.addresses
  const dial = (choose: () => string, done: (connection: Connection) => void): (() => void) =>
    clock.setTimer(() => done(new ModelConnection(network, choose(), clock)), network.dialMs)
  const dialer: Omit<Dialer, 'forUpgrades'> = {
    dials: 0,
    dial: (_, done) => dial(() => addresses[0]!, done),
    suspect: ({ address }) => void (addresses = [...addresses.filter(each => each !== address), address]),
    forChecksOf: ({ address }) => ({ dials: 0, dial: (_, done) => dial(() => address, done), suspect() {} }),
  }
  return dialer as Dialer
}

class ModelConnection extends Connection {
  readonly protocol: Connection['protocol']
  readonly #socket: ModelSocket
  #cancelIdleTimer: (() => void) | undefined

  constructor(network: ModelNetwork, address: string, clock: Clock) {
    const socket = network.connect(address)
    const stack: Partial<SocketStack> = { route, address, keepProcessAlive() {}, destroy: () => socket.close() }
    super(stack as SocketStack, { clock, keepIdleMs, ping: { intervalMs: 2000, timeoutMs: 3000 } })
    this.protocol = network.protocol
    this.dialMs = network.dialMs
    this.#socket = socket
    socket.onGoAway = () => this.drain()
    socket.onBreak = error => this.close(error)
  }

  override get delayMs(): number {
    return this.protocol === 'h2' ? this.#socket.roundTripMs() : super.delayMs
  }

  protected get capacity(): number {
    return this.protocol === 'h2' ? 100 : 1
  }

  protected carry(_: Outgoing, exchange: Exchange): void {
    const call = calls.get(exchange)!
    const model = this.#socket.send(call.request)
    call.body = model.body
    exchange.attach(
      {
        resume() {},
        release: outcome => {
          if (typeof outcome === 'object') model.fail(outcome)
          if (outcome !== 'complete' && this.protocol !== 'h2') this.retire()
          this.release(exchange)
        },
      },
      { staleBoundMs: 5000, silentMs: 0 },
    )
    if (this.protocol !== 'h2') exchange.bound(model.timeoutMs || undefined)
    model.head.then(
      ({ status, headers }) => {
        this.proven = true
        exchange.respond(status, headers)
        model.untilReleased(() => exchange.finish(model.failure))
      },
      (error: VigilError) => exchange.finish(error),
    )
  }

  protected override wake(): void {
    this.#cancelIdleTimer?.()
  }

  /** The real one waits on the real clock. */
  protected override rest(): void {
    this.#cancelIdleTimer?.()
    this.#cancelIdleTimer = this.context.clock.setTimer(() => this.close(), keepIdleMs[this.protocol])
  }
}
