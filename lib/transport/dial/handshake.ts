import type { Duplex } from 'node:stream'
import type { TLSSocket } from 'node:tls'
import { lazyModule } from '../../config/lazy-module.js'
import type { Connection, ConnectionContext } from '../connection.js'
import { openHttp1 } from '../http1/connection.js'
import { Http2Connection, startSession } from '../http2/connection.js'
import type { SocketStack } from './socket-stack.js'
import { dialError, proxyError, reasonOf } from '../portable/network-errors.js'
import { hostOf } from './proxy-choice.js'
import { encrypt, type Trust } from './tls.js'

export interface HandshakeContext extends ConnectionContext {
  readonly tlsServerName: string | undefined
  /** For an upgrade, which needs HTTP/1.1 from end to end: neither HTTP/2 nor a proxy that forwards. */
  readonly upgrade?: boolean
}

const loadTunnel = /* @__PURE__ */ lazyModule(() => import('./tunnel.js'))
const http1 = ['http/1.1']
const protocols = ['h2', ...http1]

/** Takes a stack from its first packet to a connection that is ready for requests. */
export async function handshake(stack: SocketStack, trust: Trust, context: HandshakeContext): Promise<Connection> {
  const { url, server, secure, proxy } = stack.route
  const forwarder = !context.upgrade && stack.route.forwarder

  let socket: Duplex
  try {
    socket = await stack.reach(stack.tcp, 'connect')
    if (proxy?.protocol === 'https:') {
      socket = await encrypt(stack, socket, {
        name: hostOf(proxy),
        trust,
        protocols: forwarder ? http1 : protocols,
      })
    }
    if (proxy && !forwarder) socket = await (await loadTunnel()).openTunnel(stack, socket, proxy)
  } catch (error) {
    throw proxy ? proxyError(proxy, reasonOf(error), error) : dialError(server, error)
  }

  try {
    const name = context.tlsServerName || hostOf(url)
    if (secure) socket = await encrypt(stack, socket, { name, trust, protocols: context.upgrade ? http1 : protocols })
    if (secure && (socket as TLSSocket).alpnProtocol === 'h2') {
      return new Http2Connection(stack, await startSession(stack, url.origin, socket), context)
    }
    return await stack.step((resolve, reject) => openHttp1(stack, socket, context).then(resolve, reject))
  } catch (error) {
    throw dialError(server, error)
  }
}
