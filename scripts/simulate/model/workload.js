import { namespaces } from '../plan.js'

const asciiNotes = ['', 'plain', '"},{"type":"DELETED"', 'back\\slash\\', 'line\nbreak', '"managedFields":[', ']}']
const allNotes = [...asciiNotes, 'naïve', '日本語', '🚀']

/** Creates, changes, deletes and recreates objects, and moves them in and out of the selectors. */
export class Workload {
  #world
  #created = 0

  constructor(world) {
    this.#world = world
  }

  populate() {
    const { plan, random } = this.#world
    const share = random.pick([0, 0.5, 0.9, 0.9])
    if (plan.options.namespaceSelector) for (const name of namespaces) this.#label(name)
    for (let index = 0; index < plan.names; index++) {
      for (const namespace of namespaces) if (random.chance(share)) this.#create(namespace, `item-${index}`)
    }
  }

  burst({ writes, gapMs }) {
    const { plan, random, timeline, store } = this.#world
    if (timeline.now > plan.troubleMs) return
    const isDeletable = record => record.namespace || plan.namespacesChange
    if (random.chance(0.005)) [...store.objects.values()].filter(isDeletable).forEach(each => store.delete(each))
    else if (plan.namespacesChange && random.chance(0.15)) this.#label(random.pick(namespaces))
    else this.write()
    if (writes > 1) timeline.after(random.between(0, gapMs), () => this.burst({ writes: writes - 1, gapMs }))
  }

  write({ poisoned = false } = {}) {
    const { plan, random, server, store } = this.#world
    if (!server.servedVersion) return
    if (random.chance(0.3)) store.writeElsewhere(random.between(1, 5))
    const namespace = random.chance(0.4) ? namespaces[0] : random.pick(namespaces)
    const name = `item-${random.between(0, plan.names - 1)}`
    const record = store.objects.get(`${namespace}/${name}`)
    if (!record) return this.#create(namespace, name, poisoned)
    if (poisoned || random.chance(0.65)) return store.write({ ...record, ...this.#content(), poisoned })
    store.delete(record)
    if (random.chance(0.5)) this.#create(namespace, name)
  }

  /** One more change to an object that the program must see, if there is any. */
  touch(record) {
    if (record) this.#world.store.write({ ...record, note: 'last', poisoned: false })
  }

  /** A namespace is a record that is in none. */
  #label(name) {
    const { random, store, note } = this.#world
    const tier = random.chance(0.6) ? 'web' : 'db'
    note?.(`namespace ${name} gets tier=${tier}`)
    store.write({ name, uid: name, tier })
  }

  #create(namespace, name, poisoned) {
    // Some uids are the start of others, and the random part spreads them over the shards.
    const uid = `${this.#world.random.chance(0.3) ? 'u' : this.#world.random.between(0, 1e9)}-${++this.#created}`
    this.#world.store.write({ namespace, name, uid, poisoned, ...this.#content() })
  }

  #content() {
    const { plan, random } = this.#world
    return {
      tier: random.pick(['web', 'web', 'web', 'db', undefined]),
      phase: random.chance(0.8) ? 'Running' : 'Failed',
      note: random.pick(plan.wire.ascii ? asciiNotes : allNotes),
    }
  }
}
