import { type Clock, systemClock } from '../../api/clock.js'
import { closedError, invalidOption, messageOf, VigilError } from '../../api/errors.js'
import { done, iteratorOver } from '../../api/iteration.js'
import { limitError, type Limits, resolveLimits } from '../../api/limits.js'
import { aBoolean, aFunction, anObject, aText, checkOptions, either } from '../../api/options.js'
import { onAbort } from '../../api/signals.js'
import type { ClientTransport, RawResponse, TransportRequest } from '../../api/transport.js'
import { completeTransport } from './complete.js'
import { Exchange } from './exchange.js'
import { codeOf, dialError, lostError, reasonOf } from './network-errors.js'
import { checkHeaders, isHeaderValue, type Outgoing, prepareRequest, shortenWatch } from './request.js'
import { discardBody } from './response.js'
import { baseOf, checkConfidential, fingerprint, parseServer } from './server-url.js'

export interface FetchTransportOptions {
  /** A URL, which may have a path prefix. */
  server: string
  /** A bearer token, or a function that is asked before each request and again, with `refused`, after a 401. */
  token?: string | ((context: { refused: boolean }) => string | Promise<string>)
  /** Defaults to the global `fetch`. */
  fetch?: (url: string, init: RequestInit) => Promise<Response>
  /** Sent with every request. */
  headers?: Record<string, string>
  /** Lets a token go to an `http://` server that is not on loopback. */
  allowPlainHttp?: boolean
  limits?: Partial<Limits>
  /** Names the cluster in checkpoints, in place of its URL. */
  clusterId?: string
}

/** A transport for any runtime with `fetch`. It has no PING, so it keeps watches short instead. */
export function createFetchTransport(options: FetchTransportOptions): ClientTransport {
  return buildFetchTransport(options, systemClock)
}

/** @internal */
export function buildFetchTransport(options: FetchTransportOptions, clock: Clock): ClientTransport {
  checkOptions('createFetchTransport', options, {
    server: aText,
    token: either(aText, aFunction),
    fetch: aFunction,
    headers: anObject,
    allowPlainHttp: aBoolean,
    limits: anObject,
    clusterId: aText,
  })
  const { token, clusterId, fetch = globalThis.fetch } = options
  if (!fetch) throw invalidOption('This runtime has no fetch. Pass one as the "fetch" option.')
  const url = parseServer(options.server)
  const base = baseOf(url)
  const defaultHeaders = checkHeaders(options.headers)
  if ((token ?? defaultHeaders.authorization) && !options.allowPlainHttp) checkConfidential(url)
  const limits = resolveLimits(options.limits)
  const open = new Set<Exchange>()

  async function bearer(refused: boolean): Promise<string> {
    let value
    try {
      value = typeof token === 'function' ? await token({ refused }) : token
    } catch (cause) {
      throw new VigilError('VIGIL_CREDENTIALS', `The token function failed: ${messageOf(cause)}`, { cause })
    }
    // Checked here because fetch would quote a bad value in its own error.
    if (typeof value === 'string' && value.trim() && isHeaderValue(value.trim())) return `Bearer ${value.trim()}`
    throw new VigilError('VIGIL_CREDENTIALS', 'The token must be one line of text. Check where it comes from.')
  }

  async function fetchWithToken(request: Outgoing, target: string, signal: AbortSignal): Promise<Response> {
    const { method, body } = request
    const headers = new Headers()
    for (const [name, value] of Object.entries(request.headers)) headers.set(name, [value].flat().join(', '))
    const send = async (authorization?: string): Promise<Response> => {
      signal.throwIfAborted()
      if (authorization) headers.set('authorization', authorization)
      return fetch(base + target, { method, headers: new Headers(headers), body, signal, redirect: 'manual' })
    }
    if (!token || headers.has('authorization')) return send()
    const first = await bearer(false)
    const response = await send(first)
    if (response.status !== 401) return response
    const second = await bearer(true)
    if (second === first) return response
    response.body?.cancel().catch(() => {})
    return send(second)
  }

  async function carry(request: Outgoing, exchange: Exchange): Promise<void> {
    const controller = new AbortController()
    let resume = (): void => {}
    open.add(exchange)
    exchange.attach({
      resume: () => resume(),
      release(outcome) {
        open.delete(exchange)
        if (outcome === 'complete') return
        controller.abort()
        resume()
      },
    })
    const { target, lifetimeMs } = shortenWatch(request)
    exchange.bound(lifetimeMs)
    const response = await fetchWithToken(request, target, controller.signal)
    const body = chunksOf(response)
    // A caller's fetch may ignore the signal.
    onAbort(controller.signal, () => void discardBody(body))
    const headers: Record<string, string> = {}
    response.headers.forEach((value, name) => (headers[name] = value))
    exchange.respond(response.status, headers)
    let room = headers['content-encoding'] ? limits.maxDecompressedBytes : Infinity
    for await (const chunk of body) {
      if ((room -= chunk.length) < 0) throw limitError('A compressed response', 'maxDecompressedBytes', limits)
      if (!exchange.push(chunk)) await new Promise<void>(resolve => (resume = resolve))
      if (exchange.finished) return
    }
  }

  function request(given: TransportRequest): Promise<RawResponse> {
    const outgoing = prepareRequest(given, defaultHeaders)
    if (outgoing.upgrade) {
      throw new VigilError('VIGIL_UNSUPPORTED_RUNTIME', 'fetch cannot open a WebSocket. Use the client of "kubevigil".')
    }
    const exchange = new Exchange(outgoing, clock)
    if (!exchange.finished) {
      carry(outgoing, exchange).then(
        () => exchange.finish(),
        (thrown: unknown) => exchange.finish(fetchError(base, thrown, exchange.answered)),
      )
    }
    return exchange.response
  }

  const transport = {
    request,
    limits,
    identify: async () => ({ servers: [clusterId ?? (await fingerprint(base))], authorities: [] }),
    get status() {
      return { dials: 0, streams: open.size, sessions: [] }
    },
    async close() {
      for (const exchange of open) exchange.finish(closedError('transport'))
    },
  }
  return completeTransport(transport, clock)
}

/** Not every runtime's streams are iterable, and those that are cannot be cancelled during a read. */
function chunksOf({ body }: Response): AsyncIterableIterator<Uint8Array> {
  const reader = body?.getReader()
  return iteratorOver(
    () => (reader?.read() ?? Promise.resolve(done)) as Promise<IteratorResult<Uint8Array, undefined>>,
    () => reader?.cancel().catch(() => {}),
  )
}

function fetchError(server: string, thrown: unknown, answered: boolean): VigilError {
  if (thrown instanceof VigilError) return thrown
  // Node's fetch says only "fetch failed", and keeps the reason as the cause.
  const cause = (thrown as Error | undefined)?.cause ?? thrown
  const wasConnected = answered || /UND_ERR_SOCKET|ECONNRESET|EPIPE/.test(codeOf(cause))
  return wasConnected ? lostError(server, reasonOf(cause), cause) : dialError(server, cause)
}
