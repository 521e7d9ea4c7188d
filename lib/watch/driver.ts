import { sleep } from '../api/clock.js'
import { asNetworkError, amend, type VigilError } from '../api/errors.js'
import { suggestDelayMs } from '../api/retry.js'
import { orAbort } from '../api/signals.js'
import { checkOrigin, type Origin } from './events/checkpoint.js'
import type { Parts } from './frames.js'
import { HeldSync } from './held-sync.js'
import { judge, type Outcome } from './judge.js'
import { Lister } from './lister.js'
import { type DelayContext, type Verdict } from './policy.js'
import type { Reporter } from './status/reporter.js'
import { apiVersionOf, qualifiedName } from '../resource/reference.js'
import { type Backoff, explain, initial, next, type Spell, type State } from './transitions.js'
import type { RelistCause, Transition } from './types.js'
import { Watcher } from './watcher.js'

/** The machine's hooks, already guarded: these never throw. */
export interface Policy {
  classify(error: VigilError): Verdict
  chooseDelayMs(context: DelayContext): number
  observe(transition: Transition): void
}

const defaultStartAttempts = 5
// Spreads a thousand watches that lost one connection.
const resumeSpreadMs = 100

/** Does the I/O that each state calls for, and feeds the outcome to the transitions. */
export class Driver {
  /** The cluster and resource that the ledger belongs to. */
  origin: Origin

  readonly #parts: Parts
  readonly #policy: Policy
  readonly #reporter: Reporter
  readonly #lister: Lister
  readonly #watcher: Watcher
  readonly #heldSync: HeldSync
  #state: State
  #step: AbortController | undefined
  #bytesBeforeStep = 0
  #identified = false
  /** What led into the present state. */
  #entry: { delayMs?: number; error?: VigilError } = {}
  #relistWanted: RelistCause | undefined
  #cancelInterval: (() => void) | undefined

  constructor(parts: Parts, policy: Policy, reporter: Reporter, origin: Origin) {
    this.#parts = parts
    this.#policy = policy
    this.#reporter = reporter
    this.#lister = new Lister(parts)
    this.#watcher = new Watcher(parts)
    this.#heldSync = new HeldSync(parts, () => (this.#state = next(this.#state, { type: 'synced' })))
    this.origin = origin
    const { version, everSynced } = parts.journal
    const { startAttempts = defaultStartAttempts } = parts.collection.options
    if (version === null) {
      this.#state = initial({ phase: everSynced ? 'relisting' : 'listing' }, startAttempts)
    } else {
      this.#state = initial({ phase: 'watching', resourceVersion: version }, startAttempts)
      this.#heldSync.holdResume(version)
      this.#watcher.doubtful = true
    }
    parts.health.phase = this.#state.phase
  }

