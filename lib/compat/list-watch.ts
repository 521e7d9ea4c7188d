import { type Clock, sleep, systemClock } from '../api/clock.js'
import { invalidOption, type VigilError } from '../api/errors.js'
import { defaultLimits } from '../api/limits.js'
import type { KubeObject } from '../api/objects.js'
import { requestTarget } from '../api/paths.js'
import { delayAfter } from '../api/retry.js'
import { Store } from '../cache/store.js'
import type { WatchMachine } from '../watch/machine.js'
import type { Checkpoint, MachineOptions, Transition, WatchEvent } from '../watch/types.js'
import { transportOf } from './config-transport.js'
import { forCaller, needsAPerson } from './errors.js'
import { Handlers } from './handlers.js'
import { CompatMachine } from './machine.js'
import { CallerSource } from './source.js'
import { targetOf } from './target.js'
import {
  ADD,
  type CHANGE,
  CONNECT,
  DELETE,
  type ERROR,
  type ErrorCallback,
  type Informer,
  type KubeConfigLike,
  type KubernetesObject,
  type ListPromise,
  type ListWatchOptions,
  type ObjectCache,
  type ObjectCallback,
  UPDATE,
  type WatchLike,
} from './types.js'
import { Watch } from './watch.js'

/** The time from one `start()` to the `stop()` after it. */
interface Run {
  readonly machine: WatchMachine
  readonly stopping: AbortController
  readonly started: Promise<void>
  readonly settleStart: (outcome?: Promise<never>) => void
  /** False while it has only started by itself, and nobody would hear a rejection. */
  isAwaited?: boolean
  hasStarted?: boolean
  /** The latest event that reached the cache. */
  applied?: WatchEvent
  watching?: boolean
}

/** client-node's informer, driven by our state machine: once started, only `stop()` ends it. */
export class ListWatch<T extends KubeObject = KubernetesObject> implements Informer<T>, ObjectCache<T> {
  readonly #store = new Store<T>([])
  readonly #handlers: Handlers
  readonly #clock: Clock
  readonly #createMachine: (options: MachineOptions) => WatchMachine
  #run: Run | undefined
  #checkpoint: Checkpoint | undefined
  #resourceVersion = ''
  #failuresInARow = 0
  #restartAt = -Infinity

  constructor(
    path: string,
    watch: WatchLike,
    listFn: ListPromise<T>,
    autoStart = true,
    labelSelector?: string,
    fieldSelector?: string,
    options?: ListWatchOptions,
  ) {
    if (typeof watch?.watch !== 'function' || typeof listFn !== 'function') {
      throw invalidOption('An informer needs a path, a Watch or KubeConfig, and a function that lists the objects.')
    }
    // Refuses a wrong path now, and not at the first request.
    requestTarget(targetOf(path).path)
    const clock = (this.#clock = options?.clock ?? systemClock)
    this.#handlers = new Handlers(clock)
    const selectors = { labelSelector: labelSelector || undefined, fieldSelector: fieldSelector || undefined }
    const given = {
      path,
      watch,
      delayFn: options?.delayFn,
      source: new CallerSource(path, selectors, watch, listFn, clock),
    }
    this.#createMachine = own => new CompatMachine(given, { ...own, ...selectors, clock, startAttempts: Infinity })
    if (autoStart) this.#begin()
  }

  /**
   * Resolves when the watch is open, or an `error` handler has had the first failure. With no handler, a failure that
   * a retry cannot fix rejects it, and stops the informer. While running, it starts nothing.
   */
  async start(): Promise<void> {
    const run = this.#run ?? this.#begin()
    run.isAwaited = true
    return run.started
  }

  /** The cache stays, and the next `start()` goes on from it. */
  async stop(): Promise<void> {
    const run = this.#run
    if (!run) return
    this.#run = undefined
    this.#checkpoint = run.machine.checkpoint(run.applied)
    run.stopping.abort()
    run.settleStart()
    this.#handlers.endEpisode()
    await run.machine.close()
  }

  on(verb: ADD | UPDATE | DELETE | CHANGE, callback: ObjectCallback<T>): void
  on(verb: ERROR | CONNECT, callback: ErrorCallback): void
  on(verb: string, callback: ErrorCallback): void {
    this.#handlers.add(verb, callback)
  }

  off(verb: ADD | UPDATE | DELETE | CHANGE, callback: ObjectCallback<T>): void
  off(verb: ERROR | CONNECT, callback: ErrorCallback): void
  off(verb: string, callback: ErrorCallback): void {
    this.#handlers.remove(verb, callback)
  }

  get(name: string, namespace?: string): T | undefined {
    return this.#store.get(name, namespace || undefined)
  }

  list(namespace?: string): ReadonlyArray<T> {
    return this.#store.list(namespace || undefined)
  }

  latestResourceVersion(): string {
    return this.#resourceVersion
  }

  #begin(): Run {
    const machine: WatchMachine = this.#createMachine({
      resumeFrom: this.#checkpoint,
      onError: error => this.#failed(run, error),
      onTransition: transition => this.#moved(run, transition),
      owner: {
        // A bookmark moves the version with no event.
        onProgress: () => {
          if (this.#run === run && run.watching) this.#resourceVersion = machine.versionIn() ?? this.#resourceVersion
        },
      },
    })
    let settleStart!: Run['settleStart']
    const started = new Promise<void>(resolve => (settleStart = resolve))
    const watching = machine.status.phase === 'watching'
    const run: Run = (this.#run = { machine, stopping: new AbortController(), started, settleStart, watching })
    this.#checkpoint = undefined
    machine.onStatus(({ staleSince }) => {
      if (staleSince !== null) return
      this.#failuresInARow = 0
      this.#handlers.endEpisode()
    })
    void this.#follow(run)
    return run
  }

