import { epochMs } from '../timeline.js'

// No watch has a lower bound, so a younger change needs no look at the status.
const leastBoundMs = 5000
// With `maxLagMs`, a watch is stale from its sync until its first proof.
const firstProofMs = 5000

export function hasLagBound({ wire, options }) {
  return Boolean(wire.checked || options.maxLagMs || options.pollIntervalMs)
}

/** Checks `status` against the truth at every instant: no false freshness, and in a healthy run no false alarm. */
export class Freshness {
  #world
  #syncedAt

  constructor(world) {
    this.#world = world
  }

  look({ subject, view }) {
    const { plan, timeline, truth } = this.#world
    if (plan.healthy && view.synced) this.#checkCalm(subject.status)
    const lag = truth.lag(view.records)
    if (!lag || timeline.now - lag.since <= leastBoundMs) return
    const { status } = subject
    this.#checkBound(status, lag)
    // Only the status of the whole knows of namespaces that come and go.
    if (plan.options.namespaceSelector) return
    for (const [namespace, own] of Object.entries(status.namespaces ?? {})) {
      this.#checkBound(own, truth.lag(view.records, namespace))
    }
  }

  #checkBound({ lagBoundMs, staleSince }, lag) {
    const { plan, timeline, fail } = this.#world
    if (lagBoundMs === null || !lag) return
    const { maxLagMs = lagBoundMs } = plan.options
    if (lagBoundMs !== maxLagMs) fail('lag bound', `It is ${lagBoundMs} ms, with a maxLagMs of ${maxLagMs}`)
    const ageMs = Math.round(timeline.now - lag.since)
    if (ageMs <= lagBoundMs) return
    const lack = `${lag.key} has been out of date for ${ageMs} ms, the bound is ${lagBoundMs} ms`
    if (staleSince === null) return fail('false freshness', `${lack}, and staleSince is null`)
    const lateMs = staleSince - Math.round(epochMs + lag.since)
    if (lateMs > 0) fail('stale date', `${lack}, and staleSince is ${lateMs} ms later than that change`)
  }

  #checkCalm({ staleSince, lagBoundMs, relists }) {
    const { plan, timeline, fail } = this.#world
    this.#syncedAt ??= timeline.now
    if (timeline.now - this.#syncedAt < firstProofMs) return
    if (staleSince !== null) fail('false alarm', `A healthy watch is stale since ${staleSince - epochMs} ms`)
    if (lagBoundMs === null && hasLagBound(plan)) fail('lag bound', 'There is none')
    if (Object.values(relists).some(Boolean)) fail('needless relist', 'A healthy watch has relisted')
  }
}
