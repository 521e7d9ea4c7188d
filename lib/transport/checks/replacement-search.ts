import type { Clock } from '../../api/clock.js'
import type { CheckChannel } from './requests.js'
import { checkTimeoutMs } from './rules.js'
import type { ConnectionCheck, Trial } from './runner.js'

/** A new connection on trial. Exactly one of its methods is called. */
export interface Replacement {
  readonly channel: CheckChannel
  /** Puts it to use, and retires what `check` is about. Returns any other checks whose requests may follow. */
  accept(check: ConnectionCheck): Iterable<ConnectionCheck>
  /** It is no suspect if it was merely not needed after all. */
  reject(isSuspect: boolean): void
}

interface Pace {
  readonly maxPauseMs: number
  failures: number
  dueAt: number
}

const firstPauseMs = 125
// A sound replica answers far sooner, and each landing on a bad one costs this much. Later trials allow for a busy one.
const quickTimeoutMs = 1000
const quickTrials = 3
const forgetAfterMs = 30_000

/** Finds a sound connection before troubled ones are given up: one dial at a time for a whole pool, with backoff. */
export class ReplacementSearch {
  readonly #clock: Clock
  readonly #dial: () => Promise<Replacement | undefined>
  readonly #maxRetryAfterMs: number
  readonly #troubled = new Set<ConnectionCheck>()
  readonly #serverPace: Pace = { maxPauseMs: 5000, failures: 0, dueAt: -Infinity }
  // One resource that fails is most often an aggregated API, which is as dead through any replica.
  readonly #resourcePace: Pace = { maxPauseMs: 30_000, failures: 0, dueAt: -Infinity }
  #busy = false
  #cancelTimer: (() => void) | undefined

  /** `dial` gives undefined when it fails. */
  constructor(clock: Clock, maxRetryAfterMs: number, dial: () => Promise<Replacement | undefined>) {
    this.#clock = clock
    this.#maxRetryAfterMs = maxRetryAfterMs
    this.#dial = dial
  }

  /** Serves as each check's `onChange`. */
  review(check: ConnectionCheck): void {
    if (check.trouble) this.#troubled.add(check)
    else if (!this.#troubled.delete(check)) return
    this.#schedule()
  }

  #schedule(): void {
    this.#cancelTimer?.()
    this.#cancelTimer = undefined
    if (this.#busy) return
    for (const check of this.#troubled) if (!check.trouble) this.#troubled.delete(check)
    const checks = [...this.#troubled]
    const check = checks.find(({ trouble }) => trouble !== 'resource') ?? checks[0]
    if (!check) return
    const pace = check.trouble === 'resource' ? this.#resourcePace : this.#serverPace
    const start = (): void => (check.trouble ? void this.#attempt(check, pace) : this.#schedule())
    this.#cancelTimer = this.#clock.setTimer(start, Math.max(0, pace.dueAt - this.#clock.now()))
  }

  async #attempt(check: ConnectionCheck, pace: Pace): Promise<void> {
    const clock = this.#clock
    this.#busy = true
    if (clock.now() - pace.dueAt > forgetAfterMs) pace.failures = 0
    const replacement = await this.#dial()
    const timeoutMs = pace.failures < quickTrials ? quickTimeoutMs : checkTimeoutMs
    const trial: Trial = replacement ? await check.tryOn(replacement.channel, timeoutMs) : { passed: false }
    // One resource's trial does not answer for a server that has failed meanwhile.
    const isAnswered = trial.resource === undefined ? check.trouble : check.trouble === 'resource'
    if (replacement && trial.passed && isAnswered) {
      for (const each of [check, ...replacement.accept(check)]) each.evacuate(trial.resource)
      pace.failures = 0
      pace.dueAt = clock.now()
    } else {
      replacement?.reject(!trial.passed && check.trouble !== undefined)
      const pauseMs = (Math.min(firstPauseMs * 2 ** ++pace.failures, pace.maxPauseMs) * (1 + clock.random())) / 2
      pace.dueAt = clock.now() + Math.max(pauseMs, Math.min(trial.retryAfterMs ?? 0, this.#maxRetryAfterMs))
      // The others get their turn.
      if (this.#troubled.delete(check)) this.#troubled.add(check)
    }
    this.#busy = false
    this.#schedule()
  }
}
