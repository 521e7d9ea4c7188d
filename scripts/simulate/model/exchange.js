const encoder = new TextEncoder()
const backlogLimitMs = 5000
const route = /^\/(?:api|apis\/example\.com)\/(v\d)(?:\/namespaces\/(\w+))?\/(pods|widgets|namespaces)$/

/** One request and its response. The server writes at one end, and the client reads chunks at the other, later. */
export class Exchange {
  /** Resolves to the status and headers. */
  head
  /** What the server refused it with, if it did. */
  refusal
  garbled = false
  /** It is the last page of a list, and whole. */
  completesList = false
  /** Nothing more gets through, and nothing says so. */
  muted = false
  /** Only the idle timer can tell that something is wrong. */
  silenced = false
  holdsHeaders = false
  /** When the client got the headers, began its present wait, and read a clean end. */
  answeredAt
  waitingSince
  endedAt
  unreadBytes = 0
  /** It has reached the server. */
  delivered = false
  released = false
  /** The latest watch that was asked for to replace this one while it was open. */
  successor
  failure

  #world
  #head
  #waiter
  #inFlight = []
  #chunks = []
  #arriving = false
  #closed = false
  #endArrived = false
  #observer
  /** Since when bytes have been waiting for a slow link. */
  #queuedSince
  /** What the observer was last told of that. */
  #backlog
  #tripwire
  #cleanUps = []

  constructor(world, { path, query = {}, signal, observer, askedAt }, socket, errors) {
    const match = route.exec(path)
    this.#world = world
    this.id = ++world.exchanges
    this.errors = errors
    /** When the client asked, if it may have waited for a dial since. */
    this.askedAt = askedAt
    this.sentAt = world.timeline.now
    this.socket = socket
    this.replica = socket.replica
    this.#observer = observer
    this.path = path
    this.query = query
    this.apiVersion = match?.[1]
    this.namespace = match?.[2]
    this.isForNamespaces = match?.[3] === 'namespaces'
    this.purpose = query.kubevigil ? (query.watch ? 'short watch' : 'check') : match ? purposeOf(query) : 'discovery'
    this.timeoutMs = query.timeoutSeconds * 1000
    this.head = this.#wait()
    const abort = () => this.fail(signal.reason)
    signal.addEventListener('abort', abort)
    this.untilReleased(() => signal.removeEventListener('abort', abort))
  }

  toString() {
    return `#${this.id} ${this.purpose}`
  }

  get hasHead() {
    return this.#head !== undefined
  }

  get writable() {
    return !this.#closed && !this.released
  }

  /** Calls back when the client has let go of the request, or it has failed. */
  untilReleased(cleanUp) {
    if (this.released) cleanUp()
    else this.#cleanUps.push(cleanUp)
  }

  respond(status, headers = {}) {
    this.#head ??= { status, headers }
    this.send()
  }

  write(text) {
    if (!this.writable) return
    const bytes = this.#world.plan.wire.nodeBuffers ? Buffer.from(text) : encoder.encode(text)
    this.#inFlight.push(bytes)
    this.send()
  }

  end() {
    if (!this.writable) return
    this.#closed = true
    this.send()
  }

