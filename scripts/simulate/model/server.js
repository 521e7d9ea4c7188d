import { discoveryDocument } from './discovery.js'
import { badFrames, futureVersion, laggingCache, layouts, objectOf, statusOf } from './documents.js'
import { cacheWaitMs, Replica } from './replica.js'
import { selectionOf } from './selection.js'

const pageDeadlineMs = 60_000
const failedReadinessMs = 4000

/** The model API server: discovery, lists, watches and streaming lists of one resource. */
export class Server {
  /** Undefined while the CRD is gone. */
  servedVersion = 'v1'
  definitionChanged = false
  replicas

  #world
  #traits
  #encode
  #watches = new Map()

  constructor(world) {
    this.#world = world
    this.#traits = world.plan.server
    this.#encode = layouts[world.plan.wire.layout]
    this.replicas = Array.from({ length: this.#traits.replicas }, (_, index) => new Replica(world, `replica-${index}`))
    world.store.onRecord = () => this.replicas.forEach(replica => replica.follow())
  }

  get watches() {
    return [...this.#watches.keys()]
  }

  serve(exchange) {
    if (exchange.purpose === 'discovery') return this.#discover(exchange)
    if (exchange.path === '/readyz') return this.#readiness(exchange)
    const { purpose, query, replica } = exchange
    const ifServed = answer => outcome => {
      const isServed = exchange.isForNamespaces ? !exchange.namespace : exchange.apiVersion === this.servedVersion
      if (!isServed) this.refuse(exchange, statusOf(404))
      else if (exchange.writable) answer.call(this, exchange, outcome)
    }
    if (purpose === 'watch' || purpose === 'short watch') return ifServed(this.#watch)()
    if (purpose === 'check' && query.resourceVersion) return ifServed(this.#read)(true)
    if (purpose === 'check') return replica.whenCurrent(ifServed(this.#read))
    if (purpose === 'probe') {
      return this.#traits.readsFromCache
        ? ifServed(this.#probeCache)()
        : replica.whenStoreAnswers(ifServed(this.#probe))
    }
    if (query.continue) return replica.whenStoreAnswers(ifServed(this.#list))
    if (query.watch && !replica.hasStore) exchange.respond(200)
    replica.whenCurrent(ifServed(query.watch ? this.#streamList : this.#list))
  }

  /** Sends a replica's watches what its cache has gained. */
  feedWatches(replica) {
    for (const [exchange, watch] of this.#watches) if (exchange.replica === replica) this.#feed(exchange, watch)
  }

  /** As an HTTP status, or with `inStream` as an ERROR frame under a 200. */
  refuse(exchange, status, { inStream = false, retryAfterSeconds, text } = {}) {
    if (!exchange.writable) return
    const [future, lagging] = [status === futureVersion, status === laggingCache]
    this.#world.mayLookRestored ||= future || lagging
    exchange.refusal = { code: status.code, future, lagging, inStream, retryAfterSeconds }
    if (inStream) {
      const object = retryAfterSeconds ? { ...status, details: { retryAfterSeconds } } : status
      exchange.respond(200)
      exchange.write(this.#encode({ type: 'ERROR', object }))
    } else {
      exchange.respond(status.code, retryAfterSeconds ? { 'retry-after': String(retryAfterSeconds) } : {})
      exchange.write(text ?? this.#encode(status))
    }
    this.#world.note?.(`${exchange} is refused with ${status.code}${inStream ? ' in a frame' : ''}`)
    exchange.end()
  }

  expire(exchange) {
    const { random, count } = this.#world
    const inStream = Boolean(exchange.query.watch) && random.chance(0.6)
    count(exchange.query.continue ? 'server: continue token expired' : `server: 410 ${inStream ? 'frame' : 'status'}`)
    // The token on offer would give an inconsistent list.
    const metadata = exchange.query.continue && { continue: `${this.#world.store.revision} ~` }
    this.refuse(exchange, statusOf(410, { metadata, reason: random.pick(['Expired', 'Gone']) }), { inStream })
  }

  sendBadFrame(exchange, frame = this.#world.random.pick(badFrames)) {
    this.#world.note?.(`${exchange} gets the bad frame ${JSON.stringify(frame)}`)
    exchange.garbled = true
    exchange.write(frame)
  }

  #typeOf({ isForNamespaces }) {
    if (isForNamespaces) return { apiVersion: 'v1', kind: 'Namespace' }
    if (!this.#traits.custom) return { apiVersion: 'v1', kind: 'Pod' }
    return { apiVersion: `example.com/${this.servedVersion}`, kind: 'Widget' }
  }

  #answer(exchange, document) {
    exchange.respond(200)
    exchange.write(this.#encode(document))
    exchange.end()
  }

  #discover(exchange) {
    const aggregated = this.#traits.aggregatedDiscovery
    const document = discoveryDocument(exchange.path, { aggregated, widgetVersion: this.servedVersion })
    return document ? this.#answer(exchange, document) : this.refuse(exchange, statusOf(404))
  }

  /** It is blind to a cache that lags. */
  #readiness(exchange) {
    const { hasStore, isShuttingDown } = exchange.replica
    const answer = (status, text) => {
      exchange.respond(status)
      exchange.write(text)
      exchange.end()
    }
    if (!hasStore)
      this.#world.timeline.after(failedReadinessMs, () => answer(500, '[+]ping ok\n[-]etcd failed: reason withheld\n'))
    else if (isShuttingDown) answer(500, '[+]etcd ok\n[-]shutdown failed: reason withheld\n')
    else answer(200, 'ok')
  }

  #read(exchange, isCached) {
    const { store, note } = this.#world
    const resourceVersion = store.versionOf(isCached ? exchange.replica.revision : store.revision)
    note?.(`${exchange} reads ${resourceVersion}`)
    this.#answer(exchange, { kind: 'PartialObjectMetadataList', metadata: { resourceVersion }, items: [] })
  }

  #probeCache(exchange) {
    const { store, timeline } = this.#world
    const revision = store.revisionOf(exchange.query.resourceVersion)
    const lags = () => revision > exchange.replica.revision && revision <= store.revision
    if (!lags()) return this.#probe(exchange)
    timeline.after(cacheWaitMs, () => (lags() ? this.refuse(exchange, laggingCache) : this.#probe(exchange)))
  }

  #probe(exchange) {
    const { store, timeline } = this.#world
    const revision = store.revisionOf(exchange.query.resourceVersion)
    if (revision > store.revision) {
      // Older servers pass on etcd's refusal of an exact list as a bare 500.
      const isBare = exchange.query.resourceVersionMatch === 'Exact' && !this.#traits.explainsExactFuture
      if (isBare) return this.refuse(exchange, statusOf(500))
      return timeline.after(this.#traits.futureWaitMs, () => this.refuse(exchange, futureVersion))
    }
    if (revision < store.compacted) return this.refuse(exchange, statusOf(410))
    const found = [...store.objectsAt(revision).values()].filter(this.#selection(exchange)).slice(0, 1)
    const items = found.map(record => objectOf(record, {}))
    const metadata = { resourceVersion: exchange.query.resourceVersion }
    this.#answer(exchange, { kind: 'PartialObjectMetadataList', metadata, items })
  }

  #selection({ namespace, query, isForNamespaces }) {
    const hashRange = this.#traits.honoursShards && query.shardSelector?.match(/0x[0-9a-f]+/g).map(BigInt)
    const selectors = [query.labelSelector, query.fieldSelector]
    return selectionOf({ namespaces: namespace || isForNamespaces ? [namespace] : undefined, selectors, hashRange })
  }

  #list(exchange) {
    const { plan, random, store, timeline } = this.#world
    const { custom, ignoresLimit, emptyPages } = this.#traits
    const [at = store.revision, after = ''] = exchange.query.continue?.split(' ') ?? []
    const revision = Number(at)
    if (revision > store.revision) return this.refuse(exchange, futureVersion)
    if (revision < store.compacted) return this.expire(exchange)

    const selects = this.#selection(exchange)
    const rest = [...store.objectsAt(revision).values()].filter(record => record.key > after && selects(record))
    rest.sort((a, b) => (a.key < b.key ? -1 : 1))
    const empty = emptyPages && random.chance(0.3)
    const page = empty ? [] : ignoresLimit ? rest : rest.slice(0, exchange.query.limit)
    const more = empty || page.length < rest.length
    for (const record of page) record.listed = true

    const type = this.#typeOf(exchange)
    const { apiVersion, kind } = type
    const items = page.map(record => objectOf(record, { type: custom && type }))
    const metadata = {
      resourceVersion: store.versionOf(revision),
      continue: more ? `${revision} ${page.at(-1)?.key ?? after} ${exchange.id}` : random.pick(['', undefined]),
    }
    const body = { items: page.length === 0 && random.chance(0.5) ? null : items }
    const head = { kind: `${kind}List`, apiVersion, metadata }
    this.#world.note?.(
      `${exchange} gets ${page.length} items at ${metadata.resourceVersion}${more ? ', and more' : ''}`,
    )
    this.#answer(exchange, plan.wire.kindFirst ? { ...head, ...body } : { ...body, ...head })
    exchange.completesList = !more
    exchange.untilReleased(timeline.after(pageDeadlineMs, () => exchange.reset()))
  }

  #streamList(exchange, isCached) {
    const { random, store, count } = this.#world
    const { streamingLists } = this.#traits
    count(`server: streaming list ${streamingLists}`)
    if (streamingLists === 'refused') return this.refuse(exchange, statusOf(422), { inStream: exchange.hasHead })
    if (streamingLists === 'failing') return this.refuse(exchange, statusOf(500), { inStream: true })
    if (!isCached) return this.refuse(exchange, laggingCache, { inStream: true })
    const watch = this.#openWatch(exchange, exchange.replica.revision)
    const records = [...store.objectsAt(watch.from).values()].filter(watch.selects)
    for (const record of random.chance(0.5) ? records : records.reverse()) {
      record.listed = true
      exchange.write(this.#encode({ type: 'ADDED', object: objectOf(record, watch) }))
    }
    if (streamingLists === 'served')
      this.#sendBookmark(exchange, watch, watch.from, { 'k8s.io/initial-events-end': 'true' })
  }

  #watch(exchange) {
    const { store, fail } = this.#world
    const { resourceVersion } = exchange.query
    const revision = store.revisionOf(resourceVersion)
    if (revision === undefined) return fail('protocol', `${exchange} starts from a version that was never given out`)
    if (revision < store.compacted) return this.expire(exchange)
    this.#feed(exchange, this.#openWatch(exchange, revision))
  }

  #feed(exchange, watch) {
    const { log } = this.#world.store
    const { revision } = exchange.replica
    const first = log.findLastIndex(record => record.revision <= watch.sent) + 1
    for (const record of log.slice(first)) if (record.revision <= revision) this.#sendChange(exchange, watch, record)
    watch.sent = Math.max(watch.sent, revision)
  }

  #openWatch(exchange, from) {
    const { timeline, store } = this.#world
    const { bookmarkMs, readsFromCache } = this.#traits
    const watch = { from, sent: from, type: this.#typeOf(exchange), selects: this.#selection(exchange) }
    const bookmark = () => {
      const { revision } = exchange.replica
      // With no reads to lift it, a cache stays at the last write of its own resource.
      const reached = readsFromCache ? revision : store.log.findLast(record => record.revision <= revision)?.revision
      if (reached > from && revision >= watch.sent) this.#sendBookmark(exchange, watch, reached)
    }
    const tick = () => {
      bookmark()
      exchange.untilReleased(timeline.after(bookmarkMs, tick))
    }
    exchange.respond(200)
    this.#watches.set(exchange, watch)
    exchange.untilReleased(() => this.#watches.delete(exchange))
    exchange.untilReleased(timeline.after(exchange.timeoutMs, () => exchange.end()))
    if (!bookmarkMs || !exchange.query.allowWatchBookmarks) return watch
    exchange.untilReleased(timeline.after(bookmarkMs, tick))
    if (exchange.timeoutMs >= 3000) exchange.untilReleased(timeline.after(exchange.timeoutMs - 2000, bookmark))
    return watch
  }

  #sendBookmark(exchange, { type }, revision, annotations) {
    const { store } = this.#world
    const metadata = { resourceVersion: store.versionOf(revision), annotations }
    if (exchange.writable) this.#world.note?.(`${exchange} gets a bookmark at ${metadata.resourceVersion}`)
    exchange.write(this.#encode({ type: 'BOOKMARK', object: { ...type, metadata } }))
  }

  #sendChange(exchange, { type, selects }, record) {
    if (!exchange.writable) return
    const [was, is] = [selects(record.previous), selects(record)]
    if (!was && !is) return
    if (exchange.unreadBytes > this.#traits.watchBufferBytes) {
      this.#world.count('server: slow reader dropped')
      return exchange.end()
    }
    if (record.poisoned) return this.sendBadFrame(exchange)
    if (exchange.purpose === 'list') record.listed = true
    const object = objectOf(is ? record : record.previous, { type, version: record.version })
    const change = is ? (was ? 'MODIFIED' : 'ADDED') : 'DELETED'
    exchange.write(this.#encode(record.serial % 7 > 0 ? { type: change, object } : { object, type: change }))
  }
}
