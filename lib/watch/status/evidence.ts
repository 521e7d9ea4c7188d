import type { Clock } from '../../api/clock.js'
import type { StoreSample } from '../../api/transport.js'
import { compareVersions } from '../../api/versions.js'
import type { Collection } from '../../source/collection.js'
import type { MachineOptions } from '../types.js'

/** What to ask of one watch request, so that proof comes in time. */
export interface Schedule {
  readonly lifetimeMs: number
  readonly idleTimeoutMs: number
}

export const usualLifetimeMs = 300_000
// Bookmarks come once a minute.
const longestQuietMs = 90_000
// From when proof is sought until the bound: time for a short watch and, if that has no sample, a longer one.
const headroomMs = 20_000
const pollMarginMs = 15_000
const maxSamples = 4
// No bookmark comes on a shorter stream, and without one a quiet watch's version would drop out of the server's history.
const bookmarkedMs = 3000
const streamsPerBookmark = 8

/**
 * Keeps the moment up to which the consumer provably has every change. There are three proofs:
 * - a whole list, for the moment when it was asked for;
 * - a stream that reaches the version that a consistent read gave, for the moment of that read;
 * - a stream that the server ends on time after such a read, which needs no comparable versions and no bookmarks.
 */
export class Evidence {
  /** `off` while nothing reads the store for this watch. */
  verdict: 'passing' | 'failing' | 'off'
  /** Whether the transport checks its connections, and dates that by our clock. */
  readonly hearsChecks: boolean

  readonly #options: MachineOptions
  readonly #clock: Clock
  readonly #idleTimeoutMs: number
  readonly #deliveredVersion: () => string | null
  #provenAt: number | undefined
  /** Stands in for a proof in deciding when to seek the first. */
  #soughtSince: number
  #cycleMs = 10_000
  #samples: StoreSample[] = []
  /** Versions have not been giving proof, so streams are kept short enough to give it by their end. */
  #paced = false
  /** Streams in a row that have started from one version. */
  #unmoved = { version: null as string | null, streams: 0 }

  constructor(options: MachineOptions, collection: Collection, deliveredVersion: () => string | null) {
    this.#options = options
    this.#clock = collection.clock
    this.#idleTimeoutMs = collection.idleTimeoutMs
    this.#deliveredVersion = deliveredVersion
    this.#soughtSince = this.#clock.now()
    const { checkClock } = collection.transport
    this.hearsChecks = checkClock !== undefined && (options.clock ?? checkClock) === checkClock
    this.verdict = this.hearsChecks || options.maxLagMs || options.pollIntervalMs ? 'passing' : 'off'
  }

  /** Undefined before the first proof, and while none can be had. */
  get provenAt(): number | undefined {
    // Looked at only when asked, so that a busy stream pays nothing.
    this.#redeemSamples()
    return this.#provenAt
  }

  /** Only a sample shows that reads work again, after a refusal or where the transport gives no verdicts. */
  get awaitsSample(): boolean {
    return this.verdict === 'off' || !this.hearsChecks
  }

