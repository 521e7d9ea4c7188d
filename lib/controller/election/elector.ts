import { type Clock, sleep, systemClock } from '../../api/clock.js'
import { amend, callbackError, closedError, invalidOption, type VigilError } from '../../api/errors.js'
import { aBoolean, aDuration, aFunction, aSignal, aText, checkOptions, type Rule } from '../../api/options.js'
import { isPathSegment } from '../../api/paths.js'
import { isHopeless } from '../../api/retry.js'
import { onAbort } from '../../api/signals.js'
import type { Transport } from '../../api/transport.js'
import type { Client } from '../../client/client.js'
import type { ObjectKey, ResourceClient } from '../../resource/writes-types.js'
import { ownWrite, resourceClient } from '../../resource/writes.js'
import { Reporter } from '../../watch/status/reporter.js'
import { aClock, checkCall } from '../rules.js'
import { settlesWithin } from '../waiting.js'
import { claimed, type Lease, released } from './lease.js'
import { momentOf, notLeader, Term } from './term.js'
import type { Election, ElectionOptions, ElectionStatus } from './types.js'

const aName: Rule = ['a name with no "/" or "%"', isPathSegment]
const rules = {
  name: aName,
  namespace: aName,
  identity: aText,
  leaseDurationMs: aDuration,
  renewDeadlineMs: aDuration,
  retryPeriodMs: aDuration,
  lead: aFunction,
  onError: aFunction,
  signal: aSignal,
  clock: aClock,
}

const leases = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease' }
const jitter = 1.2

/** Campaigns for a Lease from now until it is closed, and again after each loss. */
export function electLeader(client: Client, options: ElectionOptions): Election {
  checkCall('electLeader()', client, options, rules, 'name')
  return new Elector(client, options)
}

class Elector implements Election {
  readonly #options: ElectionOptions
  readonly #timing: Required<Pick<ElectionOptions, 'leaseDurationMs' | 'renewDeadlineMs' | 'retryPeriodMs'>>
  readonly #key: ObjectKey
  readonly #identity: string
  readonly #clock: Clock
  readonly #leases: ResourceClient<Lease>
  readonly #errors: Reporter
  readonly #listeners = new Set<(status: ElectionStatus) => void>()
  readonly #closing = new AbortController()
  readonly #noTerm = AbortSignal.abort(notLeader('it has not been elected'))
  readonly #finished: Promise<void>
  /** The last record seen, and when it was first seen. Its own times mean nothing on this machine's clock. */
  #observed: { lease: Lease; since: number; deleted?: true } | undefined
  #term: Term | undefined
  #work: Promise<void> | undefined
  #mayHold = false
  /** What the server has allowed so far, and what it was last asked. */
  readonly #allowed = new Set<'read' | 'write'>()
  #asked: 'read' | 'write' = 'read'
  #refusal: VigilError | undefined
  #announced = 'following null false'

