import { Honesty } from '../checks/honesty.js'
import { ScopeTraffic } from '../checks/traffic.js'
import { ClientClock } from '../timeline.js'
import { InformerConsumer, PlannedMistake } from './informer-consumer.js'
import { WatchConsumer } from './watch-consumer.js'

const defaultIdleTimeoutMs = 90_000
const routineCodes = ['VIGIL_EXPIRED', 'VIGIL_FUTURE_VERSION']

/** One client with one watch or informer, from its start to its stop. */
export class Life {
  stopped = false
  /** The checkpoint that this life resumed from. */
  saved
  consumer
  /** That of the latest transition. */
  phase

  #world
  #program
  #clock
  #client
  #controller = new AbortController()
  #exchanges = new Set()
  /** By namespace, or under undefined for all of them. */
  #scopes = new Map()
  #stoppedInCallback = false
  #announced

  constructor(world, program, saved) {
    this.#world = world
    this.#program = program
    this.#clock = new ClientClock(world.timeline, world.clientRandom)
    this.saved = saved
    const resumed = saved && JSON.parse(saved.json).scopes
    for (const namespace of [world.plan.options.namespace].flat()) {
      const version = resumed?.find(scope => scope.namespace === (namespace ?? null)).resourceVersion
      this.#scopes.set(namespace, {
        traffic: new ScopeTraffic(world, !version),
        honesty: new Honesty(world, namespace),
      })
    }
  }

  async run() {
    const { plan, library, network } = this.#world
    const transport = network.transport(exchange => this.#onRequest(exchange))
    const host = { warn: error => this.#onError(error), transitions: { hasSubscribers: false } }
    this.#client = await library.createClient({ transport: { ...transport, host } })
    const Consumer = plan.consumer === 'watch' ? WatchConsumer : InformerConsumer
    this.consumer = new Consumer(this.#world, this, this.#client, {
      ...plan.options,
      clock: this.#clock,
      signal: this.#controller.signal,
      onError: plan.listensToErrors ? error => this.#onError(error) : undefined,
      onTransition: transition => this.#onTransition(transition),
    })
    if (plan.listensToStatus) this.consumer.subject.onStatus(status => this.#onStatus(status))
    await this.consumer.consume().then(
      () => this.stopped || this.#world.fail('silent end', 'The iteration ended by itself'),
      error => this.#onThrow(error),
    )
  }

  save(saved) {
    const number = this.#program.checkpoints.push({ ...saved, phase: this.phase }) - 1
    this.#world.note?.(
      `checkpoint ${number} at ${JSON.parse(saved.json).scopes.map(scope => scope.resourceVersion ?? 'no version')}`,
    )
  }

  isListing(namespace) {
    return this.#scopes.get(namespace).traffic.isListing
  }

  reached(callback) {
    if (!this.stopped) this.#program.reached(callback)
  }

  /** An event whose promise had already resolved when a callback stopped the watch cannot be called back. */
  admits(event, askedAfterStop) {
    if (this.stopped && (askedAfterStop || !this.#stoppedInCallback)) {
      this.#world.fail('stop', `${event.type} was delivered after the stop`)
    }
    return !this.stopped
  }

  relist() {
    this.#world.note?.('relist()')
    for (const { traffic } of this.#scopes.values()) {
      traffic.allow('relist()')
      traffic.owesList = true
    }
    this.consumer.subject.relist()
  }

  stop(how, inCallback) {
    const { random, timeline, count } = this.#world
    const { subject } = this.consumer
    this.#world.note?.(`STOP by ${how}`)
    count(`stop: while ${subject.status.phase}`)
    this.stopped = true
    this.#stoppedInCallback = inCallback
    const ways = {
      close: () => subject.close(),
      signal: () => this.#controller.abort(),
      client: () => this.#client.close(),
      return: () => this.consumer.leave(),
    }
    let returned = false
    Promise.resolve(ways[how]()).then(() => (returned = true))
    if (random.chance(0.5)) this.consumer.poke()
    timeline.after(0, () => this.#checkStopped(returned))
  }

  /** Called once a second. */
  look() {
    const { plan, random, timeline, fail } = this.#world
    if (this.stopped) return
    const { status } = this.consumer.subject
    for (const [namespace, { honesty }] of this.#scopes) {
      honesty.look(status.namespaces?.[namespace] ?? status, this.consumer.view)
    }
    for (const exchange of this.#exchanges) {
      const waitedMs = timeline.now - exchange.waitingSince
      if (waitedMs > (plan.options.idleTimeoutMs ?? defaultIdleTimeoutMs) + 1000) {
        fail('idle timer', `${exchange} has been waited for in silence for ${Math.round(waitedMs)} ms`)
      }
    }
    this.#checkAnnounced(status)
    if (random.chance(0.1)) this.consumer.checkReads()
    if (random.chance(0.05)) this.consumer.poke()
  }

  /** What keeps this life from being settled, or undefined. */
  unsettled() {
    const { plan, timeline, truth } = this.#world
    if (this.stopped) return 'the program cannot start'
    for (const view of this.consumer.views) {
      const lag = truth.lag(view.records)
      if (lag) return `${lag.key} is out of date`
      if (!view.synced) return 'there has been no SYNCED'
    }
    for (const { traffic } of this.#scopes.values()) {
      if (traffic.owesList) return 'relist() has not listed'
      if (timeline.now - traffic.lastListAt > plan.options.relistIntervalMs) return 'relistIntervalMs has not listed'
    }
    if (this.consumer.subject.status.staleSince !== null) return 'the status says stale'
  }

  #onRequest(exchange) {
    const { fail } = this.#world
    this.#world.note?.(`${exchange} asks ${exchange.path} ${JSON.stringify(exchange.query)}`)
    if (this.stopped) fail('stop', `${exchange} was sent after the stop`)
    this.#exchanges.add(exchange)
    exchange.untilReleased(() => {
      this.#exchanges.delete(exchange)
      // One probe may serve several namespaces.
      for (const { traffic, honesty } of this.#scopes.values()) {
        if (exchange.refusal?.future) traffic.allow('a restore')
        if (exchange.purpose === 'probe') honesty.probeEnded(exchange)
      }
    })
    if (exchange.purpose === 'discovery') return
    const scope = this.#scopes.get(exchange.namespace)
    if (scope) scope.traffic.see(exchange)
    else fail('protocol', `${exchange} is for a namespace that was not asked for`)
  }

  #onTransition({ from, to, cause, namespace, delayMs }) {
    const world = this.#world
    world.note?.(`${namespace ?? 'machine'}: ${from} -> ${to} (${cause})${delayMs ? ` for ${delayMs} ms` : ''}`)
    world.count(`transition: ${cause}`)
    this.phase = to
    const { status } = this.consumer.subject
    this.#scopes.get(namespace).honesty.look(status.namespaces?.[namespace] ?? status, this.consumer.view)
    if (world.random.chance(0.1)) this.consumer.poke()
    if (cause === 'failed') this.#onFailedStart()
    else this.reached('transition')
  }

  #onError(error) {
    const { fail } = this.#world
    this.#world.note?.(`onError ${error.code}: ${error.message}`)
    if (error.code === 'VIGIL_CALLBACK' && !(error.cause instanceof PlannedMistake)) fail('crash', error.cause.stack)
    if (routineCodes.includes(error.code)) fail('noise', `onError got the routine ${error.code}`)
    // Anything thrown inside the machine passes for a network failure, so a bug could hide as one.
    if (error.cause instanceof TypeError || error.cause instanceof RangeError) fail('crash', error.cause.stack)
    this.reached('error')
  }

  #onStatus(status) {
    this.#world.note?.(`onStatus ${status.phase}, ${status.staleSince === null ? 'current' : 'stale'}`)
    this.#announced = { stale: status.staleSince !== null, misses: 0 }
    this.reached('status')
  }

  #checkAnnounced(status) {
    const announced = this.#announced
    if (!announced) return
    announced.misses = announced.stale === (status.staleSince !== null) ? 0 : announced.misses + 1
    if (announced.misses > 3) this.#world.fail('onStatus', `It last said ${announced.stale ? 'stale' : 'current'}`)
  }

  #onFailedStart() {
    const { plan, fail } = this.#world
    if (this.consumer.view.synced) fail('silent end', 'The watch gave up after it had synced')
    if (plan.options.startAttempts === Infinity) fail('silent end', 'The watch gave up despite startAttempts: Infinity')
  }

  #onThrow(error) {
    const { library, timeline, fail, count } = this.#world
    if (!(error instanceof library.VigilError && error.fatal)) return fail('crash', error.stack)
    if (this.stopped) return
    count('stop: failed start')
    this.stopped = true
    timeline.after(0, () => this.#checkStopped(true))
    this.#program.startAfter(2000)
  }

  #checkStopped(returned) {
    const { fail } = this.#world
    const { subject, waiting } = this.consumer
    if (!returned || waiting > 0) fail('stop', 'The stop did not settle every promise at once')
    if (subject.status.phase !== 'stopped') fail('stop', `The phase is still ${subject.status.phase}`)
    if (this.#clock.pendingTimers > 0) fail('leak', `${this.#clock.pendingTimers} timers outlive the stop`)
    if (this.#exchanges.size > 0) fail('leak', `${[...this.#exchanges].join(', ')} outlives the stop`)
  }
}