  async #follow(run: Run): Promise<void> {
    // A new machine knows of no earlier failure, so `stop()` and `start()` in an error handler would skip the backoff.
    const waitMs = this.#restartAt - this.#clock.now()
    if (waitMs > 0) await sleep(this.#clock, waitMs, run.stopping.signal)
    this.#announceAttempt(run)
    try {
      // An event handed over just before `stop()` is not in the checkpoint, so the next run gets it again.
      for (let result; !(result = await run.machine.next()).done && this.#run === run;) this.#apply(run, result.value)
    } catch {
      // The `error` handlers have had it. As in client-node, the next `start()` tries again.
      if (this.#run === run) await this.stop()
    }
  }

  #apply(run: Run, event: WatchEvent): void {
    run.applied = event
    if (event.type === 'SYNCED') return this.#started(run)
    const { name, namespace, resourceVersion } = event.object.metadata
    const inferred = event.type === 'DELETED' && event.inferred
    const object = inferred ? this.#store.get(name, namespace)! : (event.object as KubeObject as T)
    if (run.watching && !inferred) this.#resourceVersion = resourceVersion
    if (event.type === 'DELETED') this.#store.delete(name, namespace)
    else this.#store.set(name, namespace, object)
    this.#handlers.emit(verbOf[event.type], object)
  }

  #moved(run: Run, { to, cause, resourceVersion }: Transition): void {
    if (this.#run !== run || to === 'backoff' || to === 'stopped') return
    run.watching = to === 'watching'
    this.#resourceVersion = resourceVersion ?? ''
    // Later, since the failure that led here is yet to be emitted.
    if (cause !== 'listed') queueMicrotask(() => this.#announceAttempt(run))
  }

  #announceAttempt(run: Run): void {
    if (this.#run === run) this.#handlers.emit(CONNECT, undefined)
  }

  #failed(run: Run, error: VigilError): void {
    if (this.#run !== run) return
    const delayMs = delayAfter(error, ++this.#failuresInARow, { clock: this.#clock, limits: defaultLimits })
    this.#restartAt = this.#clock.now() + delayMs
    const isHeard = this.#handlers.hearsErrors
    this.#handlers.failed(error)
    if (isHeard) return this.#started(run)
    // To resolve now would pass an empty cache off as the truth.
    if (run.hasStarted || !run.isAwaited || !needsAPerson(error)) return
    run.settleStart(Promise.reject(forCaller(error)))
    void this.stop()
  }

  #started(run: Run): void {
    run.hasStarted = true
    run.settleStart()
  }
}

const verbOf = { ADDED: ADD, MODIFIED: UPDATE, DELETED: DELETE } as const

/** An informer that has not started. The selectors apply to the watch, and to what `listFn` gives. */
export function makeInformer<T extends KubeObject = KubernetesObject>(
  config: KubeConfigLike,
  path: string,
  listFn: ListPromise<T>,
  labelSelector?: string,
  fieldSelector?: string,
): Informer<T> & ObjectCache<T> {
  // Refuses a wrong `config` now, and not at the first request.
  transportOf(config)
  return new ListWatch(path, new Watch(config), listFn, false, labelSelector, fieldSelector)
}
