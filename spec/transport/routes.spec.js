import { renameSync, writeFileSync } from 'node:fs'
import net from 'node:net'
import { join } from 'node:path'
import { inspect } from 'node:util'
import t from 'tap'
import { createAuthority, issueCertificate } from '../../lib/testing/certificates.js'
import { chooseProxy } from '../../lib/transport/dial/proxy-choice.js'
import { proxyKinds, startProxy } from '../support/proxies.js'
import { until } from '../support/until.js'
import { serveFrames } from './frame-server.js'
import {
  authority,
  certificate,
  connect,
  failureOf,
  follow,
  listen,
  lookupOf,
  overhear,
  relayTo,
  serve,
  watch,
} from './harness.js'

const stranger = createAuthority({ commonName: 'stranger' })
const login = { username: 'me@corp', password: 'secret:/%é ' }
const get = transport => transport.request({ path: '/' })
const outcomeOf = transport =>
  get(transport).then(
    response => response.status,
    error => error.code,
  )
const named = (server, ...addresses) => ({ server: `https://api.test:${server.port}`, lookup: lookupOf(...addresses) })

/** Accepts TCP and does nothing more, as a frozen process does. */
async function serveSilence(t, onSocket = socket => socket.resume()) {
  const listening = await listen(t, net.createServer(onSocket))
  return { ...listening, url: `https://127.0.0.1:${listening.port}` }
}

async function refusing(t) {
  const relay = await relayTo(t, await serve(t))
  relay.refuse()
  return relay
}

async function proxyFor(t, kind, options) {
  const proxy = await startProxy({ kind, certificate, login, ...options })
  t.teardown(proxy.close)
  return proxy
}

function setEnvironment(t, values) {
  const before = { ...process.env }
  Object.assign(process.env, values)
  t.teardown(() => {
    for (const name of Object.keys(values)) delete process.env[name]
    Object.assign(process.env, before)
  })
}

