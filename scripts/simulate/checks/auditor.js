import { Honesty } from './honesty.js'
import { ScopeTraffic } from './traffic.js'

const defaultIdleTimeoutMs = 90_000
const routineRelists = 3
const checkPeriodMs = 5000
const longestQueueMs = 21_000

/** What a handler throws on purpose. */
export class PlannedMistake extends Error {}

/** Checks all that one watch or informer does, apart from its events: requests, errors and status. */
export class Auditor {
  openExchanges = new Set()

  #world
  /** By namespace, or under undefined for all of them. */
  #scopes = new Map()
  #announced
  #lists = 0
  #firstSocket
  #checkDueAt = 0

  constructor(world, checkpoint) {
    this.#world = world
    // Namespaces that come and go give cause for lists at any time, so their traffic is not judged.
    if (world.plan.options.namespaceSelector) return
    for (const namespace of [world.plan.options.namespace].flat()) {
      const version = checkpoint?.scopes.find(scope => scope.namespace === (namespace ?? null)).resourceVersion
      const traffic = new ScopeTraffic(world, !version)
      this.#scopes.set(namespace, { traffic, honesty: new Honesty(world, namespace) })
    }
  }

  isListing(namespace) {
    return this.#scopes.get(namespace)?.traffic.isListing
  }

  /** Which list is overdue, or undefined. */
  overdueList() {
    for (const { traffic } of this.#scopes.values()) if (traffic.overdueList) return traffic.overdueList
  }

  sawRelistCall() {
    for (const { traffic } of this.#scopes.values()) traffic.sawRelistCall()
  }

  /** With nothing amiss, a client stays where it is, and its checks keep to their budget. */
  sawHealthyRequest(exchange) {
    const { plan, timeline, fail } = this.#world
    const { socket, purpose } = exchange
    const first = (this.#firstSocket ??= socket)
    const hasMoved = plan.wire.protocol === 'h2' ? socket !== first : socket.replica !== first.replica
    if (hasMoved) fail('needless move', `${exchange} goes over another connection`)
    if (purpose !== 'check' || plan.options.maxLagMs) return
    if (timeline.now < this.#checkDueAt) fail('check rate', `${exchange} comes within ${checkPeriodMs} ms of the last`)
    // The last may have waited for a dial.
    this.#checkDueAt = timeline.now + checkPeriodMs - (plan.wire.protocol === 'h2' ? 0 : 2 * plan.wire.latencyMs)
  }

  sawRequest(exchange) {
    for (const old of this.openExchanges) {
      const isSameScope = old.namespace === exchange.namespace && old.isForNamespaces === exchange.isForNamespaces
      if (isSameScope && old.purpose === 'watch' && exchange.purpose === 'watch') old.successor = exchange
    }
    this.openExchanges.add(exchange)
    exchange.untilReleased(() => {
      this.openExchanges.delete(exchange)
      // One probe or discovery request may serve several namespaces.
      for (const { traffic, honesty } of this.#scopes.values()) {
        traffic.sawAnswer(exchange)
        if (exchange.purpose === 'probe') honesty.probeEnded(exchange)
      }
    })
    if (exchange.purpose === 'discovery' || exchange.query.kubevigil) return
    if (exchange.purpose === 'list' && !exchange.query.continue) this.#lists++
    // A watch of all namespaces probes in one of them.
    const scope = this.#scopes.get(exchange.namespace) ?? (exchange.purpose === 'probe' && this.#scopes.get(undefined))
    if (scope) scope.traffic.sawRequest(exchange)
    else if (this.#scopes.size > 0)
      this.#world.fail('protocol', `${exchange} is for a namespace that was not asked for`)
  }

  sawError({ code, cause }) {
    const { plan, fail } = this.#world
    if (plan.healthy && code !== 'VIGIL_CALLBACK') fail('false alarm', `onError got ${code}`)
    const isRoutine = code === 'VIGIL_FUTURE_VERSION' || (code === 'VIGIL_EXPIRED' && this.#lists < routineRelists)
    if (isRoutine) fail('noise', `onError got the routine ${code}`)
    // Anything thrown inside the machine passes for a network failure, so a bug could hide as one.
    const isBug = [TypeError, RangeError, ReferenceError].some(kind => cause instanceof kind)
    if (isBug || (code === 'VIGIL_CALLBACK' && !(cause instanceof PlannedMistake))) fail('crash', cause.stack)
  }

  sawAnnouncement(status) {
    this.#announced = { stale: status.staleSince !== null, misses: 0 }
  }

  checkStatus(status, view) {
    for (const [namespace, { honesty }] of this.#scopes) honesty.look(status.namespaces?.[namespace] ?? status, view)
  }

  everySecond(status, view) {
    const { plan, timeline, fail } = this.#world
    this.checkStatus(status, view)
    for (const exchange of this.openExchanges) {
      // A silent stream is kept for as long as the next is queued or told to wait.
      const keptUntil = exchange.successor
        ? exchange.successor.refusal?.code === 429
          ? Infinity
          : exchange.successor.sentAt + longestQueueMs
        : 0
      const waitedMs = timeline.now > keptUntil ? timeline.now - exchange.waitingSince : 0
      if (waitedMs > (plan.options.idleTimeoutMs ?? defaultIdleTimeoutMs) + 1000) {
        fail('idle timer', `${exchange} has been waited for in silence for ${Math.round(waitedMs)} ms`)
      }
    }
    const announced = this.#announced
    if (!announced) return
    announced.misses = announced.stale === (status.staleSince !== null) ? 0 : announced.misses + 1
    if (announced.misses > 3) fail('onStatus', `It last said ${announced.stale ? 'stale' : 'current'}`)
  }
}
