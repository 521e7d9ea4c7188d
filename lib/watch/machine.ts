import { amend, type VigilError } from '../api/errors.js'
import { alreadyConsumed, iteratorOver, Overlap } from '../api/iteration.js'
import { type AnyObject, keyOf, type KubeObject, splitKey } from '../api/objects.js'
import { checkOptions } from '../api/options.js'
import { onAbort } from '../api/signals.js'
import type { Transport } from '../api/transport.js'
import { isKnownNamespaced, parseResource, type Resource } from '../resource/reference.js'
import { Collection, type RequestDraft, type RequestPurpose } from '../source/collection.js'
import { checkCovered } from '../source/coverage.js'
import { standardSource } from '../source/standard.js'
import type { Source } from '../source/types.js'
import { Driver } from './driver.js'
import { checkHonourable, checkOneAtATime, openCheckpoint, selectionOf } from './events/checkpoint.js'
import { Journal } from './events/journal.js'
import { Outbox } from './events/outbox.js'
import { chunksOf, seal } from './events/sealing.js'
import { FreshnessDriver } from './freshness/driver.js'
import { GuardedHooks, type Hooks } from './hooks.js'
import { ackWindowOf, checkAck, checkListener, checkMachineOptions, machineRules } from './options.js'
import { OriginCheck } from './origin.js'
import type { Parts } from './parts.js'
import { defaultVerdict, type DelayContext, type Verdict } from './policy.js'
import { Health } from './status/health.js'
import { Pace } from './status/pace.js'
import { Reporter } from './status/reporter.js'
import { initial } from './transitions.js'
import type { Checkpoint, Draft, MachineOptions, Transition, Watch, WatchEvent, WatchStatus } from './types.js'

/** One watch of one scope over any transport. Subclasses set policy through the protected hooks. */
export class WatchMachine<T extends KubeObject = AnyObject> implements Watch<T> {
  readonly #parts: Parts
  readonly #hooks: Hooks
  readonly #driver: Driver
  readonly #origin: OriginCheck
  /** Only where a checkpoint takes an event for finished once the next is asked for. */
  readonly #overlap: Overlap | undefined
  #started = false
  #iterated = false