t.test('dialling', async t => {
  t.test('a thousand requests share one failed dial, and the next waits 250 to 500 ms', async t => {
    const failures = overhear(t, 'kubevigil:session')
    const relay = await refusing(t)
    const transport = connect(t, relay)
    const errors = await Promise.all(Array.from({ length: 1000 }, () => failureOf(get(transport))))
    t.equal(new Set(errors).size, 1)
    t.match(errors[0], { code: 'VIGIL_CONNECT', message: /ECONNREFUSED/ })
    t.match(failures, [{ event: 'dial-failed', server: relay.url, error: { code: 'VIGIL_CONNECT' } }])
    await relay.restore()
    const next = outcomeOf(transport)
    await transport.clock.advance(374)
    t.equal(transport.status.dials, 1)
    await transport.clock.advance(1)
    t.equal(await next, 200)
  })

  for (const [what, start] of [
    ['TLS', serveSilence],
    ['SETTINGS', t => serveFrames(t, { onConnect: peer => (peer.send = () => {}) })],
  ]) {
    t.test(`silence in place of ${what} is tried again after 1, 2, 4 and 8 s, and fails at the deadline`, async t => {
      const server = await start(t)
      const transport = connect(t, server)
      const failure = failureOf(get(transport))
      await until(() => (server.peers?.length ?? server.sockets.size) === 1)
      for (const [index, atMs] of [1000, 2000, 4000, 8000].entries()) {
        await transport.clock.advance(atMs - 1 - transport.clock.now())
        t.equal(transport.status.dials, index + 1)
        await transport.clock.advance(1)
        t.equal(transport.status.dials, index + 2)
      }
      await until(() => server.sockets.size === 5)
      await transport.clock.advance(1999)
      t.match(transport.status, { dials: 5, streams: 1 })
      t.strictSame(transport.status.sessions, [])
      await transport.clock.advance(1)
      t.match(await failure, { code: 'VIGIL_CONNECT', message: /connectTimeoutMs \(10000 ms\)/ })
      await until(() => server.sockets.size === 0)
      t.equal(transport.clock.pendingTimers, 0)
    })
  }

  for (const [frozenTries, atMs] of [
    [1, 1000],
    [2, 2000],
    [3, 4000],
  ]) {
    t.test(
      `a dial succeeds after ${atMs} ms when a balancer sends ${frozenTries} of its tries to a frozen replica`,
      async t => {
        const server = await serveFrames(t, {
          onConnect: (peer, index) => (index < frozenTries ? (peer.send = () => {}) : peer.limitStreams(9)),
        })
        const transport = connect(t, server)
        const outcome = outcomeOf(transport)
        await transport.clock.advance(atMs - 1)
        await until(() => server.peers.length === frozenTries)
        await transport.clock.advance(1)
        t.equal(await outcome, 200)
        await until(() => server.peers.slice(0, frozenTries).every(peer => peer.closed))
      },
    )
  }

  t.test('a silent address is tried again although another has refused', async t => {
    const [down, silent] = [await refusing(t), await serveSilence(t)]
    const transport = connect(t, {}, { servers: [down.url, silent.url] })
    void outcomeOf(transport)
    await until(() => silent.sockets.size === 1)
    await transport.clock.advance(1000)
    t.equal(transport.status.dials, 3)
    await until(() => silent.sockets.size === 2)
  })

  t.test('silent addresses take turns', async t => {
    const [first, second] = [await serveSilence(t), await serveSilence(t)]
    const transport = connect(t, {}, { servers: [first.url, second.url] })
    void outcomeOf(transport)
    await transport.clock.advance(8000)
    t.equal(transport.status.dials, 5)
    await until(() => first.sockets.size + second.sockets.size === 5)
    t.strictSame([first.sockets.size, second.sockets.size], [3, 2])
  })

  for (const how of ['abort', 'close()']) {
    t.test(`${how} ends a dial that nobody else waits for`, async t => {
      const server = await serveSilence(t)
      const transport = connect(t, server)
      const controller = new AbortController()
      const failure = failureOf(transport.request({ path: '/', signal: controller.signal }))
      await until(() => server.sockets.size === 1)
      await (how === 'abort' ? controller.abort() : transport.close())
      t.equal((await failure).code, how === 'abort' ? 'VIGIL_ABORTED' : 'VIGIL_CLOSED')
      await until(() => server.sockets.size === 0)
      t.equal(transport.clock.pendingTimers, 0)
    })
  }

  t.test("one request's abort leaves the dial to the others", async t => {
    const transport = connect(t, await serve(t))
    const controller = new AbortController()
    const aborted = failureOf(transport.request({ path: '/', signal: controller.signal }))
    const outcome = outcomeOf(transport)
    while (transport.status.dials === 0) await Promise.resolve()
    controller.abort()
    t.strictSame([(await aborted).code, await outcome, transport.status.dials], ['VIGIL_ABORTED', 200, 1])
  })

  t.test('a dial outlives its request while the pool is busy, and no longer', async t => {
    const server = await serveFrames(t, {
      onConnect: (peer, index) => (index ? (peer.send = () => {}) : peer.limitStreams(1)),
    })
    const transport = connect(t, server)
    const first = await transport.request(watch)
    const waiting = transport.request(watch)
    await until(() => server.peers.length === 2)
    await first.discard()
    const second = await waiting
    t.equal(server.peers[1].closed, false)
    await second.discard()
    await until(() => server.peers[1].closed)
    t.equal(transport.clock.pendingTimers, 0)
  })

  t.test('a server that hangs up on each new session is dialled no faster than one that refuses', async t => {
    const transport = connect(t, await serveFrames(t, { onRequest: peer => peer.socket.destroy() }))
    t.equal(await outcomeOf(transport), 'VIGIL_CONNECTION_LOST')
    void outcomeOf(transport)
    await transport.clock.advance(374)
    t.equal(transport.status.dials, 1)
  })

  for (const [what, lookup, message] of [
    ['fails', (_name, _options, callback) => callback(new Error('ENOTFOUND')), /ENOTFOUND/],
    ['finds nothing', lookupOf(), /has no address/],
    ['throws', () => JSON.parse('{'), /JSON/],
    ['never answers', () => {}, /connectTimeoutMs/],
  ]) {
    t.test(`a lookup that ${what} is a failure to connect`, async t => {
      const transport = connect(t, { url: 'https://api.test' }, { lookup })
      const failure = failureOf(get(transport))
      await transport.clock.advance(10_000)
      t.match(await failure, { code: 'VIGIL_CONNECT', message })
    })
  }
})

