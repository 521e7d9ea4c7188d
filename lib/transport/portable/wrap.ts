import {
  abortedError,
  asNetworkError,
  callbackError,
  closedError,
  invalidOption,
  VigilError,
} from '../../api/errors.js'
import { iteratorOver } from '../../api/iteration.js'
import { onAbort } from '../../api/signals.js'
import type {
  ClientTransport,
  ConnectionObserver,
  Link,
  RawResponse,
  Send,
  Transport,
  TransportRequest,
} from '../../api/transport.js'
import { completeTransport } from './complete.js'
import { discardBody } from './response.js'

/** Sees each request on its way, and passes it on, changed or not, by calling `next`. */
export type TransportWrapper = (
  request: TransportRequest,
  next: (request: TransportRequest) => Promise<RawResponse>,
) => Promise<RawResponse>

/**
 * A transport that passes every request through `wrapper`, those of the checks included, and keeps every guarantee.
 * Closing it ends its own requests, and leaves the inner transport open.
 */
export function wrapTransport(transport: Transport, wrapper: TransportWrapper): ClientTransport {
  if (typeof transport?.request !== 'function' || typeof wrapper !== 'function') {
    throw invalidOption('wrapTransport() takes a transport, then a function (request, next) => response.')
  }
  const closing = new AbortController()

  /** What the library needs of a request and its response goes around the wrapper, which may build new ones. */
  async function pass({ observer, upgrade, ...request }: TransportRequest, send: Send): Promise<RawResponse> {
    const { signal, stream, urgent } = request
    const kept = { ...(stream && { stream }), ...(urgent && { urgent }), ...(upgrade && { upgrade }) }
    const observed = observer && { observer: wrapObserver(observer, request) }
    let link: Link | undefined
    let wasSent = false
    const next: Send = async changed => {
      if (typeof changed?.path !== 'string') throw invalidOption('next() takes the request to send.')
      wasSent = true
      try {
        const answer = await send({ signal, ...changed, ...kept, ...observed })
        link = answer.link
        return answer
      } catch (thrown) {
        throw asNetworkError(thrown)
      }
    }
    let response: RawResponse
    try {
      response = await wrapper(request, next)
    } catch (cause) {
      if (cause instanceof VigilError) throw cause
      // A mistake in the wrapper must not pass for a failing server.
      throw callbackError('transport wrapper', cause, wasSent ? undefined : { mayHaveApplied: false })
    }
    if (!response?.body) throw invalidOption('A transport wrapper must return a response, such as that of next().')
    return { status: response.status, headers: response.headers, body: response.body, link: link && wrapLink(link) }
  }

  function wrapObserver(observer: ConnectionObserver, { headers = {} }: TransportRequest): ConnectionObserver {
    const { through = (request, send) => send(request) } = observer
    return { headers, ...observer, through: (request, send) => through(request, outer => pass(outer, send)) }
  }

  function wrapLink(link: Link): Link {
    const send = link.request?.bind(link)
    return {
      get staleBoundMs() {
        return link.staleBoundMs
      },
      get silentMs() {
        return link.silentMs
      },
      get lifetimeMs() {
        return link.lifetimeMs
      },
      onDraining: link.onDraining?.bind(link),
      request: send && (request => pass(request, send)),
    }
  }

  async function request(given: TransportRequest): Promise<RawResponse> {
    const controller = new AbortController()
    const subscriptions = [
      onAbort(given?.signal, () => controller.abort(abortedError(given.signal!))),
      onAbort(closing.signal, () => controller.abort(closedError('transport'))),
    ]
    const end = (): void => subscriptions.forEach(unsubscribe => unsubscribe())
    const fail = (error: unknown): never => {
      end()
      throw controller.signal.reason ?? error
    }
    onAbort(controller.signal, end)
    const response = await pass({ ...given, signal: controller.signal }, each => transport.request(each)).catch(fail)
    let chunks: AsyncIterator<Uint8Array> | undefined
    const read = async (): Promise<IteratorResult<Uint8Array>> => {
      const result = await (chunks ??= response.body[Symbol.asyncIterator]()).next().catch(fail)
      if (result.done) end()
      return result
    }
    const leave = async (): Promise<void> => {
      end()
      await (chunks ? chunks.return?.() : discardBody(response.body))
    }
    return { ...response, body: iteratorOver(read, leave) }
  }

  const { limits, host, checkClock } = transport
  const wrapped: Transport & Partial<Pick<ClientTransport, 'status'>> = {
    limits,
    host,
    checkClock,
    request,
    identify: transport.identify?.bind(transport),
    onCredentialsChange: transport.onCredentialsChange?.bind(transport),
    close: async () => closing.abort(),
    get status() {
      return (transport as Partial<ClientTransport>).status
    },
  }
  return completeTransport(wrapped)
}
