import { sleep } from '../api/clock.js'
import { amend, VigilError } from '../api/errors.js'
import { asNetworkError } from '../api/idle.js'
import { orAbort } from '../api/signals.js'
import { checkOrigin, type Origin } from './checkpoint.js'
import type { Parts } from './frames.js'
import { Lister } from './lister.js'
import { type DelayContext, failureCause, isPoison, suggestDelayMs, type Verdict } from './policy.js'
import type { Reporter } from './reporter.js'
import { apiVersionOf, qualifiedName } from './resource.js'
import { initial, type Input, next, type Spell, type State } from './transitions.js'
import type { RelistCause, SyncedEvent, Transition } from './types.js'
import { Watcher } from './watcher.js'

/** The machine's hooks, already guarded: these never throw. */
export interface Policy {
  classify(error: VigilError): Verdict
  chooseDelayMs(context: DelayContext): number
  observe(transition: Transition): void
}

interface Outcome {
  readonly input: Input
  readonly error?: VigilError
}

const defaultStartAttempts = 5
// Spreads a thousand watches that lost one connection.
const resumeSpreadMs = 100
// A proxy may hold a watch's headers until its first event.
const syncPatienceMs = 1000

/** Does the I/O that each state calls for, and feeds the outcome to the transitions. */
export class Driver {
  /** The cluster and resource that the ledger belongs to. */
  origin: Origin

  readonly #parts: Parts
  readonly #policy: Policy
  readonly #reporter: Reporter
  readonly #lister: Lister
  readonly #watcher: Watcher
  #state: State
  #step: AbortController | undefined
  #identified = false
  #wait: { delayMs: number; error?: VigilError } | undefined
  #relistWanted: RelistCause | undefined
  /** A `SYNCED` that waits for the stream after it, so that a watch that may list but not watch fails at its start. */
  #pendingSync: { cause: SyncedEvent['cause']; version: string; cancel?: () => void } | undefined
  #cancelInterval: (() => void) | undefined

  constructor(parts: Parts, policy: Policy, reporter: Reporter, origin: Origin) {
    this.#parts = parts
    this.#policy = policy
    this.#reporter = reporter
    this.#lister = new Lister(parts)
    this.#watcher = new Watcher(parts)
    this.origin = origin
    const { version, everSynced } = parts.journal
    const { startAttempts = defaultStartAttempts } = parts.collection.options
    if (version === null) {
      this.#state = initial({ phase: everSynced ? 'relisting' : 'listing' }, startAttempts)
    } else {
      this.#state = initial({ phase: 'watching', resourceVersion: version }, startAttempts)
      this.#pendingSync = { cause: 'resume', version }
      this.#watcher.doubtful = true
    }
    parts.health.phase = this.#state.phase
  }

