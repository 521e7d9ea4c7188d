import { sleep } from '../../api/clock.js'
import { cacheWaitMs, consistentRead } from '../../api/consistent-read.js'
import { VigilError } from '../../api/errors.js'
import { isHopeless } from '../../api/retry.js'
import { type CheckVerdict, type ConnectionObserver, readCycleMs, type StoreSample } from '../../api/transport.js'
import { compareVersions } from '../../api/versions.js'
import type { Collection } from '../../source/collection.js'
import { countEvents } from '../../source/short-watch.js'
import type { Stream } from '../stream.js'
import type { MachineOptions } from '../types.js'
import {
  type Fact,
  type Freshness,
  graceMs,
  initialFreshness,
  nextFreshness,
  proofDueAt,
  provenAt,
  readDueAt,
  type Readings,
  stalenessOf,
} from './rules.js'

export interface FreshnessOwner {
  readings(): Readings
  /** Whether the restore probe has yet to answer. */
  isDoubtful(): boolean
  /** `error` is to be reported. */
  changed(isNewVerdict: boolean, error?: VigilError): void
  /** The stream has missed events that a short watch was given. */
  foundSilent(stream: Stream): void
}

const pollMs = 250

/** Feeds what the sensors say to `rules.ts`, and makes the requests that those call for. It never ends a stream. */
export class FreshnessDriver {
  readonly #collection: Collection
  readonly #owner: FreshnessOwner
  /** Whether the transport checks its connections, and dates that by our clock. */
  readonly #hasChecks: boolean
  #state: Freshness
  /** The latest stream that was opened, or is being asked for, as the one to read. */
  #stream: Stream | undefined
  #round: AbortController | undefined
  #jitter: number | undefined
  #timer: { readonly at: number; cancel(): void } | undefined

  constructor(options: MachineOptions, collection: Collection, owner: FreshnessOwner) {
    const { checkClock } = collection.transport
    this.#collection = collection
    this.#owner = owner
    this.#hasChecks = checkClock !== undefined && (options.clock ?? checkClock) === checkClock
    this.#state = initialFreshness(options, this.#hasChecks, collection.clock.now())
  }

  get state(): Freshness {
    return this.#state
  }

  readings(): Readings {
    return this.#owner.readings()
  }

  /** The one place that writes the state. */
  tell(fact: Fact, error?: VigilError): void {
    const { verdict } = this.#state
    this.#state = nextFreshness(this.#state, fact, this.#owner.readings())
    // A proof that is under way would be for the history before the list.
    if (fact.type === 'listing') this.#round?.abort()
    this.#schedule()
    // The machine announces its own steps.
    if (fact.type === 'interrupted' || fact.type === 'accepted') return
    const isNewVerdict = this.#state.verdict !== verdict
    this.#owner.changed(isNewVerdict, isNewVerdict ? error : undefined)
  }

