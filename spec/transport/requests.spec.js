import { getEventListeners } from 'node:events'
import { Readable } from 'node:stream'
import { inspect } from 'node:util'
import { constants, createGzip, gzipSync } from 'node:zlib'
import t from 'tap'
import { completeTransport } from '../../lib/transport/portable/complete.js'
import { buildFetchTransport, createFetchTransport } from '../../lib/transport/portable/fetch.js'
import { createTransport, VigilError } from '../../lib/transport/index.js'
import { FakeClock } from '../support/fake-clock.js'
import { until } from '../support/until.js'
import { answer, connect, failureOf, follow, lookupOf, overhear, serve, watch } from './harness.js'

const MiB = 1024 * 1024
const frame = (type, name) => `${JSON.stringify({ type, object: { metadata: { name } } })}\n`
const echo = async (transport, request = { path: '/' }) => (await transport.request(request)).json()
const gzipped = bytes => (_request, response) => response.writeHead(200, { 'content-encoding': 'gzip' }).end(bytes)

function connectFetch(t, { url }, options) {
  const clock = new FakeClock()
  const transport = buildFetchTransport({ server: url, ...options }, clock)
  t.teardown(transport.close)
  return Object.assign(transport, { clock })
}

const kinds = {
  'HTTP/2': { protocol: 'h2', open: connect },
  'HTTP/1.1': { protocol: 'https', open: connect },
  fetch: { protocol: 'http', open: connectFetch },
}

async function start(t, kind, handle, options) {
  const server = await serve(t, { protocol: kinds[kind].protocol, handle })
  return { server, transport: kinds[kind].open(t, server, options) }
}

