export const maxRetryAfterMs = 60_000
const strikesBeforeRelist = 3
const atOnceMs = 1000

/** A token bucket. */
class Allowance {
  #burst
  #perSecond
  #left
  #at = 0

  constructor(burst, perSecond) {
    this.#burst = this.#left = burst
    this.#perSecond = perSecond
  }

  spend(now) {
    this.#left = Math.min(this.#burst, this.#left + ((now - this.#at) / 1000) * this.#perSecond) - 1
    this.#at = now
    return this.#left >= 0
  }

  refill(count = this.#burst) {
    this.#left = Math.min(this.#burst, this.#left + count)
  }

  toString() {
    return `${this.#burst} at once and ${this.#perSecond} a second`
  }
}

/** Judges the requests of one namespace from the server's side: each list has a cause, and their rate is bounded. */
export class ScopeTraffic {
  #world
  /** Whether the program or a restore has given cause for a list. */
  #mayList
  #owesList = false
  #relistCalledAt
  #resourceInDoubt = false
  #lastListAt
  #previous
  /** The latest watch, or the first page of the latest list. */
  #attempt
  /** The watches since the last list. */
  #watches = []
  #open = []
  #attempts = new Allowance(40, 3)
  #burdens = new Allowance(40, 0.4)

  constructor(world, mustList) {
    this.#world = world
    this.#lastListAt = world.timeline.now
    this.#mayList = mustList
  }

  get isListing() {
    return this.#previous?.purpose === 'list' && !this.#previous.released
  }

  get overdueList() {
    if (this.#owesList) return 'relist() has not listed'
    return this.#isIntervalOver() ? 'relistIntervalMs has not listed' : undefined
  }

  sawRelistCall() {
    this.#mayList = this.#owesList = true
    this.#relistCalledAt = this.#world.timeline.now
  }

  sawAnswer({ purpose, refusal }) {
    const { server, wire } = this.#world.plan
    // Telling lag from a restore takes versions that can be compared, and a transport that is more than a script.
    const looksRestored = refusal?.lagging && (server.versions === 'opaque' || wire.protocol === 'bare')
    if (refusal?.future || (looksRestored && purpose === 'probe')) this.#mayList = true
    if (purpose !== 'discovery') return
    // A 404 alone is no cause: discovery must show the resource gone or moved.
    this.#resourceInDoubt ||= refusal?.code === 404 || this.#world.server.definitionChanged
  }

  sawRequest(exchange) {
    const { plan, fail, timeline } = this.#world
    const isAttempt = !exchange.query.continue
    if (isAttempt && !this.#attempts.spend(timeline.now)) fail('request rate', `${exchange} is over ${this.#attempts}`)
    if (plan.options.pollIntervalMs && exchange.purpose !== 'list') fail('protocol', `${exchange} is no poll`)
    if (exchange.purpose === 'probe') return
    const previous = this.#previous
    this.#previous = exchange
    if (!isAttempt) return

    this.#open = this.#open.filter(({ released }) => !released)
    const [old, other] = this.#open
    const isRenewal = exchange.purpose === 'watch' && old?.purpose === 'watch' && old.answeredAt !== undefined && !other
    if (old && !(isRenewal && plan.wire.checked)) fail('leak', `${exchange} starts while ${old} is open`)
    if (exchange.query.watch) this.#open.push(exchange)
    if (previous) this.#checkRestraint(previous, exchange)
    this.#attempt = exchange
    if (exchange.purpose === 'watch') return void this.#watches.push(exchange)
    const isRetry = previous?.purpose === 'list' && !(previous.completesList && previous.endedAt !== undefined)
    if (!isRetry) this.#checkCause(exchange)
    this.#owesList = false
    this.#lastListAt = timeline.now
  }

  #isIntervalOver() {
    const { plan, timeline } = this.#world
    return timeline.now - this.#lastListAt >= plan.options.relistIntervalMs
  }

  /** `relistIntervalMs` keeps its own time, whatever the polls do. */
  #isPollDue() {
    const { plan, timeline } = this.#world
    const { pollIntervalMs, relistIntervalMs } = plan.options
    return timeline.now - this.#lastListAt >= (pollIntervalMs && relistIntervalMs ? 0 : pollIntervalMs)
  }

  /** Refusals and lists cost the server, so they get less room than redials do. */
  #checkRestraint(previous, exchange) {
    const { fail, timeline } = this.#world
    const { refusal, endedAt } = previous
    if (refusal?.retryAfterSeconds) {
      const waitMs = Math.min(refusal.retryAfterSeconds * 1000, maxRetryAfterMs)
      const wasRead = !refusal.inStream && endedAt !== undefined
      if (wasRead && timeline.now < endedAt + waitMs) fail('request rate', `${exchange} ignores Retry-After`)
      return
    }
    // A watch that ran its course ends any backoff, so one more 410 and its list may follow at once.
    if (!refusal && endedAt - previous.answeredAt > previous.timeoutMs - atOnceMs / 2) this.#burdens.refill(2)
    const versions = [previous, exchange].map(each => each.query.resourceVersion)
    // A watch that has moved on may reconnect at once: its rate is bounded by that of the events.
    if (versions[0] && versions[1] && versions[0] !== versions[1]) return this.#attempts.refill()
    const { purpose, answeredAt } = this.#attempt
    const isPoll = previous.completesList && this.#isPollDue()
    const costly = (purpose === 'list' && !isPoll) || refusal || previous.garbled
    if (costly && answeredAt !== undefined && !this.#burdens.spend(timeline.now)) {
      fail('request rate', `${exchange} follows lists and refusals at over ${this.#burdens}`)
    }
  }

  #checkCause(exchange) {
    const watches = this.#watches.splice(0)
    const last = watches.at(-1)
    const strikes = watches.filter(
      watch => watch.query.resourceVersion === last.query.resourceVersion && isStrike(watch),
    )
    const justified =
      this.#mayList ||
      last?.refusal?.code === 410 ||
      (last?.refusal?.code === 404 && this.#resourceInDoubt) ||
      strikes.length >= strikesBeforeRelist ||
      this.#isIntervalOver() ||
      this.#isPollDue()
    if (!justified) this.#world.fail('needless relist', `${exchange} has no cause`)
    this.#mayList = this.#relistCalledAt >= exchange.askedAt
  }
}

/** A watch that got 200 and then ended at once, on a bad frame or on a 500. A cut may have taken its ERROR frame. */
function isStrike({ garbled, refusal, endedAt, answeredAt }) {
  if (refusal && !refusal.inStream) return false
  return garbled || refusal?.code === 500 || endedAt - answeredAt < atOnceMs
}
