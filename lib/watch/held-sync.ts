import type { VigilError } from '../api/errors.js'
import type { Parts } from './frames.js'
import type { SyncedEvent } from './types.js'

// A proxy may hold a watch's headers until its first event.
const patienceMs = 1000

/**
 * A `SYNCED` that waits for the answer to the watch after it. So a program that may list but not watch fails at its
 * start, and a checkpoint counts as resumed only once the server has accepted it.
 */
export class HeldSync {
  readonly #parts: Parts
  readonly #onRelease: () => void
  #held: { cause: SyncedEvent['cause']; version: string } | undefined
  #cancelTimer: (() => void) | undefined

  constructor(parts: Parts, onRelease: () => void) {
    this.#parts = parts
    this.#onRelease = onRelease
  }

  holdResume(version: string): void {
    this.#held = { cause: 'resume', version }
  }

  holdList(version: string): void {
    const { collection, journal } = this.#parts
    this.#held = { cause: journal.everSynced ? 'relist' : 'initial', version }
    this.#cancelTimer = collection.clock.setTimer(() => this.release(), patienceMs)
  }

  /** A list is complete whatever became of the watch after it, unless that shows that there can be no watch at all. */
  watchEnded(error: VigilError | undefined): void {
    const cannotWatch = error?.code === 'VIGIL_FORBIDDEN' || error?.code === 'VIGIL_NOT_WATCHABLE'
    if (cannotWatch && !this.#parts.journal.outbox.syncDelivered) this.#cancelTimer?.()
    else if (this.#held?.cause !== 'resume') this.release()
  }

  release(): void {
    const held = this.#held
    if (!held) return
    this.drop()
    this.#onRelease()
    this.#parts.journal.synced(held.cause, held.version)
  }

  drop(): void {
    this.#cancelTimer?.()
    this.#held = this.#cancelTimer = undefined
  }
}
