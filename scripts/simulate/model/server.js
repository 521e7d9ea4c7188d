import { discoveryDocument } from './discovery.js'
import { badFrames, futureVersion, layouts, objectOf, statusOf } from './documents.js'
import { selectionOf } from './selection.js'

const pageDeadlineMs = 60_000

/** The model API server: discovery, lists, watches and streaming lists of one resource. */
export class Server {
  /** Undefined while the CRD is gone. */
  servedVersion = 'v1'
  definitionChanged = false

  #world
  #traits
  #encode
  #watches = new Map()

  constructor(world) {
    this.#world = world
    this.#traits = world.plan.server
    this.#encode = layouts[world.plan.wire.layout]
    world.store.onRecord = record => {
      for (const [exchange, watch] of this.#watches) this.#sendChange(exchange, watch, record)
    }
  }

  get type() {
    const { custom } = this.#traits
    return custom
      ? { apiVersion: `example.com/${this.servedVersion}`, kind: 'Widget' }
      : { apiVersion: 'v1', kind: 'Pod' }
  }

  get watches() {
    return [...this.#watches.keys()]
  }

  serve(exchange) {
    if (exchange.purpose === 'discovery') return this.#discover(exchange)
    if (exchange.apiVersion !== this.servedVersion) return this.refuse(exchange, statusOf(404))
    if (exchange.purpose === 'probe') return this.#probe(exchange)
    if (exchange.purpose === 'watch') return this.#watch(exchange)
    return exchange.query.watch ? this.#streamList(exchange) : this.#list(exchange)
  }

  /** As an HTTP status, or with `inStream` as an ERROR frame under a 200. */
  refuse(exchange, status, { inStream = false, retryAfterSeconds, text } = {}) {
    if (!exchange.writable) return
    exchange.refusal = { code: status.code, future: status === futureVersion, inStream, retryAfterSeconds }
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
    this.#answer(exchange, { kind: 'PartialObjectMetadataList', metadata: {}, items: [] })
  }

  #selection({ namespace, query }) {
    const hashRange = this.#traits.honoursShards && query.shardSelector?.match(/0x[0-9a-f]+/g).map(BigInt)
    const selectors = [query.labelSelector, query.fieldSelector]
    return selectionOf({ namespaces: namespace && [namespace], selectors, hashRange })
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

    const { apiVersion, kind } = this.type
    const items = page.map(record => objectOf(record, { type: custom && this.type }))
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

  #streamList(exchange) {
    const { random, store, count } = this.#world
    const { streamingLists } = this.#traits
    count(`server: streaming list ${streamingLists}`)
    if (streamingLists === 'refused') return this.refuse(exchange, statusOf(422))
    if (streamingLists === 'failing') return this.refuse(exchange, statusOf(500), { inStream: true })
    const watch = this.#openWatch(exchange, store.revision)
    const records = [...store.objects.values()].filter(watch.selects)
    for (const record of random.chance(0.5) ? records : records.reverse()) {
      record.listed = true
      exchange.write(this.#encode({ type: 'ADDED', object: objectOf(record, watch) }))
    }
    if (streamingLists === 'served') this.#sendBookmark(exchange, watch, { 'k8s.io/initial-events-end': 'true' })
  }

  #watch(exchange) {
    const { store, fail } = this.#world
    const { resourceVersion } = exchange.query
    const revision = store.revisionOf(resourceVersion)
    if (revision === undefined) return fail('protocol', `${exchange} starts from a version that was never given out`)
    if (revision < store.compacted) return this.expire(exchange)
    const watch = this.#openWatch(exchange, revision)
    for (const record of store.log) this.#sendChange(exchange, watch, record)
  }

  #openWatch(exchange, from) {
    const { timeline, store } = this.#world
    const { bookmarkMs } = this.#traits
    const watch = { from, type: this.type, selects: this.#selection(exchange) }
    const tick = () => {
      if (store.revision >= from) this.#sendBookmark(exchange, watch)
      exchange.untilReleased(timeline.after(bookmarkMs, tick))
    }
    exchange.respond(200)
    this.#watches.set(exchange, watch)
    exchange.untilReleased(() => this.#watches.delete(exchange))
    exchange.untilReleased(timeline.after(exchange.timeoutMs, () => exchange.end()))
    if (bookmarkMs && exchange.query.allowWatchBookmarks) exchange.untilReleased(timeline.after(bookmarkMs, tick))
    return watch
  }

  #sendBookmark(exchange, { type }, annotations) {
    const { store } = this.#world
    const metadata = { resourceVersion: store.versionOf(store.revision), annotations }
    if (exchange.writable) this.#world.note?.(`${exchange} gets a bookmark at ${metadata.resourceVersion}`)
    exchange.write(this.#encode({ type: 'BOOKMARK', object: { ...type, metadata } }))
  }

  #sendChange(exchange, { from, type, selects }, record) {
    if (record.revision <= from || !exchange.writable) return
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
