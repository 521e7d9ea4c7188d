import { sleep } from '../api/clock.js'
import { amend, asNetworkError, type VigilError } from '../api/errors.js'
import { type Backoff, suggestDelayMs } from '../api/retry.js'
import { onAbort } from '../api/signals.js'
import { type ConnectionObserver, type Link, readCycleMs } from '../api/transport.js'
import { compareVersions } from '../api/versions.js'
import type { Source, SourceProbeRequest } from '../source/types.js'
import { Attempt } from './attempt.js'
import type { Differs } from './events/journal.js'
import { causesOf } from './freshness/rules.js'
import type { Hooks } from './hooks.js'
import { inContext, judge, judgeProbe, type Outcome } from './judge.js'
import { readList } from './listing.js'
import type { Parts } from './parts.js'
import { renew, renewalLeadMs, type Successor } from './renewal.js'
import type { Ending, Input, News, State, Step, Watching } from './state.js'
import { Stream } from './stream.js'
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
  stream?: Stream
  /** Its stream was asked for by the work before. */
  readonly inherited?: Successor
  successor?: Successor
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
  /** The objects are the server's own, and no subclass sees the streams. */
  #isPlain = false
  #work: Work = { controller: new AbortController() }
  /** The stream that was asked for last. */
  #asked: Stream | undefined
  /** Where the watch stood when doubt arose and, if it has moved on and been cut off again, where it stood then. */
  #doubts: Omit<SourceProbeRequest, 'signal'>[] = []
  /** A probe may take longer than a stream lasts, so a clean end does not abort it. */
  #probes: AbortController | undefined
  #cancelInterval: (() => void) | undefined

  constructor(parts: Parts, hooks: Hooks, onTransition: (transition: Transition) => void, state: State) {
    this.#parts = parts
    this.#hooks = hooks
    this.#onTransition = onTransition
    this.#state = state
  }

  /** Whether a list may leave unchanged objects unparsed. */
  get skipsKnown(): boolean {
    const { comparesContent, restored } = this.#state
    return !restored && !(comparesContent && this.#parts.owner.differs)
  }

  get isDoubtful(): boolean {
    return this.#state.doubtful
  }

  /** The one that is being read, or waited for. */
  get stream(): Stream | undefined {
    return this.#work.stream
  }

  async run(source: Source, isPlain: boolean): Promise<void> {
    const { collection, health } = this.#parts
    this.#source = source
    this.#isPlain = isPlain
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

  /** The stream is known to have missed events, so nothing is lost with it. */
  dropSilent(stream: Stream): void {
    if (stream === this.#work.stream) this.#cut(this.#work, { ending: { type: 'ended', cause: 'idle' } })
  }

  /** A request is about to go to the server. */
  asking(isWatch: boolean): ConnectionObserver {
    const work = this.#work
    // Discovery, or other lists, may have kept this list waiting.
    if (!work.hasAsked) this.#tell(work, { type: 'listing' })
    work.hasAsked = true
    return isWatch && this.#asked ? this.#parts.freshness.observe(this.#asked) : {}
  }

  answered(link: Link | undefined, isWatch: boolean): void {
    if (isWatch && this.#asked) this.#asked.link = link
    if (!isWatch || !this.#work.successor) this.#parts.health.linked(link)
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
    // After a restore a version may have been used again, and a plain watch has no content to compare.
    const differs: Differs = object => !this.skipsKnown && (owner.differs?.(object) ?? true)
    const request = { signal, streaming: pagedLists === 0, hurry: streaks.expiries > 0 }
    const version = await readList(this.#parts, this.#source, request, differs)
    this.#scheduleRelist()
    return { ending: { type: 'listed', resourceVersion: this.#state.polls ? '' : version, again: journal.everSynced } }
  }

  async #watch(work: Work, { resourceVersion, stream }: Watching): Promise<Outcome> {
    const parts = this.#parts
    const { options, collection, journal, freshness, pace } = parts
    const { clock } = collection
    const { signal } = work.controller
    const unproven = causesOf(freshness.state, freshness.readings()).unproven < Infinity
    this.#tell(work, { type: 'asking', unattendedMs: clock.now() - pace.caughtUpAt, unproven })
    signal.throwIfAborted()
    if (options.pollIntervalMs) {
      if (stream === 'accepted') await sleep(clock, options.pollIntervalMs, signal)
      signal.throwIfAborted()
      await readList(parts, this.#source, { signal })
      return { ending: { type: 'polled' } }
    }

    const [first] = this.#doubts
    if (this.#state.doubtful && first?.resourceVersion !== resourceVersion) {
      const landmarks = this.#isPlain ? journal.landmarks() : []
      this.#doubts = [
        ...(first?.landmarks ? [first] : []),
        { resourceVersion, ...(landmarks.length > 0 && { landmarks }) },
      ]
    }
    const hasLandmarks = this.#doubts[0]?.landmarks !== undefined
    const tell = (news: News): void => this.#tell(work, news.type === 'heard' ? { ...news, hasLandmarks } : news)
    const current = (work.stream = work.inherited?.stream ?? this.#ask(resourceVersion))
    work.attempt = new Attempt(parts, resourceVersion, tell, work.inherited?.overlap)
    await work.attempt.run(this.#source, current, signal, () => {
      if (!this.#canOverlap(current)) return
      const replace = (cause: 'ended' | 'idle'): void => void this.#replace(work, { type: 'ended', cause })
      current.frames.onIdle = () => replace('idle')
      onAbort(
        signal,
        clock.setTimer(() => replace('ended'), current.lifetimeMs - renewalLeadMs),
      )
    })
    return { ending: { type: 'ended', cause: 'ended' } }
  }

  #ask(from: string): Stream {
    return (this.#asked = new Stream(this.#source, from, this.#parts.collection))
  }

  /** Only PING vouches for a stream that is kept while it is silent. */
  #canOverlap({ link, from }: Stream): boolean {
    return this.#isPlain && from !== '' && link?.request !== undefined && link.lifetimeMs === undefined
  }

  /** Ends a stream that may still work: where that can be done, only once the next is open. */
  async #replace(work: Work, ending: Ending & { type: 'ended' }): Promise<void> {
    const { stream, attempt, controller } = work
    const { collection } = this.#parts
    if (work.successor) return
    if (!stream || !this.#canOverlap(stream)) return this.#cut(work, { ending })
    const ask = (): Stream => {
      work.successor = { stream: this.#ask(attempt!.summary.resourceVersion), overlap: attempt!.startOverlap() }
      return work.successor.stream
    }
    const renewed = await renew(ask, collection, controller.signal)
    const { sample, hasFailed, from } = stream
    const isRecent = collection.clock.now() - (sample?.sentAt ?? -Infinity) < readCycleMs + 5000
    const vouched = renewed && isRecent && !hasFailed && compareVersions(sample?.resourceVersion, from) !== undefined
    this.#cut(work, { ending: { ...ending, renewed, vouched } })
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
    const { collection } = this.#parts
    const { clock } = collection
    if (failures > 0)
      await sleep(clock, this.#delayFor({ kind: 'refusal', attempt: failures }, lastError), work.controller.signal)
    const { place, doubtful } = this.#state
    if (work.controller.signal.aborted || place.phase !== 'watching' || !doubtful) return
    const { signal } = (this.#probes ??= new AbortController())
    let error
    try {
      for (const doubt of this.#doubts) await this.#source.probe?.({ ...doubt, signal })
    } catch (thrown) {
      error = inContext(asNetworkError(thrown), collection, this.#state)
    }
    if (work.controller.signal.aborted) return
    const outcome = error ? judgeProbe(error, this.#hooks.classify(error)) : 'passed'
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
      const { successor } = this.#work
      const inherited = input.type === 'ended' && place.phase === 'watching' ? successor : undefined
      if (!inherited) successor?.stream.frames.close()
      this.#work = { controller: new AbortController(), delayMs, error, inherited }
      if (inherited) onAbort(this.#work.controller.signal, () => inherited.stream.frames.close())
    }
    if (!step.state.doubtful) this.#doubts = []
    if (place.phase === 'stopped') this.#release()
    if (error?.fatal) journal.outbox.fail(error)
    const from = health.phase
    const isNews = health.observe(step, error, this.#tellFreshness(step, error))
    this.#act(step, error)
    if (step.cause) this.#show(from, step, error)
    if (step.cause && error) reporter.failure(error)
    if (isNews) health.announce()
  }

  /** Says whether the watch has just caught up with the server. */
  #tellFreshness({ state: { place }, cause }: Step, error: VigilError | undefined): boolean {
    const { freshness, health, reporter, collection } = this.#parts
    const isWatching = place.phase === 'watching'
    if (cause) {
      // A connection found dead may have been so for the whole bound in force.
      const since = Math.max(collection.clock.now() - health.staleBoundMs, health.heardAt ?? 0)
      const wasAlive = cause === 'idle' || error?.code === 'VIGIL_STALE'
      const silence = cause === 'dead' || cause === 'idle' ? { since, wasAlive } : undefined
      const isRoutine = health.phase === 'watching' && isWatching && !error
      freshness.tell({ type: 'interrupted', silence, handshakeMs: isRoutine ? health.handshakeMs : undefined })
    }
    if (!isWatching || place.stream !== 'accepted' || !freshness.state.gap) return false
    freshness.tell({ type: 'accepted' })
    reporter.endEpisode()
    return true
  }

  #act({ probe, later }: Step, error: VigilError | undefined): void {
    const work = this.#work
    if (probe !== undefined) void this.#probe(work, probe, error)
    if (!later) return
    const feed = (): void => {
      if ('news' in later) this.#tell(work, later.news)
      else if (later.ending.type === 'ended') void this.#replace(work, later.ending)
      else this.#cut(work, { ending: later.ending, error: later.ending.type === 'failed' ? error : undefined })
    }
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
    this.#work.successor?.stream.frames.close()
    this.#parts.freshness.stop()
    this.#probes?.abort()
    this.#cancelInterval?.()
    this.#parts.reporter.endEpisode()
  }
}