  get boundMs(): number {
    const { maxLagMs, pollIntervalMs } = this.#options
    if (maxLagMs) return maxLagMs
    if (pollIntervalMs) return 2 * pollIntervalMs + pollMarginMs
    return Math.max(this.#idleTimeoutMs, longestQuietMs) + this.#cycleMs + headroomMs
  }

  /** When the latest proof gets too old for the bound. */
  get expiresAt(): number {
    return (this.provenAt ?? this.#soughtSince) + this.boundMs
  }

  /** When a stream that will not end soon has to make way for one that does. */
  get dueAt(): number {
    const { maxLagMs } = this.#options
    return this.expiresAt - (maxLagMs ? maxLagMs / 2 : headroomMs)
  }

  prove(at: number): void {
    if (this.verdict !== 'off') this.#provenAt = Math.max(this.#provenAt ?? at, at)
  }

  /** Samples from before a list may be from before a restore. */
  listing(): void {
    this.#samples = []
  }

  turnOff(): void {
    this.verdict = 'off'
    this.#soughtSince = this.#clock.now()
    this.#provenAt = undefined
    this.#samples = []
  }

  sampled(sample: StoreSample, cycleMs: number): void {
    if (this.verdict === 'off') {
      // A new stream is given its connection's latest sample, which may be from before the refusal.
      if (sample.sentAt < this.#soughtSince) return
      this.#soughtSince = sample.sentAt
    }
    if (this.awaitsSample) this.verdict = 'passing'
    this.#cycleMs = cycleMs || this.#cycleMs
    this.#samples.push(sample)
    this.#redeemSamples()
    if (this.#samples.length > maxSamples) this.#samples.shift()
  }

  endedOnTime({ sentAt }: StoreSample): void {
    if (sentAt <= this.provenAt!) return
    this.prove(sentAt)
    this.#paced = true
  }

  /** `afterTimelyEnd` says that the last stream ran its course, so a shorter one would prove no more than it did. */
  schedule(afterTimelyEnd: boolean, handshakeMs: number): Schedule {
    const { maxLagMs } = this.#options
    const jitter = this.#clock.random()
    const idleTimeoutMs = this.#idleTimeoutMs
    const roomMs = this.dueAt - this.#clock.now() - this.#cycleMs
    const usual = { lifetimeMs: wholeSeconds(usualLifetimeMs * (1 + jitter)), idleTimeoutMs }
    if (this.verdict === 'off') return usual
    if (maxLagMs) {
      const isUrgent = !afterTimelyEnd && (this.#provenAt === undefined || this.dueAt < this.#clock.now())
      const wantedMs = isUrgent ? 2000 : this.#allowingBookmarks(Math.min(maxLagMs * 0.4, 30_000), handshakeMs)
      const lifetimeMs = wholeSeconds(Math.min(wantedMs, idleTimeoutMs - 1000))
      const graceMs = Math.min(maxLagMs / 5, 5000, Math.max(idleTimeoutMs - lifetimeMs, 1000))
      return { lifetimeMs, idleTimeoutMs: lifetimeMs + graceMs }
    }
    if (this.verdict === 'failing' || (!this.#paced && roomMs > 2 * headroomMs)) return usual
    const wantedMs = Math.min(roomMs, idleTimeoutMs - 2000) * (1 - jitter / 8)
    const lifetimeMs = wholeSeconds(Math.max(wantedMs, afterTimelyEnd ? this.#cycleMs + 2000 : 0))
    return { lifetimeMs, idleTimeoutMs: Math.max(idleTimeoutMs, lifetimeMs + 2000) }
  }

  /** Now and then one stream is long enough for a bookmark. The shortest goes before it, whose proof makes room for that. */
  #allowingBookmarks(lifetimeMs: number, handshakeMs: number): number {
    const version = this.#deliveredVersion()
    if (version !== this.#unmoved.version) this.#unmoved = { version, streams: 0 }
    const turn = this.#unmoved.streams++ % streamsPerBookmark
    if (lifetimeMs >= bookmarkedMs || turn < streamsPerBookmark - 2) return lifetimeMs
    // A proof takes two round trips.
    if (turn === streamsPerBookmark - 2) return 2 * handshakeMs < 850 ? 1000 : lifetimeMs
    return this.expiresAt - this.#clock.now() > bookmarkedMs + handshakeMs + 300 ? bookmarkedMs : lifetimeMs
  }

  #redeemSamples(): void {
    const samples = this.#samples
    while (samples[0] && compareVersions(this.#deliveredVersion(), samples[0].resourceVersion)! >= 0) {
      this.prove(samples.shift()!.sentAt)
      this.#paced = false
    }
  }
}

function wholeSeconds(ms: number): number {
  return Math.max(1, Math.floor(ms / 1000)) * 1000
}
