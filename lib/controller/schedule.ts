import { VigilError } from '../api/errors.js'
import type { Reporter } from '../watch/status/reporter.js'
import type { Change } from './types.js'
import { WorkQueue, type WorkQueueOptions } from './work-queue.js'

/** Why an object is woken: it is there at a start or a resync, someone changed something, or this very event. */
export type Cause = 'unchanged' | 'changed' | Change

interface Turn {
  /** The events that have woken it meanwhile. Which of them are its own writes is known only at the end. */
  readonly changes: Change[]
  isWoken?: boolean
  hasFailed?: boolean
}

/** Reconciles in a row that only the one before has called for. */
interface Streak {
  count: number
  isReported?: boolean
}

const maxChangesInTurn = 4096
// Enough for a reconcile that takes one step at a time.
const freeStreak = 10
const slowerByMs = 100
const slowestMs = 30_000

/**
 * Decides when each object is reconciled next.
 *
 * Another writer's change queues it at once, whatever its backoff, and ahead of objects that have not changed.
 * Its own writes queue it too, but never cut a backoff short, and ever more slowly while nothing else wakes it.
 */
export class Schedule {
  readonly #queue: WorkQueue
  readonly #errors: Reporter
  readonly #turns = new Map<string, Turn>()
  readonly #streaks = new Map<string, Streak>()

  constructor(options: WorkQueueOptions, errors: Reporter) {
    this.#queue = new WorkQueue(options)
    this.#errors = errors
  }

  get size(): number {
    return this.#queue.size
  }

  wake(key: string, cause: Cause): void {
    if (cause === 'unchanged') return this.#queue.addUnhurried(key)
    const turn = this.#turns.get(key)
    if (turn && cause !== 'changed' && turn.changes.length < maxChangesInTurn) {
      if (!turn.isWoken && turn.changes.at(-1) !== cause) turn.changes.push(cause)
      return
    }
    if (turn) turn.isWoken = true
    // One that has been caught stays slowed, or each change would buy it another free streak.
    if (!this.#streaks.get(key)?.isReported) this.#streaks.delete(key)
    this.#queue.add(key)
  }

  /** The next key that is due. It must then be skipped, or begun and ended. */
  next(): Promise<string | undefined> {
    return this.#queue.get()
  }

  /** For an object that has gone, or with `forMs` one that must wait. */
  skip(key: string, forMs?: number): void {
    if (forMs === undefined) this.forget(key)
    else this.#queue.addAfter(key, forMs)
    this.#queue.done(key)
  }

  /** Gives the time at which it was queued. */
  begin(key: string): number {
    this.#turns.set(key, { changes: [] })
    return this.#queue.queuedAt(key)!
  }

  failed(key: string): void {
    this.#turns.get(key)!.hasFailed = true
    this.#queue.addRateLimited(key)
  }

  succeeded(key: string, requeueAfterMs: number | undefined): void {
    this.#queue.forget(key)
    if (requeueAfterMs !== undefined) this.#queue.addAfter(key, Math.max(requeueAfterMs, 1))
  }

  /** Call once the caches show the reconcile's writes. */
  end(key: string, isOwn: (change: Change) => boolean): void {
    const { changes, isWoken, hasFailed } = this.#turns.get(key)!
    this.#turns.delete(key)
    if (isWoken || !changes.every(isOwn)) this.wake(key, 'changed')
    else if (!changes[0]) this.#streaks.delete(key)
    else if (!hasFailed) this.#queue.addAfter(key, this.#delayOfStreak(key))
    this.#queue.done(key)
  }

  /** The object has gone, and another of its name starts afresh. */
  forget(key: string): void {
    this.#queue.forget(key)
    this.#streaks.delete(key)
  }

  close(): void {
    this.#queue.close()
  }

  #delayOfStreak(key: string): number {
    const streak = this.#streaks.get(key) ?? { count: 0 }
    this.#streaks.set(key, streak)
    const delayMs = Math.min((++streak.count - freeStreak) * slowerByMs, slowestMs)
    if (delayMs > 0 && !streak.isReported) {
      streak.isReported = true
      const message =
        `Only its own writes have woken ${key}, ${streak.count} times in a row, so it is being slowed. ` +
        'Write only what has changed, or leave such changes out with option "filter", as generationChanged does.'
      this.#errors.report(new VigilError('VIGIL_RECONCILE_LOOP', message, { key }))
    }
    return delayMs
  }
}
