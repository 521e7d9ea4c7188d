// The far ends of exec, attach and port-forward.
import { once } from 'node:events'
import { Duplex, Readable, Writable } from 'node:stream'
import { finished } from 'node:stream/promises'
import type { WebSocket } from 'ws'
import { type Exchange, isTrue } from '../exchange.js'
import { Refusal } from '../refusal.js'
import type { ExecHandler, PortForwardHandler } from './types.js'

const v4 = 'v4.channel.k8s.io'
export const v5 = 'v5.channel.k8s.io'
const maxMessageBytes = 32 * 1024
const success = { metadata: {}, status: 'Success' }

export async function accept(exchange: Exchange): Promise<WebSocket> {
  const { upgrade, subresource } = exchange
  if (!upgrade) throw new Refusal(400, 'Upgrade request required')
  const { WebSocketServer } = await import('ws')
  const known = subresource === 'portforward' ? [v4] : [v5, v4]
  const handleProtocols = (offered: Set<string>): string | false => known.find(each => offered.has(each)) ?? false
  const server = new WebSocketServer({ noServer: true, handleProtocols })
  return new Promise(resolve => {
    server.handleUpgrade(upgrade, upgrade.socket, Buffer.alloc(0), webSocket =>
      resolve(webSocket.on('error', () => {})),
    )
  })
}

function send(webSocket: WebSocket, channel: number, data: Buffer | string, done?: () => void): void {
  const bytes = Buffer.from(data)
  let start = 0
  do {
    const piece = bytes.subarray(start, (start += maxMessageBytes))
    webSocket.send(Buffer.concat([Buffer.of(channel), piece]), start >= bytes.length ? () => done?.() : undefined)
  } while (start < bytes.length)
}

export function sendStatus(webSocket: WebSocket, status: object = success): void {
  send(webSocket, 3, JSON.stringify(status))
  webSocket.close(1000)
}

/** Like the real server, it answers no ping while input lies unread. */
export async function serveProcess(
  webSocket: WebSocket,
  exchange: Exchange,
  container: string,
  handler: ExecHandler,
): Promise<void> {
  const { query, namespace } = exchange.request
  const output = (channel: number): Writable =>
    new Writable({ write: (chunk: Buffer, _encoding, done) => send(webSocket, channel, chunk, done) })
  const tty = isTrue(query.tty)
  const [stdout, stderr] = [output(1), output(tty ? 1 : 2)]
  const stdin = new Readable({ read: () => webSocket.resume() })
  const sizes: { columns: number; rows: number }[] = []
  let isOpen = true
  const endInput = (): unknown => isOpen && ((isOpen = false), stdin.push(null))
  if (!isTrue(query.stdin)) endInput()
  webSocket.on('close', endInput).on('message', (message: Buffer) => {
    const [channel, data] = [message[0], message.subarray(1)]
    if (channel === 0 && isOpen && !stdin.push(data)) webSocket.pause()
    if (channel === 255 && webSocket.protocol === v5) endInput()
    const size = channel === 4 && /"Width":(\d+),"Height":(\d+)/.exec(data.toString())
    if (size) sizes.push({ columns: Number(size[1]), rows: Number(size[2]) })
  })
  send(webSocket, 1, '')
  const command = new URL(exchange.upgrade!.url!, 'http://server').searchParams.getAll('command')
  try {
    const code = await handler({
      namespace: namespace!,
      pod: exchange.name!,
      container,
      command,
      tty,
      stdin,
      stdout,
      stderr,
      sizes,
    })
    await Promise.all([stdout, stderr].map(stream => finished(stream.end())))
    const details = { causes: [{ reason: 'ExitCode', message: String(code) }] }
    const failure = {
      status: 'Failure',
      reason: 'NonZeroExitCode',
      message: `command terminated with exit code ${code}`,
      details,
    }
    sendStatus(webSocket, code && command.length > 0 ? failure : success)
  } catch (error) {
    sendStatus(webSocket, { status: 'Failure', reason: 'InternalError', code: 500, message: String(error) })
  }
  isOpen = false
  webSocket.resume()
}

export async function servePort(webSocket: WebSocket, exchange: Exchange, handler: PortForwardHandler): Promise<void> {
  const { query, namespace } = exchange.request
  const port = Number(query.ports)
  const connection = new Duplex({
    read: () => webSocket.resume(),
    write: (chunk: Buffer, _encoding, done) => send(webSocket, 0, chunk, done),
    final: done => (webSocket.close(1000), done()),
  })
  connection.on('error', () => webSocket.terminate())
  webSocket.on('message', (message: Buffer) => connection.push(message.subarray(1)) || webSocket.pause())
  for (const channel of [0, 1]) send(webSocket, channel, Buffer.of(port & 0xff, port >> 8))
  try {
    handler(connection, { namespace: namespace!, pod: exchange.name!, port })
  } catch (error) {
    send(webSocket, 1, `error forwarding port ${port} to pod ${exchange.name}: ${String(error)}`)
    webSocket.close(1000)
  }
  await once(webSocket, 'close').catch(() => {})
  connection.push(null)
}
