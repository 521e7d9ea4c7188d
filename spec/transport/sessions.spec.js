import { getEventListeners, once } from 'node:events'
import http2 from 'node:http2'
import { syncBuiltinESMExports } from 'node:module'
import { setImmediate as turn } from 'node:timers/promises'
import t from 'tap'
import { systemClock } from '../../lib/api/clock.js'
import { Heartbeat } from '../../lib/transport/http2/heartbeat.js'
import { FakeClock } from '../support/fake-clock.js'
import { until } from '../support/until.js'
import { codes, serveFrames } from './frame-server.js'
import { connect, failureOf, follow, overhear, relayTo, serve, watch } from './harness.js'

const MiB = 1024 * 1024
const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)))

/** The node:http2 sessions that transports open during a test. */
function spyOnSessions(t) {
  const sessions = []
  const original = http2.connect
  http2.connect = (...args) => sessions[sessions.push(original(...args)) - 1]
  syncBuiltinESMExports()
  t.teardown(() => {
    http2.connect = original
    syncBuiltinESMExports()
  })
  return sessions
}

/** Moves time on as long as `work` is pending, for pauses between dials. */
async function throughPauses(transport, work) {
  const { clock } = transport
  let settled = false
  const setTimer = clock.setTimer.bind(clock)
  const pauses = []
  clock.setTimer = (callback, ms) => {
    // A session's heartbeat can set a timer of the same length.
    if (ms === 375 && transport.status.sessions.length === 0) pauses.push(ms)
    return setTimer(callback, ms)
  }
  void Promise.allSettled([work]).then(() => (settled = true))
  await until(async () => settled || void (pauses.shift() && (await clock.advance(375))))
  return work
}

t.test('the heartbeat', async t => {
  function start(clock = new FakeClock()) {
    const seen = { received: 0, pings: [], deadAt: undefined, clock }
    seen.heartbeat = new Heartbeat({ intervalMs: 2000, timeoutMs: 3000 }, clock, {
      received: () => seen.received,
      ping: answer => seen.pings.push(clock.now()) && (seen.answer = answer),
      dead: () => (seen.deadAt = clock.now()),
    })
    seen.heartbeat.start()
    return seen
  }

  for (const lastByteAt of [1, 499, 1999, 2001, 3300, 4999]) {
    t.test(`finds a link dead 4.5 to 5 s after a last byte at ${lastByteAt} ms`, async t => {
      const seen = start()
      await seen.clock.advance(lastByteAt)
      seen.received++
      await seen.clock.advance(20_000)
      const silenceMs = seen.deadAt - lastByteAt
      t.ok(silenceMs > 4500 && silenceMs <= 5000, `${silenceMs} ms`)
      t.equal(seen.clock.pendingTimers, 0)
    })
  }

  t.test('sends no PING while bytes flow', async t => {
    const seen = start()
    for (let step = 0; step < 30; step++, seen.received++) await seen.clock.advance(1000)
    t.strictSame(seen.pings, [])
  })

  t.test('reports the round trip and the silence', async t => {
    const seen = start()
    await seen.clock.advance(2040)
    seen.answer()
    await seen.clock.advance(2000)
    t.strictSame([seen.pings, seen.heartbeat.pingMs, seen.heartbeat.silentMs], [[2000, 4000], 40, 2000])
  })

  t.test('does not count a suspension as silence, and finds a real death within a cycle after it', async t => {
    const clock = new FakeClock()
    const steadyNow = clock.now.bind(clock)
    const seen = start(clock)
    await clock.advance(2000)
    clock.now = () => steadyNow() + 3_600_000
    await clock.advance(2000)
    t.equal(seen.deadAt, undefined)
    await clock.advance(1000)
    t.ok(seen.deadAt)
  })

  t.test('adds up the waits of requests that each gave up early', async t => {
    const seen = start()
    for (let step = 0; step < 6; step++) {
      await seen.clock.advance(1000)
      seen.heartbeat.stop()
      if (!seen.deadAt) seen.heartbeat.start()
    }
    t.ok(seen.deadAt)
  })
})