t.test('failover', async t => {
  t.test('after a dead connection the name is resolved again, and its other addresses go first', async t => {
    const first = await serveFrames(t)
    const second = await serve(t, { host: '::1', port: first.port })
    let addresses = ['127.0.0.1']
    const lookup = (...args) => lookupOf(...addresses)(...args)
    const transport = connect(t, first, { ...named(first), lookup })
    const reading = follow(await transport.request(watch))
    addresses = ['127.0.0.1', '::1']
    first.peers[0].answersPings = false
    await transport.clock.advance(5000)
    t.equal(await reading.done, 'VIGIL_CONNECTION_DEAD')
    await get(transport)
    t.strictSame([first.peers.length, second.calls.length], [1, 1])
  })

  t.test('over HTTP/1.1 too, where a frozen replica passes for a good one until a watch is overdue', async t => {
    const [frozen, up] = [await serveSilence(t), await serve(t, { protocol: 'http' })]
    const transport = connect(t, {}, { servers: [`http://127.0.0.1:${frozen.port}`, up.url] })
    const failure = failureOf(transport.request(watch))
    await until(() => transport.status.sessions.length)
    await transport.clock.advance(35_500)
    t.equal((await failure).code, 'VIGIL_IDLE')
    t.equal(await outcomeOf(transport), 200)
  })

  t.test('a replica that refuses costs no time, and each keeps its own prefix', async t => {
    const [down, up] = [await refusing(t), await serve(t)]
    const transport = connect(t, {}, { servers: [`${down.url}/a`, `${up.url}/b`] })
    t.match(await (await get(transport)).json(), { url: /^\/b\/$/ })
  })

  t.test('a frozen replica costs 1 s, once', async t => {
    const [frozen, up] = [await serveSilence(t), await serve(t, { settings: { maxConcurrentStreams: 1 } })]
    const transport = connect(t, {}, { servers: [frozen.url, up.url] })
    const first = transport.request(watch)
    await until(() => frozen.sockets.size === 1)
    await transport.clock.advance(1000)
    await first
    await transport.request(watch)
    t.equal(transport.status.dials, 3)
  })

  t.test('a name that never resolves holds the others up for 1 s', async t => {
    const transport = connect(t, {}, { servers: ['https://api.test', (await serve(t)).url], lookup() {} })
    const outcome = outcomeOf(transport)
    await transport.clock.advance(1000)
    t.equal(await outcome, 200)
  })

  t.test('when one address refuses and one is untrusted, the error says untrusted', async t => {
    const down = await refusing(t)
    await serve(t, { host: '::1', port: down.port })
    t.equal(await outcomeOf(connect(t, {}, { ...named(down, '::1', '127.0.0.1'), ca: stranger.cert })), 'VIGIL_TLS')
  })
})