  async run(): Promise<void> {
    if (this.#state.phase === 'watching') this.#scheduleRelist()
    while (this.#state.phase !== 'stopped') {
      const { signal } = (this.#step = new AbortController())
      const outcome = await this.#perform(signal).catch((thrown: unknown) =>
        this.#judge(asNetworkError(thrown), signal),
      )
      this.#apply(outcome)
    }
  }

  relist(cause: RelistCause): void {
    this.#relistWanted = cause
    if (this.#state.phase === 'watching') this.#step?.abort()
  }

  close(): void {
    this.#parts.journal.outbox.close()
    this.#apply({ input: { type: 'closed' } })
  }

  async #perform(signal: AbortSignal): Promise<Outcome> {
    const { collection, journal } = this.#parts
    const state = this.#state
    if (state.phase === 'backoff') {
      await this.#backOff(signal)
      return { input: { type: 'woke' } }
    }
    // There is no use in asking for more while the consumer is still behind.
    await journal.outbox.emptied()
    if (this.#wait) await sleep(collection.clock, this.#wait.delayMs, signal)
    if (!this.#identified) await this.#identify(signal)
    if (state.phase === 'watching') return this.#watch(state.resourceVersion, signal)

    this.#relistWanted = undefined
    this.#dropPendingSync()
    const version = await this.#lister.run(signal)
    const cancel = collection.clock.setTimer(() => this.#releaseSync(), syncPatienceMs)
    this.#pendingSync = { cause: journal.everSynced ? 'relist' : 'initial', version, cancel }
    this.#watcher.doubtful = false
    this.#scheduleRelist()
    return { input: { type: 'listed', resourceVersion: version } }
  }

  async #identify(signal: AbortSignal): Promise<void> {
    const { collection, journal } = this.#parts
    const location = await collection.locate('watch', signal)
    const cluster = await orAbort(Promise.resolve(collection.transport.identify?.()), signal)
    const origin = { cluster: cluster ?? null, resource: qualifiedName(location) }
    checkOrigin(this.origin, origin)
    this.origin = origin
    if (location.kind && !collection.options.metadataOnly)
      journal.type = { apiVersion: apiVersionOf(location), kind: location.kind }
    this.#identified = true
  }

  async #watch(from: string, signal: AbortSignal): Promise<Outcome> {
    if (this.#relistWanted) return { input: { type: 'relist', cause: this.#relistWanted } }
    const ending = await this.#watcher.run(from, signal, () => {
      this.#parts.health.accepted()
      this.#releaseSync()
    })
    if (ending.error) return this.#judge(ending.error, signal, ending.spell)
    if (ending.cause === 'idle') this.#watcher.doubtful = true
    return { input: { type: 'ended', cause: ending.cause, spell: ending.spell } }
  }

  async #backOff(signal: AbortSignal): Promise<void> {
    const { clock, transport } = this.#parts.collection
    const { delayMs, error } = this.#wait!
    const step = this.#step
    const refusedUs = error?.code === 'VIGIL_UNAUTHORIZED' || error?.code === 'VIGIL_CREDENTIALS'
    const unsubscribe = refusedUs ? transport.onCredentialsChange?.(() => step?.abort()) : undefined
    await sleep(clock, delayMs, signal)
    unsubscribe?.()
  }

  async #judge(raw: VigilError, signal: AbortSignal, spell?: Spell): Promise<Outcome> {
    const { collection } = this.#parts
    const { phase } = this.#state
    if (signal.aborted) return { input: { type: 'relist', cause: this.#relistWanted ?? 'requested', spell } }

    const verb = phase === 'watching' || !this.#identified || raw.code === 'VIGIL_NOT_WATCHABLE' ? 'watch' : 'list'
    const error = amend(raw, { phase, message: `Cannot ${verb} ${collection.description}. ${raw.message}` })
    const isMisuse = !this.#identified && (error.code === 'VIGIL_CHECKPOINT' || error.code === 'VIGIL_INVALID_OPTION')
    if (isMisuse || error.code === 'VIGIL_CLOSED') return { input: { type: 'closed' }, error }

    const verdict = this.#policy.classify(error)
    const outdated =
      error.code === 'VIGIL_EXPIRED' ? 'expired' : error.code === 'VIGIL_FUTURE_VERSION' ? 'future' : undefined
    if (verdict === 'relist' && outdated) return { input: { type: 'relist', cause: outdated, spell } }

    this.#watcher.doubtful = true
    const moved = error.code === 'VIGIL_NOT_FOUND' && this.#identified && (await this.#relocate(signal))
    const input: Input = {
      type: 'failed',
      cause: failureCause(error),
      poisoned: isPoison(error),
      hopeless: verdict === 'fail' && moved !== 'elsewhere',
      relist: moved ? 'moved' : verdict === 'relist' ? 'requested' : undefined,
      spell,
    }
    return { input, error }
  }

  /** After a 404: asks discovery whether the resource has gone or is now served at another version. */
  async #relocate(signal: AbortSignal): Promise<'gone' | 'elsewhere' | false> {
    const { collection } = this.#parts
    const before = collection.location!
    try {
      const after = await collection.relocate(signal)
      return after.version !== before.version && 'elsewhere'
    } catch (error) {
      return (error as VigilError).code === 'VIGIL_UNKNOWN_RESOURCE' && 'gone'
    }
  }

