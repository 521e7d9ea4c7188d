import { type Clock, systemClock } from '../api/clock.js'
import { abortedError, closedError, invalidOption, messageOf, VigilError } from '../api/errors.js'
import { type KubeObject, keyOf, type ObjectMeta, splitKey } from '../api/objects.js'
import { aString, aText, checkOptions } from '../api/options.js'
import { markPartial, type PartialMark } from '../api/partial.js'
import { onAbort } from '../api/signals.js'
import type { Transport } from '../api/transport.js'
import { checkCovered } from '../source/coverage.js'
import { type Path, valuesAt } from '../source/field-paths.js'
import { parsedBy } from '../source/fields.js'
import { sameContent } from '../watch/events/content-hash.js'
import { checkListener } from '../watch/options.js'
import { openWatch } from '../watch/open.js'
import { Reporter } from '../watch/status/reporter.js'
import { isKnownNamespaced, parseResource, type Resource } from '../resource/reference.js'
import type { Owner, SyncedEvent, Watch, WatchEvent, WatchStatus } from '../watch/types.js'
import { selectionOf } from '../wire/projection.js'
import { Backlog, type IsSame, sameState } from './backlog.js'
import { type Arrived, type Form, frozenForm, openForm, transformedForm } from './forms.js'
import { NameLookup } from './name-lookup.js'
import { checkInformerOptions, checkKept, isPath, type Options } from './options.js'
import { packedForm } from './packed/form.js'
import { packingParser } from './packed/parser.js'
import { SeenWrites } from './seen.js'
import { compileSelector } from './selector.js'
import { labelSharer, SharingDecoder } from './sharing/decoder.js'
import type { PartTable } from './sharing/table.js'
import { Store } from './store.js'
import { HandlerSubscriber, LoopSubscriber, type Subscriber } from './subscribers.js'
import type { Indexer, IndexValue, Informer, InformerEvent, InformerQuery, Written } from './types.js'
import { Withheld } from './withheld.js'

const eventTypes = ['ADDED', 'MODIFIED', 'DELETED', 'SYNCED', '*']
const transformed: PartialMark = /* @__PURE__ */ Object.freeze({ by: 'transform' })

