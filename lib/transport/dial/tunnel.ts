import type { IncomingMessage } from 'node:http'
import type { Duplex } from 'node:stream'
import type { TLSSocket } from 'node:tls'
import { VigilError } from '../../api/errors.js'
import { loadHttp1 } from '../http1/request.js'
import { startSession } from '../http2/connection.js'
import type { SocketStack } from './socket-stack.js'
import { hostOf, portOf, proxyHeaders, proxyLogin } from './proxy-choice.js'
import { socksConnect } from './socks.js'

/** Asks the proxy at the other end of `socket` for a byte stream to the server. */
export async function openTunnel(stack: SocketStack, socket: Duplex, proxy: URL): Promise<Duplex> {
  if (proxy.protocol.startsWith('socks')) return openSocks(stack, socket, proxy)
  const { url } = stack.route
  const authority = `${url.hostname}:${portOf(url)}`
  const connect = (socket as TLSSocket).alpnProtocol === 'h2' ? connectByHttp2 : connectByHttp1
  const [status = 0, tunnel] = await connect(stack, socket, proxy, authority)
  if (tunnel && status >= 200 && status < 300) return tunnel
  throw new Error(`it answered ${status} when asked for ${authority}`)
}

type Answer = [status: number | undefined, tunnel?: Duplex]

async function connectByHttp1(stack: SocketStack, socket: Duplex, proxy: URL, authority: string): Promise<Answer> {
  const options = { method: 'CONNECT', path: authority, headers: { host: authority, ...proxyHeaders(proxy) } }
  const request = (await loadHttp1())(stack, socket, options)
  request.on('error', error => stack.destroy(error))
  return stack.step(resolve => {
    const onAnswer = ({ statusCode }: IncomingMessage, tunnel?: Duplex): void => resolve([statusCode, tunnel])
    request.on('connect', onAnswer).on('response', onAnswer).end()
  })
}

async function connectByHttp2(stack: SocketStack, socket: Duplex, proxy: URL, authority: string): Promise<Answer> {
  // Its CONNECT requests carry a path and a scheme, which proxies refuse.
  if (process.versions.bun)
    throw new VigilError('VIGIL_UNSUPPORTED_RUNTIME', 'Bun cannot use an HTTP/2 proxy. Use SOCKS.')
  const session = await startSession(stack, proxy.origin, socket)
  const stream = stack.add(session.request({ ':method': 'CONNECT', ':authority': authority, ...proxyHeaders(proxy) }))
  return stack.step(resolve => stream.once('response', headers => resolve([headers[':status'], stream])))
}

async function openSocks(stack: SocketStack, socket: Duplex, proxy: URL): Promise<Duplex> {
  const { url } = stack.route
  const request = { host: hostOf(url), port: portOf(url), login: proxyLogin(proxy) }
  await stack.step((resolve, reject) => socksConnect(socket, request).then(resolve, reject))
  return socket
}
