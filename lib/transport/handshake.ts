import type { Duplex } from 'node:stream'
import type { TLSSocket } from 'node:tls'
import type { Connection, ConnectionContext } from './connection.js'
import { Http2Connection, startSession } from './http2.js'
import type { Line } from './line.js'
import { dialError, proxyError, reasonOf } from './network-errors.js'
import { hostOf } from './proxy-choice.js'
import { encrypt, type Trust } from './tls.js'

export interface HandshakeContext extends ConnectionContext {
  readonly tlsServerName: string | undefined
}

const protocols = ['h2', 'http/1.1']

/** Takes a line from its first packet to a connection that is ready for requests. */
export async function handshake(line: Line, trust: Trust, context: HandshakeContext): Promise<Connection> {
  const { url, server, secure, proxy, forwarder } = line.route

  let socket: Duplex
  try {
    socket = await line.reach(line.tcp, 'connect')
    if (proxy?.protocol === 'https:') {
      socket = await encrypt(line, socket, {
        name: hostOf(proxy),
        trust,
        protocols: forwarder ? ['http/1.1'] : protocols,
      })
    }
    if (proxy && !forwarder) socket = await (await import('./tunnel.js')).openTunnel(line, socket, proxy)
  } catch (error) {
    throw proxy ? proxyError(proxy, reasonOf(error), error) : dialError(server, error)
  }

  try {
    if (secure) socket = await encrypt(line, socket, { name: context.tlsServerName || hostOf(url), trust, protocols })
    if (secure && (socket as TLSSocket).alpnProtocol === 'h2') {
      return new Http2Connection(line, await startSession(line, url.origin, socket), context)
    }
    return await line.step((resolve, reject) =>
      import('./http1.js').then(({ openHttp1 }) => openHttp1(line, socket, context)).then(resolve, reject),
    )
  } catch (error) {
    throw dialError(server, error)
  }
}