t.test('when all bytes vanish', async t => {
  t.test(
    'bodies and waiting requests fail within 5 s, the socket is destroyed, and the next request dials',
    async t => {
      const server = await serve(t)
      const relay = await relayTo(t, server)
      const transport = connect(t, relay)
      const response = await transport.request(watch)
      const reading = follow(response)
      server.calls[0].response.write('before')
      await until(() => reading.text)
      relay.blackHole()
      const write = failureOf(transport.request({ method: 'POST', path: '/' }))
      t.equal(response.link.staleBoundMs, 5000)
      await transport.clock.advance(4400)
      t.strictSame([reading.outcome, response.link.silentMs], [undefined, 4400])
      await transport.clock.advance(600)
      t.equal(await reading.done, 'VIGIL_CONNECTION_DEAD')
      t.match(await write, { code: 'VIGIL_CONNECTION_DEAD', message: /nothing for 5000 ms/ })
      await until(() => relay.openConnections === 0)
      t.equal((await transport.request({ path: '/' })).status, 200)
      t.equal(transport.status.dials, 2)
    },
  )

  for (const [method, outcome] of [
    ['GET', 200],
    ['POST', 'VIGIL_CONNECTION_DEAD'],
  ]) {
    t.test(`a ${method} on a session that died unused gets ${outcome} after 3 s`, async t => {
      const relay = await relayTo(t, await serve(t))
      const transport = connect(t, relay)
      await (await transport.request({ path: '/' })).text()
      t.equal(transport.clock.pendingTimers, 0, 'an unused session sends no PING')
      await transport.clock.advance(30_000)
      relay.blackHole()
      const answer = transport.request({ method, path: '/' }).catch(error => error)
      await transport.clock.advance(3000)
      t.equal((await answer).code ?? (await answer).status, outcome)
    })
  }

  t.test('unused sessions are dropped with the one that was found dead', async t => {
    const relay = await relayTo(t, await serve(t, { settings: { maxConcurrentStreams: 1 } }))
    const transport = connect(t, relay)
    const reading = follow(await transport.request(watch))
    await (await transport.request({ path: '/' })).text()
    t.equal(transport.status.sessions.length, 2)
    relay.blackHole()
    await transport.clock.advance(5000)
    await reading.done
    t.strictSame(transport.status.sessions, [])
  })
})

t.test('after a silent death, a session that has been silent too takes no more requests', async t => {
  const relay = await relayTo(t, await serve(t, { settings: { maxConcurrentStreams: 2 } }))
  const transport = connect(t, relay)
  const [first] = await times(2, async () => follow(await transport.request(watch)))
  await (await transport.request({ path: '/' })).text()
  relay.blackHole()
  await transport.clock.advance(4000)
  transport.request(watch).catch(() => {})
  await until(() => transport.status.sessions[1].streams === 1)
  await until(async () => first.outcome ?? void (await transport.clock.advance(100)))
  t.equal(first.outcome, 'VIGIL_CONNECTION_DEAD')
  t.strictSame(
    transport.status.sessions.map(session => session.draining),
    [true],
  )
  t.equal((await transport.request(watch)).status, 200)
})

t.test('a quiet session that answers PING lives on', async t => {
  const server = await serveFrames(t)
  const transport = connect(t, server)
  const response = await transport.request(watch)
  const reading = follow(response)
  for (let cycle = 1; cycle <= 5; cycle++) {
    await transport.clock.advance(2000)
    await until(() => server.peers[0].pings === cycle && response.link.silentMs === 0)
  }
  t.equal(reading.outcome, undefined)
  t.strictSame(transport.status.sessions, [
    { server: server.url, protocol: 'h2', streams: 1, draining: false, pingMs: 0 },
  ])
})

t.test('any inbound byte counts as life, even with no answer to PING', async t => {
  const server = await serveFrames(t)
  const transport = connect(t, server)
  const sessions = spyOnSessions(t)
  const reading = follow(await transport.request(watch))
  server.peers[0].answersPings = false
  for (let cycle = 0; cycle < 15; cycle++) {
    await transport.clock.advance(4000)
    server.peers[0].limitStreams(100)
    await once(sessions[0], 'remoteSettings')
  }
  t.equal(reading.outcome, undefined)
})

t.test('an event loop that is blocked past the deadline causes no false death', async t => {
  const server = await serveFrames(t)
  const transport = connect(t, server, { ping: { intervalMs: 40, timeoutMs: 600 } }, { clock: systemClock })
  const sessions = spyOnSessions(t)
  const reading = follow(await transport.request(watch))
  const { ping } = sessions[0]
  sessions[0].ping = callback => {
    sessions[0].ping = ping
    sessions[0].ping(callback)
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 800)
  }
  await until(() => server.peers[0].pings >= 4 || reading.outcome)
  t.equal(reading.outcome, undefined)
})

