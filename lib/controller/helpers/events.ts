import { type Clock, sleep, systemClock } from '../../api/clock.js'
import { amend, invalidOption, type VigilError } from '../../api/errors.js'
import type { KubeObject } from '../../api/objects.js'
import { aFunction, aString, aText, checkOptions, type Rule } from '../../api/options.js'
import { typeOf } from '../../api/partial.js'
import { isWorthRetrying } from '../../api/retry.js'
import type { Client } from '../../client/client.js'
import { ownWrite } from '../../resource/writes.js'
import type { ResourceClient } from '../../resource/writes-types.js'
import { Reporter } from '../../watch/status/reporter.js'
import { aClock, checkCall } from '../rules.js'
import { TokenBucket } from '../token-bucket.js'
import { timestamp } from './conditions.js'

// The first three are client-go's.
const burst = 25
const refillMs = 300_000
const maxObjects = 4096
const maxSeriesPerObject = 16
const maxPending = 1000
const maxMessageChars = 1024
const retryPauseMs = 2000
const maxRetryingMs = 600_000
const never = /* @__PURE__ */ new AbortController()
const writeOptions = { ...ownWrite, timeoutMs: 10_000 }

const aType: Rule = ['"Normal" or "Warning"', value => value === 'Normal' || value === 'Warning']

export interface EventRecorderOptions {
  /** Who reports, as `kubectl describe` shows it. */
  component: string
  onError?: (error: VigilError) => void
  clock?: Clock
}

export interface RecordedEvent {
  /** Default `Normal`. */
  type?: 'Normal' | 'Warning'
  /** One word in CamelCase. */
  reason: string
  message?: string
}

/** Repeats of one event, which share one Event. */
interface Series {
  count: number
  /** Chosen here, so that a create whose answer was lost can be repeated. */
  name?: string
  isStored?: boolean
  /** Its writes go one after another. */
  sending?: Promise<void>
}

/** Writes Events. A repeat raises the count of the first, and each object gets 25, then one every five minutes. */
export class EventRecorder {
  readonly #events: ResourceClient
  readonly #component: string
  readonly #clock: Clock
  readonly #errors: Reporter
  readonly #byObject = new Map<string, { bucket: TokenBucket; series: Map<string, Series> }>()
  #pending = 0
  /** Writes that have failed try again one after another, so that an outage draws few requests. */
  #retrying: Promise<unknown> = Promise.resolve()

  constructor(client: Client, options: EventRecorderOptions) {
    checkCall('an EventRecorder', client, options, { component: aText, onError: aFunction, clock: aClock }, 'component')
    this.#events = client.resource({ apiVersion: 'v1', kind: 'Event' })
    this.#component = options.component
    this.#clock = options.clock ?? systemClock
    this.#errors = new Reporter(options.onError, client.transport.host, this.#clock)
  }

  /** There is no need to await it: a failure goes to `onError`, and the promise never rejects. */
  record(object: KubeObject, event: RecordedEvent): Promise<void> {
    checkOptions('an event', event, { type: aType, reason: aText, message: aString })
    const { metadata: { name, namespace, uid } = {} } = { ...object }
    const { apiVersion, kind } = typeOf({ ...object })
    if (!name || !uid || !event.reason)
      throw invalidOption('record() takes an object from the server, then { reason }.')
    const said = {
      type: event.type ?? 'Normal',
      reason: event.reason,
      message: event.message?.slice(0, maxMessageChars).replace(/\p{Cs}/gu, '\ufffd'),
    }

    // Warnings have a budget of their own, so that routine events cannot use it up.
    const history = recall(this.#byObject, `${uid} ${said.type}`, maxObjects, () => ({
      bucket: new TokenBucket(burst, refillMs, this.#clock),
      series: new Map<string, Series>(),
    }))
    const series = recall<Series>(history.series, JSON.stringify(said), maxSeriesPerObject, () => ({ count: 0 }))
    series.count++
    if (this.#pending >= maxPending || !history.bucket.tryTake()) return Promise.resolve()

    this.#pending++
    const involvedObject = { apiVersion, kind, name, namespace, uid }
    return (series.sending = Promise.resolve(series.sending)
      .then(() => this.#persist(() => this.#send(series, involvedObject, said)))
      .catch((error: VigilError) => {
        if (error.code === 'VIGIL_CLOSED' || isNamespaceGoing(error)) return
        this.#errors.report(amend(error, { message: `Cannot record an Event. ${error.message}` }))
      })
      .finally(() => this.#pending--))
  }

  async #persist(send: () => Promise<void>): Promise<void> {
    const giveUpAt = this.#clock.now() + maxRetryingMs
    const mayPass = (error: VigilError): boolean => isWorthRetrying(error, 0) && this.#clock.now() < giveUpAt
    const again = (): Promise<void> =>
      send().catch(async (error: VigilError) => {
        if (!mayPass(error)) throw error
        await sleep(this.#clock, retryPauseMs, never.signal)
        return again()
      })
    await send().catch((error: VigilError) => {
      if (!mayPass(error)) throw error
      return (this.#retrying = this.#retrying.then(again, again))
    })
  }

  async #send(series: Series, involvedObject: { name: string; namespace?: string }, said: object): Promise<void> {
    const { namespace = 'default' } = involvedObject
    const latest = { count: series.count, lastTimestamp: timestamp(this.#clock.wallTime()) }
    try {
      if (series.isStored)
        return void (await this.#events.patch({ namespace, name: series.name! }, latest, writeOptions))
    } catch (error) {
      // The server drops an Event after an hour.
      if ((error as VigilError).code !== 'VIGIL_NOT_FOUND') throw error
    }
    // Some objects, such as roles, have names that an Event may not have.
    const prefix = involvedObject.name
      .toLowerCase()
      .replace(/[^a-z0-9]+/g, '-')
      .replace(/^-/, '')
    series.name ??= `${prefix.slice(0, 44) || 'event'}-${crypto.randomUUID().slice(-12)}`
    const event = {
      metadata: { namespace, name: series.name },
      involvedObject,
      ...said,
      ...latest,
      firstTimestamp: latest.lastTimestamp,
      source: { component: this.#component },
      reportingComponent: this.#component,
    }
    await this.#events.create(event, writeOptions).catch((error: VigilError) => {
      if (error.code !== 'VIGIL_ALREADY_EXISTS') throw error
    })
    series.isStored = true
  }
}

/** Its Events would go with it, and nobody can mend that. */
function isNamespaceGoing({ status }: VigilError): boolean {
  const { kind, causes = [] } = status?.details ?? {}
  return (
    (status?.code === 404 && kind === 'namespaces') || causes.some(cause => cause.reason === 'NamespaceTerminating')
  )
}

/** Gets or makes an entry, and drops the one used longest ago when there are too many. */
function recall<Value>(entries: Map<string, Value>, key: string, most: number, make: () => Value): Value {
  const value = entries.get(key) ?? make()
  entries.delete(key)
  entries.set(key, value)
  if (entries.size > most) entries.delete(entries.keys().next().value!)
  return value
}