  /** A stream's request is about to go to the server. What is heard of it counts once it is the one to read. */
  observe(stream: Stream): ConnectionObserver {
    const target = this.#collection.watchTarget
    if (this.#hasChecks || this.#state.isStrict) stream.verdict = 'passing'
    if (!this.#hasChecks) return { target }
    return {
      target,
      readDueAt: () => readDueAt(this.#state, this.#owner.readings(), stream.sample !== undefined),
      onSample: sample => this.#sampled(stream, sample),
      onVerdict: (verdict, error) => this.#judged(stream, verdict, error),
      onBacklog: since => {
        stream.backlogSince = since
        if (stream === this.#stream) this.tell({ type: 'backlog', since })
      },
    }
  }

  follow(stream: Stream): void {
    this.#stream = stream
  }

  opened({ verdict, error, sample, backlogSince, link }: Stream): void {
    this.tell({ type: 'verdict', verdict }, error)
    if (sample && verdict !== 'off') this.tell({ type: 'read', sample })
    // Only PING can show that a backlog is over.
    const since = link?.silentMs === undefined || link.lifetimeMs ? null : backlogSince
    if (since !== undefined) this.tell({ type: 'backlog', since })
  }

  stop(): void {
    this.#stream = undefined
    this.#round?.abort()
    this.#schedule()
  }

  #sampled(stream: Stream, sample: StoreSample): void {
    // A store that is behind our version has been restored, or the sample is an old one. Either proves nothing.
    if (stream.verdict === 'off' || compareVersions(sample.resourceVersion, stream.from)! < 0) return
    stream.sample = sample
    if (stream === this.#stream) this.tell({ type: 'read', sample })
  }

  #judged(stream: Stream, verdict: CheckVerdict, error?: VigilError): void {
    // A refusal stands for as long as the stream does, whatever the reads for other watches say.
    stream.isRefused ||= verdict === 'off'
    stream.hasFailed ||= verdict === 'failing'
    stream.verdict = verdict === 'passing' && stream.isRefused ? 'off' : verdict
    stream.error = verdict === 'failing' || /FORBIDDEN|UNAUTHORIZED/.test(error?.code ?? '') ? error : undefined
    if (stream === this.#stream) this.tell({ type: 'verdict', verdict: stream.verdict }, stream.error)
  }

  /** Infinity while there is nothing to prove, or nothing to prove it with. */
  #dueAt(): number {
    const [state, stream, readings] = [this.#state, this.#stream, this.#owner.readings()]
    if (this.#round || !stream?.isOpen || !stream.from || stream.verdict === 'off') return Infinity
    // With no checks to do it, a new stream finds out for itself whether reads are allowed again.
    if (state.verdict === 'off' && state.isStrict) return state.retry.at
    const usableFrom = Math.max(provenAt(state, readings) ?? -Infinity, readings.now - 2 * readCycleMs)
    if (!state.isStrict && !(stream.sample && stream.sample.sentAt > usableFrom)) return Infinity
    return proofDueAt(state, readings, (this.#jitter ??= this.#collection.clock.random()))
  }

  #schedule(): void {
    const { clock } = this.#collection
    const at = this.#dueAt()
    // Every read moves the time on, for each watch of its connection. An early timer costs less than a new one.
    if (this.#timer && this.#timer.at <= at && at < Infinity) return
    this.#timer?.cancel()
    const inMs = Math.max(at - clock.now(), 0)
    this.#timer = at < Infinity ? { at, cancel: clock.setTimer(() => void this.#seekProof(), inMs) } : undefined
  }

  async #seekProof(): Promise<void> {
    const { clock, limits } = this.#collection
    const stream = this.#stream!
    const triedAt = clock.now()
    this.#timer = undefined
    if (this.#dueAt() > triedAt + 5) return this.#schedule()
    const { signal } = (this.#round = new AbortController())
    let fact: Fact = { type: 'unmatched', triedAt }
    try {
      const asOf = await this.#prove(stream, signal)
      if (asOf !== undefined) fact = { type: 'matched', asOf }
    } catch (thrown) {
      const error = thrown as VigilError
      fact = { type: 'unmatched', triedAt, retryAfterMs: Math.min(error.retryAfterMs ?? 0, limits.maxRetryAfterMs) }
      if (isHopeless(error)) this.#judged(stream, 'off', error)
      // Only a new stream can find out how much history is left.
      else if (error.code === 'VIGIL_EXPIRED' && this.#state.isStrict) this.#owner.foundSilent(stream)
      else if (error.code === 'VIGIL_IDLE' && !signal.aborted) this.#explainSilence()
    }
    this.#round = undefined
    if (signal.aborted) this.#schedule()
    else this.tell(fact)
  }

  /** Resolves to the moment that has been proven, if one has. */
  async #prove(stream: Stream, signal: AbortSignal): Promise<number | undefined> {
    const { clock, transport, watchTarget: target } = this.#collection
    const { link } = stream
    const via = { limits: transport.limits, request: link?.request?.bind(link) ?? transport.request.bind(transport) }
    const { isStrict, boundMs } = this.#state
    let { sample } = stream
    if (isStrict) {
      const sentAt = clock.now()
      const resourceVersion = await consistentRead(via, target!, { clock, signal, timeoutMs: cacheWaitMs - 100 })
      if (!resourceVersion) return void this.#judged(stream, 'off')
      this.#sampled(stream, (sample = { sentAt, resourceVersion }))
      // A busy stream will soon reach that version.
      if (stream.sent.eventAt > sentAt - pollMs) await sleep(clock, pollMs, signal)
    }
    const readings = this.#owner.readings()
    const { sentAt, resourceVersion } = sample!
    if (provenAt(this.#state, readings)! >= sentAt) return sentAt
    const order = compareVersions(resourceVersion, stream.from)
    if (order === undefined ? this.#owner.isDoubtful() : order < 0) return undefined
    if (/link|consumer/.test(stalenessOf(this.#state, readings)?.reason ?? '')) return undefined

    const { version, events, chunks } = stream.taken
    const timeoutMs = Math.min(boundMs / 5, 16_000) + Math.min(stream.handshakeMs, 2000) + 1000
    const found = await countEvents(via, target!, version, { clock, signal, timeoutMs })
    if (found === undefined) return undefined
    // So the next one starts within the server's history. An earlier read may be behind events that are counted already.
    if (found === 0 && sentAt > Math.max(stream.askedAt, stream.sent.eventAt)) stream.taken.version = resourceVersion
    for (let waitedMs = 0; stream.taken.events < events + found; waitedMs += pollMs) {
      if (signal.aborted || !stream.isOpen) return undefined
      if (waitedMs >= graceMs) {
        if (stream.sent.chunks === chunks && this.#state.linkBehindSince === null) this.#owner.foundSilent(stream)
        return undefined
      }
      await sleep(clock, pollMs, signal)
    }
    // Behind a backlog, the short watch may have ended before it had sent all that it had.
    return found === 0 || clock.now() - this.#owner.readings().heldSince < pollMs * 2 ? sentAt : undefined
  }

  /** Where the transport makes no checks, nothing else would say why the view is unproven. Once is enough. */
  #explainSilence(): void {
    if (this.#hasChecks || this.#state.retry.failures !== 1) return
    const message = 'The server is not answering reads in time. Check its load and its etcd.'
    this.#owner.changed(false, new VigilError('VIGIL_STALE', message))
  }
}
