import { maxRetryAfterMs } from './traffic.js'

// The status allows a reconnect or a backlog one second of grace, and it is looked at once a second.
const slackMs = 3000
const longestBackoffMs = 30_000

/** Checks that one namespace's `status` does not call a view current for longer than `staleBoundMs` allows. */
export class Honesty {
  #world
  #namespace
  #trustedSince
  #boundMs = 0
  #nextProbeBy = 0

  constructor(world, namespace) {
    this.#world = world
    this.#namespace = namespace
    this.#trustedSince = world.timeline.now
  }

  look({ staleSince, staleBoundMs }, view) {
    const { network, timeline, truth, fail } = this.#world
    const lag = staleSince === null && !this.#isBehindLiveConnection() && truth.lag(view.records, this.#namespace)
    if (!lag) {
      this.#trustedSince = timeline.now
      this.#boundMs = staleBoundMs
      return
    }
    this.#boundMs = Math.max(this.#boundMs, staleBoundMs)
    // Each new dead connection takes its own time to find.
    const quietMs = timeline.now - Math.max(lag.since, this.#trustedSince, this.#nextProbeBy, network.lastBrokenAt)
    if (quietMs > this.#boundMs + slackMs) {
      fail('quietly stale', `${lag.key} has been out of date for ${Math.round(quietMs)} ms with staleSince null`)
    }
  }

  /** A restore cannot be seen while the server does not answer the probe, and that alone does not set `staleSince`. */
  probeEnded({ refusal, answeredAt, endedAt }) {
    const { store, timeline } = this.#world
    const answered = refusal
      ? endedAt !== undefined && (refusal.code === 410 || refusal.future)
      : answeredAt !== undefined
    if (store.restoredTo < 0 || answered) return
    const waitMs = Math.min(refusal?.retryAfterSeconds * 1200 || longestBackoffMs, maxRetryAfterMs)
    this.#nextProbeBy = timeline.now + waitMs
  }

  /** There the bound is `lagBoundMs` or the idle timer, which have checks of their own. */
  #isBehindLiveConnection() {
    const { network, plan, server } = this.#world
    if (plan.options.pollIntervalMs || network.slowLink) return true
    if (server.replicas.some(replica => !replica.servesCurrentData)) return true
    for (const { silenced, namespace } of network.exchanges) {
      if (silenced && (!this.#namespace || namespace === this.#namespace)) return true
    }
    return false
  }
}
