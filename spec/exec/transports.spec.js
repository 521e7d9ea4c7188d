// The streams over transports other than a client's own.
import { once } from 'node:events'
import { connect } from 'node:net'
import { text } from 'node:stream/consumers'
import t from 'tap'
import { createClient as createCoreClient } from '../../lib/core.js'
import { exec } from '../../lib/exec/index.js'
import { createClient, wrapTransport } from '../../lib/index.js'
import { logs } from '../../lib/logs/index.js'
import { portForward } from '../../lib/port-forward/index.js'
import { collect, startNode } from '../logs/support.js'
import { until } from '../support/until.js'
import { failureOf } from '../transport/harness.js'

const command = { name: 'web', command: ['program'] }

async function wrapped(t, wrapper) {
  const { server, client: inner, runPod } = await startNode(t)
  const container = runPod('web')
  const transport = wrapTransport(inner.transport, wrapper)
  const client = await createClient({ transport })
  t.teardown(() => client.close())
  return { server, inner, transport, client, container }
}

t.test("a wrapper's headers reach every stream, even if it builds new requests and responses", async t => {
  const { server, inner, client, container } = await wrapped(t, async ({ path, query, headers }, next) => {
    const response = await next({ path, query, headers: { ...headers, 'impersonate-user': 'ada' } })
    return { status: response.status, headers: response.headers, body: response.body }
  })
  server.onExec(async ({ stdin, stdout }) => void stdout.write(await text(stdin)))
  server.onPortForward(connection => connection.end('forwarded'))
  container.log('line')
  t.equal(await text(exec(client, { ...command, input: 'echoed' }).stdout), 'echoed')
  const forward = await portForward(client, { name: 'web', port: 80, localPort: 0 })
  t.equal(await text(connect(forward.localPort, '127.0.0.1')), 'forwarded')
  await forward.close()
  t.strictSame((await collect(logs(client, { name: 'web', follow: false })).done).texts, ['line'])
  t.strictSame([...new Set(server.requests.map(({ headers }) => headers['impersonate-user']))], ['ada'])
  await until(() => inner.transport.status.streams === 0, 'every stream is freed')
})

t.test('closing a wrapped transport ends its commands, and no others', async t => {
  const { server, inner, transport, client } = await wrapped(t, (request, next) => next(request))
  let isLate = false
  server.onExec(({ stdout }) => (stdout.write('begun'), until(() => isLate).then(() => 0)))
  const runs = [client, inner].map(each => exec(each, command))
  await Promise.all(runs.map(({ stdout }) => once(stdout, 'data')))
  await transport.close()
  t.match(await failureOf(runs[0].exited), { code: 'VIGIL_CLOSED', mayHaveApplied: true })
  isLate = true
  t.equal((await runs[1].exited).exitCode, 0)
})

for (const status of [101, 503]) {
  t.test(`a wrapper that retries after ${status} cannot run a command twice`, async t => {
    const { server, client } = await wrapped(t, (request, next) => next(request).then(() => next(request)))
    server.onExec(() => 0)
    if (status !== 101) server.faults.fail({ subresource: 'exec', status })
    t.match(await failureOf(exec(client, command).exited), { message: /an upgrade twice/, mayHaveApplied: true })
    t.equal(server.requests.length, 1)
  })
}

t.test('but it may retry after a refusal', async t => {
  const { server, client } = await wrapped(t, (request, next) => next(request).then(() => next(request)))
  server.onExec(() => 7)
  server.faults.fail({ subresource: 'exec', status: 429 })
  t.equal((await exec(client, command).exited).exitCode, 7)
})

t.test('over fetch, exec says that it is unsupported and sends nothing', async t => {
  const fetch = async () => (t.fail('it was sent'), new Response(''))
  const client = await createCoreClient({ server: 'https://cluster.test', fetch })
  t.teardown(() => client.close())
  t.match(await failureOf(exec(client, command).exited), { code: 'VIGIL_UNSUPPORTED_RUNTIME', mayHaveApplied: false })
})