const isIndexValue = (value: unknown): boolean => ['string', 'number', 'boolean'].includes(typeof value)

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
  /** Undefined unless they are fixed. */
  readonly #namespaces: string[] | undefined
  readonly #subscribers = new Set<Subscriber>()
  readonly #seen: SeenWrites
  readonly #withheld: Withheld | undefined
  readonly #ended = new AbortController()
  #isNamespaced: boolean
  #resolveSynced!: () => void
  #rejectSynced!: (error: Error) => void
  #hasSynced = false
  #end: { error?: VigilError } | undefined

  constructor(transport: Transport, resource: Resource, options: Options, owner: Owner, parts: PartTable) {
    checkInformerOptions(options)
    const { transform, indexes = {}, packed, skipUnchanged = false, ...watchOptions } = options
    const { fields, machine, omitManagedFields } = options
    const indexers = Object.values(indexes)
    const paths = indexers.filter(isPath)
    const ref = parseResource(resource)
    const mayChange = Boolean(transform ?? machine)
    const decoder = packed ? undefined : new SharingDecoder(parts, ref.label, mayChange ? 'strings' : 'parts')
    this.#watch = openWatch(transport, resource, watchOptions, {
      ...owner,
      // A subclass must be shown whole objects.
      ...(packed &&
        !machine && {
          as: parsedBy(packingParser(['metadata.labels', ...paths], fields, omitManagedFields), !!fields),
        }),
      decode: decoder && ((json, isFrame) => decoder.decode(json, isFrame)),
      onLocated: ({ namespaced }) => (this.#isNamespaced = namespaced ?? this.#isNamespaced),
      differs: object => this.#differs(object),
    })
    const clock = (this.#clock = options.clock ?? systemClock)
    this.#reporter = new Reporter(options.onError, transport.host, clock, () => this.status.phase)
    this.#store = new Store(Object.entries(indexes).map(([name, indexer]) => [name, this.#filerOf(name, indexer)]))
    const { read } = (this.#form = (
      packed
        ? packedForm(paths.length < indexers.length, labelSharer(parts, ref.label), omitManagedFields)
        : transform
          ? transformedForm(object => this.#transformed(transform, object), labelSharer(parts, ref.label))
          : mayChange
            ? openForm
            : frozenForm
    ) as Form)
    this.#withheld = transform && new Withheld()
    this.#fields = fields && [...fields]
    this.#skipsUnchanged = skipUnchanged
    this.#isSame =
      skipUnchanged && !transform
        ? (first, second) => sameContent(read(first) as KubeObject, read(second) as KubeObject)
        : (first, second) => sameState(first, second, read)
    const namespaces = options.namespace ?? ref.namespace
    this.#namespaces = namespaces === undefined ? undefined : [...new Set([namespaces].flat())]
    this.synced = new Promise((resolve, reject) => {
      this.#resolveSynced = resolve
      this.#rejectSynced = reject
    })
    this.synced.catch(() => {})
    const lookup = new NameLookup(transport, ref, watchOptions, clock)
    this.#seen = new SeenWrites({ watch: this.#watch, store: this.#store, synced: this.synced, clock, lookup })
    this.#isNamespaced = isKnownNamespaced(ref) || namespaces !== undefined
    // The watch obeys these too, but says so a moment later, and a backlog would be delivered meanwhile.
    const finish = (): void => this.#finish()
    const subscriptions = [onAbort(options.signal, finish), onAbort(owner.closing, finish), parts.join(clock)]
    void this.#follow().finally(() => subscriptions.forEach(unsubscribe => unsubscribe()))
  }

  get(name: string, namespace = this.#onlyNamespace): unknown {
    const held = this.#find(name, namespace)
    return held === undefined ? undefined : this.#form.read(held)
  }

  async seen(written: Written, options?: { signal?: AbortSignal }): Promise<void> {
    await this.#seen.wait(written, options)
    const { name, namespace = this.#onlyNamespace } = (written as KubeObject).metadata ?? (written as ObjectMeta)
    const key = keyOf(name!, this.#isNamespaced ? namespace : undefined)
    if (!this.#withheld?.has(key)) return
    await this.#withheld.released(key, [options?.signal, this.#ended.signal])
    if (options?.signal?.aborted) throw abortedError(options.signal)
    this.#ended.signal.throwIfAborted()
  }

  list(query: InformerQuery = {}): unknown[] {
    checkOptions('informer.list()', query, { namespace: aText, labelSelector: aString })
    const fields = this.#fields
    const checkLabel = fields && ((key: string) => checkKept(fields, ['metadata', 'labels', key], 'The label selector'))
    const matches = query.labelSelector ? compileSelector(query.labelSelector, checkLabel) : undefined
    const store = this.#syncedStore()
    // A namespace means nothing to a cluster-scoped object.
    const namespace = this.#isNamespaced ? query.namespace : undefined
    if (namespace) checkCovered('informer.list()', namespace, this.#namespaces)
    const { labelsOf, read } = this.#form
    return store.list(namespace, matches && ((held, name, scope) => matches(labelsOf(held, name, scope)))).map(read)
  }

  byIndex(index: string, value: IndexValue): unknown[] {
    return this.#syncedStore()
      .byIndex(index, isIndexValue(value) ? String(value) : (value as string))
      .map(this.#form.read)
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
    return this.#completed(this.#watch.status)
  }

  onStatus(listener: (status: WatchStatus) => void): () => void {
    checkListener(listener)
    const unsubscribes = [
      this.#watch.onStatus(status => listener(this.#completed(status))),
      this.#withheld?.onChange(() => this.#reporter.attempt('onStatus listener', () => listener(this.status))),
    ]
    return () => unsubscribes.forEach(unsubscribe => unsubscribe?.())
  }

  covers(namespace: string | undefined): boolean {
    return !this.#isNamespaced || !namespace || !this.#namespaces || this.#namespaces.includes(namespace)
  }

  versionIn(namespace?: string): string | null {
    return this.#watch.versionIn(namespace)
  }

  statusIn(namespace: string): WatchStatus | undefined {
    return this.#watch.statusIn(namespace)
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

  get #onlyNamespace(): string | undefined {
    return this.#namespaces?.length === 1 ? this.#namespaces[0] : undefined
  }

  #completed(status: WatchStatus): WatchStatus {
    const backlog = { events: 0, oldestMs: 0 }
    for (const subscriber of this.#subscribers) {
      backlog.events = Math.max(backlog.events, subscriber.backlog.size)
      backlog.oldestMs = Math.max(backlog.oldestMs, subscriber.backlog.oldestMs)
    }
    return Object.freeze({ ...(this.#withheld?.shownIn(status) ?? status), backlog: Object.freeze(backlog) })
  }

  #find(name: string, namespace: string | undefined): unknown {
    const store = this.#syncedStore()
    // A namespace means nothing to a cluster-scoped object.
    const held = store.get(name, namespace) ?? store.get(name)
    if (held !== undefined || typeof name !== 'string') return held
    const key = splitKey(name)
    if (this.#isNamespaced) checkCovered('informer.get()', key.namespace ?? namespace, this.#namespaces)
    return key.namespace ? store.get(key.name, key.namespace) : undefined
  }

  #differs(object: Arrived): boolean {
    const { name, namespace } = object.metadata
    const held = this.#store.get(name, namespace)
    return held === undefined || this.#withheld?.has(keyOf(name, namespace)) || !this.#form.isSame(held, object)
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
    const wasWithheld = this.#withheld?.isEmpty === false && this.#withheld.has(keyOf(name, namespace))
    // Subscribers have never heard of an object that has been withheld from its start.
    const isUnknown = wasWithheld && held === undefined
    let isNews = this.#subscribers.size > 0
    let previous, object
    if (event.type === 'DELETED') {
      // A subclass may have held back the object's earlier events.
      const last = isUnknown || (event.inferred && held !== undefined) ? undefined : (event.object as Arrived)
      object = form.release(held, last, metadata)
      this.#store.delete(name, namespace)
    } else {
      if (isNews && held !== undefined) {
        isNews = !(this.#skipsUnchanged && form.isSame(held, event.object))
        if (isNews) previous = form.lasting(held)
      }
      object = form.hold(event.object, held)
      if (object === undefined) {
        return this.#withheld!.add(keyOf(name, namespace), this.#watch.status.staleSince ?? this.#clock.wallTime())
      }
      this.#store.set(name, namespace, object, form.indexed(event.object, object))
    }
    if (wasWithheld) this.#withheld!.delete(keyOf(name, namespace))

    if (!isNews || object === undefined) return
    const key = keyOf(name, namespace)
    const shared = isUnknown
      ? { type: 'ADDED' as const, object, initial: !this.#hasSynced }
      : event.type === 'MODIFIED'
        ? { type: event.type, object, previous }
        : { ...event, object }
    for (const subscriber of this.#subscribers) subscriber.backlog.add(key, shared)
  }

  #transformed(transform: (object: Arrived) => unknown, object: Arrived): unknown {
    const { kind, metadata } = object
    const { name, namespace } = metadata
    try {
      const result = transform(object)
      if (result != null && !(result instanceof Promise)) return markPartial(result, transformed)
      result?.catch(() => {})
      throw new TypeError('it must synchronously return the value to store.')
    } catch (thrown) {
      // What was thrown may quote what it choked on.
      const said = kind === 'Secret' ? 'see its cause.' : messageOf(thrown)
      const what = `${keyOf(name, namespace)} is withheld until it can be stored`
      this.#reporter.callbackFailed('transform', thrown, `${said} (${what})`)
      return undefined
    }
  }

  #filerOf(name: string, indexer: Indexer<unknown> | Path): (object: unknown) => readonly string[] {
    if (typeof indexer !== 'function') {
      const selection = selectionOf([indexer])
      return object => valuesAt(object, selection)
    }
    return object => {
      try {
        const answer = [indexer(object) ?? []].flat()
        if (answer.every(isIndexValue)) return answer.map(String)
        throw new TypeError('it must return a string, a number, a boolean, a list of them or nothing.')
      } catch (thrown) {
        const said = (object as KubeObject).kind === 'Secret' ? 'see its cause.' : undefined
        this.#reporter.callbackFailed(`index "${name}"`, thrown, said)
        return []
      }
    }
  }

  #finish(error?: VigilError): void {
    if (this.#end) return
    this.#end = { error }
    this.#ended.abort(error ?? closedError('informer'))
    this.#rejectSynced(error ?? closedError('informer'))
    this.#seen.end(error ?? closedError('informer'))
    for (const subscriber of this.#subscribers) subscriber.end(error)
    this.#subscribers.clear()
  }
}
