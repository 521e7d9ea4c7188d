import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { connect } from 'node:net'
import { buffer, text } from 'node:stream/consumers'
import t from 'tap'
import { portForward } from '../../lib/port-forward/index.js'
import { passUntil, startNode } from '../logs/support.js'
import { FakeClock } from '../support/fake-clock.js'
import { until } from '../support/until.js'
import { failureOf } from '../transport/harness.js'

const echo = connection => connection.pipe(connection)
const sayWho = (connection, { pod, port }) => connection.end(`${pod}:${port}`)
const dial = ({ localPort }) => connect(localPort, '127.0.0.1')

async function setUp(t, handler) {
  const { server, client } = await startNode(t)
  const errors = []
  server.onPortForward(handler)
  const addPod = (name, isReady = true) =>
    server.create('pods', {
      metadata: { name, labels: { app: 'web' } },
      spec: { containers: [{ name: 'main', ports: [{ name: 'http', containerPort: 8080 }] }] },
      status: { conditions: [{ type: 'Ready', status: isReady ? 'True' : 'False' }] },
    })
  addPod('web')
  const ports = [{ name: 'public', port: 80, targetPort: 'http' }]
  server.create('services', { metadata: { name: 'web' }, spec: { selector: { app: 'web' }, ports } })
  const start = options =>
    portForward(client, { port: 80, localPort: 0, onError: error => errors.push(error), ...options })
  return { server, client, errors, addPod, start }
}

async function dialEcho(forward) {
  const socket = dial(forward)
  socket.write('hello')
  await once(socket, 'data')
  return socket
}

t.jobs = 4

t.test('it listens on loopback, and carries bytes both ways', async t => {
  const { start, errors } = await setUp(t, echo)
  const forward = await start({ name: 'web' })
  t.equal(forward.address, '127.0.0.1')
  const bytes = randomBytes(5e6)
  t.ok(bytes.equals(await buffer(dial(forward).end(bytes))), 'even after its own side has ended')
  await until(() => forward.connections === 0)
  t.strictSame(errors, [])
})

t.test('a connection that is cut is reset, and the next one works', async t => {
  const { server, start, errors } = await setUp(t, echo)
  const forward = await start({ name: 'web' })
  for (const fault of ['reset', 'stopKubelet']) {
    const socket = await dialEcho(forward)
    server.faults[fault]()
    t.equal((await once(socket, 'error'))[0].code, 'ECONNRESET', fault)
  }
  const before = server.requests.length
  const waiting = dialEcho(forward)
  await until(() => server.requests.slice(before).some(({ path }) => path.includes('portforward')))
  await server.faults.clear()
  ;(await waiting).destroy()
  t.equal(errors.filter(({ message }) => message.startsWith('A connection to port 80 failed')).length, 2)
})

t.test('so is one that died silently, and one that the pod refused', async t => {
  const { server, start, errors } = await setUp(t, echo)
  const clock = new FakeClock()
  const forward = await start({ name: 'web', clock })
  const socket = await dialEcho(forward)
  let failure
  socket.on('error', error => (failure = error))
  // A pong must first show that the server has taken what was sent.
  await passUntil(clock, () => clock.now() > 6000)
  server.faults.blackHole()
  await passUntil(clock, () => failure, 1000)
  t.ok(errors.some(({ code }) => code === 'VIGIL_CONNECTION_DEAD'))
  server.onPortForward(() => {
    throw new Error('connection refused')
  })
  t.equal((await failureOf(text(dial(forward)))).code, 'ECONNRESET')
  t.ok(errors.some(({ message }) => message.includes('connection refused')))
})

t.test("a Service's ready pods take turns, and may all be replaced", async t => {
  const { server, start, addPod } = await setUp(t, sayWho)
  addPod('second')
  addPod('unready', false)
  const forward = await start({ service: 'web', port: 'public' })
  const ask = () => text(dial(forward))
  t.strictSame([await ask(), await ask()].sort(), ['second:8080', 'web:8080'])
  for (const name of ['web', 'second']) server.delete('pods', name)
  const waiting = ask()
  await until(() => forward.connections > 0)
  addPod('new')
  t.equal(await waiting, 'new:8080')
  t.equal(await text(dial(await start({ labelSelector: 'app=web', port: 'http' }))), 'new:8080')
})

t.test('a connection waits only so long for a pod', async t => {
  const { start, errors } = await setUp(t, sayWho)
  const clock = new FakeClock()
  const failure = failureOf(text(dial(await start({ labelSelector: 'app=none', clock }))))
  await passUntil(clock, () => errors.length > 0, 500)
  t.match([await failure, errors[0]], [{ code: 'ECONNRESET' }, { message: /No pod .*app=none.* is ready/ }])
})

t.test('it closes by close(), its signal or its client', async t => {
  const { client, start } = await setUp(t, echo)
  const stop = new AbortController()
  for (const close of [forward => forward.close(), () => stop.abort(), () => client.close()]) {
    const forward = await start({ name: 'web', signal: stop.signal.aborted ? undefined : stop.signal })
    const reset = once(await dialEcho(forward), 'error')
    await Promise.all([close(forward), forward.closed])
    t.equal((await reset)[0].code, 'ECONNRESET')
    await until(() => client.transport.status.streams === 0)
  }
})

t.test('mistakes are named at once', async t => {
  const { start } = await setUp(t, echo)
  const { localPort } = await start({ name: 'web' })
  for (const [options, message] of [
    [{}, /one of "name"/],
    [{ name: 'web', port: '80' }, /a port from 1/],
    [{ name: 'wbe' }, /no pod default\/wbe/],
    [{ name: 'web', port: 'grpc' }, /no port named "grpc"/],
    [{ service: 'wbe' }, /no Service default\/wbe/],
    [{ service: 'web', port: 81 }, /It has: 80\./],
    [{ name: 'web', localPort }, /Cannot listen: .*EADDRINUSE/],
  ]) {
    t.match(await failureOf(start(options)), { message }, JSON.stringify(options))
  }
})
