import { PlannedMistake } from '../checks/auditor.js'
import { View } from '../checks/view.js'
import { dawdle } from './pace.js'

const tierOf = object => object.metadata.labels?.tier

/** An informer with one prompt subscriber, and others that are slow, late, throwing or gone before the end. */
export class InformerConsumer {
  views = []
  /** How many calls of `next()` have not settled. */
  waiting = 0

  #world
  #life
  #startedAt
  #subscriptions = 0

  constructor(world, life, client, options) {
    this.#world = world
    this.#life = life
    this.#startedAt = world.timeline.now
    const { packed } = world.plan
    const indexes = { tier: packed ? 'metadata.labels.tier' : tierOf }
    this.subject = client.informer(world.plan.resource, { ...options, indexes, packed })
    this.view = this.#newView('the prompt handler', false)
    this.subject.on('*', event => {
      if (life.admits(event, true)) this.view.apply(event)
      life.reached('event')
    })
  }

  consume() {
    if (this.#world.random.chance(0.5)) this.poke()
    return this.#loop()
  }

  leave() {
    return this.subject[Symbol.asyncDispose]()
  }

  poke() {
    const { plan, random, timeline, count } = this.#world
    if (this.#life.stopped || ++this.#subscriptions > 2) return
    if (this.view.synced) count('informer: late subscriber')
    const view = this.#newView(`handler ${this.#subscriptions}`, true)
    let left = false
    const unsubscribe = this.subject.on('*', event => {
      if (left) this.#world.fail('stop', 'A handler was called after it had unsubscribed')
      if (this.#life.admits(event, true)) view.apply(event)
      this.#life.reached('event')
      if (random.chance(0.02)) throw new PlannedMistake()
      const pause = dawdle(this.#world, plan.pace)
      return random.chance(0.02) ? pause?.then(() => Promise.reject(new PlannedMistake())) : pause
    })
    if (random.chance(0.7)) return
    timeline.after(random.spread(1, 30_000), () => {
      left = true
      unsubscribe()
      this.views.splice(this.views.indexOf(view), 1)
    })
  }

  checkReads() {
    if (!this.view.synced) return
    const { fail } = this.#world
    const records = [...this.view.records.values()]
    const agree = (what, objects, expected) => {
      const versions = new Set(objects.map(object => object.metadata.resourceVersion))
      if (objects.length === expected.length && expected.every(record => versions.has(record.version))) return
      fail('reads', `${what} disagrees with the events delivered`)
    }
    agree('list()', this.subject.list(), records)
    const web = records.filter(record => record.tier === 'web')
    agree('byIndex()', this.subject.byIndex('tier', 'web'), web)
  }

  async #loop() {
    const view = this.#newView('the loop', true)
    const iterator = this.subject[Symbol.asyncIterator]()
    for (;;) {
      const askedAfterStop = this.#life.stopped
      this.waiting++
      const { done, value } = await iterator.next().finally(() => this.waiting--)
      if (done || !this.#life.admits(value, askedAfterStop)) return
      view.apply(value)
      await dawdle(this.#world, this.#world.plan.pace)
    }
  }

  #newView(name, merges) {
    const view = new View(this.#world, name, { startedAt: this.#startedAt, merges })
    this.views.push(view)
    return view
  }
}
