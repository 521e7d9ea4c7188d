import type { Socket } from 'node:net'
import type { WebSocket } from 'ws'
import { readFailure } from '../../api/body.js'
import type { Clock } from '../../api/clock.js'
import { asNetworkError, VigilError } from '../../api/errors.js'
import { defaultLimits } from '../../api/limits.js'
import type { Query } from '../../api/paths.js'
import type { Dialled, Transport } from '../../api/transport.js'
import { lazyModule } from '../../config/lazy-module.js'
import { lostError, reasonOf } from '../portable/network-errors.js'
import { discardBody } from '../portable/response.js'
import { responseHeaders } from '../streams.js'
import { Channels } from './channels.js'

export interface UpgradeRequest {
  readonly path: string
  readonly query: Query
  readonly protocol: string
  readonly signal: AbortSignal
  readonly clock: Clock
  /** Told true as the handshake leaves, and false if the server refuses it with a 4xx. */
  readonly mayHaveActed?: (mayHave: boolean) => void
}

const loadWs = /* @__PURE__ */ lazyModule(() => import('ws'))
// Servers send 32 KiB at most.
const maxMessageBytes = 4 * 1024 * 1024

/** Opens a WebSocket through `transport.request`, so that it has every header, credential and proxy that requests have. */
export async function openChannels(transport: Transport, request: UpgradeRequest): Promise<Channels> {
  const { WebSocket } = await loadWs()
  const { path, query, signal } = request
  let channels: Channels | undefined
  let isSpent = false
  const mayHaveActed = (mayHave: boolean): void => {
    isSpent = mayHave
    request.mayHaveActed?.(mayHave)
  }
  const upgrade = (dialled: Dialled): void => {
    // A wrapper that retries would run a command twice.
    if (isSpent) throw new VigilError('VIGIL_INVALID_OPTION', 'A transport must not send an upgrade twice.')
    const webSocket = shakeHands(WebSocket, dialled, request.protocol, mayHaveActed)
    channels = new Channels(webSocket, dialled.socket as Socket, request.clock)
  }
  const response = await transport.request({
    path,
    query,
    headers: { accept: '*/*' },
    signal,
    stream: 'upgrade',
    upgrade,
  })
  if (channels && response.status === 101) {
    // The body has no bytes. It lasts as long as the connection, and its end frees that.
    const body = response.body[Symbol.asyncIterator]()
    channels.whenClosed(() => void discardBody(response.body))
    body.next().catch((error: unknown) => channels!.fail(asNetworkError(error)))
    return channels
  }
  const refusal = await readFailure(response, response.body, transport.limits ?? defaultLimits)
  if (channels || response.status === 401 || response.status === 403) throw refusal
  const advice = 'Use the built-in one, and have any wrapper pass on the whole request.'
  throw new VigilError('VIGIL_UNSUPPORTED_RUNTIME', `This transport cannot open a WebSocket. ${advice}`, {
    cause: refusal,
  })
}

function shakeHands(
  Client: typeof WebSocket,
  { socket, target, headers, response }: Dialled,
  protocol: string,
  mayHaveActed: (mayHave: boolean) => void,
): WebSocket {
  const server = String(headers.host)
  let isOurs = false
  const webSocket = new Client(`ws://${server}${target}`, protocol, {
    headers: headers as Record<string, string>,
    createConnection: () => ((isOurs = true), socket as Socket),
    perMessageDeflate: false,
    maxPayload: maxMessageBytes,
    finishRequest(outgoing) {
      if (isOurs) return void (mayHaveActed(true), outgoing.end())
      // Bun would dial by itself on `end()`, without our TLS or proxy.
      response.finish(
        new VigilError(
          'VIGIL_UNSUPPORTED_RUNTIME',
          'This runtime cannot open a WebSocket on a given socket. Use Node.',
        ),
      )
    },
  })
  let answer: Record<string, string> = {}
  const fail = (error: Error): void => response.finish(lostError(server, reasonOf(error)))
  webSocket.on('upgrade', incoming => (answer = responseHeaders(incoming.headers)))
  webSocket.on('open', () => response.respond(101, answer))
  webSocket.on('error', fail)
  webSocket.on('unexpected-response', (_outgoing, incoming) => {
    if (incoming.statusCode! >= 400 && incoming.statusCode! < 500) mayHaveActed(false)
    response.respond(incoming.statusCode!, responseHeaders(incoming.headers))
    // No more of a refusal is of use than the queue takes.
    incoming.on('data', (chunk: Buffer) => response.push(chunk) || response.finish())
    incoming.on('end', () => response.finish()).on('error', fail)
  })
  return webSocket
}
