import type { VigilError } from '../api/errors.js'
import { Guard } from '../api/guard.js'
import type { WatchFrame } from '../api/objects.js'
import type { CheckVerdict, Link, StoreSample } from '../api/transport.js'
import type { Collection } from '../source/collection.js'
import type { Source } from '../source/types.js'

const shortestLifetimeMs = 300_000

/** One watch request, and what is known of it. It may be sent while the one before is still being read. */
export class Stream {
  readonly from: string
  readonly askedAt: number
  readonly lifetimeMs: number
  readonly frames: Guard<readonly WatchFrame[]>
  /** Settles when the server has answered. */
  readonly answered: Promise<void>
  link: Link | undefined
  handshakeMs = 0
  /** From when it is read until it ends. */
  isOpen = false

  /** What the server has sent, before any source has had its way with it. */
  readonly sent = { chunks: 0, events: 0, version: '', eventAt: -Infinity }
  /** How much of that the consumer has been given. Every event up to `version` is among `events`. */
  readonly taken = { chunks: 0, events: 0, version: '' }

  // What the checks of its connection have said. A source that sends no request has none.
  verdict: CheckVerdict = 'off'
  error: VigilError | undefined
  sample: StoreSample | undefined
  backlogSince: number | null | undefined
  isRefused = false
  hasFailed = false

  /** The request leaves in a later microtask, once the caller has put the stream in its place. */
  constructor(source: Source, from: string, { clock, idleTimeoutMs }: Collection) {
    const timeoutSeconds = Math.floor((shortestLifetimeMs * (1 + clock.random())) / 1000)
    this.askedAt = clock.now()
    this.from = this.sent.version = this.taken.version = from
    this.lifetimeMs = timeoutSeconds * 1000
    this.frames = new Guard(idleTimeoutMs, clock)
    this.answered = Promise.resolve()
      .then(() => this.frames.open(signal => source.watch({ resourceVersion: from, timeoutSeconds, signal })))
      .then(() => void (this.handshakeMs = clock.now() - this.askedAt))
  }

  /** More is asked for, so all that came before has been handed on. */
  reading(): void {
    const { sent, taken } = this
    if (taken.chunks === sent.chunks) return
    taken.chunks = sent.chunks
    taken.events = sent.events
    taken.version = sent.version
  }

  received(frames: readonly WatchFrame[], now: number): void {
    const { sent } = this
    sent.chunks++
    for (const { type, object } of frames) {
      if (type === 'ERROR') return
      sent.version = object.metadata?.resourceVersion ?? sent.version
      if (type === 'BOOKMARK') continue
      sent.events++
      sent.eventAt = now
    }
  }
}
