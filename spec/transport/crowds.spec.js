import t from 'tap'
import { until } from '../support/until.js'
import { serveFrames } from './frame-server.js'
import { connect, failureOf, follow, serve, watch } from './harness.js'

const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)))

/** A server that has `frames` on their way on every stream that is reset, unless its window held them back. */
async function serveLateFrames(t, frames) {
  const resets = []
  function onConnect(peer) {
    peer.limitStreams(100).on('reset', id => {
      resets.push({ id, strayFrames: peer.windowBytes > 0 ? frames : 0 })
      for (let count = 0; count < resets.at(-1).strayFrames; count++) peer.write(id, 'late')
    })
  }
  return { ...(await serveFrames(t, { onConnect })), resets }
}

t.test('streams that end early draw no stray frame, and cost no connection', async t => {
  for (const [what, request, count, frames] of [
    ['90 watches in a burst of 30 changes', watch, 90, 30],
    ['one watch with 5,000 changes on their way', watch, 1, 5000],
    ['90 lists', { path: '/' }, 90, 128],
  ]) {
    t.test(what, async t => {
      const server = await serveLateFrames(t, frames)
      const transport = connect(t, server)
      const reading = follow(await transport.request(watch))
      const [peer] = server.peers
      for (let round = 1; round <= 3; round++) {
        const responses = await times(count, () => transport.request(request))
        for (const response of responses) void response.discard()
        await until(() => server.resets.length === round * count && peer.windowBytes > 0)
      }
      t.strictSame(new Set(server.resets.map(reset => reset.strayFrames)), new Set([0]))
      peer.write(1, 'unharmed')
      t.equal((await transport.request({ method: 'POST', path: '/' })).status, 200)
      await until(() => reading.text)
      t.strictSame([reading.outcome, transport.status.dials], [undefined, 1])
    })
  }
})

t.test('under churn, a full session is used again, and its long watch loses no byte', async t => {
  const server = await serve(t, { settings: { maxConcurrentStreams: 11 } })
  const transport = connect(t, server)
  const reading = follow(await transport.request(watch))
  const piece = 'x'.repeat(40_000)
  for (let round = 0; round < 40; round++) {
    const responses = await times(10, () => transport.request(watch))
    for (const call of [server.calls[0], ...server.calls.slice(-10)]) call.response.write(piece)
    for (const response of responses) void response.discard()
  }
  await until(() => reading.text.length === 40 * piece.length || reading.outcome)
  await until(() => server.calls.slice(1).every(call => call.closed))
  t.strictSame([reading.outcome, transport.status.dials, transport.status.streams], [undefined, 1, 1])
})

t.test('a session is retired before the headers of cancelled requests can end it', async t => {
  const onRequest = (peer, id) => id === 1 && peer.respond(id)
  const server = await serveFrames(t, { onRequest, onConnect: peer => peer.limitStreams(1000) })
  const transport = connect(t, server)
  await transport.request(watch)
  const controller = new AbortController()
  const failures = times(400, () => failureOf(transport.request({ path: '/', signal: controller.signal })))
  await until(() => server.peers[0].streams.length === 401)
  controller.abort()
  await failures
  await until(() => transport.status.sessions[0].draining)
  t.equal(transport.status.streams, 1)
})

t.test('headers are sent, or refused at once by their size', async t => {
  const token = 'x'.repeat(70_000)
  const limitHeaders = peer => peer.send(4, 0, 0, Buffer.of(0, 6, 0, 16, 0, 0))
  for (const [what, onConnect, size, outcome] of [
    ['70,000 bytes to a server that takes 1 MiB', limitHeaders, 1, 200],
    ['1.4 MB to that server', limitHeaders, 20, 'VIGIL_LIMIT'],
    ['70,000 bytes to a server that names no limit', undefined, 1, 'VIGIL_LIMIT'],
  ]) {
    t.test(what, async t => {
      const transport = connect(t, await serveFrames(t, { onConnect }))
      const reading = follow(await transport.request(watch))
      const headers = { authorization: `Bearer ${token.repeat(size)}` }
      const answer = await transport.request({ path: '/', headers }).catch(error => error)
      t.equal(answer.code ?? answer.status, outcome)
      if (answer.code)
        t.match(answer.message, /^The request's path and headers come to \d+ bytes, and \S+ takes \d+\. [\w ,]+\.$/)
      await transport.request(watch)
      t.strictSame([reading.outcome, transport.status.dials], [undefined, 1])
    })
  }
})
