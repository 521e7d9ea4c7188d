import { type Clock, systemClock } from '../api/clock.js'
import { closedError, invalidOption, VigilError } from '../api/errors.js'
import { type KubeObject, keyOf, splitKey } from '../api/objects.js'
import { aString, aText, checkOptions } from '../api/options.js'
import { onAbort } from '../api/signals.js'
import type { Transport } from '../api/transport.js'
import { keysOf, type Path, valuesAt } from '../source/field-paths.js'
import { parsedBy } from '../source/fields.js'
import { sameContent } from '../watch/events/content-hash.js'
import { checkListener } from '../watch/options.js'
import { openWatch } from '../watch/open.js'
import { Reporter } from '../watch/status/reporter.js'
import { isKnownNamespaced, parseResource, type Resource } from '../resource/reference.js'
import type { Owner, SyncedEvent, Watch, WatchEvent, WatchStatus } from '../watch/types.js'
import { Backlog, type IsSame, sameState } from './backlog.js'
import { type Arrived, type Form, plainForm } from './forms.js'
import { NameLookup } from './name-lookup.js'
import { checkInformerOptions, checkKept, isPath, type Options } from './options.js'
import { packedForm } from './packed/form.js'
import { packingParser } from './packed/parser.js'
import { SeenWrites } from './seen.js'
import { compileSelector } from './selector.js'
import { Store } from './store.js'
import { HandlerSubscriber, LoopSubscriber, type Subscriber } from './subscribers.js'
import type { Indexer, Informer, InformerEvent, InformerQuery, Written } from './types.js'

const eventTypes = ['ADDED', 'MODIFIED', 'DELETED', 'SYNCED', '*']

/** One watch, folded into a cache and fanned out to subscribers. */
export class SharedInformer implements Informer<unknown> {
  readonly synced: Promise<void>

  readonly #watch: Watch
  readonly #store: Store<unknown>
  readonly #form: Form
  readonly #reporter: Reporter
  readonly #fields: Options['fields']
  readonly #skipsUnchanged: boolean
  readonly #isSame: IsSame
  readonly #clock: Clock
  readonly #namespace: string | undefined
  readonly #subscribers = new Set<Subscriber>()
  readonly #seen: SeenWrites
  #warn: ((error: VigilError) => void) | undefined
  #isNamespaced: boolean
  #resolveSynced!: () => void
  #rejectSynced!: (error: Error) => void
  #hasSynced = false
  #end: { error?: VigilError } | undefined

