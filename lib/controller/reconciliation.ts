import { closedError, invalidOption, VigilError } from '../api/errors.js'
import type { AnyObject, Delivered } from '../api/objects.js'
import { onAbort } from '../api/signals.js'
import type { Transport } from '../api/transport.js'
import { onWrite } from '../resource/write-listeners.js'
import type { Caches } from './caches/caches.js'
import { checkChild, ownedBy, viewOf } from './caches/views.js'
import { controllerOf } from './helpers/owners.js'
import type { OwnFinalizers } from './own-finalizers.js'
import type { ControllerOptions, ReconcileContext } from './types.js'
import { copyOf, type Expectation, WriteLog, type WriteLogParts } from './write-log.js'

export interface ReconciliationParts extends Omit<WriteLogParts, 'signal' | 'admit'> {
  readonly caches: Caches
  readonly clientTransport: Transport
  readonly timeoutMs: number
  readonly finalizers: OwnFinalizers
  /** Aborts the term's signal if its time is up. */
  checkTerm(): void
  onOverdue(error: VigilError): void
}

export interface Outcome {
  readonly failure?: { thrown: unknown }
  readonly requeueAfterMs?: number
  readonly expectations: Expectation[]
}

/** One call of the user's `reconcile`, with its context and its deadline. */
export class Reconciliation {
  readonly startedAt: number
  overdue = false
  readonly #parts: ReconciliationParts
  readonly #controller = new AbortController()
  #cancelDeadline: (() => void) | undefined

  constructor(parts: ReconciliationParts) {
    this.#parts = parts
    this.startedAt = parts.clock.now()
  }

  get aborted(): boolean {
    return this.#controller.signal.aborted
  }

  /** The controller has closed without it, so its timer must not keep the process alive. */
  abandon(): void {
    this.#cancelDeadline?.()
    this.#controller.abort(closedError('controller'))
  }

  async run(key: string, object: Delivered<AnyObject>, reconcile: ControllerOptions['reconcile']): Promise<Outcome> {
    const { caches, clock, timeoutMs, finalizers, checkTerm, onOverdue } = this.#parts
    const signal = (): AbortSignal => (checkTerm(), this.#controller.signal)
    const { uid } = object.metadata
    const admit = (groupKind: string, child: AnyObject): void => {
      if (controllerOf(child)?.uid === uid) checkChild(caches.all, groupKind, child)
    }
    const writes = new WriteLog({ ...this.#parts, signal, admit })
    const stopAdopting = onWrite(this.#parts.clientTransport, write => writes.adopt(uid, write))
    const context = {
      get signal() {
        return signal()
      },
      resource: resource => writes.resource(resource),
      owned: resource => ownedBy(caches.all, resource, uid).map(copyOf),
      cache: resource => viewOf(caches.all, resource),
    } as ReconcileContext

    this.#cancelDeadline = clock.setTimer(() => {
      const advice = 'Pass context.signal to whatever it waits for, or raise reconcileTimeoutMs.'
      const error = new VigilError(
        'VIGIL_TIMEOUT',
        `The reconcile of ${key} took more than ${timeoutMs} ms. ${advice}`,
        { key },
      )
      this.overdue = true
      this.#controller.abort(error)
      onOverdue(error)
    }, timeoutMs)
    const unsubscribe = onAbort(caches.term, () => this.#controller.abort(caches.term!.reason))

    let result: Omit<Outcome, 'expectations'>
    try {
      const returned = (await reconcile(finalizers.lend(copyOf(object)), context)) ?? {}
      const { requeueAfterMs, requeueAfter, requeue } = returned as Record<string, number | undefined>
      // The names of other frameworks.
      if (requeueAfterMs === undefined && (requeueAfter || requeue)) {
        throw invalidOption('To be called again, return { requeueAfterMs }.')
      }
      if (requeueAfterMs !== undefined && !(Number.isFinite(requeueAfterMs) && requeueAfterMs >= 0)) {
        throw invalidOption('requeueAfterMs must be a number of milliseconds from 0.')
      }
      result = { requeueAfterMs }
    } catch (thrown) {
      result = { failure: { thrown } }
    }
    const expectations = await writes.end()
    stopAdopting()
    for (const expectation of expectations) finalizers.learn(object, expectation)
    this.#cancelDeadline()
    unsubscribe()
    return { ...result, expectations }
  }
}
