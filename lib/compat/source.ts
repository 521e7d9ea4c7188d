import type { Clock } from '../api/clock.js'
import { abortedError, VigilError } from '../api/errors.js'
import { isRecord, type KubeObject } from '../api/objects.js'
import { onAbort } from '../api/signals.js'
import { httpError } from '../api/status.js'
import type { RawResponse, Transport, TransportRequest } from '../api/transport.js'
import { BodyQueue } from '../transport/portable/body-queue.js'
import { nodeHost } from '../transport/diagnostics.js'
import { transportOf } from './config-transport.js'
import { carry, isNetworkFailure } from './errors.js'
import { StandIns } from './stand-ins.js'
import { targetOf } from './target.js'
import type { ListPromise, WatchLike, WatchQuery } from './types.js'
import { Watch } from './watch.js'

// The server gives one request a minute. A `listFn` that pages may need more, so each miss doubles its time.
const firstDeadlineMs = 60_000
const longestDeadlineMs = 16 * firstDeadlineMs
const keepAliveMs = 30_000

const bytesOf = (value: unknown): Uint8Array => Buffer.from(`${JSON.stringify(value)}\n`)
const emptyBody = (signal?: AbortSignal): BodyQueue => new BodyQueue({ resume() {}, cancel() {} }, signal)

/** A transport made of what a `ListWatch` is given, so that the one state machine can run over it. */
export class Source<T extends KubeObject> implements Transport {
  readonly host = nodeHost
  readonly standIns = new StandIns<T>()
  /** What the next request waits for first. */
  pause: Promise<unknown> | undefined

  readonly #path: string
  readonly #watch: WatchLike
  readonly #listFn: ListPromise<T>
  readonly #clock: Clock
  #deadlineMs = firstDeadlineMs

  constructor(path: string, watch: WatchLike, listFn: ListPromise<T>, clock: Clock) {
    this.#path = path
    this.#watch = watch
    this.#listFn = listFn
    this.#clock = clock
  }

  async request(request: TransportRequest): Promise<RawResponse> {
    const { query = {}, signal } = request
    await this.pause
    if (signal?.aborted) throw abortedError(signal)
    const isProbe = query.resourceVersionMatch !== undefined
    // The machine asks for more only when every event has been taken.
    if (!isProbe) this.standIns.clear()
    if (!isProbe && !query.watch) return this.#list(signal)

    const watch = this.#watch
    if (watch instanceof Watch && watch.watch === Watch.prototype.watch) {
      return transportOf(watch.config).request({ ...request, ...targetOf(this.#path, query) })
    }
    // Another's `Watch` cannot send the probe, so the version is taken on trust.
    if (isProbe) return { status: 200, headers: {}, body: emptyBody(signal) }
    return this.#watchThroughCaller(query as WatchQuery, signal)
  }

  #list(signal: AbortSignal | undefined): RawResponse {
    const body = emptyBody(signal)
    const clock = this.#clock
    const giveUpAt = clock.now() + this.#deadlineMs
    let over = false
    const end = (failure?: VigilError): void => {
      over = true
      cancelTimer()
      body.finish(failure)
    }
    const tick = (): void => {
      if (clock.now() >= giveUpAt) return end(this.#missDeadline())
      // White space holds off the machine's idle timer, which is shorter than a doubled deadline.
      body.push(Buffer.from(' '))
      cancelTimer = clock.setTimer(tick, Math.min(keepAliveMs, giveUpAt - clock.now()))
    }
    let cancelTimer = clock.setTimer(tick, keepAliveMs)
    this.#callListFn().then(list => {
      if (over) return
      body.push(bytesOf({ kind: 'ObjectList', metadata: list.metadata, items: list.items.map(this.standIns.issue) }))
      end()
    }, end)
    onAbort(signal, end)
    return { status: 200, headers: {}, body }
  }

  async #callListFn(): Promise<{ metadata: { resourceVersion: string }; items: T[] }> {
    let list: Awaited<ReturnType<ListPromise<T>>> | undefined
    try {
      list = await this.#listFn()
    } catch (thrown) {
      throw carry(isNetworkFailure(thrown) ? 'VIGIL_CONNECT' : 'VIGIL_SERVER', 'Your listFn', thrown)
    }
    const resourceVersion = list?.metadata?.resourceVersion
    const items = list?.items ?? []
    if (typeof resourceVersion !== 'string' || resourceVersion === '' || !Array.isArray(items)) {
      throw badList('must resolve to the list itself, with its items and metadata.resourceVersion.')
    }
    const rest = list!.metadata as Record<string, unknown>
    if (rest._continue || rest.continue) throw badList('resolved to one page of a longer list. Leave out its limit.')
    return { metadata: { resourceVersion }, items }
  }

  #missDeadline(): VigilError {
    const message = `Your listFn did not settle within ${this.#deadlineMs} ms. Check the connection that it uses.`
    this.#deadlineMs = Math.min(this.#deadlineMs * 2, longestDeadlineMs)
    return new VigilError('VIGIL_TIMEOUT', message)
  }

  /** For a subclass, client-node's own `Watch` or a test's stand-in: its callbacks become a stream again. */
  async #watchThroughCaller(query: WatchQuery, signal: AbortSignal | undefined): Promise<RawResponse> {
    const body = emptyBody(signal)
    let failure: VigilError | undefined
    let over = false
    const forward = (type: string, object: T): void => {
      if (over || signal?.aborted) return
      const isChange = type !== 'ERROR' && type !== 'BOOKMARK'
      body.push(bytesOf({ type, object: isChange ? this.standIns.issue(object) : object }))
    }
    const done = (error: unknown): void => {
      over = true
      body.finish((failure ??= error ? watchFailure(error) : undefined))
    }
    const { watch, ...parameters } = query
    try {
      const handle = await this.#watch.watch(this.#path, parameters, forward, done)
      onAbort(signal, () => handle?.abort?.())
    } catch (thrown) {
      done(thrown)
    }
    if (failure) throw failure
    return { status: 200, headers: {}, body }
  }
}

function badList(problem: string): VigilError {
  return new VigilError('VIGIL_BAD_RESPONSE', `Your listFn ${problem}`)
}

function watchFailure(thrown: unknown): VigilError {
  const { statusCode, code, name } = isRecord(thrown) ? thrown : ({} as Record<string, unknown>)
  const status = statusCode ?? code
  // client-node 2 ends a quiet watch in this way.
  if (name === 'TimeoutError') return new VigilError('VIGIL_IDLE', 'The watch timed out.')
  if (typeof status !== 'number' || status < 300) return carry('VIGIL_CONNECTION_LOST', 'Your watch', thrown)
  const refusal = httpError(status, '')
  return Object.assign(carry(refusal.code, 'Your watch', thrown), { status: refusal.status })
}