t.test('a body that is cut never looks complete, and what came before the cut is delivered', async t => {
  const lost = 'VIGIL_CONNECTION_LOST'
  const rows = [
    ['a reset with code 0', peer => peer.reset(1, codes.none), lost],
    ['a reset with CANCEL', peer => peer.reset(1, codes.cancel), lost],
    ['a reset with an error', peer => peer.reset(1, codes.internal), lost],
    ['REFUSED_STREAM after the headers', peer => peer.reset(1, codes.refused), lost],
    ['a closed socket', peer => peer.socket.end(), lost],
    ['GOAWAY, then a closed socket', peer => peer.goAway(1).socket.end(), lost],
    ['GOAWAY with an error', peer => peer.goAway(1, codes.internal), lost],
    ['a real end', peer => peer.end(1), 'ended'],
    ['a real end, then a reset', peer => peer.end(1).reset(1, codes.none), 'ended'],
    ['a real end, then a closed socket', peer => peer.end(1).socket.end(), 'ended'],
  ]
  for (const [what, cut, outcome] of rows) {
    for (const stalled of [false, true]) {
      t.test(`${what}, for a reader that ${stalled ? 'had stalled' : 'waits'}`, async t => {
        const server = await serveFrames(t)
        const transport = connect(t, server)
        const response = await transport.request(watch)
        let reading = stalled ? undefined : follow(response)
        const text = 'abcdefg'.repeat(50_000)
        cut(server.peers[0].write(1, text))
        await until(() => transport.status.streams === 0)
        reading ??= follow(response)
        t.equal(await reading.done, outcome)
        t.ok(reading.text === text, `all ${text.length} bytes, of which ${reading.text.length} came`)
      })
    }
  }
})

t.test('a session that a bad frame has wedged, which node:http2 may not report, is found by PING', async t => {
  const server = await serveFrames(t)
  const transport = connect(t, server)
  const reading = follow(await transport.request(watch))
  server.peers[0].write(1, 'x').write(0, 'no stream has this id')
  await until(() => reading.text)
  await until(async () => (await transport.clock.advance(5000), reading.outcome))
  t.match(reading.outcome, /^VIGIL_CONNECTION_(DEAD|LOST)$/)
})

t.test('a reset that node:http2 swallows is found within half a second', async t => {
  const sockets = overhear(t, 'net.client.socket')
  const server = await serve(t)
  const transport = connect(t, server)
  const reading = follow(await transport.request(watch))
  // The state in which Node is left when a reset meets a write made during a read.
  sockets[0].socket._handle.readStop()
  for (const socket of server.sockets) socket.resetAndDestroy()
  await until(() => server.sockets.size === 0)
  await transport.clock.advance(500)
  t.equal(await reading.done, 'VIGIL_CONNECTION_LOST')
})

