import { once } from 'node:events'
import { type IncomingMessage, ServerResponse } from 'node:http'
import { createSecureServer, type Http2ServerRequest, type ServerHttp2Session } from 'node:http2'
import { createServer } from 'node:https'
import type { AddressInfo, Server, Socket } from 'node:net'
import { createAuthority, issueCertificate } from './certificates.js'
import { Exchange } from './exchange.js'
import type { TestServerOptions } from './types.js'

/** The TLS and HTTP end of the server. */
export interface Listener {
  readonly port: number
  readonly ca: string
  /** Connections accepted so far. */
  readonly connections: number
  /** On every connection. HTTP/1.1 has no such frame. */
  goAway(): void
  dropConnections(): void
  close(): Promise<void>
}

/** The handler's second argument sends GOAWAY on that request's connection. */
export async function listen(
  options: TestServerOptions,
  handle: (exchange: Exchange, goAway: () => void) => void,
): Promise<Listener> {
  const authority = createAuthority({ commonName: 'kubevigil test authority' })
  const identity = issueCertificate(authority, { commonName: 'kube-apiserver', hosts: ['127.0.0.1', 'localhost'] })
  const settings = { maxConcurrentStreams: options.maxStreams ?? 100 }
  const server: Server = options.http1Only
    ? createServer(identity)
    : // Node's default of 10 MB would refuse new streams while one large list is unread.
      createSecureServer({ ...identity, settings, allowHTTP1: true, maxSessionMemory: 4096 })
  const sockets = track<Socket>(server, 'connection')
  const secureSockets = track<Socket>(server, 'secureConnection')
  const sessions = track<ServerHttp2Session>(server, 'session')
  let connections = 0
  // The peer's port is all that a TCP socket, its TLS socket and its session have in common.
  const numbersByPort = new Map<number | undefined, number>()
  server.on('connection', (socket: Socket) => {
    const { remotePort } = socket
    numbersByPort.set(remotePort, ++connections)
    socket.once('close', () => numbersByPort.delete(remotePort))
  })
  server.on('request', (incoming: IncomingMessage, response: ServerResponse) => {
    const session = (incoming as Partial<Pick<Http2ServerRequest, 'stream'>>).stream?.session
    response.on('error', () => {})
    const connection = numbersByPort.get(incoming.socket.remotePort) ?? connections
    handle(new Exchange(incoming, response, connection), () => session?.close())
  })
  server.on('upgrade', (incoming: IncomingMessage, socket: Socket) => {
    // For a refusal. A WebSocket writes to the socket itself.
    const response = Object.assign(new ServerResponse(incoming), { shouldKeepAlive: false })
    response.assignSocket(socket.on('error', () => {}))
    response.on('finish', () => socket.end())
    handle(new Exchange(incoming, response, numbersByPort.get(socket.remotePort) ?? connections, incoming), () => {})
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')

  function dropConnections(): void {
    // TLS first: early Node 20 crashes when a session writes to a TLS socket that has lost the socket beneath it.
    for (const socket of [...secureSockets, ...sockets]) socket.destroy()
  }

  return {
    port: (server.address() as AddressInfo).port,
    ca: authority.cert,
    get connections() {
      return connections
    },
    goAway() {
      for (const session of sessions) session.close()
    },
    dropConnections,
    close() {
      dropConnections()
      for (const session of sessions) session.destroy()
      return new Promise(resolve => server.close(() => resolve()))
    },
  }
}

function track<T extends Socket | ServerHttp2Session>(server: Server, event: string): Set<T> {
  const open = new Set<T>()
  server.on(event, (each: T) => {
    open.add(each)
    each.once('close', () => open.delete(each))
  })
  return open
}