  async run(): Promise<void> {
    if (this.#state.phase === 'watching') this.#scheduleRelist()
    while (this.#state.phase !== 'stopped') {
      const { signal } = (this.#step = new AbortController())
      this.#bytesBeforeStep = this.#parts.health.bytes
      this.#apply(await this.#perform(signal).catch((thrown: unknown) => this.#judge(asNetworkError(thrown), signal)))
    }
    // The last step may have started a timer after `close()`.
    this.#release()
  }

  /** A list under way or a backoff runs its course first. */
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
    if (state.phase === 'backoff') return this.#backOff(signal)
    if (this.#entry.error) await sleep(collection.clock, collection.clock.random() * resumeSpreadMs, signal)
    // There is no use in asking for more while the consumer is still behind.
    await journal.outbox.emptied()
    signal.throwIfAborted()
    if (!this.#identified) await this.#identify(signal)
    return state.phase === 'watching' ? this.#watch(state.resourceVersion, signal) : this.#list(signal)
  }

  async #identify(signal: AbortSignal): Promise<void> {
    const { collection, journal } = this.#parts
    const location = await collection.locate('watch', signal)
    const cluster = await orAbort(Promise.resolve(collection.transport.identify?.()), signal)
    const origin = { cluster: cluster ?? null, resource: qualifiedName(location) }
    checkOrigin(this.origin, origin)
    this.origin = origin
    if (location.kind) journal.type = { apiVersion: apiVersionOf(location), kind: location.kind }
    this.#identified = true
  }

  async #list(signal: AbortSignal): Promise<Outcome> {
    this.#relistWanted = undefined
    this.#cancelInterval?.()
    this.#heldSync.drop()
    const resourceVersion = await this.#lister.run(signal)
    this.#heldSync.holdList(resourceVersion)
    this.#watcher.doubtful = false
    this.#scheduleRelist()
    return { input: { type: 'listed', resourceVersion } }
  }

  async #watch(from: string, signal: AbortSignal): Promise<Outcome> {
    if (this.#relistWanted) return { input: { type: 'relist', cause: this.#relistWanted } }
    const ending = await this.#watcher.run(from, signal, () => {
      this.#heldSync.release()
      this.#parts.health.accepted()
    })
    if (ending.error) return this.#judge(ending.error, signal, ending.spell)
    return { input: { type: 'ended', cause: ending.cause, spell: ending.spell } }
  }

  async #backOff(signal: AbortSignal): Promise<Outcome> {
    const { clock, transport } = this.#parts.collection
    const { delayMs = 0, error } = this.#entry
    const step = this.#step
    const needsCredentials = error?.code === 'VIGIL_UNAUTHORIZED' || error?.code === 'VIGIL_CREDENTIALS'
    const unsubscribe = needsCredentials ? transport.onCredentialsChange?.(() => step?.abort()) : undefined
    await sleep(clock, delayMs, signal)
    unsubscribe?.()
    return { input: { type: 'woke' } }
  }

  async #judge(error: VigilError, signal: AbortSignal, spell?: Spell): Promise<Outcome> {
    // Only `relist()` and `close()` abort a step, and after `close()` no outcome counts.
    if (signal.aborted) return { input: { type: 'relist', cause: this.#relistWanted ?? 'requested', spell } }
    const { collection, health } = this.#parts
    const { phase } = this.#state
    const { classify } = this.#policy
    const served = health.bytes > this.#bytesBeforeStep
    return judge(error, { collection, phase, identified: this.#identified, spell, served, signal, classify })
  }

  #apply({ input, error: failure }: Outcome): void {
    const { collection, journal, health } = this.#parts
    if (this.#state.phase === 'watching' && input.type !== 'closed') this.#heldSync.watchEnded(failure)
    const from = this.#state
    const to = next(from, input)
    if (to === from) return
    const error = failure && to.phase === 'stopped' ? amend(failure, { fatal: true }) : failure
    const delayMs = to.phase === 'backoff' ? this.#delayFor(to, error) : undefined
    // The hook that chose the delay may have closed the watch.
    if (this.#state !== from) return

    this.#state = to
    this.#entry = { delayMs, error }
    if (to.phase === 'stopped') this.#release()
    if (error?.fatal) journal.outbox.fail(error)
    const explanation = explain(from, to, input)
    const transition: Transition = {
      from: from.phase,
      to: to.phase,
      cause: error?.fatal ? 'failed' : explanation.cause,
      resource: collection.ref.label,
      ...(collection.namespace !== undefined && { namespace: collection.namespace }),
      ...(to.phase === 'watching' && { resourceVersion: to.resourceVersion }),
      ...(delayMs !== undefined && { delayMs }),
      ...(error && { error }),
    }
    health.moved(transition, explanation)
    this.#policy.observe(transition)
    if (error) this.#reporter.failure(error)
    health.announce()
  }

  #delayFor(backoff: Backoff, error: VigilError | undefined): number {
    const { clock, limits } = this.#parts.collection
    const suggestedMs = suggestDelayMs(backoff, error?.retryAfterMs, limits.maxRetryAfterMs, clock.random())
    return this.#policy.chooseDelayMs({ attempt: backoff.attempt, error, suggestedMs })
  }

  #scheduleRelist(): void {
    const { clock, options } = this.#parts.collection
    const { relistIntervalMs } = options
    if (relistIntervalMs) this.#cancelInterval = clock.setTimer(() => this.relist('interval'), relistIntervalMs)
  }

  #release(): void {
    this.#step?.abort()
    this.#heldSync.drop()
    this.#cancelInterval?.()
    this.#reporter.endEpisode()
  }
}