t.test('on GOAWAY', async t => {
  async function drained(t, request = watch) {
    const server = await serveFrames(t)
    const transport = connect(t, server)
    const response = await transport.request(request)
    server.peers[0].goAway(1)
    await new Promise(resolve => response.link.onDraining(resolve))
    return { server, transport, response }
  }

  t.test('open streams go on, new ones use a new session, and the old one closes when it is empty', async t => {
    const { server, transport, response } = await drained(t)
    let late = 0
    response.link.onDraining(() => late++)
    t.equal(late, 1, 'a late listener is called at once')
    t.equal(response.link.staleBoundMs, 5000)
    t.equal((await transport.request(watch)).link.staleBoundMs, 5000)
    t.match(transport.status.sessions, [{ draining: true }, { draining: false }])
    server.peers[0].write(1, 'more').end(1)
    t.equal(await response.text(), 'more')
    await until(() => server.peers[0].closed)
  })

  t.test('the session lives on while its SETTINGS are acknowledged, and is dead 5 s after that ends', async t => {
    const { server, transport, response } = await drained(t)
    const reading = follow(response)
    for (let cycle = 1; cycle <= 25; cycle++) {
      await transport.clock.advance(2000)
      await until(() => response.link.silentMs === 0)
    }
    server.peers[0].answersPings = false
    await transport.clock.advance(4900)
    t.equal(reading.outcome, undefined)
    await transport.clock.advance(100)
    t.equal(await reading.done, 'VIGIL_CONNECTION_DEAD')
    t.strictSame(transport.status.sessions, [])
  })

  t.test('SETTINGS that are never acknowledged do not end a session that sends data', async t => {
    const { server, transport, response } = await drained(t)
    const reading = follow(response)
    server.peers[0].answersPings = false
    for (let cycle = 1; cycle <= 15; cycle++) {
      await transport.clock.advance(4000)
      server.peers[0].write(1, 'x')
      await until(() => reading.text.length === cycle || reading.outcome)
    }
    t.equal(reading.outcome, undefined)
  })

  t.test('a write into a black hole is bounded too, and not repeated', async t => {
    const onRequest = (peer, id) => (peer.goAway(id).answersPings = false)
    const server = await serveFrames(t, { onRequest })
    const transport = connect(t, server)
    const write = failureOf(transport.request({ method: 'POST', path: '/' }))
    await until(() => transport.status.sessions[0]?.draining)
    await transport.clock.advance(5000)
    t.equal((await write).code, 'VIGIL_CONNECTION_DEAD')
    t.equal(server.peers.length, 1)
  })

  t.test('after every request, as for anonymous access, each request costs at most one dial', async t => {
    const handle = (request, response) => (request.stream.session.close(), response.end('ok'))
    const transport = connect(t, await serve(t, { handle }))
    for (let count = 0; count < 10; count++) await (await transport.request({ path: '/' })).text()
    t.equal(transport.status.dials, 10)
  })

  t.test('after every request, a burst gets through even where each session serves only one', async t => {
    const onRequest = (peer, id) => id === 1 && peer.goAway(1).respond(1)
    const transport = connect(t, await serveFrames(t, { onRequest }))
    await times(40, () => transport.request(watch))
    t.equal(transport.status.dials, 40)
  })
})

t.test('a request is sent again only if that is safe', async t => {
  const lost = 'VIGIL_CONNECTION_LOST'
  const rows = [
    ['REFUSED_STREAM', 'POST', (peer, id) => peer.reset(id, codes.refused), 200],
    ['a GOAWAY that leaves it out', 'POST', (peer, id) => peer.goAway(id - 2), 200],
    ['a GOAWAY with an error that leaves it out', 'POST', (peer, id) => peer.goAway(id - 2, codes.internal), 200],
    ['a GOAWAY with an error that includes it', 'POST', (peer, id) => peer.goAway(id, codes.internal), lost],
    ['a reset', 'POST', (peer, id) => peer.reset(id, codes.internal), lost],
    ['a closed socket', 'POST', peer => peer.socket.destroy(), lost],
    ['a closed socket', 'DELETE', peer => peer.socket.destroy(), lost],
    ['a closed socket', 'GET', peer => peer.socket.destroy(), 200],
  ]
  for (const [what, method, fault, outcome] of rows) {
    t.test(`after ${what}, a ${method} gets ${outcome}`, async t => {
      let count = 0
      const server = await serveFrames(t, {
        onRequest: (peer, id) => (++count === 2 ? fault(peer, id) : peer.respond(id)),
      })
      const transport = connect(t, server)
      await transport.request(watch)
      const answer = await transport.request({ method, path: '/' }).catch(error => error)
      t.strictSame([answer.code ?? answer.status, count], [outcome, outcome === 200 ? 3 : 2])
    })
  }

  t.test('a server that refuses every stream gets a few paced dials, then an error', async t => {
    const transport = connect(t, await serveFrames(t, { onRequest: (peer, id) => peer.reset(id, codes.refused) }))
    const error = await throughPauses(transport, failureOf(transport.request(watch)))
    t.match(error, { code: lost, message: /refused the stream/ })
    t.strictSame([transport.status.dials, transport.clock.now()], [4, 3 * 375])
  })
})