for (const kind of Object.keys(kinds)) {
  t.test(`over ${kind}`, async t => {
    t.test('a request has its prefix, query, headers and token', async t => {
      const server = await serve(t, { protocol: kinds[kind].protocol })
      const transport = kinds[kind].open(t, { url: `${server.url}/k8s/c-1/` }, { token: 'secret' })
      const request = { path: '/api/v1', query: { a: 'b&c=d\n', none: undefined }, headers: { 'X-Own': 'yes' } }
      t.match(await echo(transport, request), {
        method: 'GET',
        url: /^\/k8s\/c-1\/api\/v1\?a=b%26c%3Dd%0A$/,
        headers: { authorization: 'Bearer secret', 'x-own': 'yes', accept: 'application/json' },
      })
    })

    t.test('bodies go as text, bytes or JSON, with a type that the server takes', async t => {
      const { transport } = await start(t, kind)
      const rows = [
        [{ method: 'post', body: { name: 'é' } }, '{"name":"é"}', 'application/json'],
        [{ method: 'PUT', body: 'a: b', headers: { 'Content-Type': 'application/yaml' } }, 'a: b', 'application/yaml'],
        [{ method: 'DELETE', body: Buffer.from('xyz').subarray(1) }, 'yz', 'application/json'],
        [{ method: 'POST', body: '' }, '', 'application/json'],
        [{ method: 'PATCH', body: {} }, '{}', 'application/merge-patch+json'],
        [{ method: 'PATCH', body: [] }, '[]', 'application/json-patch+json'],
        [{ method: 'POST' }, '', undefined],
      ]
      for (const [request, body, type] of rows) {
        const seen = await echo(transport, { path: '/', ...request })
        t.strictSame([seen.method, seen.body, seen.headers['content-type']], [request.method.toUpperCase(), body, type])
      }
    })

    t.test('every status resolves, and json() throws the Status', async t => {
      const status = { kind: 'Status', reason: 'Forbidden', message: 'no' }
      const { transport } = await start(t, kind, (_, response) => response.writeHead(403).end(JSON.stringify(status)))
      const response = await transport.request({ path: '/' })
      t.equal(response.status, 403)
      await t.rejects(response.json(), { code: 'VIGIL_FORBIDDEN', status: { code: 403, reason: 'Forbidden' } })
    })

    t.test('a response with no body ends at once, and cannot be read twice', async t => {
      const { transport } = await start(t, kind, (_, response) => response.writeHead(204).end())
      const response = await transport.request({ path: '/' })
      t.equal(await response.text(), '')
      await t.rejects(response.text(), { code: 'VIGIL_ALREADY_CONSUMED' })
    })

    t.test('a redirect is returned, and the credentials go nowhere else', async t => {
      const other = await serve(t, { protocol: kinds[kind].protocol })
      const redirect = (_, response) => response.writeHead(302, { location: other.url }).end()
      const { transport } = await start(t, kind, redirect, { token: 'secret' })
      t.match(await transport.request({ path: '/' }), { status: 302, headers: { location: other.url } })
      t.strictSame(other.calls, [])
    })

    for (const [how, stop, outcome] of [
      ['abort', ({ controller }) => controller.abort(), 'VIGIL_ABORTED'],
      ['close()', ({ transport }) => transport.close(), 'VIGIL_CLOSED'],
      ['discard()', ({ response }) => response.discard(), 'ended'],
    ]) {
      t.test(`${how} settles a pending read and frees the stream`, async t => {
        const { server, transport } = await start(t, kind)
        const controller = new AbortController()
        const response = await transport.request({ ...watch, signal: controller.signal })
        const reading = follow(response)
        await stop({ controller, transport, response })
        t.equal(await reading.done, outcome)
        await until(() => server.calls[0].closed)
        const left = [transport.status.streams, transport.clock.pendingTimers]
        t.strictSame([...left, getEventListeners(controller.signal, 'abort')], [0, 0, []])
      })
    }

    t.test('abort and close() end a wait for the headers, and refuse later requests', async t => {
      const { server, transport } = await start(t, kind)
      const controller = new AbortController()
      const aborted = failureOf(transport.request({ path: '/hang', signal: controller.signal }))
      const closed = failureOf(transport.request({ path: '/hang' }))
      await until(() => server.calls.length === 2)
      controller.abort('enough')
      t.match(await aborted, { code: 'VIGIL_ABORTED', cause: 'enough' })
      await t.rejects(transport.request({ path: '/', signal: controller.signal }), { code: 'VIGIL_ABORTED' })
      await transport.close()
      t.equal((await closed).code, 'VIGIL_CLOSED')
      await t.rejects(transport.request({ path: '/' }), { code: 'VIGIL_CLOSED' })
      t.equal(server.calls.length, 2)
    })

    t.test('abort drops a body that has arrived unread', async t => {
      const { transport } = await start(t, kind)
      const controller = new AbortController()
      const response = await transport.request({ path: '/', signal: controller.signal })
      await until(() => transport.status.streams === 0)
      controller.abort()
      await t.rejects(response.text(), { code: 'VIGIL_ABORTED' })
    })

    t.test('a cut in mid-body is a failure', async t => {
      const { server, transport } = await start(t, kind)
      const reading = follow(await transport.request(watch))
      server.calls[0].response.write('half')
      await until(() => reading.text)
      for (const socket of server.sockets) socket.destroy()
      t.equal(await reading.done, 'VIGIL_CONNECTION_LOST')
    })

    t.test('a large body arrives whole for a slow reader', async t => {
      const bytes = Buffer.from(Uint32Array.from({ length: MiB }, (_, index) => index).buffer)
      const { transport } = await start(t, kind, (_, response) => response.end(bytes))
      const chunks = []
      for await (const chunk of (await transport.request({ path: '/' })).body) {
        if (chunks.push(chunk) % 8 === 0) await transport.clock.advance()
      }
      t.ok(Buffer.concat(chunks).equals(bytes))
    })

    t.test('gzip is decoded, up to its limit', async t => {
      const limits = { maxDecompressedBytes: MiB }
      const small = await start(t, kind, gzipped(gzipSync('x'.repeat(MiB))), { limits })
      t.equal((await (await small.transport.request({ path: '/' })).text()).length, MiB)
      const large = await start(t, kind, gzipped(gzipSync('x'.repeat(MiB + 1))), { limits })
      await t.rejects(echo(large.transport), { code: 'VIGIL_LIMIT', message: /maxDecompressedBytes/ })
    })

    t.test('a body that never ends is refused by text(), and cut short in an error', async t => {
      function flood(request, response) {
        const more = error => error || server.calls.at(-1).closed || response.write('x'.repeat(8192), more)
        response.writeHead(Number(request.url.slice(1)))
        more()
      }
      const { server, transport } = await start(t, kind, flood, { limits: { maxBodyBytes: 100_000 } })
      await t.rejects(echo(transport, { path: '/200' }), { code: 'VIGIL_LIMIT' })
      await until(() => server.calls[0].closed)
      await t.rejects(echo(transport, { path: '/503' }), { code: 'VIGIL_SERVER' })
      await until(() => server.calls[1].closed)
    })

    t.test('after a 401 any method goes once more, if there is a new token', async t => {
      const rows = [
        ['the new token works', ['old', 'good'], {}, [200, 2]],
        ['the new token fails too', ['old', 'bad', 'good'], {}, [401, 2]],
        ['there is no new token', ['old', 'old'], {}, [401, 1]],
        ['the caller sent its own', ['good'], { authorization: 'Bearer own' }, [401, 1]],
      ]
      const check = (request, response) =>
        request.headers.authorization === 'Bearer good' ? answer(request, response) : response.writeHead(401).end('no')
      for (const [claim, tokens, headers, outcome] of rows) {
        const next = () => tokens.shift()
        const options = kind === 'fetch' ? { token: next } : { credentials: () => ({ token: next() }) }
        const { server, transport } = await start(t, kind, check, options)
        const response = await transport.request({ method: 'POST', path: '/', headers, body: 'payload' })
        t.strictSame([response.status, server.calls.length], outcome, claim)
        t.match(await response.text(), response.status === 200 ? /payload/ : /no/)
      }
    })

    t.test('abort and close() do not wait for credentials', async t => {
      const never = () => new Promise(() => {})
      const { transport } = await start(t, kind, answer, kind === 'fetch' ? { token: never } : { credentials: never })
      const closed = failureOf(transport.request({ path: '/' }))
      await t.rejects(transport.request({ path: '/', signal: AbortSignal.timeout(1) }), { code: 'VIGIL_ABORTED' })
      await transport.close()
      t.equal((await closed).code, 'VIGIL_CLOSED')
    })
  })
}

