import type { ClientRequest, RequestOptions } from 'node:http'
import type { Socket } from 'node:net'
import type { Duplex } from 'node:stream'
import { VigilError } from '../../api/errors.js'
import type { SocketStack } from '../dial/socket-stack.js'

/** Starts an HTTP/1.1 request on a socket of ours. */
export type StartRequest = (stack: SocketStack, socket: Duplex, options: RequestOptions) => ClientRequest

/** Loaded on demand, since importing node:http also loads `fetch` on newer releases. */
export async function loadHttp1(): Promise<StartRequest> {
  const { request } = await import('node:http')
  return (stack, socket, options) => {
    let taken = false
    const createConnection = (): Socket => ((taken = true), socket as Socket)
    const outgoing = request({ ...options, host: stack.address, port: stack.port, createConnection })
    if (taken) return outgoing
    // Bun would dial by itself on `end()`, without our TLS or proxy.
    outgoing.on('error', () => {}).destroy()
    const advice = 'Reach an HTTP/2 server directly or by SOCKS, or use kubevigil/core, which uses fetch.'
    throw new VigilError('VIGIL_UNSUPPORTED_RUNTIME', `This runtime cannot speak HTTP/1.1 on a given socket. ${advice}`)
  }
}