t.test('ENHANCE_YOUR_CALM replaces the session', async t => {
  const rows = [
    ['and PINGs slow down if they were the cause', 'too_many_pings', 7000],
    ['and PINGs stay as they are if something else was', 'too many resets', 5000],
    ['and PINGs stay as they are if none had been sent', '', 5000],
  ]
  for (const [claim, reason, staleBoundMs] of rows) {
    t.test(claim, async t => {
      const server = await serveFrames(t, { onConnect: peer => peer.limitStreams(1) })
      const transport = connect(t, server)
      const readings = (await times(3, () => transport.request(watch))).map(follow)
      for (const peer of server.peers) peer.goAway(1, codes.calm, reason)
      for (const reading of readings) t.equal(await reading.done, 'VIGIL_CONNECTION_LOST')
      t.equal((await transport.request(watch)).link.staleBoundMs, staleBoundMs)
    })
  }

  t.test('also when it resets one stream', async t => {
    const server = await serveFrames(t)
    const transport = connect(t, server)
    const [first, second] = await times(2, () => transport.request(watch))
    server.peers[0].reset(1, codes.calm)
    t.equal(await follow(first).done, 'VIGIL_CONNECTION_LOST')
    await new Promise(resolve => second.link.onDraining(resolve))
    await transport.request(watch)
    t.equal(server.peers.length, 2)
  })
})

t.test('no request waits unseen for a stream', async t => {
  t.test('1,000 watches at 100 streams each take 10 connections', async t => {
    const server = await serve(t, { settings: { maxConcurrentStreams: 100 } })
    const transport = connect(t, server)
    const responses = await times(1000, () => transport.request(watch))
    t.match(transport.status, { dials: 10, streams: 1000 })
    t.equal(transport.clock.pendingTimers, 10, 'one timer a session')
    await Promise.all(responses.map(response => response.discard()))
    await until(() => server.calls.every(call => call.closed))
    await times(1000, () => transport.request(watch))
    t.equal(transport.status.dials, 10, 'freed streams are used again')
  })

  t.test('one dial goes first, and once it succeeds the others go together', async t => {
    const onConnect = (peer, index) => {
      if (index > 0) peer.socket.cork()
      peer.limitStreams(10)
    }
    const server = await serveFrames(t, { onConnect })
    const transport = connect(t, server)
    const [first, ...rest] = Array.from({ length: 50 }, () => transport.request(watch))
    await first
    await until(() => server.peers.length === 5)
    for (const peer of server.peers.slice(1)) peer.socket.uncork()
    await Promise.all(rest)
    t.strictSame([transport.status.dials, server.peers.map(peer => peer.streams.length)], [5, Array(5).fill(10)])
  })

  t.test('when the limit is lowered', async t => {
    const server = await serveFrames(t)
    const sessions = spyOnSessions(t)
    const transport = connect(t, server)
    await transport.request(watch)
    server.peers[0].limitStreams(1)
    await once(sessions[0], 'remoteSettings')
    await transport.request(watch)
    t.equal(server.peers.length, 2)
  })

  t.test('when the limit is lowered after it is queued and before it leaves', async t => {
    const server = await serveFrames(t)
    const transport = connect(t, server)
    const response = await transport.request(watch)
    const sent = response.body.next().then(() => transport.request(watch))
    const { socket } = server.peers[0]
    socket.cork()
    server.peers[0].write(1, 'x').limitStreams(1)
    socket.uncork()
    await sent
    t.strictSame(
      server.peers.map(peer => peer.streams),
      [[1], [1]],
    )
  })

  t.test('when the limit is 0, the dial fails', async t => {
    const transport = connect(t, await serveFrames(t, { onConnect: peer => peer.limitStreams(0) }))
    await t.rejects(transport.request(watch), { code: 'VIGIL_CONNECT', message: /takes no requests/ })
  })

  t.test('when stream ids run out', async t => {
    const server = await serveFrames(t)
    const sessions = spyOnSessions(t)
    const transport = connect(t, server)
    await transport.request(watch)
    sessions[0].setNextStreamID(2 ** 31 - 1)
    await times(3, () => transport.request(watch))
    t.strictSame(
      server.peers.map(peer => peer.streams),
      [
        [1, 2 ** 31 - 1],
        [1, 3],
      ],
    )
  })
})