for (const kind of ['HTTP/1.1', 'fetch']) {
  t.test(`with no PING, over ${kind}`, async t => {
    t.test('a watch is kept short, and link says how short', async t => {
      const { server, transport } = await start(t, kind)
      const rows = [
        [{ query: { watch: true, timeoutSeconds: 400 } }, '?watch=true&timeoutSeconds=30', 35_000],
        [{ query: { watch: 1 } }, '?watch=1&timeoutSeconds=30', 35_000],
        [{ query: { watch: true, timeoutSeconds: 0 } }, '?watch=true&timeoutSeconds=30', 35_000],
        [{ query: { watch: true, timeoutSeconds: 7 } }, '?watch=true&timeoutSeconds=7', 12_000],
        [{ path: '/watch?watch=true' }, '?watch=true&timeoutSeconds=30', 35_000],
        [{ query: { watch: true }, stream: undefined }, '?watch=true', 35_000],
      ]
      for (const [request, search, boundMs] of rows) {
        const { link } = await transport.request({ path: '/watch', stream: 'watch', ...request })
        t.strictSame([server.calls.at(-1).request.url, link.staleBoundMs], [`/watch${search}`, boundMs])
      }
    })

    t.test('a watch that outlives its timeout fails at 35 s, however recent its last event', async t => {
      const { server, transport } = await start(t, kind)
      const reading = follow(await transport.request(watch))
      await transport.clock.advance(29_000)
      server.calls[0].response.write('event')
      await until(() => reading.text)
      await transport.clock.advance(5999)
      t.equal(reading.outcome, undefined)
      await transport.clock.advance(2)
      t.equal(reading.outcome, 'VIGIL_IDLE')
      await until(() => server.calls[0].closed)
    })

    t.test('a reader that comes back after the deadline still gets its backlog', async t => {
      const { server, transport } = await start(t, kind)
      const response = await transport.request(watch)
      await transport.clock.advance(600_000)
      const reading = follow(response)
      await transport.clock.advance(4000)
      server.calls[0].response.end('backlog')
      t.strictSame([await reading.done, reading.text], ['ended', 'backlog'])
    })

    t.test('headers that never come are bounded too', async t => {
      const { server, transport } = await start(t, kind)
      const failures = [undefined, 'watch', 'log'].map(stream =>
        failureOf(transport.request({ path: '/hang', stream })),
      )
      await until(() => server.calls.length === 3)
      await transport.clock.advance(35_001)
      const codes = (await Promise.all(failures)).map(({ code }) => code)
      t.strictSame(codes, ['VIGIL_CONNECTION_DEAD', 'VIGIL_IDLE', 'VIGIL_CONNECTION_DEAD'])
    })

    t.test('a quiet log is not dead, and link says that nothing vouches for it', async t => {
      const { server, transport } = await start(t, kind)
      const response = await transport.request({ path: '/watch', stream: 'log' })
      const reading = follow(response)
      await transport.clock.advance(600_000)
      server.calls[0].response.end('line')
      t.strictSame([await reading.done, reading.text, response.link.staleBoundMs], ['ended', 'line', Infinity])
    })
  })
}

