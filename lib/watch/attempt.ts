import { abortedError, VigilError } from '../api/errors.js'
import type { WatchFrame } from '../api/objects.js'
import { onAbort } from '../api/signals.js'
import { frameError } from '../api/status.js'
import { unguardedBoundMs } from '../api/transport.js'
import { versionOf } from '../source/named.js'
import { TimeSlice } from '../source/time-slice.js'
import type { Source } from '../source/types.js'
import { readList } from './listing.js'
import type { Parts } from './parts.js'
import type { News, WatchAttempt } from './state.js'
import type { Stream } from './stream.js'

/** The events that one stream has delivered since the next was asked for, which that will send again. */
export interface Overlap {
  count: number
  lastVersion: string
}

const healthyMs = 1000

/** Reads one stream: feeds its frames to the journal, no faster than the consumer takes the events. */
export class Attempt {
  readonly #parts: Parts
  readonly #tell: (news: News) => void
  readonly #slice: TimeSlice
  readonly #repeats: Overlap | undefined
  #overlap: Overlap | undefined
  #version: string
  #openedAt = Infinity
  #heard = false

  constructor(parts: Parts, from: string, tell: (news: News) => void, repeats?: Overlap) {
    this.#parts = parts
    this.#version = from
    this.#tell = tell
    this.#repeats = repeats
    this.#slice = new TimeSlice(parts.collection.clock)
  }

  get summary(): WatchAttempt {
    return { resourceVersion: this.#version, lasted: this.#parts.collection.clock.now() - this.#openedAt >= healthyMs }
  }

  /** Keeps count of what is delivered from now on. */
  startOverlap(): Overlap {
    return (this.#overlap = { count: 0, lastVersion: '' })
  }

  /** Resolves at the stream's clean end. */
  async run(source: Source, stream: Stream, signal: AbortSignal, onOpen: () => void): Promise<void> {
    const { collection, journal, pace, health, freshness, owner } = this.#parts
    const { clock } = collection
    const { frames } = stream
    onAbort(signal, () => frames.close(abortedError(signal)))
    freshness.follow(stream)
    try {
      await stream.answered
      signal.throwIfAborted()
      this.#openedAt = clock.now()
      stream.isOpen = true
      health.linked(stream.link, stream.handshakeMs)
      freshness.opened(stream)
      // With no version to start from, only a list made while the stream is open can show what it has missed.
      if (!this.#version) await readList(this.#parts, source, { signal })
      pace.streamOpened()
      this.#tell({ type: 'opened' })
      onOpen()
      const { link } = stream
      link?.onDraining?.(() => {
        // Only our own transport is known to keep its bound on a connection that drains.
        const guarded = link.request !== undefined && link.staleBoundMs !== unguardedBoundMs
        this.#tell({ type: 'draining', guarded, now: clock.now(), jitter: clock.random() })
      })
      for (pace.reading(); this.#take(await frames.read(), signal); pace.reading()) {
        if (this.#slice.endIfLong()) await new Promise<void>(resolve => clock.setTimer(resolve, 0))
        health.expectChange()
        const emptied = journal.outbox.emptied()
        if (emptied) await emptied
        owner.onProgress?.()
      }
    } finally {
      stream.isOpen = false
      pace.streamClosed()
      frames.close()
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
      if (this.#repeats?.count) {
        if (type !== 'BOOKMARK') this.#skip(this.#repeats, version)
        continue
      }
      if (!version && journal.isAhead(object)) continue
      if (type === 'DELETED') journal.absent(object)
      else if (type !== 'BOOKMARK') journal.present(object)
      if (version) journal.version = this.#version = version
      if (this.#overlap && type !== 'BOOKMARK') {
        this.#overlap.count++
        this.#overlap.lastVersion = version
      }
    }
    this.#slice.stopWork()
    return true
  }

  #skip(repeats: Overlap, version: string): void {
    if (--repeats.count > 0 || version === repeats.lastVersion) return
    throw new VigilError('VIGIL_CONNECTION_LOST', 'Two streams from one version gave different events.')
  }
}
