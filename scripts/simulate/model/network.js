import { Exchange } from './exchange.js'

/** What each kind of transport promises. A bare one has only `request`, and throws plain errors. */
const protocols = {
  h2: { staleBoundMs: 5000, findsDeadAfterMs: [3000, 5000] },
  'http/1.1': { staleBoundMs: 35_000, findsDeadAfterMs: [5000, 35_000], longestWatchMs: 30_000 },
  bare: {},
}

/** Carries requests to the model server over sockets that faults can break. */
export class Network {
  exchanges = new Set()
  sockets = new Set()
  /** Each sees every request on its arrival, and returns true if it has dealt with it. */
  interceptors = new Set()
  /** When a connection last died or was reset, as far as the client can have noticed. */
  lastBrokenAt = -Infinity
  /** While the link is slow: `{ bytesPerSecond, delayMs }` for each response. */
  slowLink

  #world
  #protocol

  constructor(world) {
    const { VigilError } = world.library
    const { protocol } = world.plan.wire
    const error = code => () => (protocol === 'bare' ? new Error(code) : new VigilError(code, 'Simulated.'))
    this.#world = world
    this.#protocol = protocols[protocol]
    this.errors = {
      lost: error('VIGIL_CONNECTION_LOST'),
      dead: error('VIGIL_CONNECTION_DEAD'),
      refused: error('VIGIL_CONNECT'),
    }
  }

  /** A `Transport` that shows each request to `onRequest`. Only one that checks its connections needs the clocks. */
  transport(onRequest, clock, backgroundClock) {
    const { plan, library, random, server } = this.#world
    const { protocol, checked, balanced, latencyMs } = plan.wire
    const limits = plan.limits && { ...library.defaultLimits, ...plan.limits }
    if (!checked) return { ...this.#uncheckedTransport(onRequest), limits }
    const { replicas } = server
    const network = {
      protocol,
      limits: limits ?? library.defaultLimits,
      addresses: balanced ? ['balancer'] : replicas.map(replica => replica.name),
      dialMs: 2 * latencyMs,
      connect: address =>
        this.#connect(replicas.find(({ name }) => name === address) ?? random.pick(replicas), onRequest),
    }
    const transport = library.checkedTransport(network, clock, backgroundClock)
    return { ...transport, request: given => transport.request({ ...given, askedAt: clock.now() }) }
  }

  /** All bytes vanish. */
  kill() {
    const { random, timeline } = this.#world
    const { findsDeadAfterMs } = this.#protocol
    this.lastBrokenAt = timeline.now
    for (const exchange of this.exchanges) exchange.muted = true
    for (const socket of findsDeadAfterMs ? this.sockets : []) {
      if (!socket.dead) timeline.after(random.between(...findsDeadAfterMs), () => socket.onBreak(this.errors.dead()))
      socket.dead = true
    }
  }

  reset(replica) {
    const isHit = each => !replica || each.replica === replica
    const sockets = [...this.sockets].filter(isHit)
    for (const exchange of [...this.exchanges].filter(isHit)) exchange.reset()
    for (const socket of sockets) if (!socket.dead && socket.exchanges.size === 0) socket.onBreak(this.errors.lost())
  }

  goAway() {
    for (const socket of [...this.sockets]) if (!socket.dead) socket.onGoAway()
  }

  /** Passes on what a gateway held while it had no upstream. */
  thaw(replica) {
    for (const exchange of [...this.exchanges]) {
      if (exchange.replica !== replica) continue
      if (exchange.delivered) exchange.send()
      else this.#deliver(exchange)
    }
  }

  #uncheckedTransport(onRequest) {
    const { plan, server } = this.#world
    const { staleBoundMs } = this.#protocol
    let current
    const connect = () => {
      const socket = this.#connect(server.replicas[0], onRequest)
      const listeners = []
      const leave = () => void (current = current === socket ? undefined : current)
      socket.onDraining = listener => (current === socket ? listeners.push(listener) : listener())
      socket.onGoAway = () => {
        leave()
        for (const listener of listeners.splice(0)) listener()
      }
      socket.onBreak = error => {
        leave()
        socket.close()
        for (const exchange of [...socket.exchanges]) exchange.fail(error)
      }
      return socket
    }
    const request = async given => {
      given.signal.throwIfAborted()
      const socket = (current ??= connect())
      const exchange = socket.send(given)
      const own = plan.wire.protocol === 'h2' ? { onDraining: socket.onDraining } : { lifetimeMs: exchange.timeoutMs }
      return { ...(await exchange.head), body: exchange.body, link: staleBoundMs && { staleBoundMs, ...own } }
    }
    return { request, identify: staleBoundMs && (async () => ({ servers: ['model'], authorities: [] })) }
  }

  /** Its transport sets `onGoAway` and `onBreak`. */
  #connect(replica, onRequest) {
    const { plan, note } = this.#world
    const socket = {
      replica,
      exchanges: new Set(),
      dead: false,
      roundTripMs: () => plan.wire.latencyMs + (this.slowLink?.delayMs ?? 0),
      send: request => this.#carry(socket, request, onRequest),
      close: () => this.sockets.delete(socket),
    }
    note?.(`a socket opens to ${replica.name}`)
    this.sockets.add(socket)
    return socket
  }

  #carry(socket, request, onRequest) {
    const { plan, random, timeline } = this.#world
    const { longestWatchMs = Infinity } = this.#protocol
    const exchange = new Exchange(this.#world, request, socket, this.errors)
    exchange.muted = socket.dead
    exchange.timeoutMs = Math.min(exchange.timeoutMs, longestWatchMs)
    for (const set of [this.exchanges, socket.exchanges]) {
      set.add(exchange)
      exchange.untilReleased(() => set.delete(exchange))
    }
    timeline.after(random.between(1, plan.wire.latencyMs), () => this.#deliver(exchange))
    onRequest(exchange)
    return exchange
  }

  #deliver(exchange) {
    if (exchange.released || exchange.muted || exchange.delivered || !exchange.replica.hasUpstream) return
    exchange.delivered = true
    for (const intercept of this.interceptors) if (intercept(exchange)) return
    this.#world.server.serve(exchange)
  }
}
