// Relays one replica's gRPC calls to etcd. Arguments: its own port, etcd's URL, and "current" to pass for a newer etcd.
import { type ClientHttp2Stream, connect, createServer, type ServerHttp2Stream } from 'node:http2'

const [port, etcdUrl = '', age] = process.argv.slice(2)
const passesForCurrent = age === 'current'
const frameHeaderBytes = 5
// The end of a reply that has watch_id -1 and no events.
const progressEnding = Buffer.from('10ffffffffffffffffff01', 'hex')
const progressHoldMs = 30
let watchDelayMs = 0

type Send = (message: Buffer) => void

/** The server reads from its watch cache only if etcd is 3.4.31 or later. The new text is as long as the old. */
function withNewerVersion(message: Buffer): Buffer {
  return Buffer.from(message.toString('latin1').replace(/3\.4\.([12]\d|30)/, '3.4.31'), 'latin1')
}

/** An older etcd's progress report can overtake events, which 3.4.31 mended. The server asks again if one is dropped. */
function keepProgressBehindEvents(send: Send): Send {
  let held: NodeJS.Timeout | undefined
  return message => {
    clearTimeout(held)
    if (message.subarray(-progressEnding.length).equals(progressEnding))
      held = setTimeout(send, progressHoldMs, message)
    else send(message)
  }
}

/** Runs steps in order, each after the delay that is in force. */
function createDelayLine(delayMs: () => number): (step: () => void) => void {
  const waiting: { since: number; step: () => void }[] = []
  function advance(): void {
    while (waiting[0] && performance.now() - waiting[0].since >= delayMs()) waiting.shift()!.step()
    if (waiting[0]) setTimeout(advance, 20)
  }
  return step => waiting.push({ since: performance.now(), step }) === 1 && advance()
}

function onMessages(stream: ClientHttp2Stream, receive: Send): void {
  let pending: Buffer = Buffer.alloc(0)
  stream.on('data', (chunk: Buffer) => {
    pending = pending.length > 0 ? Buffer.concat([pending, chunk]) : chunk
    while (pending.length >= frameHeaderBytes) {
      const size = frameHeaderBytes + pending.readUInt32BE(1)
      if (pending.length < size) return
      receive(pending.subarray(0, size))
      pending = pending.subarray(size)
    }
  })
}

function relayReplies(from: ClientHttp2Stream, to: ServerHttp2Stream, method: string): void {
  const isWatch = method.endsWith('/Watch')
  const delayLine = createDelayLine(() => (isWatch ? watchDelayMs : 0))
  const later = (step: () => void): void => delayLine(() => to.closed || to.writableEnded || step())
  const send: Send = message => later(() => to.write(message))
  let trailers = {}
  from.on('response', headers => to.closed || to.respond(headers, { waitForTrailers: true }))
  from.on('response', headers => 'grpc-status' in headers && (trailers = withoutStatus(headers)))
  from.on('trailers', received => (trailers = received))
  from.on('close', () => later(() => (to.headersSent ? to.end() : to.destroy())))
  to.on('wantTrailers', () => to.sendTrailers(trailers))
  if (passesForCurrent && isWatch) onMessages(from, keepProgressBehindEvents(send))
  else if (passesForCurrent && method.endsWith('/Status')) onMessages(from, message => send(withNewerVersion(message)))
  else from.on('data', send)
}

function withoutStatus(headers: object): object {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => name !== ':status'))
}

const sessionOptions = { maxSessionMemory: 1024, settings: { initialWindowSize: 2 ** 24 } }

createServer(sessionOptions)
  .on('session', session => {
    const upstream = connect(etcdUrl, sessionOptions)
    upstream.on('error', () => {}).on('close', () => session.destroy())
    session.on('error', () => {}).on('close', () => upstream.destroy())
    session.on('stream', (stream: ServerHttp2Stream, headers) => {
      const method = headers[':path'] ?? ''
      stream.on('error', () => {})
      if (method.startsWith('/delay/')) {
        watchDelayMs = Number(method.slice('/delay/'.length))
        return stream.respond({}, { endStream: true })
      }
      if (upstream.closed || upstream.destroyed) return session.destroy()
      const call = upstream.request(headers, { endStream: false }).on('error', () => {})
      stream.on('close', () => call.destroy()).pipe(call)
      relayReplies(call, stream, method)
    })
  })
  .listen(Number(port), '127.0.0.1')
