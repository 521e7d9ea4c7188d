import { sleep } from '../api/clock.js'
import { amend, asNetworkError, type VigilError } from '../api/errors.js'
import { type Backoff, suggestDelayMs } from '../api/retry.js'
import { onAbort } from '../api/signals.js'
import type { ConnectionObserver, Link } from '../api/transport.js'
import type { Source } from '../source/types.js'
import { Attempt } from './attempt.js'
import type { Differs } from './events/journal.js'
import type { Hooks } from './hooks.js'
import { inContext, judge, judgeProbe, type Outcome } from './judge.js'
import { readList } from './listing.js'
import type { Parts } from './parts.js'
import type { Input, State, Step, Watching } from './state.js'
import { StreamCheck } from './stream-check.js'
import { next } from './transitions.js'
import type { RelistCause, Transition } from './types.js'

/** What one state calls for: a list, a watch request, a poll or a backoff. */
interface Work {
  readonly controller: AbortController
  /** What led to it. */
  readonly delayMs?: number
  readonly error?: VigilError
  /** Set when it is cut short. */
  outcome?: Outcome
  hasAsked?: boolean
  attempt?: Attempt
  check?: StreamCheck
}

// Spreads a thousand watches that lost one connection.
const resumeSpreadMs = 100

/** Does the I/O that each state calls for, and feeds what happens to the transitions. */
export class Driver {
  readonly #parts: Parts
  readonly #hooks: Hooks
  readonly #onTransition: (transition: Transition) => void
  #state: State
  #source!: Source
  #work: Work = { controller: new AbortController() }
  /** A probe may take longer than a short watch lasts, so a clean end does not abort it. */
  #probes: AbortController | undefined
  #endedOnTime = false
  #cancelInterval: (() => void) | undefined

  constructor(parts: Parts, hooks: Hooks, onTransition: (transition: Transition) => void, state: State) {
    this.#parts = parts
    this.#hooks = hooks
    this.#onTransition = onTransition
    this.#state = state
  }

