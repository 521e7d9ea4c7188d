import { once } from 'node:events'
import { connect } from 'node:net'
import { text } from 'node:stream/consumers'
import t from 'tap'
import { exec } from '../../lib/exec/index.js'
import { createClient, wrapTransport } from '../../lib/index.js'
import { logs } from '../../lib/logs/index.js'
import { portForward } from '../../lib/port-forward/index.js'
import { startTestServer } from '../../lib/testing/index.js'
import { createTransport } from '../../lib/transport/index.js'
import { collect, startNode } from '../logs/support.js'
import { pod, record } from '../support/rig.js'
import { until } from '../support/until.js'

async function start(t) {
  const server = await startTestServer()
  const inner = createTransport({ ...server.clientOptions, ping: { timeoutMs: 60_000 } })
  t.teardown(async () => {
    await inner.close()
    await server.close()
  })
  return { server, inner }
}

/** It keeps no field but the public ones, and appends, so that a second pass would show. */
const tagging = tag => async (request, next) => {
  const { method, path, query, body } = request
  const tags = `${request.headers?.tags ?? ''}${tag}`
  const response = await next({ method, path, query, body, headers: { ...request.headers, tags } })
  return { status: response.status, headers: response.headers, body: response.body }
}

t.test('every request passes each wrapper once, the checks too, and the bounds stand', async t => {
  const { server, inner } = await start(t)
  const client = await createClient({ transport: wrapTransport(wrapTransport(inner, tagging('b')), tagging('a')) })
  t.teardown(() => client.close())
  const [usual, strict] = [client.informer('pods'), client.informer('pods', { maxLagMs: 5000 })]
  await client.resource('pods').create(pod('one'))
  const kinds = () => new Set(server.checks.map(({ path, query }) => `${path} ${query.watch}`))
  server.create('configmaps', pod('moves-the-version'))
  await until(() => kinds().size === 3, 'a read, a short watch and /readyz')
  t.strictSame(new Set([...server.requests, ...server.checks].map(({ headers }) => headers.tags)), new Set(['ab']))
  t.match(usual.status, { lagBoundMs: 120_000, staleBoundMs: 62_000, checks: { connection: 'passing' } })
  t.strictSame([strict.status.lagBoundMs, client.status.dials], [5000, 1])
})

t.test('closing ends its own requests, and no others', async t => {
  const { server, inner } = await start(t)
  const [first, second] = ['a', 'b'].map(tag => wrapTransport(inner, tagging(tag)))
  const client = await createClient({ transport: second })
  t.teardown(() => client.close())
  const seen = record(client.watch('pods'))
  const open = await first.request({ path: '/api/v1/pods', query: { watch: true }, stream: 'watch' })
  const reading = open.text()
  await seen.drain(1)
  await first.close()
  await t.rejects(reading, { code: 'VIGIL_CLOSED' })
  await t.rejects(first.request({ path: '/api' }), { code: 'VIGIL_CLOSED' })
  server.create('pods', pod('later'))
  t.strictSame([await seen.drain(1), inner.status.streams], [['ADDED later'], 1])
})

t.test('mistakes are named', async t => {
  const { inner } = await start(t)
  t.throws(() => wrapTransport(inner), { code: 'VIGIL_INVALID_OPTION', message: /then a function/ })
  await t.rejects(wrapTransport(inner, async () => {}).request({ path: '/api' }), { message: /must return a response/ })
  await t.rejects(wrapTransport(inner, (_, next) => next()).request({ path: '/api' }), { message: /takes the request/ })
})

t.test("a wrapper's own exception is not taken for the network's", async t => {
  const { server, inner } = await start(t)
  const cause = new TypeError('No such user.')
  const create = async (name, wrapper) => {
    const forWrites = (request, next) => (request.method === 'POST' ? wrapper(request, next) : next(request))
    const client = await createClient({ transport: wrapTransport(inner, forWrites) })
    t.teardown(() => client.close())
    return client.resource('pods').create(pod(name))
  }
  const failure = { code: 'VIGIL_CALLBACK', message: /^Your transport wrapper failed: No such user/, cause }
  const fail = () => {
    throw cause
  }
  await t.rejects(create('before', fail), { ...failure, mayHaveApplied: false })
  await t.rejects(
    create('after', (request, next) => next(request).then(fail)),
    { ...failure, mayHaveApplied: true },
  )
  t.strictSame(
    server.list('pods').map(({ metadata }) => metadata.name),
    ['after'],
  )
})

t.test('logs, exec and port-forward pass the wrapper, and end when it is closed', async t => {
  const { server, client: shared, runPod } = await startNode(t)
  const client = await createClient({ transport: wrapTransport(shared.transport, tagging('a')) })
  runPod('web').log('a line')
  server.onExec(({ command, stdout }) => (stdout.write(command[0]), command[0] === 'ends' ? 3 : new Promise(() => {})))
  server.onPortForward(connection => connection.pipe(connection))

  const lines = collect(logs(client, { name: 'web' }))
  await until(() => lines.texts.includes('a line'))
  const [ending, lasting] = ['ends', 'lasts'].map(word => exec(client, { name: 'web', command: [word] }))
  t.strictSame([await text(ending.stdout), (await ending.exited).exitCode], ['ends', 3])
  const forward = await portForward(client, { name: 'web', port: 80, localPort: 0 })
  t.equal(await text(connect(forward.localPort, '127.0.0.1').end('echo')), 'echo')
  t.strictSame(new Set(server.requests.map(({ headers }) => headers.tags)), new Set(['a']))

  await once(lasting.stdout, 'readable')
  await client.close()
  await t.rejects(lasting.exited, { code: 'VIGIL_CLOSED' })
  await lines.done.catch(() => {})
  await forward.close()
  await until(() => shared.status.streams === 0)
})

t.test('an impersonated user never gets the rights of the client beneath', async t => {
  const { server } = await start(t)
  const inner = createTransport({ ...server.clientOptions, impersonate: { user: 'boss', groups: ['masters'] } })
  t.teardown(() => inner.close())
  const sendAs = async user => {
    const wrapped = wrapTransport(inner, (request, next) => next({ ...request, headers: { 'Impersonate-User': user } }))
    await (await wrapped.request({ path: '/api/v1/pods' })).json()
  }
  for (const user of [undefined, '', ' ']) await t.rejects(sendAs(user), { message: /"impersonate-user" is empty/ })
  await sendAs('ada')
  const sent = server.requests.map(({ headers }) => [headers['impersonate-user'], headers['impersonate-group']])
  t.strictSame(sent, [['ada', undefined]])
})
