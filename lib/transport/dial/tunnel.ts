import type { ClientRequest, IncomingMessage } from 'node:http'
import type { Duplex } from 'node:stream'
import type { TLSSocket } from 'node:tls'
import { VigilError } from '../../api/errors.js'
import { lazyModule } from '../../config/lazy-module.js'
import { loadHttp1 } from '../http1/request.js'
import { startSession } from '../http2/connection.js'
import type { SocketStack } from './socket-stack.js'
import { hostOf, portOf, proxyHeaders, proxyLogin } from './proxy-choice.js'
import { socksConnect } from './socks.js'

const loadHttp2Request = /* @__PURE__ */ lazyModule(() => import('http2-wrapper/source/client-request.js'))

/** Asks the proxy at the other end of `socket` for a byte stream to the server. */
export async function openTunnel(stack: SocketStack, socket: Duplex, proxy: URL): Promise<Duplex> {
  if (proxy.protocol.startsWith('socks')) return openSocks(stack, socket, proxy)
  const { url } = stack.route
  const authority = `${url.hostname}:${portOf(url)}`
  const options = { method: 'CONNECT', path: authority, headers: { host: authority, ...proxyHeaders(proxy) } }
  let request: ClientRequest
  if ((socket as TLSSocket).alpnProtocol === 'h2') {
    // Its CONNECT requests carry a path and a scheme, which proxies refuse.
    if (process.versions.bun)
      throw new VigilError('VIGIL_UNSUPPORTED_RUNTIME', 'Bun cannot use an HTTP/2 proxy. Use SOCKS.')
    const { default: Http2Request } = await loadHttp2Request()
    // A session of its own, not the package's shared agent: a dead one must never be used again.
    request = new Http2Request(proxy.origin, { ...options, h2session: await startSession(stack, proxy.origin, socket) })
  } else {
    request = (await loadHttp1())(stack, socket, options)
  }
  request.on('error', error => stack.destroy(error))
  return stack.step((resolve, reject) => {
    const onAnswer = ({ statusCode = 0 }: IncomingMessage, tunnel?: Duplex): void => {
      if (tunnel && statusCode >= 200 && statusCode < 300) resolve(tunnel === socket ? socket : stack.add(tunnel))
      else reject(new Error(`it answered ${statusCode} when asked for ${authority}`))
    }
    request.on('connect', onAnswer).on('response', onAnswer).end()
  })
}

async function openSocks(stack: SocketStack, socket: Duplex, proxy: URL): Promise<Duplex> {
  const { url } = stack.route
  const request = { host: hostOf(url), port: portOf(url), login: proxyLogin(proxy) }
  await stack.step((resolve, reject) => socksConnect(socket, request).then(resolve, reject))
  return socket
}