t.test('HTTP/1.1 sockets', async t => {
  for (const protocol of ['https', 'http']) {
    t.test(`are used again over ${protocol}, one request at a time`, async t => {
      const server = await serve(t, { protocol })
      const transport = connect(t, server)
      for (let count = 0; count < 20; count++) await echo(transport)
      t.match(transport.status, { dials: 1, sessions: [{ protocol: 'http/1.1', pingMs: null }] })
      await Promise.all(Array.from({ length: 20 }, () => transport.request(watch)))
      t.strictSame([transport.status.dials, transport.status.streams], [20, 20])
    })
  }

  t.test('are not used again after "connection: close"', async t => {
    const handle = (_, response) => response.writeHead(200, { connection: 'close' }).end('{}')
    const transport = connect(t, await serve(t, { protocol: 'https', handle }))
    for (let count = 0; count < 3; count++) await echo(transport, { method: 'POST', path: '/' })
    t.equal(transport.status.dials, 3)
  })

  t.test('are dropped when the server writes to one that is unused', async t => {
    const server = await serve(t, { protocol: 'http' })
    const transport = connect(t, server)
    await echo(transport)
    await until(() => transport.status.streams === 0)
    for (const socket of server.sockets) socket.write('HTTP/1.1 408 Timeout\r\n\r\n')
    await until(() => transport.status.sessions.length === 0)
    t.equal((await transport.request({ path: '/' })).status, 200)
  })

  t.test('that the server closes as a GET leaves cost one more try', async t => {
    const handle = (request, response, count) => (count === 2 ? request.socket.destroy() : answer(request, response))
    const transport = connect(t, await serve(t, { protocol: 'https', handle }))
    await echo(transport)
    await until(() => transport.status.streams === 0)
    t.match(await echo(transport), { method: 'GET' })
  })

  for (const [what, bytes, outcome] of [
    ['a body that ends with its socket', 'HTTP/1.0 200 OK\r\n\r\nall', 'ended'],
    ['a body shorter than its length', 'HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nall', 'VIGIL_CONNECTION_LOST'],
    ['an answer that is not HTTP', 'SSH-2.0\r\n', 'VIGIL_CONNECTION_LOST'],
    ['an upgrade', 'HTTP/1.1 101 -\r\nupgrade: x\r\nconnection: upgrade\r\n\r\n', 'VIGIL_CONNECTION_LOST'],
  ]) {
    t.test(`give ${outcome} for ${what}`, async t => {
      const transport = connect(t, await serve(t, { protocol: 'http', handle: ({ socket }) => socket.end(bytes) }))
      const reading = transport.request({ path: '/' }).then(response => follow(response).done)
      t.equal(await reading.catch(error => error.code), outcome)
    })
  }
})

