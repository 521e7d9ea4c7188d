import { Exchange } from './exchange.js'

/** What each kind of transport promises. A bare one has only `request`, and throws plain errors. */
const protocols = {
  h2: { staleBoundMs: 5000, findsDeadAfterMs: [3000, 5000] },
  'http/1.1': { staleBoundMs: 35_000, findsDeadAfterMs: [5000, 35_000], longestWatchMs: 30_000 },
  bare: {},
}

/** Carries requests to the model server over connections that faults can break. */
export class Network {
  exchanges = new Set()
  /** Each sees every request on its arrival, and returns true if it has dealt with it. */
  interceptors = new Set()
  /** When a connection last died or was reset, as far as the client can have noticed. */
  lastBrokenAt = -Infinity

  #world
  #protocol
  #connection = newConnection()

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

  /** A `Transport` that shows each request to `onRequest`. */
  transport(onRequest) {
    const { plan, library } = this.#world
    return {
      limits: plan.limits && { ...library.defaultLimits, ...plan.limits },
      request: async request => {
        request.signal.throwIfAborted()
        const exchange = new Exchange(this.#world, request, this.errors)
        const link = this.#carry(exchange)
        onRequest(exchange)
        return { ...(await exchange.head), body: exchange.body, link }
      },
    }
  }

  /** All bytes vanish. On a connection that GOAWAY has drained no PING finds that out. */
  kill() {
    const { random, timeline } = this.#world
    const { findsDeadAfterMs } = this.#protocol
    const connection = this.#connection
    this.lastBrokenAt = timeline.now
    for (const exchange of this.exchanges) exchange.muted = true
    if (!findsDeadAfterMs || connection.dead) return
    connection.dead = true
    timeline.after(random.between(...findsDeadAfterMs), () => {
      if (this.#connection === connection) this.#connection = newConnection()
      for (const exchange of [...connection.exchanges]) exchange.fail(this.errors.dead())
    })
  }

  reset() {
    for (const exchange of [...this.exchanges]) exchange.reset()
  }

  goAway() {
    const connection = this.#connection
    if (connection.dead) return
    this.#connection = newConnection()
    connection.draining = true
    for (const listener of connection.listeners) listener()
  }

  #carry(exchange) {
    const { plan, random, timeline } = this.#world
    const { staleBoundMs, longestWatchMs = Infinity } = this.#protocol
    const connection = this.#connection
    exchange.muted = connection.dead
    exchange.timeoutMs = Math.min(exchange.timeoutMs, longestWatchMs)
    for (const set of [this.exchanges, connection.exchanges]) {
      set.add(exchange)
      exchange.untilReleased(() => set.delete(exchange))
    }
    timeline.after(random.between(1, plan.wire.latencyMs), () => this.#deliver(exchange))
    if (plan.wire.protocol !== 'h2') return staleBoundMs && { staleBoundMs }
    const onDraining = listener => (connection.draining ? listener() : connection.listeners.push(listener))
    return { staleBoundMs, onDraining }
  }

  #deliver(exchange) {
    if (exchange.released || exchange.muted) return
    for (const intercept of this.interceptors) if (intercept(exchange)) return
    this.#world.server.serve(exchange)
  }
}

function newConnection() {
  return { exchanges: new Set(), listeners: [], dead: false, draining: false }
}