  constructor(client: Client, options: ElectionOptions) {
    const { leaseDurationMs = 15_000, renewDeadlineMs = 10_000, retryPeriodMs = 2000 } = options
    if (leaseDurationMs <= renewDeadlineMs || renewDeadlineMs <= retryPeriodMs * jitter) {
      throw invalidOption(
        'An election needs leaseDurationMs > renewDeadlineMs > 1.2 × retryPeriodMs, ' +
          `but they are ${leaseDurationMs}, ${renewDeadlineMs} and ${retryPeriodMs}.`,
      )
    }
    this.#options = { ...options }
    this.#timing = { leaseDurationMs, renewDeadlineMs, retryPeriodMs }
    this.#key = { namespace: options.namespace ?? client.namespace, name: options.name }
    this.#identity = options.identity ?? crypto.randomUUID()
    this.#clock = options.clock ?? systemClock
    const { limits, checkClock } = client.transport
    // On a slow link, a renewal behind a list would come too late.
    const transport: Transport = {
      limits,
      checkClock,
      request: each => client.transport.request({ ...each, urgent: true }),
    }
    this.#leases = resourceClient(
      transport,
      leases,
      new AbortController().signal,
      this.#clock,
    ) as unknown as ResourceClient<Lease>
    this.#errors = new Reporter(options.onError, client.transport.host, this.#clock)
    const unsubscribe = onAbort(options.signal, () => this.#stop())
    this.#finished = this.#campaign()
      .then(unsubscribe)
      .then(() => this.#release())
  }

  get signal(): AbortSignal {
    return this.#term?.signal ?? this.#noTerm
  }

  get refusal(): VigilError | undefined {
    return this.#refusal
  }

  get status(): ElectionStatus {
    return {
      phase: this.#closing.signal.aborted ? 'stopped' : this.signal.aborted ? 'following' : 'leading',
      identity: this.#identity,
      holder: this.#observed?.lease.spec?.holderIdentity || null,
      lastError: this.#errors.last,
    }
  }

  onStatus(listener: (status: ElectionStatus) => void): () => void {
    if (typeof listener !== 'function') throw invalidOption('onStatus() takes a function.')
    this.#listeners.add(listener)
    return () => void this.#listeners.delete(listener)
  }

  async close(options: { release?: boolean } = {}): Promise<void> {
    checkOptions('close()', options, { release: aBoolean })
    if (options.release === false) this.#mayHold = false
    this.#stop()
    await this.#finished
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }

  #stop(): void {
    this.#closing.abort()
    this.#term?.end(closedError('election'))
    this.#announce()
  }