t.test('gzip', async t => {
  t.test('is asked for only where it helps', async t => {
    const server = await serve(t, { handle: (request, response) => response.end(request.headers['accept-encoding']) })
    const far = { server: `https://api.test:${server.port}`, lookup: lookupOf('127.0.0.1') }
    const rows = [
      ['a far server', far, {}, 'gzip'],
      ['a loopback server', {}, {}, ''],
      ['a page from a loopback server', {}, { query: { limit: 500 } }, 'gzip'],
      ['disableCompression', { ...far, disableCompression: true }, {}, ''],
      ['a watch', far, watch, ''],
      ["the caller's own header", far, { headers: { 'Accept-Encoding': 'identity' } }, 'identity'],
    ]
    for (const [what, options, request, header] of rows) {
      t.equal(await (await connect(t, server, options).request({ path: '/', ...request })).text(), header, what)
    }
  })

  async function openGzip(t) {
    const handle = (_, response) => response.writeHead(200, { 'content-encoding': 'gzip' }).flushHeaders()
    const { server, transport } = await start(t, 'HTTP/2', handle)
    return { transport, response: await transport.request(watch), call: server.calls[0], server }
  }

  t.test('comes out member by member, and before a cut', async t => {
    const { response, call, server } = await openGzip(t)
    const reading = follow(response)
    call.response.write(gzipSync('one'))
    await until(() => reading.text === 'one')
    call.response.write(gzipSync('two', { finishFlush: constants.Z_SYNC_FLUSH }), () => server.sessions[0].destroy())
    t.strictSame([await reading.done, reading.text], ['VIGIL_CONNECTION_LOST', 'onetwo'])
  })

  t.test('is not decoded ahead of its reader', async t => {
    const { transport, response, call } = await openGzip(t)
    const before = process.memoryUsage().arrayBuffers
    const member = gzipSync(Buffer.alloc(8 * MiB))
    await new Promise(resolve => call.response.write(Buffer.concat(Array(50).fill(member)), resolve))
    await response.body.next()
    for (let turn = 0; turn < 500; turn++) await transport.clock.advance()
    t.ok(process.memoryUsage().arrayBuffers - before < 64 * MiB, '400 MiB wait to be decoded')
    await response.discard()
    await until(() => call.closed)
  })

  t.test('stops at close(), in the middle of a member', async t => {
    const { transport, response, call } = await openGzip(t)
    const reading = follow(response)
    const gzip = createGzip()
    gzip.pipe(call.response)
    gzip.write('one', () => gzip.flush())
    await until(() => reading.text)
    await transport.close()
    t.equal(await reading.done, 'VIGIL_CLOSED')
  })

  for (const [what, bytes, outcome] of [
    ['that is damaged', Buffer.from('plain text'), 'VIGIL_BAD_RESPONSE'],
    ['that stops early', gzipSync('whole').subarray(0, -4), 'VIGIL_BAD_RESPONSE'],
    ['that is empty', '', 'ended'],
  ]) {
    t.test(`${what} gives ${outcome}`, async t => {
      const { transport } = await start(t, 'HTTP/2', gzipped(bytes))
      t.equal(await follow(await transport.request({ path: '/' })).done, outcome)
    })
  }
})

