import { type CheckedCall, checkOptions } from './checks.js'
import { errorFrame, type Exchange } from './exchange.js'
import type { Listener } from './listener.js'
import type { Relay } from './relay.js'
import type { Faults, LoggedRequest, RequestFilter, WatchFilter } from './types.js'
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
      if (!matches(rule.filter, exchange.request)) continue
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

export function createFaults(script: FaultScript, relay: Relay, listener: Listener, watches: Watches): Faults {
  function onRequests(call: CheckedCall, filter: RequestFilter, effect: Effect): () => void {
    checkOptions(call, filter)
    return script.add(filter, effect)
  }

  function onWatches(call: CheckedCall, filter: WatchFilter, act: (watch: WatchStream) => void): void {
    checkOptions(call, filter)
    for (const watch of watches.open) if (matches(filter, watch.exchange.request)) act(watch)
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
    clear() {
      script.clear()
      return relay.restore()
    },
  }
}

function matches({ kind, resource, namespace }: RequestFilter, request: LoggedRequest): boolean {
  return (
    (kind === undefined || [kind].flat().includes(request.kind)) &&
    (resource === undefined || resource === request.resource) &&
    (namespace === undefined || namespace === request.namespace)
  )
}