  #apply({ input, error: raw }: Outcome): void {
    const { collection, journal, health } = this.#parts
    if (this.#state.phase === 'stopped') return this.#stop()
    // A list is complete whatever became of the watch after it, unless that shows that there can be no watch.
    const cannotWatch = raw?.code === 'VIGIL_FORBIDDEN' || raw?.code === 'VIGIL_NOT_WATCHABLE'
    if (this.#state.phase === 'watching' && input.type !== 'closed' && this.#pendingSync?.cause !== 'resume') {
      if (cannotWatch && !journal.outbox.syncDelivered) this.#pendingSync?.cancel?.()
      else this.#releaseSync()
    }

    const from = this.#state
    let to = next(from, input)
    if (this.#relistWanted && from.phase === 'backoff' && input.type === 'woke') {
      to = next(next(from, { type: 'relist', cause: this.#relistWanted }), input)
    }
    if (to === from) return
    this.#state = to
    const error = raw && to.phase === 'stopped' ? amend(raw, { fatal: true }) : raw
    const cause = this.#count(from, to, input, error)
    this.#wait = undefined
    if (to.phase === 'backoff') {
      const suggestedMs = suggestDelayMs(
        to,
        error?.retryAfterMs,
        collection.limits.maxRetryAfterMs,
        collection.clock.random(),
      )
      this.#wait = { delayMs: this.#policy.chooseDelayMs({ attempt: to.attempt, error, suggestedMs }), error }
      if (this.#state !== to) return
    } else if (error && to.phase === 'watching') {
      this.#wait = { delayMs: collection.clock.random() * resumeSpreadMs }
    }

    health.phase = to.phase
    if (input.type !== 'listed')
      health.interrupted(input.type === 'ended' && to.phase === 'watching', cause === 'dead' || cause === 'idle')
    if (error) health.failed(error)
    if (to.phase === 'stopped') this.#stop(error)
    this.#policy.observe({
      from: from.phase,
      to: to.phase,
      cause,
      resource: collection.ref.label,
      ...(collection.namespace !== undefined && { namespace: collection.namespace }),
      ...(to.phase === 'watching' && { resourceVersion: to.resourceVersion }),
      ...(to.phase === 'backoff' && { delayMs: this.#wait?.delayMs }),
      ...(error && { error }),
    })
    if (error && (error.fatal || this.#state === to)) this.#reporter.failure(error)
    health.announce()
  }

  /** Names the cause of a transition, and counts it if it is a reconnect or a relist. */
  #count(from: State, to: State, input: Input, error: VigilError | undefined): Transition['cause'] {
    const { reconnects, relists } = this.#parts.health
    if (to.phase === 'stopped') return error ? 'failed' : 'closed'
    const [was, is] = [from, to].map(state => (state.phase === 'backoff' ? state.resume : state).phase)
    if (was === 'watching' && is === 'relisting') {
      const asked = input.type === 'relist' ? input.cause : input.type === 'failed' ? input.relist : undefined
      const cause = asked ?? (input.type === 'woke' ? this.#relistWanted! : 'stuck')
      relists[cause]++
      return cause
    }
    if (input.type === 'listed' || input.type === 'woke') return input.type
    if (input.type === 'closed' || input.type === 'synced') return 'closed'
    if (was === 'watching' && input.type !== 'relist') reconnects[input.cause]++
    return input.cause
  }

  #releaseSync(): void {
    const pending = this.#pendingSync
    if (!pending) return
    this.#dropPendingSync()
    this.#state = next(this.#state, { type: 'synced' })
    this.#parts.journal.synced(pending.cause, pending.version)
  }

  #dropPendingSync(): void {
    this.#pendingSync?.cancel?.()
    this.#pendingSync = undefined
  }

  #scheduleRelist(): void {
    const { clock, options } = this.#parts.collection
    this.#cancelInterval?.()
    if (options.relistIntervalMs)
      this.#cancelInterval = clock.setTimer(() => this.relist('interval'), options.relistIntervalMs)
  }

  #stop(error?: VigilError): void {
    this.#step?.abort()
    this.#dropPendingSync()
    this.#cancelInterval?.()
    this.#reporter.endEpisode()
    if (error) this.#parts.journal.outbox.fail(error)
  }
}
