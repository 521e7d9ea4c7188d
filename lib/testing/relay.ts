import { once } from 'node:events'
import { type AddressInfo, connect, createServer, type Socket } from 'node:net'
import { SlowLink } from './slow-link.js'
import type { LinkSpeed } from './types.js'

/** A loopback TCP relay that fails as networks do. */
export interface Relay {
  readonly port: number
  /** Connections accepted so far. */
  readonly connections: number
  /** Connections that neither the client nor the relay has ended. */
  readonly openConnections: number
  /** Open connections lose every byte from now on, and neither end hears of the other's close. */
  blackHole(options?: { newConnections?: boolean }): void
  /** Open and new connections run at this speed. */
  slow(speed: LinkSpeed): void
  /** Resets every connection. */
  reset(): void
  /** Resets every connection and refuses new ones. */
  refuse(): void
  /** New connections work again, and all run at full speed. Black-holed ones stay dead, and those that their client has left are freed. */
  restore(): Promise<void>
  close(): Promise<void>
}

interface Link {
  client: Socket
  upstream?: Socket
  slowLinks?: SlowLink[]
  silent: boolean
}

const loopback = '127.0.0.1'
const maxAbandonedLinks = 64

/** Relays a free port on 127.0.0.1 to the given one, which is read anew for each connection. */
export async function startRelay(target: { port: number; host?: string }): Promise<Relay> {
  const open = new Set<Link>()
  const abandoned = new Set<Link>()
  let connections = 0
  let swallowing = false
  let speed: LinkSpeed | undefined
  let closed = false
  let listening: Promise<unknown> | undefined

  const listener = createServer({ allowHalfOpen: true, noDelay: true })
  await listen(0)
  const { port } = listener.address() as AddressInfo
  // A connection of our own keeps the system from giving the port away while we refuse.
  const anchors = [connect(port, loopback), ...((await once(listener, 'connection')) as Socket[])]
  for (const anchor of anchors) anchor.on('error', () => {}).unref()
  listener.on('connection', accept)

  function listen(onPort: number): Promise<unknown> {
    return (listening ??= once(listener.listen(onPort, loopback), 'listening'))
  }

  function accept(client: Socket): void {
    connections++
    const link: Link = { client, silent: false }
    open.add(link)
    client.on('error', () => {}).on('end', () => link.silent && abandon(link))
    client.on('close', failed => (link.silent ? abandon(link) : failed && drop(link)))
    if (swallowing) return silence(link)
    const upstream = connect({ port: target.port, host: target.host ?? loopback, allowHalfOpen: true, noDelay: true })
    link.upstream = upstream
    upstream.on('error', () => link.silent || drop(link))
    client.on('close', () => link.silent || open.delete(link))
    client.pipe(upstream).pipe(client)
    if (speed) slowDown(link)
  }

  function slowDown(link: Link): void {
    const { client, upstream } = link
    if (!upstream || link.silent) return
    const reroute = (from: Socket, to: Socket): SlowLink => {
      const slowLink = new SlowLink(() => speed ?? {})
      from.unpipe().pipe(slowLink).pipe(to)
      return slowLink
    }
    link.slowLinks ??= [reroute(client, upstream), reroute(upstream, client)]
  }

  function silence(link: Link): void {
    link.silent = true
    for (const slowLink of link.slowLinks ?? []) slowLink.destroy()
    link.client.unpipe().resume()
    link.upstream?.unpipe().resume()
    if (link.client.readableEnded) abandon(link)
  }

  function abandon(link: Link): void {
    if (open.delete(link)) abandoned.add(link)
    const [oldest] = abandoned
    if (oldest && abandoned.size > maxAbandonedLinks) drop(oldest)
  }

  function drop(link: Link): void {
    open.delete(link)
    abandoned.delete(link)
    for (const slowLink of link.slowLinks ?? []) slowLink.destroy()
    for (const socket of [link.client, link.upstream]) {
      if (!socket || socket.destroyed) continue
      // Node cannot reset a socket that is still connecting or already shutting down.
      if (socket.connecting || socket.writableEnded) socket.destroy()
      else socket.resetAndDestroy()
    }
  }

  function reset(): void {
    for (const link of [...open, ...abandoned]) drop(link)
  }

  function refuse(): void {
    if (listening) listener.close()
    listening = undefined
    reset()
  }

  return {
    port,
    get connections() {
      return connections
    },
    get openConnections() {
      return open.size
    },
    blackHole({ newConnections = false } = {}) {
      swallowing = newConnections
      for (const link of open) silence(link)
    },
    slow(wanted) {
      speed = { ...wanted }
      for (const link of open) slowDown(link)
    },
    reset,
    refuse,
    async restore() {
      swallowing = false
      speed = undefined
      for (const link of abandoned) drop(link)
      if (!closed) await listen(port)
    },
    async close() {
      closed = true
      await listening?.catch(() => {})
      refuse()
      for (const anchor of anchors) anchor.destroy()
    },
  }
}
