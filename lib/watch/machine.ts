import type { VigilError } from '../api/errors.js'
import { type AnyObject, isRecord, keyOf, type KubeObject } from '../api/objects.js'
import { checkOptions } from '../api/options.js'
import { onAbort } from '../api/signals.js'
import type { Transport } from '../api/transport.js'
import { type Checkpoint, openCheckpoint, sealCheckpoint, selectionOf } from './events/checkpoint.js'
import { Collection, type RequestDraft, type RequestPurpose } from '../source/collection.js'
import { Driver } from './driver.js'
import type { Parts } from './frames.js'
import { Health } from './status/health.js'
import { alreadyConsumed, iteratorOver } from '../api/iteration.js'
import { Journal } from './events/journal.js'
import { checkListener, checkScope, machineRules, signalsOf } from './options.js'
import { openOutbox, Outbox } from './events/outbox.js'
import { defaultVerdict, type DelayContext, type Verdict } from './policy.js'
import { Reporter } from './status/reporter.js'
import { parseResource, type Resource } from '../resource/reference.js'
import type { MachineOptions, Transition, Watch, WatchEvent, WatchStatus } from './types.js'

const longestDelayMs = 3_600_000

/** One watch of one scope over any transport. Subclasses set policy through the protected hooks. */
export class WatchMachine<T extends KubeObject = AnyObject> implements Watch<T> {
  readonly #parts: Parts
  readonly #reporter: Reporter
  readonly #driver: Driver
  #started = false
  #iterated = false

  constructor(transport: Transport, resource: Resource, givenOptions: MachineOptions = {}) {
    checkOptions('a watch', givenOptions, machineRules)
    const { resumeFrom, ...options } = givenOptions
    const ref = parseResource(resource)
    checkScope(ref, options)
    const collection = new Collection(transport, ref, options, {
      shape: (draft, purpose) => this.#shape(draft, purpose),
      answered: link => {
        health.linked(link)
        health.heard(0)
      },
      heard: byteCount => health.heard(byteCount),
    })
    const { clock } = collection
    const saved = resumeFrom && openCheckpoint(resumeFrom, options, [collection.namespace])[0]
    const journal = new Journal(new Outbox(clock, () => queueMicrotask(() => health.announce())), options.shard, saved)
    this.#reporter = new Reporter(options.onError, transport.host, clock, () => health.phase)
    const health: Health = new Health('listing', journal, this.#reporter, clock, collection.idleTimeoutMs)
    this.#parts = { collection, journal, health }
    this.#driver = new Driver(
      this.#parts,
      {
        classify: error => this.#classify(error),
        chooseDelayMs: context => this.#chooseDelayMs(context),
        observe: transition => this.#observe(transition),
      },
      this.#reporter,
      { cluster: resumeFrom?.cluster ?? null, resource: resumeFrom?.resource ?? null },
    )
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

  get status(): WatchStatus {
    return this.#parts.health.snapshot()
  }

  onStatus(listener: (status: WatchStatus) => void): () => void {
    checkListener(listener)
    return this.#parts.health.subscribe(listener)
  }

  has(name: string, namespace = this.#parts.collection.namespace): boolean {
    const { collection, journal } = this.#parts
    return journal.has(keyOf(name, collection.location?.namespaced === false ? undefined : namespace))
  }

  checkpoint(event?: WatchEvent<T>): Checkpoint {
    const { collection, journal } = this.#parts
    const scope = { namespace: collection.namespace ?? null, ...journal.snapshot(event) }
    return sealCheckpoint({ ...this.#driver.origin, selection: selectionOf(collection.options), scopes: [scope] })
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
    return this[openOutbox]().next() as Promise<IteratorResult<WatchEvent<T>, undefined>>
  }

  /** @internal */
  [openOutbox](): Outbox {
    if (!this.#started) this.#start()
    return this.#parts.journal.outbox
  }

  [Symbol.asyncIterator](): AsyncIterableIterator<WatchEvent<T>> {
    if (this.#iterated) throw alreadyConsumed('watch')
    this.#iterated = true
    return iteratorOver(
      () => this.next(),
      () => this.close(),
    )
  }

  #start(): void {
    this.#started = true
    const signals = signalsOf(this.#parts.collection.options)
    const subscriptions = signals.map(signal => onAbort(signal, () => this.#driver.close()))
    void this.#driver.run().finally(() => subscriptions.forEach(unsubscribe => unsubscribe()))
  }

  /** The hook's answer, or undefined if it threw or answered nonsense. */
  #ask<Answer>(
    hook: string,
    call: () => Answer,
    expected: string,
    accepts: (answer: Answer) => boolean,
  ): Answer | undefined {
    return this.#reporter.attempt(`${hook}() hook`, () => {
      const answer = call()
      if (accepts(answer)) return answer
      if (answer instanceof Promise) answer.catch(() => {})
      throw new TypeError(`it must synchronously return ${expected}.`)
    })
  }

  #classify(error: VigilError): Verdict {
    const isVerdict = (answer: Verdict): boolean => ['retry', 'relist', 'fail'].includes(answer)
    return (
      this.#ask('classify', () => this.classify(error), '"retry", "relist" or "fail"', isVerdict) ??
      defaultVerdict(error)
    )
  }

  #chooseDelayMs(context: DelayContext): number {
    const isDelay = (answer: number): boolean => Number.isFinite(answer) && answer >= 0
    const delayMs = this.#ask(
      'chooseDelayMs',
      () => this.chooseDelayMs({ ...context }),
      'a finite number from 0',
      isDelay,
    )
    return Math.min(delayMs ?? context.suggestedMs, longestDelayMs)
  }

  #shape(draft: RequestDraft, purpose: RequestPurpose): RequestDraft {
    // A copy, so that a hook that edits it and then throws leaves the default whole.
    const copy = { path: draft.path, query: { ...draft.query }, headers: { ...draft.headers } }
    const isDraft = (answer: RequestDraft): boolean => isRecord(answer) && typeof answer.path === 'string'
    return (
      this.#ask('buildRequest', () => this.buildRequest(copy, purpose), '{ path, query, headers }', isDraft) ?? draft
    )
  }

  #observe(transition: Transition): void {
    const { options, transport } = this.#parts.collection
    this.#reporter.attempt('onTransition() hook', () => this.onTransition(transition))
    this.#reporter.attempt('onTransition', () => options.onTransition?.(transition))
    if (transport.host?.transitions.hasSubscribers) transport.host.transitions.publish(transition)
  }
}
