import { objectOf } from '../model/documents.js'

/** Folds one consumer's events into a map, as a user would, and checks each against the server's history. */
export class View {
  /** The record behind each object that the events have left present. */
  records
  /** Whether this consumer has had a `SYNCED`. */
  synced = false

  #world
  #name
  #merges
  #startedAt
  #newest = new Map()

  /** With `merges`, steps may be left out, as they are for an informer's slow subscribers. */
  constructor(world, name, { startedAt, records, merges = false }) {
    this.#world = world
    this.#name = name
    this.#merges = merges
    this.#startedAt = startedAt
    this.records = new Map(records)
  }

  /** Returns a function that takes the event back out of a copy of `records`. */
  apply(event) {
    const world = this.#world
    world.note?.(`${this.#name} gets ${describe(event)}`)
    if (event.type === 'SYNCED') {
      this.#sync(event)
      return () => {}
    }
    const { namespace, name, resourceVersion } = event.object.metadata
    const key = `${namespace}/${name}`
    const known = this.records.get(key)
    const record = world.store.records.get(resourceVersion)
    const [check, complaint] = this.#faultIn(event, known, record?.key === key ? record : undefined) ?? []
    if (check) world.fail(check, `${this.#name} got ${describe(event)}, ${complaint}`)
    else this.#newest.set(key, record)
    world.count(event.inferred ? 'event: inferred DELETED' : `event: ${event.type}`)
    if (event.type === 'DELETED') this.records.delete(key)
    else this.records.set(key, record)
    return records => (known ? records.set(key, known) : records.delete(key))
  }

  #sync(event) {
    const { plan, truth, fail, count } = this.#world
    // After a checkpoint, it does not wait for namespaces that have joined since.
    const coversAll = !event.namespace && !(plan.options.namespaceSelector && this.#startedAt === 0)
    const lag = event.cause === 'initial' && coversAll && truth.lag(this.records)
    count(`event: SYNCED ${event.cause}`)
    // A resumed namespace may still be catching up when the others have listed.
    if (lag && lag.since < this.#startedAt) fail('sync', `${this.#name} got SYNCED with ${lag.key} out of date`)
    this.synced = true
  }

  #faultIn(event, known, record) {
    if (!record) return ['content', 'which the server never had']
    return this.#outOfOrder(event, known, record) ?? this.#untrue(event, known, record)
  }

  #outOfOrder({ type, object, previous }, known, record) {
    const newest = this.#newest.get(record.key)
    if (type === 'ADDED' && known) return ['order', 'but already had it']
    if (type !== 'ADDED' && !known) return ['order', 'but did not have it']
    if (known && known.uid !== object.metadata.uid) return ['order', `but had it with uid ${known.uid}`]
    // A plain watch delivers every object of the list after a restore.
    const mayRepeat = this.#world.plan.consumer === 'watch' && this.#world.mayLookRestored && record.listed
    if (type === 'MODIFIED' && known === record && !mayRepeat) return ['order', 'which repeats the version before it']
    if (previous && previous.metadata.resourceVersion !== known.version) return ['order', 'with the wrong previous']
    if (newest && record.serial < newest.serial && record.revision > this.#world.store.restoredTo) {
      return ['order', `after the later version ${newest.version}`]
    }
  }

  #untrue({ type, object, inferred }, known, record) {
    const { plan, truth } = this.#world
    if (type === 'DELETED' && !truth.hasLeftSince(known)) return ['false delete', 'but it never left']
    if (inferred && plan.consumer === 'watch') return record === known ? undefined : ['content', 'an unknown version']
    if (type !== 'DELETED' && !truth.selects(record)) return ['content', 'which is outside the selection']

    const isLive = !this.#merges && !inferred && (type === 'DELETED' || !record.listed)
    const stepBefore = truth.selects(record.previous) ? record.previous : undefined
    if (isLive && stepBefore !== known) return ['lost event', `but not the step before it, and there was no list`]

    const expected = objectOf(type === 'DELETED' && !inferred ? record.previous : record, {
      type: plan.server.custom ? { apiVersion: object.apiVersion, kind: 'Widget' } : { apiVersion: 'v1', kind: 'Pod' },
      version: record.version,
      managedFields: !plan.options.omitManagedFields,
    })
    if (!object.apiVersion || !isSameJson(object, expected)) return ['content', `which reads ${JSON.stringify(object)}`]
  }
}

function isSameJson(a, b) {
  if (typeof a !== 'object' || typeof b !== 'object' || !a || !b) return a === b
  const keys = Object.keys(a)
  return keys.length === Object.keys(b).length && keys.every(key => isSameJson(a[key], b[key]))
}

function describe({ type, object, cause, namespace, inferred }) {
  if (type === 'SYNCED') return `SYNCED (${[cause, namespace].filter(Boolean).join(' of ')})`
  const { metadata } = object
  return `${inferred ? 'inferred ' : ''}${type} ${metadata.namespace}/${metadata.name} uid ${metadata.uid} at ${metadata.resourceVersion}`
}
