import { Auditor } from '../checks/auditor.js'
import { Freshness, hasLagBound } from '../checks/freshness.js'
import { ClientClock } from '../timeline.js'
import { InformerConsumer } from './informer-consumer.js'
import { machineOf } from './machine.js'
import { WatchConsumer } from './watch-consumer.js'

const checksLingerMs = 30_000

/** One client with one watch or informer, from its start to its stop. */
export class Life {
  stopped = false
  /** The checkpoint that this life resumed from. */
  saved
  consumer
  auditor
  /** That of the latest transition. */
  phase
  /** The objects that went through an overridden `next()`. */
  passedOn = new WeakSet()

  #world
  #program
  #clock
  #client
  #freshness
  #controller = new AbortController()
  #stoppedInCallback = false
  #stoppedAt = Infinity

  constructor(world, program, saved) {
    this.#world = world
    this.#program = program
    this.#clock = new ClientClock(world.timeline, world.clientRandom)
    this.#freshness = new Freshness(world)
    this.saved = saved
    this.auditor = new Auditor(world, saved && JSON.parse(saved.json))
  }

  async run() {
    const { plan, library, network, timeline, clientRandom } = this.#world
    const backgroundClock = new ClientClock(timeline, clientRandom)
    const transport = network.transport(exchange => this.#onRequest(exchange), this.#clock, backgroundClock)
    const host = { warn: error => this.#onError(error), transitions: { hasSubscribers: false } }
    this.#client = await library.createClient({
      transport: { ...transport, host },
      maxConcurrentLists: plan.maxConcurrentLists,
    })
    const Consumer = plan.consumer === 'watch' ? WatchConsumer : InformerConsumer
    this.consumer = new Consumer(this.#world, this, this.#client, {
      ...plan.options,
      machine: machineOf(this.#world, this.passedOn),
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
    this.#world.note?.(`checkpoint ${number} at ${versionsIn(saved.json)}`)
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
    this.auditor.sawRelistCall()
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

  lookAtStatus() {
    if (!this.stopped && this.consumer) this.#freshness.look(this.consumer)
  }

  /** Called once a second. */
  look() {
    const { random } = this.#world
    if (this.stopped) return
    this.auditor.everySecond(this.consumer.subject.status, this.consumer.view)
    if (random.chance(0.1)) this.consumer.checkReads()
    if (random.chance(0.05)) this.consumer.poke()
  }

  /** What keeps this life from being settled, or undefined. */
  unsettled() {
    const { truth } = this.#world
    if (this.stopped) return 'the program cannot start'
    for (const view of this.consumer.views) {
      const lag = truth.lag(view.records)
      if (lag) return `${lag.key} is out of date`
      if (!view.synced) return 'there has been no SYNCED'
    }
    if (this.consumer.subject.status.staleSince !== null) return 'the status says stale'
    return this.auditor.overdueList()
  }

  lackOfBound() {
    if (hasLagBound(this.#world.plan) && this.consumer.subject.status.lagBoundMs === null)
      return 'there is no lagBoundMs'
  }

  #onRequest(exchange) {
    this.#world.note?.(
      `${exchange} asks ${exchange.replica.name} for ${exchange.path} ${JSON.stringify(exchange.query)}`,
    )
    const { plan, timeline, fail } = this.#world
    // A connection's checks are the transport's own, and may go on for a while without a watch.
    const isTransports = exchange.purpose === 'check' && plan.wire.checked
    const isOverdue = isTransports ? timeline.now > this.#stoppedAt + checksLingerMs : this.stopped
    if (isOverdue) fail('stop', `${exchange} was sent after the stop`)
    if (plan.healthy) this.auditor.sawHealthyRequest(exchange)
    if (!isTransports) this.auditor.sawRequest(exchange)
  }

  #onTransition({ from, to, cause, namespace, delayMs }) {
    const world = this.#world
    world.note?.(`${namespace ?? 'machine'}: ${from} -> ${to} (${cause})${delayMs ? ` for ${delayMs} ms` : ''}`)
    world.count(`transition: ${cause}`)
    this.phase = to
    this.auditor.checkStatus(this.consumer.subject.status, this.consumer.view)
    if (world.random.chance(0.1)) this.consumer.poke()
    if (cause === 'failed') this.#onFailedStart()
    else this.reached('transition')
  }

  #onError(error) {
    this.#world.note?.(`onError ${error.code}: ${error.message}`)
    this.auditor.sawError(error)
    this.reached('error')
  }

  #onStatus(status) {
    this.#world.note?.(`onStatus ${status.phase}, ${status.staleSince === null ? 'current' : 'stale'}`)
    this.auditor.sawAnnouncement(status)
    this.reached('status')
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
    const { timeline, fail } = this.#world
    const { subject, waiting } = this.consumer
    this.#stoppedAt = timeline.now
    if (!returned || waiting > 0) fail('stop', 'The stop did not settle every promise at once')
    if (subject.status.phase !== 'stopped') fail('stop', `The phase is still ${subject.status.phase}`)
    if (this.#clock.pendingTimers > 0) fail('leak', `${this.#clock.pendingTimers} timers outlive the stop`)
    for (const exchange of this.auditor.openExchanges) fail('leak', `${exchange} outlives the stop`)
  }
}

function versionsIn(json) {
  return JSON.parse(json).scopes.map(scope => scope.resourceVersion ?? 'no version')
}
