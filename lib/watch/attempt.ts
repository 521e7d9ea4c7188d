import { Guard } from '../api/guard.js'
import type { WatchFrame } from '../api/objects.js'
import { frameError } from '../api/status.js'
import { unguardedBoundMs } from '../api/transport.js'
import { versionOf } from '../source/named.js'
import { TimeSlice } from '../source/time-slice.js'
import type { Source } from '../source/types.js'
import { readList } from './listing.js'
import type { Parts } from './parts.js'
import type { News, WatchAttempt } from './state.js'
import type { StreamCheck } from './stream-check.js'

const healthyMs = 1000

/** One watch request: feeds its frames to the journal, no faster than the consumer takes the events. */
export class Attempt {
  readonly #parts: Parts
  readonly #tell: (news: News) => void
  readonly #slice: TimeSlice
  #version: string
  #openedAt = Infinity
  #heard = false

  constructor(parts: Parts, from: string, tell: (news: News) => void) {
    this.#parts = parts
    this.#version = from
    this.#tell = tell
    this.#slice = new TimeSlice(parts.collection.clock)
  }

  get summary(): WatchAttempt {
    return { resourceVersion: this.#version, lasted: this.#parts.collection.clock.now() - this.#openedAt >= healthyMs }
  }

  /** Resolves at the stream's clean end. */
  async run(source: Source, check: StreamCheck, signal: AbortSignal): Promise<void> {
    const { collection, journal, pace, health, owner } = this.#parts
    const { clock } = collection
    const { lifetimeMs, idleTimeoutMs } = check.schedule
    const stream = new Guard<readonly WatchFrame[]>(idleTimeoutMs, clock, signal)
    try {
      await stream.open(own =>
        source.watch({ resourceVersion: this.#version, timeoutSeconds: lifetimeMs / 1000, signal: own }),
      )
      this.#openedAt = clock.now()
      check.opened()
      // With no version to start from, only a list made while the stream is open can show what it has missed.
      if (!this.#version) await readList(this.#parts, source, { signal })
      pace.streamOpened()
      this.#tell({ type: 'opened' })
      const { link } = check
      link?.onDraining?.(() => {
        // Only our own transport is known to keep its bound on a connection that drains.
        const guarded = link.request !== undefined && link.staleBoundMs !== unguardedBoundMs
        this.#tell({ type: 'draining', guarded, lifetimeMs, now: clock.now(), jitter: clock.random() })
      })
      for (pace.reading(); this.#take(await stream.read(), signal); pace.reading()) {
        if (this.#slice.endIfLong()) await new Promise<void>(resolve => clock.setTimer(resolve, 0))
        health.expectChange()
        const emptied = journal.outbox.emptied()
        if (emptied) await emptied
        owner.onProgress?.()
      }
    } finally {
      pace.streamClosed()
      stream.close()
    }
  }

  /** A method of its own, so that a quiet watch does not keep its last objects alive across the wait. */
  #take(frames: readonly WatchFrame[] | undefined, signal: AbortSignal): boolean {
    const { journal, pace } = this.#parts
    pace.arrived()
    if (!frames) return false
    this.#slice.startWork(pace.arrivedAt)
    for (const { type, object } of frames) {
      if (type === 'ERROR') throw frameError({ ...object })
      const version = this.#version && versionOf(object)
      if (!this.#heard) {
        this.#heard = true
        this.#tell({ type: 'heard' })
      }
      if (signal.aborted) break
      if (!version && journal.isAhead(object)) continue
      if (type === 'DELETED') journal.absent(object)
      else if (type !== 'BOOKMARK') journal.present(object)
      if (version) journal.version = this.#version = version
    }
    this.#slice.stopWork()
    return true
  }
}