  /** Drops what is on its way, and ends as if nothing were wrong. */
  cut() {
    if (!this.#head) return this.reset()
    if (this.#endArrived) return
    this.#inFlight = []
    this.completesList = false
    this.end()
  }

  reset() {
    if (!this.muted) this.fail(this.errors.lost())
  }

  /** Runs `action` once this many more bytes have reached the client. */
  afterBytes(bytes, action) {
    this.#tripwire = { bytes, action }
  }

  fail(error) {
    if (this.released) return
    this.failure = error
    // A transport may or may not hand over what it had already received.
    if (this.#world.random.chance(0.5)) this.#chunks = []
    this.#release()
    this.#serve()
  }

  /** Lets what was written travel to the client. */
  send() {
    if (this.#arriving || this.released) return
    const { network, plan, random, timeline } = this.#world
    this.#arriving = true
    timeline.after(network.slowLink?.delayMs ?? random.between(1, plan.wire.latencyMs), () => this.#arrive())
  }

  body = {
    [Symbol.asyncIterator]: () => this.body,
    next: () => {
      const result = this.#wait()
      this.#serve()
      return result
    },
    return: async () => {
      this.#chunks = []
      this.#endArrived = true
      this.#release()
      this.#serve()
      return { done: true }
    },
  }

  #wait() {
    this.waitingSince = this.#world.timeline.now
    return new Promise((resolve, reject) => (this.#waiter = { resolve, reject }))
  }

  #arrive() {
    this.#arriving = false
    if (this.muted || this.released || !this.#head || !this.replica.hasUpstream) return
    if (this.holdsHeaders && this.#inFlight.length === 0 && !this.#closed) return
    const { network, random } = this.#world
    const { bytesPerSecond = Infinity, delayMs = 1 } = network.slowLink ?? {}
    const all = this.#joinInFlight()
    const tripwire = this.#tripwire
    const offered = random.chance(0.25) ? random.between(0, all.length) : all.length
    const size = Math.min(offered, tripwire?.bytes ?? Infinity, Math.ceil((bytesPerSecond * delayMs) / 1000))
    this.#inFlight = size < all.length ? [all.subarray(size)] : []
    this.#chop(all.subarray(0, size))
    if (this.#inFlight.length > 0) this.send()
    else this.#endArrived = this.#closed
    if (this.answeredAt === undefined) {
      this.answeredAt = this.#world.timeline.now
      this.#settle('resolve', this.#head)
    } else {
      this.#serve()
    }
    this.#reportBacklog()
    if (!tripwire || (tripwire.bytes -= size) > 0) return
    this.#tripwire = undefined
    tripwire.action()
    if (this.#closed) this.send()
  }

  /** What PINGs show of a slow link, over HTTP/2. */
  #reportBacklog() {
    const { plan, timeline } = this.#world
    if (plan.wire.protocol !== 'h2' || !this.query.watch) return
    const since = this.#queuedSince ?? timeline.now
    this.#queuedSince = this.#inFlight.length > 0 ? since : undefined
    const backlog = this.#queuedSince === undefined ? null : timeline.now - since > backlogLimitMs ? since : undefined
    if (backlog !== undefined && backlog !== this.#backlog) this.#observer?.onBacklog?.((this.#backlog = backlog))
  }

  #joinInFlight() {
    if (this.#inFlight.length === 1) return this.#inFlight[0]
    const joined = Buffer.concat(this.#inFlight)
    return this.#world.plan.wire.nodeBuffers ? joined : new Uint8Array(joined.buffer, joined.byteOffset, joined.length)
  }

  #chop(bytes) {
    const { plan, random } = this.#world
    this.unreadBytes += bytes.length
    for (let at = 0; at < bytes.length;) {
      this.#chunks.push(bytes.subarray(at, (at += random.between(1, plan.wire.maxChunkBytes))))
    }
  }

  #serve() {
    if (!this.#waiter) return
    if (this.answeredAt !== undefined && this.#chunks.length > 0) {
      const value = this.#chunks.shift()
      this.unreadBytes -= value.length
      this.#settle('resolve', { done: false, value })
    } else if (this.failure) {
      this.#settle('reject', this.failure)
    } else if (this.#endArrived) {
      if (!this.released) this.endedAt = this.#world.timeline.now
      this.#release()
      this.#settle('resolve', { done: true })
    }
  }

  #settle(how, outcome) {
    this.#waiter[how](outcome)
    this.#waiter = this.waitingSince = undefined
  }

  #release() {
    this.released = true
    for (const cleanUp of this.#cleanUps.splice(0)) cleanUp()
  }
}

function purposeOf(query) {
  if (query.resourceVersionMatch && !query.watch) return 'probe'
  return query.watch && !query.sendInitialEvents ? 'watch' : 'list'
}
