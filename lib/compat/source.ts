import type { Clock } from '../api/clock.js'
import { VigilError } from '../api/errors.js'
import { done, iteratorOver, Takers } from '../api/iteration.js'
import { type AnyObject, isRecord, type KubeObject, type WatchFrame } from '../api/objects.js'
import { onAbort } from '../api/signals.js'
import { httpError } from '../api/status.js'
import type { ListBatch, Source, SourceWatchRequest } from '../source/types.js'
import { carry, isNetworkFailure } from './errors.js'
import { selectedBy } from './selectors.js'
import { targetOf } from './target.js'
import type { ListPromise, WatchLike, WatchQuery } from './types.js'

// The server gives one request a minute. A `listFn` that pages may need more, so each miss doubles its time.
const firstDeadlineMs = 60_000
const longestDeadlineMs = 16 * firstDeadlineMs

/** Objects from what a `ListWatch` is given: the caller's `listFn`, and a `Watch` that is not ours. */
export class CallerSource<T extends KubeObject> implements Source {
  readonly #path: string
  readonly #selectors: WatchQuery
  readonly #watch: WatchLike
  readonly #listFn: ListPromise<T>
  readonly #clock: Clock
  #deadlineMs = firstDeadlineMs

  constructor(path: string, selectors: WatchQuery, watch: WatchLike, listFn: ListPromise<T>, clock: Clock) {
    this.#path = path
    this.#selectors = selectors
    this.#watch = watch
    this.#listFn = listFn
    this.#clock = clock
  }

  async *list({ signal }: { signal: AbortSignal }): AsyncGenerator<ListBatch> {
    yield await new Promise<ListBatch>((resolve, reject) => {
      const cancel = this.#clock.setTimer(() => reject(this.#missDeadline()), this.#deadlineMs)
      const unsubscribe = onAbort(signal, cancel)
      void this.#callListFn().then(resolve, reject).then(cancel).then(unsubscribe)
    })
  }

  /** For a subclass, client-node's own `Watch` or a test's stand-in: its callbacks become a stream again. */
  async watch({ resourceVersion, timeoutSeconds, signal }: SourceWatchRequest): Promise<AsyncIterable<WatchFrame[]>> {
    const frames: WatchFrame[] = []
    let end: { failure?: VigilError } | undefined
    const takers = new Takers<WatchFrame[]>(() => {
      if (frames.length > 0) return { done: false, value: frames.splice(0) }
      return end?.failure ? Promise.reject(end.failure) : end && done
    })
    const forward = (type: string, object: AnyObject): void => {
      if (end || signal.aborted) return
      if (!frameTypes.includes(type) || !isRecord(object)) return finish(badFrame())
      frames.push({ type, object } as WatchFrame)
      takers.serve()
    }
    const finish = (failure?: VigilError): void => {
      end ??= { failure }
      takers.serve()
    }
    const onDone = (error: unknown): void => finish(error ? watchFailure(error) : undefined)
    const query = { ...this.#selectors, allowWatchBookmarks: true, timeoutSeconds, resourceVersion }
    try {
      const handle = await this.#watch.watch(this.#path, query, forward, onDone)
      onAbort(signal, () => handle?.abort?.())
    } catch (thrown) {
      onDone(thrown)
    }
    if (end?.failure) throw end.failure
    return iteratorOver(
      () => takers.next(),
      () => finish(),
    )
  }

  async #callListFn(): Promise<ListBatch> {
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
    const { labelSelector, fieldSelector } = targetOf(this.#path, this.#selectors).query
    const selected = items.filter(selectedBy(labelSelector, fieldSelector))
    return { items: selected as KubeObject[] as AnyObject[], resourceVersion }
  }

  #missDeadline(): VigilError {
    const message = `Your listFn did not settle within ${this.#deadlineMs} ms. Check the connection that it uses.`
    this.#deadlineMs = Math.min(this.#deadlineMs * 2, longestDeadlineMs)
    return new VigilError('VIGIL_TIMEOUT', message)
  }
}

const frameTypes = ['ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK', 'ERROR']

function badFrame(): VigilError {
  return new VigilError('VIGIL_BAD_RESPONSE', 'Your watch gave an event with an unknown type, or with no object.')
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
