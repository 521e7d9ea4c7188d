import t from 'tap'
import { until } from '../support/until.js'
import { connect, follow, lookupOf, serve } from './harness.js'

const path = '/api/v1/namespaces/shop/pods'
const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)))

/** A server behind which each connection may reach another replica. `replicaOf(n)` is the state of the nth's. */
async function serveReplicas(t, { replicaOf = () => 'well', goesAway, ...options } = {}) {
  const peers = []
  const checks = []
  function handle(request, response) {
    const { remotePort } = request.socket
    if (!peers.includes(remotePort)) peers.push(remotePort)
    const index = peers.indexOf(remotePort)
    if (goesAway) request.stream.session.close()
    if (request.url.includes('watch=')) return response.writeHead(200, { replica: index }).flushHeaders()
    if (!request.url.includes('kubevigil=check'))
      return response.end(JSON.stringify([index, request.headers.authorization]))
    checks.push({ index, authorization: request.headers.authorization })
    const state = replicaOf(index)
    if (state === 'down') return response.writeHead(503).end()
    if (state === 'leaving' && request.url.startsWith('/readyz'))
      return response.writeHead(500).end('[-]shutdown failed')
    response.end('{"metadata":{"resourceVersion":"7"}}')
  }
  return { ...(await serve(t, { handle, ...options })), checks }
}

async function observe(transport) {
  const seen = { verdicts: [], samples: [] }
  const observer = {
    target: { path },
    onSample: sample => seen.samples.push(sample),
    onVerdict: verdict => verdict === 'passing' || seen.verdicts.push(verdict),
  }
  const response = await transport.request({ path, query: { watch: true }, stream: 'watch', observer })
  response.link.onDraining(() => (seen.drained = true))
  return Object.assign(follow(response), { seen, link: response.link, replica: Number(response.headers.replica) })
}

/** Time moves only once the loopback has fallen quiet, so that no deadline depends on how busy the machine is. */
function runUntil(transport, condition) {
  return until(async () => {
    await transport.clock.quiet()
    return condition() || void (await transport.clock.advance(250))
  }, String(condition))
}

function start(t, server, options) {
  // No PINGs: the length of the heartbeat's timer depends on when one was answered, and could pass for those below.
  const ping = { intervalMs: 600_000, timeoutMs: 600_000 }
  const transport = connect(t, server, { token: 'secret', ping, ...options })
  const { clock } = transport
  const setTimer = clock.setTimer.bind(clock)
  // A check that is under way keeps a timer of 250 ms, and a dial one of 1,000.
  const waits = new Set()
  clock.setTimer = (callback, ms) => {
    const cancel = setTimer(() => (waits.delete(cancel), callback()), ms)
    if (ms === 250 || ms === 1000) waits.add(cancel)
    return () => (waits.delete(cancel), cancel())
  }
  clock.quiet = () => until(() => waits.size === 0)
  return transport
}

t.test('over HTTP/1.1, whose checks may reach another replica, each watch has a connection of its own', async t => {
  const server = await serveReplicas(t, { protocol: 'https' })
  const transport = start(t, server)
  const first = await observe(transport)
  server.calls[0].response.end()
  await first.done
  await until(() => transport.status.streams === 0)
  t.strictSame([first.replica, (await observe(transport)).replica], [0, 1])
})

for (const protocol of ['h2', 'https']) {
  t.test(`over ${protocol}`, async t => {
    t.test('checks carry the credential, share one connection, and are not counted', async t => {
      const server = await serveReplicas(t, { protocol })
      const transport = start(t, server)
      const watches = await times(3, () => observe(transport))
      await runUntil(transport, () => watches[0].seen.samples.length === 2)
      const check = { index: protocol === 'h2' ? 0 : 3, authorization: 'Bearer secret' }
      t.strictSame([server.checks, transport.clock.now()], [Array(3).fill(check), 15_000])
      t.equal(watches[0].link.lifetimeMs, protocol === 'h2' ? undefined : 30_000)
      const answer = await watches[0].link.request({ path: '/' })
      t.equal(transport.status.streams, 3)
      t.strictSame(await new Response(answer.body).json(), [check.index, check.authorization])
    })

    t.test('watches leave a failing address for a sound one', async t => {
      const bad = await serveReplicas(t, { protocol, replicaOf: () => 'down' })
      const good = await serveReplicas(t, { protocol, host: '127.0.0.2', port: bad.port })
      const lookup = lookupOf('127.0.0.1', '127.0.0.2')
      const transport = start(t, { url: `https://api.test:${bad.port}` }, { lookup })
      const watches = await times(3, () => observe(transport))
      await runUntil(transport, () => watches.every(watch => watch.outcome))
      t.strictSame(
        watches.map(({ seen, outcome }) => [seen.verdicts, outcome]),
        Array(3).fill([['failing'], 'VIGIL_STALE']),
      )
      const again = await times(3, () => observe(transport))
      t.equal(good.calls.filter(call => call.request.url.includes('watch=')).length, 3)
      t.strictSame(again[0].seen.verdicts, [])
    })
  })
}

t.test('behind one address, a watch is kept until a dial lands on a sound replica', async t => {
  const server = await serveReplicas(t, { replicaOf: index => (index < 3 ? 'down' : 'well') })
  const transport = start(t, server)
  const watch = await observe(transport)
  await runUntil(transport, () => watch.outcome)
  t.strictSame([watch.outcome, (await observe(transport)).replica], ['VIGIL_STALE', 3])
  t.strictSame([transport.status.dials, transport.status.sessions.length], [4, 1])
})

t.test('a replica that shuts down is drained', async t => {
  const server = await serveReplicas(t, { replicaOf: index => (index === 0 ? 'leaving' : 'well') })
  const transport = start(t, server)
  const watch = await observe(transport)
  await runUntil(transport, () => watch.seen.drained)
  t.strictSame([watch.seen.verdicts, watch.outcome, (await observe(transport)).replica], [[], undefined, 1])
})

t.test('a full session has streams to spare for its checks', async t => {
  const server = await serveReplicas(t, { settings: { maxConcurrentStreams: 20 } })
  const transport = start(t, server)
  const watches = await times(36, () => observe(transport))
  await runUntil(transport, () => watches.every(watch => watch.seen.samples.length > 0))
  t.strictSame([server.checks.map(check => check.index).sort(), transport.status.dials], [[0, 1], 2])
})

t.test('where every request draws GOAWAY, all sessions share one check, which dials seldom', async t => {
  const server = await serveReplicas(t, { goesAway: true })
  const transport = start(t, server)
  const watches = []
  for (let count = 0; count < 5; count++) {
    const watch = await observe(transport)
    await until(() => watch.seen.drained)
    watches.push(watch)
  }
  await runUntil(transport, () => transport.clock.now() >= 60_000)
  t.strictSame([server.checks.length, transport.status.dials], [5, 10])
  t.strictSame(new Set(watches.map(watch => watch.seen.samples.length)), new Set([3]))
})

t.test('a request with no observer causes no check', async t => {
  const server = await serveReplicas(t)
  const transport = start(t, server)
  await transport.request({ path, query: { watch: true }, stream: 'watch' })
  await runUntil(transport, () => transport.clock.now() >= 20_000)
  t.strictSame(server.checks, [])
  await t.rejects(transport.request({ path, bad: 1 }), {
    message: /It takes: (?!.*observer)/,
  })
})
