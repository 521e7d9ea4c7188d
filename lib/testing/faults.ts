import { type CheckedCall, checkOptions } from './checks.js'
import { errorFrame, type Exchange } from './exchange.js'
import type { Listener } from './listener.js'
import type { Kubelet } from './node/kubelet.js'
import type { Relay } from './relay.js'
import type { Ailment, Replicas } from './replicas.js'
import type { Faults, ReplicaFault, RequestFilter, WatchFilter } from './types.js'
import type { WatchStream } from './handlers/watch-stream.js'
import type { Watches } from './handlers/watches.js'

/** Says whether the request has now been dealt with. */
type Effect = (exchange: Exchange) => boolean

/** The faults that wait for requests. */
export class FaultScript {
  goAwayOnEveryRequest = false
  readonly #rules = new Set<{ filter: RequestFilter; timesLeft: number; effect: Effect }>()

  add(filter: RequestFilter, effect: Effect): () => void {
    const rule = { filter, timesLeft: filter.times ?? 1, effect }
    this.#rules.add(rule)
    return () => void this.#rules.delete(rule)
  }

  /** Applies the oldest matching fault, and says whether that has dealt with the request. */
  intercept(exchange: Exchange): boolean {
    for (const rule of this.#rules) {
      if (!matches(rule.filter, exchange)) continue
      if (--rule.timesLeft === 0) this.#rules.delete(rule)
      return rule.effect(exchange)
    }
    return false
  }

  clear(): void {
    this.goAwayOnEveryRequest = false
    this.#rules.clear()
  }
}

interface Parts {
  script: FaultScript
  relay: Relay
  listener: Listener
  replicas: Replicas
  watches: Watches
  kubelet: Kubelet
}

export function createFaults({ script, relay, listener, replicas, watches, kubelet }: Parts): Faults {
  function onReplica(call: CheckedCall, ailment: Ailment, fault: ReplicaFault & { delayMs?: number } = {}): void {
    checkOptions(call, fault)
    replicas.afflict(ailment, fault.newConnections ? Infinity : listener.connections, fault.delayMs)
  }

  function onRequests(call: CheckedCall, filter: RequestFilter, effect: Effect): () => void {
    checkOptions(call, filter)
    return script.add(filter, effect)
  }

  function onWatches(call: CheckedCall, filter: WatchFilter, act: (watch: WatchStream) => void): void {
    checkOptions(call, filter)
    for (const watch of watches.open) if (matches(filter, watch.exchange)) act(watch)
  }

  return {
    blackHole(options = {}) {
      checkOptions('blackHole', options)
      relay.blackHole(options)
    },
    // node:http2 overlooks a reset that lands between a read and a write, so our own ends are closed too.
    reset() {
      relay.reset()
      listener.dropConnections()
    },
    refuse() {
      relay.refuse()
      listener.dropConnections()
    },
    goAway(options = {}) {
      checkOptions('goAway', options)
      script.goAwayOnEveryRequest ||= options.everyRequest ?? false
      listener.goAway()
    },
    slowLink(speed) {
      checkOptions('slowLink', speed)
      relay.slow(speed)
    },
    loseStore: fault => onReplica('loseStore', 'store', fault),
    loseUpstream(fault) {
      onReplica('loseUpstream', 'upstream', fault)
      for (const watch of watches.open) if (replicas.suffers(watch.exchange, 'upstream')) watch.stall()
    },
    lagCache: fault => onReplica('lagCache', 'cache', fault),
    beginShutdown: fault => onReplica('beginShutdown', 'shutdown', fault),
    fail: fault =>
      onRequests('fail', fault, exchange => {
        if (fault.inStream) exchange.refuseInStream(fault)
        else exchange.refuse(fault, fault.body)
        return true
      }),
    stall: (fault = {}) =>
      onRequests('stall', fault, exchange => {
        if (!fault.beforeHeaders) exchange.openStream()
        return true
      }),
    holdHeaders: (fault = {}) =>
      onRequests('holdHeaders', { kind: 'watch', ...fault }, exchange => {
        exchange.holdsHeaders = true
        return false
      }),
    cut: (fault = {}) =>
      onRequests('cut', fault, exchange => {
        exchange.cutsBody = true
        return false
      }),
    endWatches: (filter = {}) => onWatches('endWatches', filter, watch => watch.end()),
    failWatches: fault => onWatches('failWatches', fault, watch => watch.end(errorFrame(fault))),
    stallWatches: (filter = {}) => onWatches('stallWatches', filter, watch => watch.stall()),
    cutWatches: (filter = {}) => onWatches('cutWatches', filter, watch => watch.cut()),
    writeToWatches: (data, filter = {}) => onWatches('writeToWatches', filter, watch => watch.write(data)),
    endLogs(options = {}) {
      checkOptions('endLogs', options)
      kubelet.endLogs(options.message)
    },
    stopKubelet() {
      kubelet.isDown = true
      kubelet.dropStreams()
    },
    clear() {
      kubelet.isDown = false
      script.clear()
      replicas.heal()
      return relay.restore()
    },
  }
}

function matches({ kind, resource, subresource, namespace }: RequestFilter, exchange: Exchange): boolean {
  const { request, isCheck } = exchange
  return (
    (kind === undefined ? !isCheck : [kind].flat().includes(isCheck ? 'check' : request.kind)) &&
    (resource === undefined || resource === request.resource) &&
    (subresource === undefined || subresource === exchange.subresource) &&
    (namespace === undefined || namespace === request.namespace)
  )
}
