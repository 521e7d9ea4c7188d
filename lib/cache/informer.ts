import { type Clock, systemClock } from '../api/clock.js'
import { closedError, invalidOption, VigilError } from '../api/errors.js'
import { type AnyObject, type Delivered, isRecord, keyOf, splitKey } from '../api/objects.js'
import { aFunction, aString, aText, checkOptions, type Rule } from '../api/options.js'
import { onAbort } from '../api/signals.js'
import type { Transport } from '../api/transport.js'
import { contentHash } from '../watch/events/content-hash.js'
import { checkListener } from '../watch/options.js'
import { openWatch, watchRules } from '../watch/open.js'
import { Reporter } from '../watch/status/reporter.js'
import { isKnownNamespaced, parseResource, type Resource } from '../resource/reference.js'
import type { Owner, SyncedEvent, Watch, WatchEvent, WatchStatus } from '../watch/types.js'
import { NameLookup } from './name-lookup.js'
import { SeenWrites } from './seen.js'
import { Store } from './store.js'
import { StringPool } from './string-pool.js'
import { HandlerSubscriber, LoopSubscriber, type Subscriber } from './subscribers.js'
import type { Indexer, Informer, InformerEvent, InformerOptions, InformerQuery, Written } from './types.js'

type Options = InformerOptions<AnyObject, unknown>

const eventTypes = ['ADDED', 'MODIFIED', 'DELETED', 'SYNCED', '*']

function informerRules(): Record<string, Rule> {
  const { resumeFrom, ack, ackWindow, ...rules } = watchRules
  const indexes: Rule = ['an object of functions', value => isRecord(value) && Object.values(value).every(aFunction[1])]
  return { ...rules, transform: aFunction, indexes }
}

/** One watch, folded into a cache and fanned out to subscribers. */
export class SharedInformer implements Informer<unknown> {
  readonly synced: Promise<void>

  readonly #watch: Watch
  readonly #store: Store<unknown>
  readonly #strings = new StringPool(() => this.#store.size)
  readonly #reporter: Reporter
  readonly #transform: Options['transform']
  readonly #clock: Clock
  /** What a transform has been given, since what it stores may no longer show that. */
  readonly #hashes = new Map<string, number>()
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
    checkOptions('an informer', options, informerRules())
    const { transform, indexes = {}, ...watchOptions } = options
    this.#watch = openWatch(transport, resource, watchOptions, { ...owner, differs: object => this.#differs(object) })
    const clock = (this.#clock = options.clock ?? systemClock)
    this.#reporter = new Reporter(options.onError, transport.host, clock, () => this.status.phase)
    this.#store = new Store(
      Object.entries(indexes).map(([name, indexer]) => [name, object => this.#file(name, indexer, object)]),
    )
    this.#transform = transform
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
    const store = this.#syncedStore()
    // A namespace means nothing to a cluster-scoped object.
    const object = store.get(name, namespace) ?? store.get(name)
    if (object !== undefined || typeof name !== 'string') return object
    const key = splitKey(name)
    if (key.namespace) return store.get(key.name, key.namespace)
    if (!namespace && this.#isNamespaced) {
      this.#warn?.(invalidOption('informer.get() finds nothing without a namespace. Pass one, or "namespace/name".'))
      this.#warn = undefined
    }
    return undefined
  }

  seen(written: Written, options?: { signal?: AbortSignal }): Promise<void> {
    return this.#seen.wait(written, options)
  }

  list(query: InformerQuery = {}): unknown[] {
    checkOptions('informer.list()', query, { namespace: aText, labelSelector: aString })
    return this.#syncedStore().list(query)
  }

  byIndex(index: string, value: string): unknown[] {
    return this.#syncedStore().byIndex(index, value)
  }

  on(type: string, handler: (event: never) => unknown): () => void {
    if (!eventTypes.includes(type) || typeof handler !== 'function') {
      throw invalidOption(`informer.on() takes one of ${eventTypes.join(', ')}, then a function.`)
    }
    const subscriber = new HandlerSubscriber(
      this.#clock,
      event => (type === '*' || event.type === type ? handler(event as never) : undefined),
      thrown => this.#reporter.callbackFailed(`"${type}" handler`, thrown),
    )
    // Not before `on` has returned: the handler may want to unsubscribe.
    queueMicrotask(() => subscriber.wake())
    return this.#subscribe(subscriber)
  }

  [Symbol.asyncIterator](): AsyncIterableIterator<InformerEvent<unknown>> {
    const subscriber = new LoopSubscriber(this.#clock)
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

  #differs(object: Delivered<AnyObject>): boolean {
    const { name, namespace } = object.metadata
    const known = this.#transform
      ? this.#hashes.get(keyOf(name, namespace))
      : contentHash(this.#store.get(name, namespace) ?? {})
    return known !== contentHash(object)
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
    const { name, namespace } = event.object.metadata
    const previous = this.#store.get(name, namespace)
    this.#isNamespaced = !!namespace
    this.#seen.folded(event.object.metadata, event.type === 'DELETED')
    if (this.#transform && event.type === 'DELETED') this.#hashes.delete(keyOf(name, namespace))
    else if (this.#transform) this.#hashes.set(keyOf(name, namespace), contentHash(event.object))
    if (event.type !== 'DELETED') this.#strings.share(event.object)
    const object = event.type === 'DELETED' && event.inferred ? previous : this.#transformed(event.object)
    if (event.type === 'DELETED') this.#store.delete(name, namespace)
    else this.#store.set(name, namespace, object)

    if (this.#subscribers.size === 0) return
    const key = keyOf(name, namespace)
    const shared = event.type === 'MODIFIED' ? { type: event.type, object, previous } : { ...event, object }
    for (const subscriber of this.#subscribers) subscriber.backlog.add(key, shared)
  }

  #transformed(object: Delivered<AnyObject>): unknown {
    const transform = this.#transform
    if (!transform) return object
    const stored = this.#reporter.attempt('transform', () => {
      const result = transform(object)
      if (result != null && !(result instanceof Promise)) return result
      result?.catch(() => {})
      throw new TypeError('it must synchronously return the value to store.')
    })
    return stored ?? object
  }

  #file(name: string, indexer: Indexer<unknown>, object: unknown): readonly string[] {
    const values = this.#reporter.attempt(`index "${name}"`, () => {
      const answer = [indexer(object) ?? []].flat()
      if (answer.every(aString[1])) return answer
      throw new TypeError('it must return a string, a list of strings or nothing.')
    })
    return values ?? []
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