  constructor(transport: Transport, resource: Resource, givenOptions: MachineOptions<T> = {}) {
    const { owner = {}, ...checked } = { ...givenOptions }
    checkOptions('a watch', givenOptions?.owner ? checked : givenOptions, machineRules)
    const { resumeFrom, ...options } = checked
    const ref = parseResource(resource)
    checkMachineOptions(ref, options)
    const collection = new Collection(transport, ref, options, owner, {
      shape: (draft, purpose) => this.#hooks.buildRequest(draft, purpose),
      asking: isWatch => this.#driver.asking(isWatch),
      answered: (link, isWatch) => this.#driver.answered(link, isWatch),
      reading: () => {
        pace.reading()
        this.#driver.stream?.reading()
      },
      received: frames => this.#driver.stream?.received(frames, clock.now()),
      heard(byteCount) {
        pace.arrived()
        health.heard(byteCount)
      },
    })
    const { clock } = collection
    const saved = resumeFrom && openCheckpoint(resumeFrom, options, [collection.namespace])[0]
    const outbox = new Outbox(clock, {
      ackWindow: ackWindowOf(options),
      onOffer: owner.onOffer,
      onFirstSync: () => queueMicrotask(() => health.announce()),
      onBacklog: () => health.expectChange(),
    })
    const journal = new Journal(outbox, collection, options.shard, saved)
    const reporter = new Reporter(options.onError, transport.host, clock, () => health.phase)
    const pace = new Pace(clock, outbox, owner.blockedSince)
    const freshness = new FreshnessDriver(options, collection, {
      readings: () => ({
        now: clock.now(),
        synced: outbox.syncDelivered,
        deliveredVersion: journal.deliveredVersion(),
        heldSince: Math.min(outbox.waitingSince ?? Infinity, pace.behindSince ?? Infinity),
      }),
      isDoubtful: () => this.#driver.isDoubtful,
      changed: (isNewVerdict, error) => this.#reportFreshness(isNewVerdict, error),
      foundSilent: stream => this.#driver.dropSilent(stream),
    })
    const state = initial(options, journal)
    const health: Health = new Health({ collection, journal, freshness, reporter }, state)
    this.#parts = { options, owner, collection, journal, freshness, pace, reporter, health }
    // They are protected, which to the compiler is not the same as having them.
    const hooks = (this.#hooks = new GuardedHooks(this as unknown as Hooks, reporter))
    this.#origin = new OriginCheck(collection, options.pollIntervalMs ? 'list' : 'watch', resumeFrom)
    this.#driver = new Driver(this.#parts, hooks, transition => this.#observe(transition), state)
    if (!options.ack && !owner.differs && !owner.onOffer) this.#overlap = new Overlap()
    owner.restart = () => this.#driver.relist('requested', true)
    owner.draft = event => this.#draft(event as WatchEvent<T>)
  }

  /** Decides what a failure leads to. It also sees each 410, for which the default is `relist`. */
  protected classify(error: VigilError): Verdict {
    return defaultVerdict(error)
  }

  /** Decides how long a backoff lasts, up to an hour. */
  protected chooseDelayMs(context: DelayContext): number {
    return context.suggestedMs
  }

  /** Shapes each list, watch and probe request. */
  protected buildRequest(draft: RequestDraft, _purpose: RequestPurpose): RequestDraft {
    return draft
  }

  /** Sees each transition, reconnects included. */
  protected onTransition(_transition: Transition): void {}

  /** Wraps or replaces where the objects come from. It is called once, by the first `next()`. */
  protected createSource(standard: Required<Source<T>>): Source<T> {
    return standard
  }

  get status(): WatchStatus {
    return this.#parts.health.snapshot()
  }

  onStatus(listener: (status: WatchStatus) => void): () => void {
    checkListener(listener)
    return this.#parts.health.subscribe(listener)
  }

  has(name: string, namespace = this.#parts.collection.namespace): boolean {
    const { collection, journal } = this.#parts
    const { location, namespace: own, ref } = collection
    const isNamespaced = location?.namespaced ?? (own !== undefined || journal.hasNamespaces || isKnownNamespaced(ref))
    if (isNamespaced && !splitKey(String(name)).namespace) checkCovered('has()', namespace, own ? [own] : undefined)
    return journal.has(keyOf(name, location?.namespaced === false ? undefined : namespace))
  }

  checkpoint(event?: WatchEvent<T>): Checkpoint {
    return seal(this.#draft(event))
  }

  checkpointChunks(event?: WatchEvent<T>): AsyncIterable<string> {
    return chunksOf(this.#draft(event), this.#parts.collection.clock)
  }

  ack(event: WatchEvent<T>): void {
    const { options, journal } = this.#parts
    checkAck(options, event as WatchEvent, journal.outbox.given)
    journal.outbox.ack(event)
  }

  relist(): void {
    this.#driver.relist('requested')
  }

  async close(): Promise<void> {
    this.#driver.close()
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }

  next(): Promise<IteratorResult<WatchEvent<T>, undefined>> {
    const { journal, owner } = this.#parts
    if (!this.#started) this.#start()
    const result = journal.outbox.next()
    void this.#overlap?.note(result)
    owner.onProgress?.()
    return result as Promise<IteratorResult<WatchEvent<T>, undefined>>
  }

  [Symbol.asyncIterator](): AsyncIterableIterator<WatchEvent<T>> {
    if (this.#iterated) throw alreadyConsumed('watch')
    this.#iterated = true
    return iteratorOver(
      () => this.next(),
      () => this.close(),
    )
  }

  /** @internal */
  versionIn(): string | null {
    return this.#parts.journal.deliveredVersion(true)
  }

  /** @internal */
  statusIn(): WatchStatus {
    return this.status
  }

  #draft(event: WatchEvent<T> | undefined): Draft {
    const { options, collection, journal } = this.#parts
    // A subclass that drops or replaces events hides which ones the consumer has had.
    const isPlain = !overridesNext(this) && !options.ack
    checkOneAtATime(this.#overlap)
    if (isPlain) checkHonourable(event as WatchEvent | undefined, journal.outbox.recent)
    const scope = { namespace: collection.namespace ?? null, ...journal.snapshot(event) }
    return { ...this.#origin.origin, selection: selectionOf(options), scopes: [scope] }
  }

  #start(): void {
    this.#started = true
    const { options, owner, collection, journal } = this.#parts
    const driver = this.#driver
    const subscriptions = [options.signal, owner.closing].map(signal => onAbort(signal, () => driver.close()))
    const prepare = (signal: AbortSignal): Promise<void> => this.#origin.pass(signal)
    // A source that wraps the standard list must be shown every object.
    const standard = standardSource(
      collection,
      prepare,
      item => isStandard && driver.skipsKnown && journal.keepIfKnown(item),
    )
    const source = this.#hooks.createSource(standard)
    const isStandard: boolean = source.list === standard.list
    void driver
      .run(owner.wrap?.(source, prepare) ?? source, isStandard && source.watch === standard.watch)
      .finally(() => subscriptions.forEach(unsubscribe => unsubscribe()))
  }

  #reportFreshness(isNewVerdict: boolean, error: VigilError | undefined): void {
    const { collection, freshness, health, reporter } = this.#parts
    if (error) {
      const message = `Cannot watch ${collection.description}. ${error.message}`
      const told = amend(error, { phase: 'watching', message })
      health.failed(told)
      reporter.failure(told)
    } else if (isNewVerdict && freshness.state.verdict === 'passing') {
      reporter.endEpisode()
    }
    if (isNewVerdict || error) health.announce()
    else health.recheck()
  }

  #observe(transition: Transition): void {
    const { options, collection, reporter } = this.#parts
    const { host } = collection.transport
    reporter.attempt('onTransition() hook', () => this.onTransition(transition))
    reporter.attempt('onTransition', () => options.onTransition?.(transition))
    if (host?.transitions.hasSubscribers) host.transitions.publish(transition)
  }
}

// Outside the class, since the build would rename a class that names itself.
function overridesNext(machine: { next: unknown }): boolean {
  return machine.next !== WatchMachine.prototype.next
}