  constructor(transport: Transport, resource: Resource, options: Options, owner: Owner) {
    checkInformerOptions(options)
    const { transform, indexes = {}, packed, skipUnchanged = false, ...watchOptions } = options
    const { fields, machine, omitManagedFields } = options
    const indexers = Object.values(indexes)
    const paths = indexers.filter(isPath)
    this.#watch = openWatch(transport, resource, watchOptions, {
      ...owner,
      // A subclass must be shown whole objects.
      ...(packed &&
        !machine && { as: parsedBy(packingParser(['metadata.labels', ...paths], fields, omitManagedFields)) }),
      differs: object => this.#differs(object),
    })
    const clock = (this.#clock = options.clock ?? systemClock)
    this.#reporter = new Reporter(options.onError, transport.host, clock, () => this.status.phase)
    this.#store = new Store(Object.entries(indexes).map(([name, indexer]) => [name, this.#filerOf(name, indexer)]))
    const { read } = (this.#form = (
      packed
        ? packedForm(paths.length < indexers.length, omitManagedFields)
        : plainForm(transform && (object => this.#transformed(transform, object)), !!fields)
    ) as Form)
    this.#fields = fields && [...fields]
    this.#skipsUnchanged = skipUnchanged
    this.#isSame =
      skipUnchanged && !transform
        ? (first, second) => sameContent(read(first) as KubeObject, read(second) as KubeObject)
        : (first, second) => sameState(first, second, read)
    const namespaces = new Set([options.namespace ?? parseResource(resource).namespace].flat())
    if (namespaces.size === 1) [this.#namespace] = namespaces
    this.synced = new Promise((resolve, reject) => {
      this.#resolveSynced = resolve
      this.#rejectSynced = reject
    })
    this.synced.catch(() => {})
    const ref = parseResource(resource)
    const lookup = new NameLookup(transport, ref, watchOptions, clock)
    this.#seen = new SeenWrites({ watch: this.#watch, store: this.#store, synced: this.synced, clock, lookup })
    this.#isNamespaced = isKnownNamespaced(ref)
    this.#warn = error => (transport.host ? transport.host.warn(error) : console.warn(error.message))
    // The watch obeys these too, but says so a moment later, and a backlog would be delivered meanwhile.
    const subscriptions = [options.signal, owner.closing].map(signal => onAbort(signal, () => this.#finish()))
    void this.#follow().finally(() => subscriptions.forEach(unsubscribe => unsubscribe()))
  }

  get(name: string, namespace = this.#namespace): unknown {
    const held = this.#find(name, namespace)
    return held === undefined ? undefined : this.#form.read(held)
  }

  seen(written: Written, options?: { signal?: AbortSignal }): Promise<void> {
    return this.#seen.wait(written, options)
  }

  list(query: InformerQuery = {}): unknown[] {
    checkOptions('informer.list()', query, { namespace: aText, labelSelector: aString })
    const fields = this.#fields
    const checkLabel = fields && ((key: string) => checkKept(fields, ['metadata', 'labels', key], 'The label selector'))
    const matches = query.labelSelector ? compileSelector(query.labelSelector, checkLabel) : undefined
    return this.#syncedStore().list(query.namespace, matches).map(this.#form.read)
  }

  byIndex(index: string, value: string): unknown[] {
    return this.#syncedStore().byIndex(index, value).map(this.#form.read)
  }

  on(type: string, handler: (event: never) => unknown): () => void {
    if (!eventTypes.includes(type) || typeof handler !== 'function') {
      throw invalidOption(`informer.on() takes one of ${eventTypes.join(', ')}, then a function.`)
    }
    const subscriber = new HandlerSubscriber(
      new Backlog(this.#clock, this.#isSame),
      event => (type === '*' || event.type === type ? handler(this.#form.delivered(event) as never) : undefined),
      thrown => this.#reporter.callbackFailed(`"${type}" handler`, thrown),
    )
    // Not before `on` has returned: the handler may want to unsubscribe.
    queueMicrotask(() => subscriber.wake())
    return this.#subscribe(subscriber)
  }

  [Symbol.asyncIterator](): AsyncIterableIterator<InformerEvent<unknown>> {
    const subscriber = new LoopSubscriber(new Backlog(this.#clock, this.#isSame), this.#form.delivered)
    return subscriber.iterator(this.#subscribe(subscriber))
  }

  get status(): WatchStatus {
    return this.#withBacklog(this.#watch.status)
  }

  onStatus(listener: (status: WatchStatus) => void): () => void {
    checkListener(listener)
    return this.#watch.onStatus(status => listener(this.#withBacklog(status)))
  }

  versionIn(namespace?: string): string | null {
    return this.#watch.versionIn(namespace)
  }

  relist(): void {
    this.#watch.relist()
  }

  close(): Promise<void> {
    this.#finish()
    return this.#watch.close()
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }

  #withBacklog(status: WatchStatus): WatchStatus {
    const backlog = { events: 0, oldestMs: 0 }
    for (const subscriber of this.#subscribers) {
      backlog.events = Math.max(backlog.events, subscriber.backlog.size)
      backlog.oldestMs = Math.max(backlog.oldestMs, subscriber.backlog.oldestMs)
    }
    return Object.freeze({ ...status, backlog: Object.freeze(backlog) })
  }

  #find(name: string, namespace: string | undefined): unknown {
    const store = this.#syncedStore()
    // A namespace means nothing to a cluster-scoped object.
    const held = store.get(name, namespace) ?? store.get(name)
    if (held !== undefined || typeof name !== 'string') return held
    const key = splitKey(name)
    if (key.namespace) return store.get(key.name, key.namespace)
    if (!namespace && this.#isNamespaced) {
      this.#warn?.(invalidOption('informer.get() finds nothing without a namespace. Pass one, or "namespace/name".'))
      this.#warn = undefined
    }
    return undefined
  }

  #differs(object: Arrived): boolean {
    const held = this.#store.get(object.metadata.name, object.metadata.namespace)
    return held === undefined || !this.#form.isSame(held, object)
  }

  #syncedStore(): Store<unknown> {
    if (this.#hasSynced) return this.#store
    const message = this.#end
      ? `The informer stopped before its cache was complete. ${(this.#end.error ?? closedError('informer')).message}`
      : 'The cache is not complete yet. Await informer.synced before reading it.'
    throw new VigilError('VIGIL_NOT_SYNCED', message, { phase: this.status.phase, cause: this.#end?.error })
  }

  #subscribe(subscriber: Subscriber): () => void {
    if (this.#end) {
      subscriber.end(this.#end.error)
    } else {
      for (const [key, object] of this.#store.entries())
        subscriber.backlog.add(key, { type: 'ADDED', object, initial: true })
      if (this.#hasSynced) subscriber.backlog.addSync({ type: 'SYNCED', cause: 'initial' })
      this.#subscribers.add(subscriber)
    }
    return () => {
      this.#subscribers.delete(subscriber)
      subscriber.end()
    }
  }

  async #follow(): Promise<void> {
    try {
      for (let result; !(result = await this.#watch.next()).done && !this.#end;) {
        if (result.value.type === 'SYNCED') this.#sync(result.value)
        else this.#fold(result.value)
        for (const subscriber of this.#subscribers) subscriber.wake()
      }
      this.#finish()
    } catch (error) {
      this.#reporter.warnIfUnheard(error as VigilError)
      this.#finish(error as VigilError)
    }
  }

  #sync(event: SyncedEvent): void {
    this.#hasSynced = true
    this.#resolveSynced()
    this.#seen.listed(event.namespace)
    for (const subscriber of this.#subscribers) subscriber.backlog.addSync(event)
  }

  #fold(event: Exclude<WatchEvent, SyncedEvent>): void {
    const form = this.#form
    const { metadata } = event.object
    const { name, namespace } = metadata
    const held = this.#store.get(name, namespace)
    this.#isNamespaced = !!namespace
    this.#seen.folded(metadata, event.type === 'DELETED')
    let isNews = this.#subscribers.size > 0
    let previous, object
    if (event.type === 'DELETED') {
      // A subclass may have held back the object's earlier events.
      object = form.release(
        held,
        event.inferred && held !== undefined ? undefined : (event.object as Arrived),
        metadata,
      )
      this.#store.delete(name, namespace)
    } else {
      if (isNews && held !== undefined) {
        isNews = !(this.#skipsUnchanged && form.isSame(held, event.object))
        if (isNews) previous = form.lasting(held)
      }
      object = form.hold(event.object, held)
      this.#store.set(name, namespace, object, form.indexed(event.object, object))
    }

    if (!isNews) return
    const key = keyOf(name, namespace)
    const shared = event.type === 'MODIFIED' ? { type: event.type, object, previous } : { ...event, object }
    for (const subscriber of this.#subscribers) subscriber.backlog.add(key, shared)
  }

  #transformed(transform: (object: Arrived) => unknown, object: Arrived): unknown {
    const stored = this.#reporter.attempt('transform', () => {
      const result = transform(object)
      if (result != null && !(result instanceof Promise)) return result
      result?.catch(() => {})
      throw new TypeError('it must synchronously return the value to store.')
    })
    return stored ?? object
  }

  #filerOf(name: string, indexer: Indexer<unknown> | Path): (object: unknown) => readonly string[] {
    if (typeof indexer !== 'function') {
      const keys = [...keysOf(indexer)]
      return object => valuesAt(object, keys)
    }
    return object =>
      this.#reporter.attempt(`index "${name}"`, () => {
        const answer = [indexer(object) ?? []].flat()
        if (answer.every(aString[1])) return answer
        throw new TypeError('it must return a string, a list of strings or nothing.')
      }) ?? []
  }

  #finish(error?: VigilError): void {
    if (this.#end) return
    this.#end = { error }
    this.#rejectSynced(error ?? closedError('informer'))
    this.#seen.end(error ?? closedError('informer'))
    for (const subscriber of this.#subscribers) subscriber.end(error)
    this.#subscribers.clear()
  }
}