t.test('a session destroyed in the same tick throws at nobody', async t => {
  t.test('when a request is next', async t => {
    const sessions = spyOnSessions(t)
    const transport = connect(t, await serve(t))
    const reading = follow(await transport.request(watch))
    const { request } = sessions[0]
    sessions[0].request = (...args) => (sessions[0].destroy(), request.apply(sessions[0], args))
    t.equal((await transport.request({ method: 'POST', path: '/' })).status, 200)
    t.equal(await reading.done, 'VIGIL_CONNECTION_LOST')
  })

  t.test('when a PING is next', async t => {
    const sessions = spyOnSessions(t)
    const transport = connect(t, await serve(t))
    const reading = follow(await transport.request(watch))
    await transport.clock.advance(1500)
    const now = transport.clock.now.bind(transport.clock)
    transport.clock.now = () => (sessions[0].destroy(), now())
    await transport.clock.advance(500)
    t.equal(await reading.done, 'VIGIL_CONNECTION_LOST')
  })
})

t.test('flow control', async t => {
  t.test('both windows are wide enough for a far server', async t => {
    const server = await serve(t)
    await connect(t, server).request(watch)
    const [session] = server.sessions
    t.equal(session.remoteSettings.initialWindowSize, MiB / 2)
    t.equal(await until(() => session.state.remoteWindowSize > 65_535 && session.state.remoteWindowSize), 16 * MiB)
  })

  t.test('bodies larger than the default session memory go both ways at once', async t => {
    const transport = connect(t, await serve(t, { maxSessionMemory: 100 }))
    const body = 'x'.repeat(6 * MiB)
    const echoes = await times(3, async () => (await transport.request({ method: 'POST', path: '/', body })).json())
    t.equal(echoes.filter(echo => echo.body === body).length, 3)
  })

  t.test('stalled readers hold one window each, slow no other stream, and lose nothing', async t => {
    const piece = Buffer.alloc(64 * 1024)
    const sent = []
    async function handle(request, response, count) {
      if (request.url === '/') return response.end('flowing')
      for (sent[count] = 0; sent[count] < 4 * MiB; sent[count] += piece.length) {
        await new Promise(resolve => response.write(piece, resolve))
      }
      response.end()
    }
    const transport = connect(t, await serve(t, { handle }))
    const stalled = await times(20, () => transport.request({ path: '/large' }))
    await until(() => sent.every(bytes => bytes >= MiB / 2 - piece.length))
    for (let count = 0; count < 20; count++) t.equal(await (await transport.request({ path: '/' })).text(), 'flowing')
    t.equal(sent.filter(bytes => bytes <= 0.75 * MiB).length, 20)
    t.equal(transport.status.dials, 1)
    const sizes = stalled.map(async ({ body }) => {
      let size = 0
      for await (const chunk of body) size += chunk.length
      return size
    })
    t.strictSame(new Set(await Promise.all(sizes)), new Set([4 * MiB]))
  })
})

t.test('an unused session is closed after a while', async t => {
  const server = await serve(t)
  const transport = connect(t, server, {}, { keepIdleMs: { h2: 1 } })
  await (await transport.request({ path: '/' })).text()
  await until(() => server.sockets.size === 0)
  t.strictSame(transport.status.sessions, [])
})

t.test('hundreds of reconnects leave no socket, timer or listener behind', async t => {
  const server = await serveFrames(t)
  const transport = connect(t, server)
  const { signal } = new AbortController()
  const faults = [
    peer => peer.socket.destroy(),
    peer => peer.goAway(1).end(1),
    peer => peer.goAway(1, codes.internal),
    peer => ((peer.answersPings = false), transport.clock.advance(5000)),
  ]
  for (let round = 0; round < 200; round++) {
    const reading = follow(await transport.request({ ...watch, signal }))
    await faults[round % faults.length](server.peers.at(-1))
    await reading.done
  }
  await until(() => server.sockets.size === 0)
  t.strictSame(transport.status, { dials: 200, streams: 0, sessions: [] })
  t.strictSame([transport.clock.pendingTimers, getEventListeners(signal, 'abort')], [0, []])
})

t.test('a session reports its life on kubevigil:session', async t => {
  const messages = overhear(t, 'kubevigil:session')
  const server = await serveFrames(t)
  const reading = follow(await connect(t, server).request(watch))
  server.peers[0].goAway(1).socket.end()
  await reading.done
  await turn()
  const common = { server: server.url, address: '127.0.0.1', protocol: 'h2' }
  t.match(messages, [
    { event: 'open', ...common },
    { event: 'draining', ...common },
    { event: 'close', ...common, error: { code: 'VIGIL_CONNECTION_LOST' } },
  ])
})