t.test('watchFrames', async t => {
  async function collect(frames) {
    const seen = []
    try {
      for await (const { type } of frames) seen.push(type)
    } catch (error) {
      seen.push(error.code)
    }
    return seen
  }
  const added = frame('ADDED', 'a')
  const rows = [
    ['yields every type as it is', 200, added + frame('BOOKMARK') + frame('ERROR'), ['ADDED', 'BOOKMARK', 'ERROR']],
    ['throws the Status of a failure', 410, '{"kind":"Status"}', ['VIGIL_EXPIRED']],
    ['drops half a frame, and says so', 200, added + added.slice(0, 20), ['ADDED', 'VIGIL_CONNECTION_LOST']],
    ['yields the good frames before a bad one', 200, `${added}[1]\n${added}`, ['ADDED', 'VIGIL_BAD_RESPONSE']],
    ['obeys the limits', 200, added + frame('ADDED', 'x'.repeat(2000)), ['ADDED', 'VIGIL_LIMIT']],
  ]
  for (const [claim, status, text, outcome] of rows) {
    t.test(claim, async t => {
      const handle = (_, response) => response.writeHead(status).end(text)
      const { server, transport } = await start(t, 'HTTP/2', handle, { limits: { maxFrameBytes: 1000 } })
      t.strictSame(await collect(transport.watchFrames({ path: '/pods', query: { resourceVersion: 5 } })), outcome)
      t.equal(server.calls[0].request.url, '/pods?resourceVersion=5&watch=true')
    })
  }

  for (const path of ['/watch', '/hang']) {
    t.test(`ends ${path}, where only PING is answered, by its idle timer`, async t => {
      const { server, transport } = await start(t, 'HTTP/2')
      const seen = collect(transport.watchFrames({ path, idleTimeoutMs: 900 }))
      await until(() => server.calls.length)
      await until(async () => (await transport.clock.advance(100), server.calls[0].closed))
      t.strictSame(await seen, ['VIGIL_IDLE'])
      t.equal(transport.status.sessions.length, 1, 'the session is unharmed')
    })

    t.test(`settles a pending next() on ${path} at return() and at abort`, async t => {
      const { server, transport } = await start(t, 'HTTP/2')
      const controller = new AbortController()
      const frames = transport.watchFrames({ path })
      const pending = frames.next()
      const aborted = collect(transport.watchFrames({ path, signal: controller.signal }))
      await until(() => server.calls.length === 2)
      await frames.return()
      controller.abort()
      t.strictSame([await pending, await aborted], [{ done: true, value: undefined }, ['VIGIL_ABORTED']])
      await until(() => server.calls.every(call => call.closed))
    })
  }

  for (const code of ['VIGIL_ABORTED', 'VIGIL_CLOSED'])
    t.test(`takes headers that are held until the first event, and yields nothing after ${code}`, async t => {
      const { server, transport } = await start(t, 'HTTP/2')
      const controller = new AbortController()
      const frames = transport.watchFrames({ path: '/hang', signal: controller.signal })
      const first = frames.next()
      await until(() => server.calls.length)
      server.calls[0].response.write(added + added)
      t.match(await first, { value: { type: 'ADDED', object: { metadata: { name: 'a' } } } })
      await (code === 'VIGIL_CLOSED' ? transport.close() : controller.abort())
      t.equal(transport.clock.pendingTimers, 0)
      await t.rejects(frames.next(), { code })
    })
})