  /** Whether a list may leave unchanged objects unparsed. */
  get skipsKnown(): boolean {
    return !(this.#state.comparesContent && this.#parts.owner.differs)
  }

  async run(source: Source): Promise<void> {
    const { collection, health } = this.#parts
    this.#source = source
    if (this.#state.place.phase === 'watching') this.#scheduleRelist()
    while (this.#state.place.phase !== 'stopped') {
      const work = this.#work
      const { signal } = work.controller
      const bytesBefore = health.bytes
      const { ending, error } = await this.#perform(work).catch(async (thrown: unknown) => {
        const trial = { collection, state: this.#state, served: health.bytes > bytesBefore, signal, hooks: this.#hooks }
        return (signal.aborted && work.outcome) || judge(asNetworkError(thrown), trial)
      })
      this.#dispatch({ ...ending, attempt: work.attempt?.summary }, error, true)
    }
    // The last work may have started a timer after `close()`.
    this.#release()
  }

  /** A list under way or a backoff runs its course first, unless this is `urgent`. */
  relist(cause: RelistCause, urgent = false): void {
    this.#dispatch({ type: 'wanted', cause })
    if (urgent) this.#cut(this.#work, { ending: { type: 'relist', cause } })
  }

  close(): void {
    this.#parts.journal.outbox.close()
    this.#dispatch({ type: 'closed' })
    this.#parts.owner.onClose?.()
  }

  /** A request is about to go to the server. */
  asking(isWatch: boolean): ConnectionObserver {
    const work = this.#work
    // Discovery, or other lists, may have kept this list waiting.
    if (!work.hasAsked) this.#tell(work, { type: 'listing' })
    work.hasAsked = true
    return (isWatch && work.check?.observer()) || {}
  }

  answered(link: Link | undefined, isWatch: boolean): void {
    const { check } = this.#work
    this.#parts.health.linked(link)
    if (isWatch && check) check.link = link
  }

  async #perform(work: Work): Promise<Outcome> {
    const { collection, journal, owner } = this.#parts
    const { signal } = work.controller
    if (this.#state.place.phase === 'backoff') return this.#backOff(work)
    if (work.error) await sleep(collection.clock, collection.clock.random() * resumeSpreadMs, signal)
    // There is no use in asking for more while the consumer is still behind.
    await journal.outbox.emptied()
    signal.throwIfAborted()
    const { place } = this.#state
    if (place.phase === 'watching') return this.#watch(work, place)

    this.#tell(work, { type: 'listing' })
    const { pagedLists, streaks } = this.#state
    this.#cancelInterval?.()
    const differs: Differs = object => !this.skipsKnown && owner.differs!(object)
    const request = { signal, streaming: pagedLists === 0, hurry: streaks.expiries > 0 }
    const version = await readList(this.#parts, this.#source, request, differs)
    this.#scheduleRelist()
    return { ending: { type: 'listed', resourceVersion: this.#state.polls ? '' : version, again: journal.everSynced } }
  }

  async #watch(work: Work, { resourceVersion, stream }: Watching): Promise<Outcome> {
    const parts = this.#parts
    const { options, collection, evidence, pace } = parts
    const { clock } = collection
    const { signal } = work.controller
    const unproven = evidence.verdict === 'passing' && clock.now() > evidence.expiresAt
    this.#tell(work, { type: 'asking', unattendedMs: clock.now() - pace.caughtUpAt, unproven })
    signal.throwIfAborted()
    if (options.pollIntervalMs) {
      if (stream === 'accepted') await sleep(clock, options.pollIntervalMs, signal)
      signal.throwIfAborted()
      await readList(parts, this.#source, { signal })
      return { ending: { type: 'polled' } }
    }

    const makeWay = (): void => this.#cut(work, { ending: { type: 'ended', cause: 'idle' } })
    const check = (work.check = new StreamCheck(parts, resourceVersion, this.#endedOnTime, signal, makeWay))
    this.#endedOnTime = false
    await (work.attempt = new Attempt(parts, resourceVersion, news => this.#tell(work, news))).run(
      this.#source,
      check,
      signal,
    )
    this.#endedOnTime = check.ended(this.#state.doubtful)
    return { ending: { type: 'ended', cause: 'ended', onTime: this.#endedOnTime } }
  }

  async #backOff({ controller, delayMs = 0, error }: Work): Promise<Outcome> {
    const { clock, transport } = this.#parts.collection
    const needsCredentials = error?.code === 'VIGIL_UNAUTHORIZED' || error?.code === 'VIGIL_CREDENTIALS'
    const unsubscribe = needsCredentials ? transport.onCredentialsChange?.(() => controller.abort()) : undefined
    await sleep(clock, delayMs, controller.signal)
    unsubscribe?.()
    return { ending: { type: 'woke' } }
  }

  async #probe(work: Work, failures: number, lastError: VigilError | undefined): Promise<void> {
    const { collection, evidence } = this.#parts
    const { clock } = collection
    if (failures > 0)
      await sleep(clock, this.#delayFor({ kind: 'refusal', attempt: failures }, lastError), work.controller.signal)
    const { place, doubtful } = this.#state
    if (work.controller.signal.aborted || place.phase !== 'watching' || !doubtful) return
    const { signal } = (this.#probes ??= new AbortController())
    let error
    try {
      await this.#source.probe?.({ resourceVersion: place.resourceVersion, signal })
    } catch (thrown) {
      error = inContext(asNetworkError(thrown), collection, this.#state)
    }
    if (work.controller.signal.aborted) return
    const outcome = error ? judgeProbe(error, this.#hooks.classify(error), evidence.verdict !== 'off') : 'passed'
    this.#tell(work, { type: 'probed', outcome, jitter: clock.random() }, error)
  }

  /** News counts only while the work that it is about goes on. */
  #tell(work: Work, news: Input, error?: VigilError): void {
    if (!work.controller.signal.aborted) this.#dispatch(news, error)
  }

  #cut(work: Work, outcome: Outcome): void {
    work.outcome ??= outcome
    work.controller.abort()
  }

  /** The one place that writes the state. `endsWork` is for the outcome of the work under way. */
  #dispatch(input: Input, failure?: VigilError, endsWork = false): void {
    const { journal, health, reporter } = this.#parts
    const { place: before } = this.#state
    if (before.phase === 'stopped') return
    const step = next(this.#state, input)
    const { place } = (this.#state = step.state)
    const error = failure && place.phase === 'stopped' ? amend(failure, { fatal: true }) : failure
    if (step.sync) journal.synced(step.sync, (before.phase === 'watching' && before.resourceVersion) || '')
    if (endsWork) {
      this.#work.controller.abort()
      if (step.cause !== 'ended') this.#probes = void this.#probes?.abort()
      const delayMs = place.phase === 'backoff' ? this.#delayFor(place, error) : undefined
      // The hook that chose the delay may have closed the watch.
      if (this.#state.place !== place) return
      this.#work = { controller: new AbortController(), delayMs, error }
    }
    if (place.phase === 'stopped') this.#release()
    if (error?.fatal) journal.outbox.fail(error)
    const from = health.phase
    const isNews = health.observe(step, error)
    this.#act(step, error)
    if (step.cause) this.#show(from, step, error)
    if (step.cause && error) reporter.failure(error)
    if (isNews) health.announce()
  }

  #act({ probe, later }: Step, error: VigilError | undefined): void {
    const work = this.#work
    if (probe !== undefined) void this.#probe(work, probe, error)
    if (!later) return
    const feed = (): void =>
      'news' in later
        ? this.#tell(work, later.news)
        : this.#cut(work, { ending: later.ending, error: later.ending.type === 'failed' ? error : undefined })
    if (later.delayMs > 0) onAbort(work.controller.signal, this.#parts.collection.clock.setTimer(feed, later.delayMs))
    else feed()
  }

  #show(from: Transition['from'], { state: { place }, cause }: Step, error: VigilError | undefined): void {
    const { ref, namespace } = this.#parts.collection
    this.#onTransition({
      from,
      to: place.phase,
      cause: error?.fatal ? 'failed' : cause!,
      resource: ref.label,
      ...(namespace !== undefined && { namespace }),
      ...(place.phase === 'watching' && place.resourceVersion && { resourceVersion: place.resourceVersion }),
      ...(place.phase === 'backoff' && { delayMs: this.#work.delayMs }),
      ...(error && { error }),
    })
  }

  #delayFor(backoff: Backoff, error: VigilError | undefined): number {
    const { clock, limits } = this.#parts.collection
    const suggestedMs = suggestDelayMs(backoff, error?.retryAfterMs, limits.maxRetryAfterMs, clock.random())
    return this.#hooks.chooseDelayMs({ attempt: backoff.attempt, error, suggestedMs })
  }

  #scheduleRelist(): void {
    const { relistIntervalMs } = this.#parts.options
    const { clock } = this.#parts.collection
    if (relistIntervalMs) this.#cancelInterval = clock.setTimer(() => this.relist('interval'), relistIntervalMs)
  }

  #release(): void {
    this.#cut(this.#work, { ending: { type: 'closed' } })
    this.#probes?.abort()
    this.#cancelInterval?.()
    this.#parts.reporter.endEpisode()
  }
}