t.test('TLS', async t => {
  const intermediate = createAuthority({ commonName: 'intermediate', parent: authority })
  const certify = (hosts, issuer = authority) => issueCertificate(issuer, { commonName: 'server', hosts })
  const wantsClient = { requestCert: true, rejectUnauthorized: true, ca: authority.cert }
  const client = issueCertificate(authority, { commonName: 'client' })
  const [major, minor] = process.versions.node.split('.').map(Number)
  const takesPartialChains = major > 22 || minor >= { 20: 18, 22: 9 }[major]
  const rows = [
    ['another authority is refused', {}, { ca: stranger.cert }, 'VIGIL_TLS'],
    ["a private authority is not among the system's", {}, { ca: undefined }, 'VIGIL_TLS'],
    ['another name is refused', certify(['other.test']), {}, 'VIGIL_TLS'],
    ['tlsServerName is the name to prove', certify(['other.test']), { tlsServerName: 'other.test' }, 200],
    ['tlsServerName replaces the host', {}, { tlsServerName: 'other.test' }, 'VIGIL_TLS'],
    [
      'insecureSkipTlsVerify takes anything',
      certify(['x'], stranger),
      { ca: undefined, insecureSkipTlsVerify: true },
      200,
    ],
    [
      'an intermediate authority is an anchor',
      certify(['127.0.0.1'], intermediate),
      { ca: intermediate.cert },
      takesPartialChains ? 200 : 'VIGIL_TLS',
    ],
    ['an intermediate authority does not vouch for its parent', {}, { ca: intermediate.cert }, 'VIGIL_TLS'],
    ['a client certificate is presented', wantsClient, client, 200],
    ['a missing client certificate is refused', wantsClient, {}, 'VIGIL_TLS'],
  ]
  for (const protocol of ['h2', 'https']) {
    for (const [claim, serverOptions, options, outcome] of rows) {
      t.test(`${claim}, over ${protocol}`, async t => {
        t.equal(await outcomeOf(connect(t, await serve(t, { protocol, ...serverOptions }), options)), outcome)
      })
    }
  }

  for (const [what, start] of [
    ['is cut', t => serveSilence(t, socket => socket.once('data', () => socket.destroy()))],
    ['meets plain HTTP', t => serve(t, { protocol: 'http' })],
  ]) {
    t.test(`a handshake that ${what} is no failure of trust`, async t => {
      const { port } = await start(t)
      t.equal(await outcomeOf(connect(t, { url: `https://127.0.0.1:${port}` })), 'VIGIL_CONNECT')
    })
  }

  t.test('a name goes as SNI, and an address never does', async t => {
    const proven = certify(['127.0.0.1', '0:0:0:0:0:0:0:1', 'api.test'])
    const handle = ({ socket, headers }, response) => response.end(`${socket.servername} ${headers[':authority']}`)
    const four = await serve(t, { ...proven, handle })
    const six = await serve(t, { ...proven, handle, host: '::1' })
    for (const [options, seen] of [
      [named(four, '127.0.0.1'), `api.test api.test:${four.port}`],
      [{ server: four.url }, `false 127.0.0.1:${four.port}`],
      [{ server: `https://[0::0001]:${six.port}` }, `false [::1]:${six.port}`],
      [{ server: four.url, tlsServerName: '::0:1' }, `false 127.0.0.1:${four.port}`],
    ]) {
      t.equal(await (await get(connect(t, {}, options))).text(), seen)
    }
    t.equal(await outcomeOf(connect(t, four, { tlsServerName: '::2' })), 'VIGIL_TLS')
  })

  t.test('a replaced authority file serves the very request that the old one failed', async t => {
    const caFile = join(t.testdir({ 'ca.crt': stranger.cert }), 'ca.crt')
    const transport = connect(t, await serve(t), { ca: undefined, caFile })
    await transport.identify()
    writeFileSync(caFile, authority.cert)
    const outcome = outcomeOf(transport)
    await until(() => transport.status.dials === 1 && transport.clock.pendingTimers === 1)
    await transport.clock.advance(375)
    t.equal(await outcome, 200)
  })

  t.test('a replaced client certificate retires its sessions, with no request needed', async t => {
    const pem = commonName => Object.values(issueCertificate(authority, { commonName })).join('')
    const file = join(t.testdir({ 'client.pem': pem('old') }), 'client.pem')
    const server = await serve(t, wantsClient)
    const transport = connect(t, server, {
      certFile: file,
      keyFile: file,
      ping: { intervalMs: 3_600_000, timeoutMs: 3_600_000 },
    })
    const seen = { changes: 0, drains: 0 }
    transport.onCredentialsChange(() => seen.changes++)
    const response = await transport.request(watch)
    response.link.onDraining(() => seen.drains++)
    writeFileSync(`${file}.new`, pem('new'))
    renameSync(`${file}.new`, file)
    await transport.clock.advance(300_000)
    t.strictSame(seen, { changes: 1, drains: 1 })
    await transport.request(watch)
    t.strictSame(
      server.calls.map(({ request }) => request.socket.getPeerCertificate().subject.CN),
      ['old', 'new'],
    )
    await response.discard()
    await until(() => server.sockets.size === 1)
  })
})

t.test('identify() hashes each server and the key of each authority', async t => {
  const identify = options => connect(t, {}, options).identify()
  const [one, other] = ['https://api.test', 'https://api.test/other']
  const both = await identify({ servers: [one, other], ca: authority.cert + stranger.cert })
  t.equal(new Set([...both.servers, ...both.authorities].filter(hash => /^[\da-f]{16}$/.test(hash))).size, 4)
  t.strictSame(await identify({ server: 'https://API.test:443/' }), {
    servers: [both.servers[0]],
    authorities: [both.authorities[0]],
  })
  t.strictSame((await identify({ server: one, ca: undefined })).authorities, [])
  t.strictSame(await identify({ server: one, clusterId: 'prod' }), { servers: ['prod'], authorities: [] })
})