t.test('Warning headers go out on kubevigil:warning', async t => {
  const messages = overhear(t, 'kubevigil:warning')
  const warning = ['299 - "a \\"quoted\\", 299 - word"', 'rubbish', Buffer.from('299 - "é"').toString('latin1')]
  const { transport } = await start(t, 'HTTP/2', (_, response) => response.writeHead(200, { warning }).end())
  await transport.request({ path: '/old', query: { a: 1 } })
  const common = { code: 299, agent: '-', method: 'GET', path: '/old' }
  t.strictSame(messages, [
    { ...common, text: 'a "quoted", 299 - word' },
    { ...common, text: 'é' },
  ])
})

t.test('a bad request is refused before it is sent, and no secret is quoted', async t => {
  const { server, transport } = await start(t, 'HTTP/2')
  const circular = {}
  circular.self = circular
  const rows = [
    [{ path: undefined }, /path/],
    [{ path: '//elsewhere/' }, /path/],
    [{ path: '/a/../b' }, /path/],
    [{ url: '/' }, /no option "url"/],
    [{ method: 'GET /' }, /HTTP method/],
    [{ method: 'CONNECT' }, /HTTP method/],
    [{ headers: { ':authority': 'elsewhere' } }, /cannot be set/],
    [{ headers: { Host: 'elsewhere' } }, /cannot be set/],
    [{ headers: { 'content-length': '1' } }, /cannot be set/],
    [{ headers: { authorization: 'secret\r\nx: y' } }, /line break/],
    [{ headers: { authorization: ['secret', 'secret'] } }, /cannot be sent/],
    [{ headers: { count: 1 } }, /text/],
    [{ body: 'secret' }, /GET request cannot have a body/],
    [{ method: 'POST', body: circular }, /at \.self holds itself/],
    [{ method: 'POST', body: Readable.from([]) }, /stream/],
  ]
  for (const [request, message] of rows) {
    const error = await failureOf(transport.request({ path: '/', ...request }))
    t.match(error, { code: 'VIGIL_INVALID_OPTION', message })
    t.notMatch(inspect(error), /secret/)
  }
  t.throws(() => transport.watchFrames({ path: '/', idleTimeoutMs: 0 }), { code: 'VIGIL_INVALID_OPTION' })
  t.strictSame(server.calls, [])
})

t.test('bad options are refused at the call', async t => {
  const server = 'https://127.0.0.1:1'
  const rows = [
    [createTransport, {}, /either "server"/],
    [createTransport, { server, servers: [server] }, /either "server"/],
    [createTransport, { servers: [server, 'http://127.0.0.1:1'] }, /mixes/],
    [createTransport, { server: 'localhost:6443' }, /starts with https/],
    [createTransport, { server: 'https://me:secret@127.0.0.1' }, /no user, password/],
    [createTransport, { server, proxyUrl: 'ftp://me:secret@127.0.0.1' }, /proxyUrl must be/],
    [createTransport, { server, ping: { interval: 1 } }, /no option "interval"/],
    [createTransport, { server, ping: { timeoutMs: 0 } }, /above 0/],
    [createTransport, { server, limits: { maxFrameBytes: -1 } }, /above 0/],
    [createTransport, { server, userAgent: 'a\nb' }, /one line/],
    [createTransport, { server, caFile: 'ca.crt', insecureSkipTlsVerify: true }, /only one/],
    [createFetchTransport, {}, /starts with https/],
    [createFetchTransport, { server, token: 1 }, /"token"/],
    [createFetchTransport, { server, ca: 'secret' }, /no option "ca"/],
  ]
  for (const [create, options, message] of rows) {
    const error = await failureOf((async () => create(options))())
    t.ok(error instanceof VigilError)
    t.match(error, { code: 'VIGIL_INVALID_OPTION', message })
    t.notMatch(inspect(error), /secret/)
  }
})

