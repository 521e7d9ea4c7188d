import t from 'tap'
import { until } from '../support/until.js'
import { connect, named, namesIn, pods, setUp } from './bare-client.js'

const check = { kubevigil: 'check' }
const exactly = resourceVersion => ({ resourceVersion, resourceVersionMatch: 'Exact', limit: 1 })

/** A connection that the server has accepted, with one watch on it. */
async function setUpWatching(t) {
  const first = await setUp(t)
  const seen = await first.watch({ resourceVersion: first.server.resourceVersion, allowWatchBookmarks: true })
  return { ...first, seen }
}

function start(request) {
  const progress = { isAnswered: false }
  progress.answer = request.finally(() => (progress.isAnswered = true))
  return progress
}

t.test('checks are answered, logged apart, and hit only by a fault that names them', async t => {
  const { server, send, session } = await setUp(t)
  server.faults.goAway({ everyRequest: true })
  server.faults.fail({ status: 503 })
  server.faults.fail({ status: 500, kind: ['list', 'other'] })
  const ready = await send('/readyz', check)
  t.strictSame([ready.status, String(ready.bytes)], [200, 'ok\n'])
  t.equal((await send(pods, check)).json.metadata.resourceVersion, server.resourceVersion)
  server.faults.fail({ status: 403, kind: 'check' })
  t.equal((await send('/readyz', check)).status, 403)
  t.notOk(session.closed)
  t.strictSame(server.requests, [])
  t.strictSame(server.counts, { discovery: 0, list: 0, page: 0, probe: 0, watch: 0, other: 0, connections: 1 })
  t.strictSame(
    server.checks.map(({ path }) => path),
    ['/readyz', pods, '/readyz'],
  )
  t.equal((await send(pods)).status, 503)
})

t.test('a replica without its store sends bookmarks only, and catches up when it is back', async t => {
  const { server, send, settle, seen } = await setUpWatching(t)
  const before = server.resourceVersion
  server.faults.loseStore()
  server.create('pods', named('a'))
  server.bookmark()
  const read = start(send(pods))
  const ready = await send('/readyz')
  await settle()
  t.equal(ready.status, 500)
  t.match(String(ready.bytes), /^\[-\]etcd failed/m)
  t.strictSame(seen.story(), ['BOOKMARK'])
  t.equal(seen.frames()[0].object.metadata.resourceVersion, before)
  t.notOk(read.isAnswered)
  t.strictSame(namesIn((await connect(t, server).send(pods)).json.items), ['a'], 'a new connection is healthy')
  await server.faults.clear()
  t.strictSame(namesIn((await read.answer).json.items), ['a'])
  await settle()
  t.strictSame(seen.story(), ['BOOKMARK', 'ADDED a'])
})

t.test('a gateway without its upstream answers PING and nothing else', async t => {
  const { server, open, settle, seen } = await setUpWatching(t)
  server.faults.loseUpstream()
  server.create('pods', named('a'))
  server.bookmark()
  open('/readyz', check).on('response', () => t.fail('answered'))
  await until(() => server.checks.length === 1)
  await settle()
  t.equal(seen.text, '')
  t.equal((await connect(t, server).send('/readyz')).status, 200)
})

t.test('a lagging cache holds back changes and refuses probes, while lists are current', async t => {
  const { server, send, settle, seen } = await setUpWatching(t)
  server.faults.lagCache()
  const { resourceVersion } = server.create('pods', named('a')).metadata
  t.match((await send(pods, exactly(resourceVersion))).json.details.causes, [{ reason: 'ResourceVersionTooLarge' }])
  t.equal((await send(pods)).json.metadata.resourceVersion, resourceVersion)
  t.equal((await send('/readyz')).status, 200)
  t.equal(seen.text, '')
  await server.faults.clear()
  await settle()
  t.strictSame(seen.story(), ['ADDED a'])

  server.faults.lagCache({ delayMs: 100 })
  const writtenAt = performance.now()
  server.create('pods', named('b'))
  await until(() => seen.story().includes('ADDED b'))
  t.ok(performance.now() - writtenAt >= 100)
})

t.test("a check's read waits for a lagging cache, and no longer than a real server does", async t => {
  const { server, send } = await setUpWatching(t)
  server.faults.lagCache()
  const { resourceVersion } = server.create('pods', named('a')).metadata
  const askedAt = performance.now()
  t.equal((await send(pods, check)).json.metadata.resourceVersion, resourceVersion)
  t.ok(performance.now() - askedAt >= 3000)
})

t.test('a replica that is shutting down fails /readyz alone', async t => {
  const { server, send } = await setUpWatching(t)
  server.faults.beginShutdown()
  t.strictSame(String((await send('/readyz')).bytes).match(/^\[-\]\w+/gm), ['[-]shutdown'])
  t.equal((await send(pods)).status, 200)
  t.equal((await connect(t, server).send('/readyz')).status, 200)
  server.faults.beginShutdown({ newConnections: true })
  t.equal((await connect(t, server).send('/readyz')).status, 500)
})

t.test('a slow link takes no less than its latency and its rate demand, and loses nothing', async t => {
  const { server, send } = await setUpWatching(t)
  const data = { text: 'x'.repeat(50_000) }
  server.create('configmaps', named('big', {}, { data }))
  const timeRead = async read => {
    const startedAt = performance.now()
    t.strictSame((await read('/api/v1/namespaces/default/configmaps/big')).json.data, data)
    return performance.now() - startedAt
  }
  server.faults.slowLink({ roundTripMs: 100 })
  t.ok((await timeRead(send)) >= 100)
  server.faults.slowLink({ bytesPerSecond: 200_000 })
  t.ok((await timeRead(connect(t, server).send)) >= 200)
  server.faults.slowLink({ bytesPerSecond: 1 })
  await server.faults.clear()
  await timeRead(send)
  t.throws(() => server.faults.slowLink({ bytesPerSecond: 0 }), /"bytesPerSecond" of slowLink\(\) must be/)
})