for (const kind of proxyKinds) {
  t.test(`through a proxy that speaks ${kind}`, async t => {
    for (const protocol of ['h2', 'https']) {
      t.test(`${protocol} works, the proxy resolves the name, and each password goes only to its owner`, async t => {
        const [server, proxy] = [await serve(t, { protocol }), await proxyFor(t, kind)]
        const lookup = () => t.fail('nothing is looked up')
        const transport = connect(t, {}, { ...named(server), lookup, proxyUrl: proxy.url, token: 'token' })
        const body = 'x'.repeat(3_000_000)
        const echo = await (await transport.request({ method: 'POST', path: '/', body })).json()
        t.ok(echo.body === body)
        t.strictSame([echo.headers.authorization, echo.headers['proxy-authorization']], ['Bearer token', undefined])
        t.strictSame(
          proxy.requests.map(({ target, headers }) => [target, headers.authorization]),
          [[`api.test:${server.port}`, undefined]],
        )
        t.equal(transport.status.sessions[0].protocol, protocol === 'h2' ? 'h2' : 'http/1.1')
        t.notMatch(inspect([transport, transport.status], { depth: 9, showHidden: true }), /secret|token'/)
        await transport.close()
        await until(() => proxy.openSockets === 0)
      })
    }

    t.test('an IPv6 server is named as such', async t => {
      const server = await serve(t, issueCertificate(authority, { commonName: 'six', hosts: ['::1'] }))
      const proxy = await proxyFor(t, kind, { login: undefined })
      t.equal(await outcomeOf(connect(t, { url: `https://[::1]:${server.port}` }, { proxyUrl: proxy.url })), 200)
      t.equal(proxy.requests[0].target, `[::1]:${server.port}`)
    })

    t.test('PING runs end to end', async t => {
      const [relay, proxy] = [await relayTo(t, await serve(t)), await proxyFor(t, kind)]
      const transport = connect(t, relay, { proxyUrl: proxy.url })
      const reading = follow(await transport.request(watch))
      await transport.clock.advance(2000)
      await until(() => transport.status.sessions[0].pingMs !== null)
      relay.blackHole()
      await until(async () => (await transport.clock.advance(5000), reading.outcome))
      t.equal(reading.outcome, 'VIGIL_CONNECTION_DEAD')
      await until(() => proxy.openSockets === 0)
      t.equal(await outcomeOf(transport), 200)
    })

    t.test('a cut beyond the proxy is a lost connection', async t => {
      const [relay, proxy] = [await relayTo(t, await serve(t)), await proxyFor(t, kind)]
      const reading = follow(await connect(t, relay, { proxyUrl: proxy.url }).request(watch))
      relay.reset()
      t.equal(await reading.done, 'VIGIL_CONNECTION_LOST')
    })

    t.test('a failure never bypasses the proxy or shows its password', async t => {
      const [server, proxy, down] = [await serve(t), await proxyFor(t, kind), await refusing(t)]
      const rows = [
        ['a wrong password', { proxyUrl: proxy.url.replace('secret', 'secret2') }, 'VIGIL_PROXY'],
        ['a proxy that is down', { proxyUrl: proxy.url.replace(proxy.port, down.port) }, 'VIGIL_PROXY'],
        ['a server that is down', { proxyUrl: proxy.url, server: down.url }, 'VIGIL_PROXY'],
        ['a server with another name', { proxyUrl: proxy.url, tlsServerName: 'other.test' }, 'VIGIL_TLS'],
      ]
      for (const [what, options, code] of rows) {
        const error = await failureOf(get(connect(t, server, options)))
        t.equal(error.code, code, what)
        t.notMatch(inspect(error, { depth: 9, showHidden: true }), /secret|Basic/)
      }
      t.strictSame(server.calls, [])
    })

    t.test('a proxy that stays silent meets the deadline', async t => {
      const silent = await serveSilence(t)
      const proxyUrl = `${kind === 'h2' ? 'https' : kind}://127.0.0.1:${silent.port}`
      const transport = connect(t, await serve(t), { proxyUrl, connectTimeoutMs: 500 })
      const outcome = outcomeOf(transport)
      await until(() => [...silent.sockets].some(socket => socket.bytesRead))
      await transport.clock.advance(500)
      t.equal(await outcome, 'VIGIL_PROXY')
      await until(() => silent.sockets.size === 0)
    })
  })
}

t.test('an https proxy must be trusted too', async t => {
  const untrusted = issueCertificate(stranger, { commonName: 'proxy', hosts: ['127.0.0.1'] })
  const proxy = await proxyFor(t, 'https', { certificate: untrusted })
  t.equal(await outcomeOf(connect(t, await serve(t), { proxyUrl: proxy.url })), 'VIGIL_PROXY')
  t.strictSame(proxy.requests, [])
})

t.test('a plain server is reached by forwarding, or by a SOCKS tunnel', async t => {
  const server = await serve(t, { protocol: 'http' })
  for (const kind of ['http', 'https', 'socks5']) {
    const proxy = await proxyFor(t, kind)
    const echo = await (await get(connect(t, server, { proxyUrl: proxy.url }))).json()
    t.equal(echo.headers['proxy-authorization'], undefined)
    t.equal(proxy.requests[0].target, kind === 'socks5' ? `127.0.0.1:${server.port}` : `${server.url}/`)
    t.equal(await outcomeOf(connect(t, server, { proxyUrl: proxy.url.replace('secret', 'x') })), 'VIGIL_PROXY')
  }
})

t.test('HTTPS_PROXY is read from the environment', async t => {
  const [server, proxy] = [await serve(t), await proxyFor(t, 'http')]
  setEnvironment(t, { HTTPS_PROXY: proxy.url, NO_PROXY: 'other.test' })
  t.equal(await outcomeOf(connect(t, {}, named(server, '127.0.0.1'), { environment: {} })), 200)
  t.equal(proxy.requests.length, 0, 'unless another environment is given')
  t.equal(await outcomeOf(connect(t, {}, named(server, '127.0.0.1'), { environment: undefined })), 200)
  t.equal(proxy.requests.length, 1)
})

t.test('the proxy is chosen as kubectl chooses it', async t => {
  const choose = (server, env, proxyUrl) => chooseProxy(new URL(server), proxyUrl, env)?.href
  const api = 'https://api.test'
  t.equal(choose(api, { HTTPS_PROXY: 'upper:1', https_proxy: 'lower:1' }), 'http://upper:1/')
  t.equal(choose(api, { HTTPS_PROXY: '', https_proxy: 'socks5://lower' }), 'socks5://lower')
  t.equal(choose(api, { HTTP_PROXY: 'plain' }), undefined)
  t.equal(choose('http://api.test', { HTTP_PROXY: 'plain', HTTPS_PROXY: 'secure' }), 'http://plain/')
  t.equal(choose('https://localhost', { HTTPS_PROXY: 'env', NO_PROXY: '*' }, 'http://given'), 'http://given/')
  t.throws(() => choose(api, { HTTPS_PROXY: 'ftp://x' }), { message: /HTTPS_PROXY must be/ })

  const direct = true
  const rows = [
    ['', 'localhost', direct],
    ['', '127.8.0.1', direct],
    ['', '[::1]', direct],
    ['', '127.test', !direct],
    ['*', 'a.test', direct],
    ['x, A.TEST ,', 'a.test', direct],
    ['a.test', 'b.a.test', direct],
    ['a.test', 'ba.test', !direct],
    ['.a.test', 'a.test', !direct],
    ['.a.test', 'b.a.test', direct],
    ['*.a.test', 'b.a.test', direct],
    ['*.a.test', 'a.test', !direct],
    ['a.test:443', 'a.test', direct],
    ['a.test:443', 'a.test:6443', !direct],
    ['10.0.0.1', '10.0.0.1:6443', direct],
    ['10.0.0.1:6443', '10.0.0.1', !direct],
    ['0.1', '10.0.0.1', !direct],
    ['10.0.0.0/8', '10.9.8.7', direct],
    ['10.0.0.0/8', '11.0.0.1', !direct],
    ['10.0.0.0/8', '10.test', !direct],
    ['10.0.0.0/99', '10.0.0.0', !direct],
    ['fd00::/8', '[fd12::1]', direct],
    ['::/0', '10.0.0.1', !direct],
    ['fd00:0::1', '[fd00::1]', direct],
    ['[fd00::1]:6443', '[fd00::1]:6443', direct],
  ]
  for (const [exemptions, host, isDirect] of rows) {
    const proxy = choose(`https://${host}`, { HTTPS_PROXY: 'proxy', no_proxy: exemptions })
    t.equal(proxy === undefined, isDirect, `"${exemptions}" sends ${host} ${isDirect ? 'direct' : 'by the proxy'}`)
  }
})
