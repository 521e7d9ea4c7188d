import { View } from '../checks/view.js'
import { dawdle } from './pace.js'

const isMerged = ({ namespace, namespaceSelector }) => Array.isArray(namespace) || namespaceSelector !== undefined

/** Loops over a watch, and stores checkpoints together with its view, as a program with a database would. */
export class WatchConsumer {
  /** How many calls of `next()` have not settled. */
  waiting = 0

  #world
  #life
  #iterator
  #inHand
  #listedInitially
  /** With manual acknowledgement: each scope's events, from the oldest that is unfinished. */
  #unfinished = new Map()

  constructor(world, life, client, options) {
    const { saved } = life
    const resumeFrom = saved && JSON.parse(saved.json)
    this.#world = world
    this.#life = life
    this.#listedInitially = Boolean(saved?.listedInitially)
    this.subject = client.watch(world.plan.resource, { ...options, resumeFrom })
    this.view = new View(world, 'the loop', { records: saved?.records, startedAt: saved ? 0 : world.timeline.now })
    this.views = [this.view]
    this.#iterator = this.subject[Symbol.asyncIterator]()
  }

  async consume() {
    const world = this.#world
    for (;;) {
      this.#inHand = undefined
      const askedAfterStop = this.#life.stopped
      this.waiting++
      const { done, value: event } = await this.#iterator.next().finally(() => this.waiting--)
      if (done) return
      if (!this.#life.admits(event, askedAfterStop)) return
      this.#checkInitial(event)
      if (world.plan.overridesNext && event.object && !this.#life.passedOn.has(event.object)) {
        world.fail('subclass', `${event.type} did not go through next()`)
      }
      this.#inHand = { event, undo: this.view.apply(event), listedInitially: this.#listedInitially }
      if (world.plan.options.ack) this.#workOn(this.#inHand)
      if (event.type === 'SYNCED') this.#listedInitially = true
      if (world.random.chance(this.#life.phase === 'relisting' ? 0.5 : 0.05)) this.poke()
      this.#life.reached('event')
      const pause = dawdle(world, world.plan.pace)
      if (pause) await pause
    }
  }

  leave() {
    return this.#iterator.return()
  }

  /** Done at any moment, from inside callbacks and after a stop too. */
  poke() {
    const { plan, random, count, fail } = this.#world
    if (plan.restarts.length === 0) return
    if (plan.options.ack) return this.#saveAcknowledged()
    const inHand = this.#inHand
    const included = inHand && random.chance(0.5)
    const records = new Map(this.view.records)
    if (!included) inHand?.undo(records)
    const checkpoint = this.subject.checkpoint(included ? inHand.event : undefined)
    const { listedInitially = this.#listedInitially } = included || !inHand ? {} : inHand
    count(`checkpoint: ${inHand ? `${included ? 'with' : 'without'} the event in hand` : 'between events'}`)
    for (const { namespace, resourceVersion } of checkpoint.scopes) {
      const isMidList = included && this.#life.auditor.isListing(namespace ?? undefined)
      if (isMidList && resourceVersion !== null) fail('checkpoint', 'It holds a version in the middle of a list')
    }
    this.#life.save({ json: JSON.stringify(checkpoint), records, listedInitially })
  }

  checkReads() {
    const { plan, random, fail } = this.#world
    const namespace = random.pick([plan.options.namespace ?? 'west'].flat())
    const name = `item-${random.between(0, plan.names - 1)}`
    const present = this.view.records.has(`${namespace}/${name}`)
    if (this.subject.has(name, namespace) !== present) fail('reads', `has() is wrong about ${namespace}/${name}`)
  }

  /** As a pool of workers does, which finish in any order. */
  async #workOn(job) {
    const world = this.#world
    const { event } = job
    const scope = isMerged(world.plan.options) ? event.object?.metadata.namespace : undefined
    const jobs = this.#unfinished.get(scope) ?? []
    this.#unfinished.set(scope, jobs)
    jobs.push(job)
    if (event.type !== 'SYNCED') {
      await dawdle(world, world.random.pick(['uneven', world.plan.pace]))
      if (this.#life.stopped) return
      world.note?.(`ack of ${event.object.metadata.resourceVersion}`)
    }
    job.finished = true
    while (jobs[0]?.finished) jobs.shift()
    this.subject.ack(event)
  }

  #saveAcknowledged() {
    const records = new Map(this.view.records)
    const scopes = [...this.#unfinished.values()]
    for (const job of scopes.flat().reverse()) job.undo(records)
    const { listedInitially = this.#listedInitially } = scopes.flat()[0] ?? {}
    this.#world.count('checkpoint: of what was acknowledged')
    this.#life.save({ json: JSON.stringify(this.subject.checkpoint()), records, listedInitially })
  }

  #checkInitial(event) {
    const { plan, fail } = this.#world
    // With several namespaces, each has a first list of its own.
    if (isMerged(plan.options)) return
    const initial = event.type === 'SYNCED' ? event.cause === 'initial' : event.initial
    if (initial === this.#listedInitially) fail('sync', `${event.type} is ${initial ? '' : 'not '}marked as initial`)
  }
}