t.test('the fetch transport', async t => {
  const url = 'https://api.test'

  t.test("uses the caller's fetch and headers", async t => {
    const fetch = async (target, init) => Response.json([target, init.redirect, [...init.headers]])
    t.strictSame(await echo(connectFetch(t, { url }, { fetch, token: async () => 'abc\n', headers: { 'X-A': 'b' } })), [
      `${url}/`,
      'manual',
      Object.entries({ accept: 'application/json', authorization: 'Bearer abc', 'x-a': 'b' }),
    ])
  })

  const failing = code => () => Promise.reject(new TypeError('fetch failed', { cause: { code, message: code } }))
  const unused = () => t.fail('nothing is fetched')
  for (const [what, options, code] of [
    ['a refused connection', { fetch: failing('ECONNREFUSED') }, 'VIGIL_CONNECT'],
    ['an untrusted server', { fetch: failing('UNABLE_TO_VERIFY_LEAF_SIGNATURE') }, 'VIGIL_TLS'],
    ['a reset', { fetch: failing('ECONNRESET') }, 'VIGIL_CONNECTION_LOST'],
    ['a token function that throws', { fetch: unused, token: failing() }, 'VIGIL_CREDENTIALS'],
    ['a token of two lines', { fetch: unused, token: 'secret\nsecret' }, 'VIGIL_CREDENTIALS'],
  ]) {
    t.test(`gives ${code} for ${what}`, async t => {
      const error = await failureOf(echo(connectFetch(t, { url }, options)))
      t.equal(error.code, code)
      t.notMatch(inspect(error), /secret/)
    })
  }

  t.test('pulls no faster than its reader, and cancels a stream whose fetch ignores the signal', async t => {
    const seen = { pulls: 0, cancelled: false }
    const stream = new ReadableStream({
      pull: controller => (seen.pulls++ < 100 ? controller.enqueue(new Uint8Array(MiB)) : controller.close()),
      cancel: () => (seen.cancelled = true),
    })
    const transport = connectFetch(t, { url }, { fetch: async () => new Response(stream) })
    const response = await transport.request(watch)
    await transport.clock.advance()
    await response.discard()
    t.strictSame(seen, { pulls: 2, cancelled: true })
  })

  t.test('names a cluster as the HTTP/2 transport does', async t => {
    const { servers } = await connect(t, { url }).identify()
    t.strictSame(await connectFetch(t, { url: `${url}/` }).identify(), { servers, authorities: [] })
    t.strictSame(await connectFetch(t, { url }, { clusterId: 'prod' }).identify(), {
      servers: ['prod'],
      authorities: [],
    })
  })
})

t.test('completeTransport', async t => {
  class Minimal {
    #text = frame('ADDED', 'a')
    async request() {
      return { status: 200, headers: {}, body: Readable.from([Buffer.from(this.#text)]) }
    }
  }

  t.test('gives a bare request() the rest', async t => {
    const transport = completeTransport(new Minimal())
    t.match(await echo(transport), { type: 'ADDED' })
    t.match(await transport.watchFrames({ path: '/' }).next(), { value: { type: 'ADDED' } })
    t.strictSame([transport.status, transport.identify], [{ dials: 0, streams: 0, sessions: [] }, undefined])
    const response = await transport.request({ path: '/' })
    await response.discard()
    t.ok(response.body.destroyed, 'discard() frees a Node stream that was never read')
    await transport.close()
    await t.rejects(transport.request({ path: '/' }), { code: 'VIGIL_CLOSED' })
  })

  t.test('keeps what a transport has', async t => {
    class Fuller extends Minimal {
      closes = 0
      limits = { maxBodyBytes: 1 }
      get status() {
        return { dials: this.closes }
      }
      watchFrames() {
        return this
      }
      identify() {
        return this
      }
      async close() {
        this.closes++
      }
    }
    const own = new Fuller()
    const transport = completeTransport(own)
    t.equal(transport.watchFrames({}), own)
    t.equal(transport.identify(), own)
    await t.rejects(echo(transport), { code: 'VIGIL_LIMIT' })
    await Promise.all([transport.close(), transport.close()])
    t.strictSame(transport.status, { dials: 1 })
  })
})
