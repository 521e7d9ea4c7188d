import { subscribe, unsubscribe } from 'node:diagnostics_channel'
import { once } from 'node:events'
import http from 'node:http'
import http2 from 'node:http2'
import https from 'node:https'
import { createAuthority, issueCertificate } from '../../lib/testing/certificates.js'
import { startRelay } from '../../lib/testing/relay.js'
import { buildTransport } from '../../lib/transport/node-transport.js'
import { FakeClock } from '../support/fake-clock.js'

export const authority = createAuthority({ commonName: 'transport specs' })
export const certificate = issueCertificate(authority, {
  commonName: 'server',
  hosts: ['127.0.0.1', 'localhost', 'api.test'],
})
export const watch = { path: '/watch', query: { watch: true }, stream: 'watch' }

/** Listens on loopback until the test ends. */
export async function listen(t, server, { port = 0, host = '127.0.0.1' } = {}) {
  const sockets = new Set()
  server.on('connection', socket => {
    sockets.add(socket.on('error', () => {}).on('close', () => sockets.delete(socket)))
  })
  await once(server.listen(port, host), 'listening')
  t.teardown(() => {
    for (const socket of sockets) socket.destroy()
    server.close()
  })
  return { port: server.address().port, sockets }
}

/** `/watch` answers and stays open, `/hang` never answers, and any other path echoes the request. */
export async function answer(request, response) {
  if (request.url.startsWith('/hang')) return
  if (request.url.startsWith('/watch')) return response.writeHead(200).flushHeaders()
  const body = Buffer.concat(await request.toArray().catch(() => [])).toString()
  response.end(JSON.stringify({ method: request.method, url: request.url, headers: request.headers, body }))
}

/** A server that speaks `h2`, `https` (HTTP/1.1) or `http`. `calls` lists what it was asked. */
export async function serve(t, { handle = answer, protocol = 'h2', port, host, ...options } = {}) {
  const create = { h2: http2.createSecureServer, https: https.createServer, http: http.createServer }[protocol]
  const calls = []
  const sessions = []
  const server = create({ ...certificate, noDelay: true, ...options }, (request, response) => {
    const call = { request, response, closed: false }
    response.on('close', () => (call.closed = true))
    calls.push(call)
    handle(request, response, calls.length)
  })
  server.on('session', session => sessions.push(session))
  const listening = await listen(t, server, { port, host })
  const url = `${protocol === 'http' ? 'http' : 'https'}://127.0.0.1:${listening.port}`
  return { ...listening, url, calls, sessions }
}

export async function relayTo(t, server) {
  const relay = await startRelay({ port: server.port })
  t.teardown(relay.close)
  return Object.assign(relay, { url: server.url.replace(server.port, relay.port) })
}

/** A transport whose time stands still, so that no deadline depends on how busy the machine is. */
export function connect(t, target, options = {}, parts = {}) {
  const clock = parts.clock ?? new FakeClock()
  const keepIdleMs = { h2: 600_000, 'http/1.1': 600_000 }
  const transport = buildTransport(
    { server: target.url, ca: authority.cert, ...options },
    { keepIdleMs, clock, environment: {}, ...parts },
  )
  t.teardown(transport.close)
  return Object.assign(transport, { clock })
}

/** A `lookup` that gives these addresses for any name. */
export function lookupOf(...addresses) {
  return (_name, _options, callback) =>
    callback(
      null,
      addresses.map(address => ({ address, family: address.includes(':') ? 6 : 4 })),
    )
}

/** Reads a body in the background. `outcome` becomes `ended`, or the error's code. */
export function follow({ body }) {
  const reading = { text: '', outcome: undefined }
  reading.done = (async () => {
    for await (const chunk of body) reading.text += Buffer.from(chunk).toString()
  })().then(
    () => (reading.outcome = 'ended'),
    error => (reading.outcome = error.code),
  )
  return reading
}

export function failureOf(promise) {
  return promise.then(
    () => Promise.reject(new Error('It did not fail.')),
    error => error,
  )
}

export function overhear(t, channel) {
  const messages = []
  const listener = message => messages.push(message)
  subscribe(channel, listener)
  t.teardown(() => unsubscribe(channel, listener))
  return messages
}
