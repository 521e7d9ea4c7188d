import { cacheWaitMs, consistentRead } from '../api/consistent-read.js'
import { amend, VigilError } from '../api/errors.js'
import { isHopeless } from '../api/retry.js'
import { onAbort } from '../api/signals.js'
import { SilenceTimer } from '../api/silence-timer.js'
import type { ConnectionObserver, Link, StoreSample } from '../api/transport.js'
import { compareVersions } from '../api/versions.js'
import type { Parts } from './parts.js'
import { type Schedule, usualLifetimeMs } from './status/evidence.js'

// An end that comes later than this was queued behind events.
const lateMs = 500
// The server's cache needs a moment to pass its changes on to a stream.
const dispatchMs = 100
// Any longer, and a proxy was holding the headers.
const maxHandshakeMs = 2000

/** Gathers the evidence that one watch request gives, from the transport's checks and with `maxLagMs` from its own. */
export class StreamCheck {
  readonly schedule: Schedule
  link: Link | undefined

  readonly #parts: Parts
  readonly #from: string
  readonly #signal: AbortSignal
  readonly #onDue: () => void
  #askedAt = Infinity
  #handshakeMs = 0
  /** What the transport has said of this request's connection. Until it goes to the server, nothing checks it. */
  #verdict: 'passing' | 'failing' | 'off' = 'off'
  #samples: StoreSample[] = []

  /** `onDue` is called when the stream has to make way for a shorter one. */
  constructor(parts: Parts, from: string, afterTimelyEnd: boolean, signal: AbortSignal, onDue: () => void) {
    this.#parts = parts
    this.#from = from
    this.#signal = signal
    this.#onDue = onDue
    this.schedule = parts.evidence.schedule(afterTimelyEnd, parts.health.handshakeMs)
  }

  /** The request is about to go to the server. */
  observer(): ConnectionObserver {
    const { options, collection, evidence, health } = this.#parts
    this.#askedAt = collection.clock.now()
    if (evidence.hearsChecks || options.maxLagMs) this.#verdict = 'passing'
    const target = collection.watchTarget
    if (!evidence.hearsChecks) return { target }
    return {
      target,
      onSample: (sample, cycleMs) => this.#sampled(sample, cycleMs),
      onVerdict: (verdict, error) => this.#judged(verdict, error),
      onBacklog: since => {
        if (this.#signal.aborted) return
        health.backlogSince = since
        health.recheck()
      },
    }
  }

  opened(): void {
    const { options, collection, evidence, pace, health } = this.#parts
    const { clock } = collection
    this.#handshakeMs = clock.now() - this.#askedAt
    health.handshakeMs = Math.max(0, Math.min(this.#handshakeMs, maxHandshakeMs))
    this.#judged(this.#verdict)
    if (this.#verdict === 'off') return
    const { lifetimeMs } = this.schedule
    if (options.maxLagMs) {
      const delayMs = evidence.verdict === 'off' ? 0 : (this.#lifetimeMs - 1000) / 2 - this.#handshakeMs
      onAbort(
        this.#signal,
        clock.setTimer(() => void this.#read(), Math.max(0, delayMs)),
      )
    }
    if (lifetimeMs < usualLifetimeMs) return
    const dueAt = (): number => {
      // A stream that is behind, or on an unwell replica, is marked stale already, and a shorter one would prove nothing.
      const isInVain = evidence.verdict !== 'passing' || (pace.behindSince ?? health.backlogSince) !== null
      const isHeldUp = isInVain || this.#parts.journal.outbox.waitingSince !== null
      return Math.max(evidence.dueAt, isHeldUp ? clock.now() + 5000 : 0)
    }
    const timer = new SilenceTimer(clock, dueAt, this.#onDue)
    timer.start()
    onAbort(this.#signal, () => timer.stop())
  }

  /** After a clean end: whether that came on time, and so proves all up to the stream's last sample. */
  ended(doubtful: boolean): boolean {
    const { collection, evidence, pace, health } = this.#parts
    const endsAt = this.#askedAt + this.#lifetimeMs
    const overdueMs = collection.clock.now() - endsAt
    if (!(overdueMs > -dispatchMs && overdueMs < lateMs + health.handshakeMs)) return false
    const sample = this.#samples.findLast(each => each.answeredAt < endsAt - dispatchMs)
    const keptUp = collection.clock.now() - pace.caughtUpAt < lateMs && health.backlogSince === null
    const rulesOutRestore = !doubtful || compareVersions(sample?.resourceVersion, this.#from) !== undefined
    if (sample && keptUp && rulesOutRestore) evidence.endedOnTime(sample)
    // Where the transport makes no checks, nothing else would say why the view is stale.
    if (!sample && !evidence.hearsChecks && this.#verdict === 'passing' && endsAt > evidence.expiresAt) {
      this.#judged(
        'failing',
        new VigilError('VIGIL_STALE', 'The server is not answering reads in time. Check it and its etcd.'),
      )
    }
    return true
  }

  get #lifetimeMs(): number {
    return Math.min(this.schedule.lifetimeMs, this.link?.lifetimeMs ?? Infinity)
  }

  async #read(): Promise<void> {
    const { clock, transport, watchTarget } = this.#parts.collection
    const { link } = this
    const sentAt = clock.now()
    const via = link?.request ? { request: link.request.bind(link) } : transport
    try {
      const timeoutMs = cacheWaitMs - dispatchMs
      const resourceVersion = await consistentRead(via, watchTarget!, { clock, signal: this.#signal, timeoutMs })
      if (resourceVersion) this.#sampled({ sentAt, answeredAt: clock.now(), resourceVersion }, 0)
      else this.#judged('off')
    } catch (thrown) {
      if (isHopeless(thrown as VigilError)) this.#judged('off')
    }
  }

  #sampled(sample: StoreSample, cycleMs: number): void {
    const { evidence, health } = this.#parts
    // A store that is behind our version has been restored, or the sample is an old one. Either proves nothing.
    if (this.#signal.aborted || compareVersions(sample.resourceVersion, this.#from)! < 0) return
    this.#samples = [...this.#samples.slice(-1), sample]
    const { verdict } = evidence
    evidence.sampled(sample, cycleMs)
    if (evidence.verdict !== verdict) health.announce()
    else health.recheck()
  }

  #judged(verdict: 'passing' | 'failing' | 'off', error?: VigilError): void {
    const { collection, evidence, health, reporter } = this.#parts
    if (this.#signal.aborted) return
    this.#verdict = verdict
    if (verdict === evidence.verdict || (verdict === 'passing' && evidence.awaitsSample)) return
    if (verdict === 'off') evidence.turnOff()
    else evidence.verdict = verdict
    if (error) {
      const told = amend(error, {
        phase: 'watching',
        message: `Cannot watch ${collection.description}. ${error.message}`,
      })
      health.failed(told)
      reporter.failure(told)
    } else if (verdict === 'passing') {
      reporter.endEpisode()
    }
    health.announce()
  }
}