  async #campaign(): Promise<void> {
    const { signal } = this.#closing
    while (!signal.aborted) {
      const startedAt = this.#clock.now()
      // Work that outlives its term must not meet the work of the next.
      if (!this.signal.aborted || !this.#work) await this.#claim().catch((error: VigilError) => this.#failed(error))
      this.#announce()
      const { retryPeriodMs } = this.#timing
      const pauseMs = this.signal.aborted
        ? retryPeriodMs * (1 + jitter * this.#clock.random())
        : Math.max(startedAt + retryPeriodMs - this.#clock.now(), 0)
      await sleep(this.#clock, pauseMs, signal)
    }
  }

  async #claim(): Promise<void> {
    // A leader knows the record, so a renewal is one request. If that fails, it reads like anyone else.
    if (!this.signal.aborted) {
      const failure = await this.#write(this.#observed!.lease).catch((error: VigilError) => error)
      if (!failure) return
    }
    this.#asked = 'read'
    const lease = await this.#leases.get(this.#key, this.#bounds())
    this.#isAllowed()
    if (lease) this.#observe(lease)
    // The holder of a deleted Lease may not have noticed, so it is waited for like any other.
    else if (this.#observed && !this.#observed.deleted) {
      this.#observed = { lease: this.#observed.lease, since: this.#clock.now(), deleted: true }
    }
    const { holderIdentity: holder, leaseDurationSeconds = 0 } = this.#observed?.lease.spec ?? {}
    if (holder && holder !== this.#identity) {
      this.#mayHold = false
      this.#lose(`it has passed to ${JSON.stringify(holder)}`)
      if (this.#clock.now() < this.#observed!.since + leaseDurationSeconds * 1000) return
    } else if (!holder) {
      this.#lose('someone released it')
    }
    await this.#write(lease)
  }

  /** The version in `before` settles a race. */
  async #write(before: Lease | undefined): Promise<void> {
    if (this.#closing.signal.aborted) return
    const sentAt = momentOf(this.#clock)
    const spec = claimed(before && (before.spec ?? {}), this.#identity, this.#timing, sentAt.wall)
    this.#mayHold = true
    this.#asked = 'write'
    this.#observe(
      before
        ? await this.#leases.update({ ...before, spec }, this.#bounds())
        : await this.#leases.create({ metadata: { ...this.#key }, spec }, this.#bounds()),
    )
    this.#isAllowed()
    if (!this.signal.aborted) return this.#term!.renewed(sentAt)
    if (this.#work || this.#closing.signal.aborted) return
    const { signal } = (this.#term = new Term(this.#clock, this.#timing.renewDeadlineMs, sentAt))
    if (signal.aborted) return
    onAbort(signal, () => {
      if (!this.#closing.signal.aborted) this.#errors.report(signal.reason as VigilError)
      this.#announce()
    })
    const { lead } = this.#options
    if (!lead) return
    const work = async (): Promise<unknown> => lead(signal)
    const fail = (thrown: unknown): void => {
      if (signal.aborted) return
      // A leader whose work has died would keep the others out and do nothing.
      this.#lose('its lead() failed')
      this.#errors.report(callbackError('lead()', thrown))
    }
    this.#work = work()
      .catch(fail)
      .then(() => (this.#work = undefined))
  }

  #observe(lease: Lease): void {
    const unchanged = this.#observed && JSON.stringify(this.#observed.lease.spec) === JSON.stringify(lease.spec)
    this.#observed = { lease, since: unchanged ? this.#observed!.since : this.#clock.now() }
  }

  #lose(why: string): void {
    if (!this.signal.aborted) this.#term!.end(notLeader(why))
  }

  /** One request that hangs must leave time for another before the deadline. */
  #bounds(): { signal: AbortSignal; timeoutMs: number } {
    return { ...ownWrite, signal: this.#closing.signal, timeoutMs: this.#timing.renewDeadlineMs / 2 }
  }

  #failed(error: VigilError): void {
    const lostRace = error.code === 'VIGIL_CONFLICT' || error.code === 'VIGIL_ALREADY_EXISTS'
    if (error.code === 'VIGIL_CLOSED') this.#stop()
    if (lostRace || this.#closing.signal.aborted) return
    const { namespace, name } = this.#key
    const failure = amend(error, { message: `Cannot claim the Lease ${namespace}/${name}. ${error.message}` })
    // A server that is starting may refuse for a moment what it has allowed before.
    if (isHopeless(error) && !this.#allowed.has(this.#asked)) this.#refusal = failure
    this.#announce()
    if (!this.#closing.signal.aborted) this.#errors.report(failure)
  }

  #isAllowed(): void {
    if (!this.#allowed.has(this.#asked)) this.#refusal = undefined
    this.#allowed.add(this.#asked)
  }

  async #release(): Promise<void> {
    const { renewDeadlineMs } = this.#timing
    // While the work goes on, the others must wait for the Lease to run out.
    if (this.#work && !(await settlesWithin(this.#work, renewDeadlineMs, this.#clock))) return
    const bounds = { ...ownWrite, timeoutMs: renewDeadlineMs / 2 }
    // A renewal that was cut short may land between the read and the write.
    for (let attempt = 0; attempt < 2 && this.#mayHold; attempt++) {
      try {
        const lease = await this.#leases.get(this.#key, bounds)
        if (lease?.spec?.holderIdentity !== this.#identity) return
        const spec = released(lease.spec, this.#clock.wallTime())
        return this.#observe(await this.#leases.update({ ...lease, spec }, bounds))
      } catch (thrown) {
        const error = thrown as VigilError
        if (error.code === 'VIGIL_CONFLICT') continue
        if (error.code === 'VIGIL_CLOSED') return
        return this.#errors.report(amend(error, { message: `The Lease is left to run out. ${error.message}` }))
      }
    }
  }

  #announce(): void {
    const { status } = this
    const summary = `${status.phase} ${JSON.stringify(status.holder)} ${!!this.#refusal}`
    if (summary === this.#announced) return
    this.#announced = summary
    for (const listener of this.#listeners) this.#errors.attempt('onStatus listener', () => listener(status))
  }
}
