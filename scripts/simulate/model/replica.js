/** A server whose cache lags waits this long for it, and then asks its store. */
export const cacheWaitMs = 3050

/** One API server in front of the store. Its watches see only what its cache has. */
export class Replica {
  lagMs = 0
  hasStore = true
  /** False while the gateway before it answers PING and passes nothing on. */
  hasUpstream = true
  isShuttingDown = false

  #world
  /** The cache's revision, while that does not simply follow the store's. */
  #heldAt
  #waiting = []

  constructor(world, name) {
    this.#world = world
    this.name = name
  }

  get revision() {
    return this.#heldAt ?? this.#world.store.revision
  }

  get servesCurrentData() {
    return this.#heldAt === undefined && this.hasUpstream
  }

  change(conditions) {
    const { revision } = this
    Object.assign(this, conditions)
    this.#heldAt = this.lagMs > 0 || !this.hasStore ? revision : undefined
    this.follow()
    for (const retry of this.#waiting.splice(0)) retry()
  }

  /** As if it had been lagging for a while already. */
  fallBack(revisions) {
    this.#heldAt &&= Math.max(1, this.#heldAt - revisions)
  }

  /** After a restore, it fills its cache anew. */
  restart() {
    this.#heldAt &&= this.#world.store.revision
  }

  /** Sends the store's present state on its way to the cache. */
  follow() {
    const { server, store, timeline } = this.#world
    if (this.#heldAt === undefined) return server.feedWatches(this)
    if (!this.hasStore) return
    const { revision, restoredTo } = store
    timeline.after(this.lagMs, () => {
      if (this.#heldAt === undefined || !this.hasStore || restoredTo !== store.restoredTo) return
      this.#heldAt = Math.max(this.#heldAt, revision)
      server.feedWatches(this)
    })
  }

  whenStoreAnswers(action) {
    if (this.hasStore) action()
    else this.#waiting.push(() => this.whenStoreAnswers(action))
  }

  /** A consistent read. `action` is told whether the cache caught up in time. */
  whenCurrent(action) {
    const { store, timeline } = this.#world
    this.whenStoreAnswers(() => {
      if (this.lagMs === 0) return action(true)
      // Leases keep a real store moving.
      store.writeElsewhere(1)
      const { revision } = store
      this.follow()
      const answer = () => action(this.revision >= revision)
      timeline.after(Math.min(this.lagMs, cacheWaitMs), () => this.whenStoreAnswers(answer))
    })
  }
}
