import { once } from 'node:events'
import { stat } from 'node:fs/promises'
import t from 'tap'
import { until } from '../support/until.js'
import { connect, named, pods, setUp } from './bare-client.js'

t.test('a watch replays history, then follows objects into and out of its selector', async t => {
  const { server, watch } = await setUp(t)
  const [inside, outside] = [named('a', { labels: { on: 'yes' } }), named('a')]
  const { resourceVersion } = server.create('pods', outside).metadata
  server.update('pods', inside)
  const seen = await watch({ resourceVersion, labelSelector: 'on' })
  server.update('pods', inside)
  server.create('configmaps', inside)
  const left = server.update('pods', outside)
  server.delete('pods', 'a')
  server.faults.endWatches()
  await seen.ended
  t.strictSame(seen.story(), ['ADDED a', 'MODIFIED a', 'DELETED a'])
  const metadata = { labels: { on: 'yes' }, resourceVersion: left.metadata.resourceVersion }
  t.match(seen.frames()[2].object, { kind: 'Pod', metadata })
  await until(() => server.openWatches === 0)
})

t.test('bookmarks go to those who allow them, on demand or by the clock', async t => {
  const { server, watch, settle } = await setUp(t)
  const [allows, plain] = [await watch({ allowWatchBookmarks: true }), await watch()]
  server.create('nodes', named('a'))
  server.compact()
  server.bookmark()
  await settle()
  t.match(allows.frames(), [{ type: 'BOOKMARK', object: { metadata: { resourceVersion: server.resourceVersion } } }])
  t.equal(plain.text, '')
  const timed = await (await setUp(t, { bookmarkIntervalMs: 5 })).watch({ allowWatchBookmarks: true })
  await until(() => timed.frames().length > 1)
})

t.test('timeoutSeconds ends a watch cleanly', async t => {
  const seen = await (await setUp(t)).watch({ timeoutSeconds: 0.05 })
  await seen.ended
  t.strictSame([seen.status, seen.text, seen.stream.rstCode], [200, '', 0])
})

for (const [claim, options, expire, want] of [
  ['compaction expires the latest version, in a frame', {}, server => server.compact(), [200, 'ERROR']],
  ['or as a status', { expiredWatches: 'status' }, server => server.compact(), [410, undefined]],
  [
    'history is capped',
    { historyLimit: 1 },
    server => [...'ab'].map(n => server.create('pods', named(n))),
    [200, 'ERROR'],
  ],
]) {
  t.test(claim, async t => {
    const { server, send } = await setUp(t, options)
    const { resourceVersion } = server
    expire(server)
    const { status, json } = await send(pods, { watch: true, resourceVersion })
    t.strictSame([status, json.type], want)
    t.match(json.object ?? json, { code: 410, reason: 'Expired' })
  })
}

for (const [streamingLists, status, story] of [
  ['supported', 200, ['ADDED a', 'BOOKMARK']],
  ['ignored', 200, ['ADDED a']],
  ['broken', 200, ['ERROR 500']],
  ['rejected', 422],
]) {
  t.test(`streaming lists can be ${streamingLists}`, async t => {
    const { server, watch, settle } = await setUp(t, { streamingLists })
    server.create('pods', named('a'))
    const seen = await watch({
      sendInitialEvents: true,
      resourceVersionMatch: 'NotOlderThan',
      allowWatchBookmarks: true,
    })
    await settle()
    t.equal(seen.status, status)
    if (story) t.strictSame(seen.story(), story)
    t.equal(seen.text.includes('"k8s.io/initial-events-end":"true"'), streamingLists === 'supported')
  })
}

t.test('after a restore a future version is silent, and only the probe tells', async t => {
  const { server, session, watch: watchBefore } = await setUp(t)
  const kept = server.create('pods', named('kept'))
  const snapshot = server.snapshot()
  server.delete('pods', 'kept')
  const { resourceVersion } = server.create('pods', named('lost')).metadata
  await watchBefore()
  snapshot.restore()
  await until(() => session.destroyed)
  t.strictSame(server.list('pods'), [kept])
  const { send, watch, settle } = connect(t, server)
  const seen = await watch({ resourceVersion, allowWatchBookmarks: true })
  server.create('pods', named('unseen'))
  server.bookmark()
  await settle()
  t.strictSame([seen.status, seen.text], [200, ''])
  const probe = () => send(pods, { limit: 1, resourceVersion, resourceVersionMatch: 'Exact' })
  t.match((await probe()).json, { code: 504, details: { causes: [{ reason: 'ResourceVersionTooLarge' }] } })
  server.create('nodes', named('catches-up'))
  t.equal((await probe()).status, 200)
  t.equal(server.counts.probe, 2)
})

for (const [claim, options, isWhole] of [
  ['a slow reader catches up from history', {}, true],
  ['one that history has left behind is ended with no gap, and nothing was held for it', { historyLimit: 5 }, false],
]) {
  t.test(claim, async t => {
    const { server, watch } = await setUp(t, options)
    const seen = await watch()
    const all = Array.from({ length: 40 }, (_, n) => `ADDED p${n}`)
    for (const n of all.keys()) server.create('pods', named(`p${n}`, {}, { data: 'x'.repeat(100_000) }))
    await (isWhole ? until(() => seen.text.includes('"p39"') && seen.text.endsWith('\n')) : seen.ended)
    t.strictSame(seen.story(), isWhole ? all : all.slice(0, 11))
  })
}

t.test('a failure hits only matching requests, as often as asked', async t => {
  const { server, send } = await setUp(t)
  const statuses = async (...paths) => (await Promise.all(paths.map(path => send(path)))).map(({ status }) => status)
  server.faults.fail({ status: 503, kind: ['list', 'page'], resource: 'pods', namespace: 'default', times: 2 })
  t.strictSame(await statuses('/api', '/api/v1/pods', pods, pods, pods), [200, 200, 503, 503, 200])
  const remove = server.faults.fail({ status: 403, times: Infinity })
  server.faults.fail({ status: 500, times: Infinity })
  t.strictSame(await statuses(pods, '/api'), [403, 403])
  remove()
  t.strictSame(await statuses(pods), [500])
  await server.faults.clear()
  t.strictSame(await statuses(pods), [200])
})

const failures = [
  ['with Retry-After and text', { status: 429, retryAfterSeconds: 2, body: 'Slow down' }, [429, '2', /^Slow down\n$/]],
  ['with a Status', { status: 403, message: 'no' }, [403, undefined, /"message":"no","reason":"Forbidden"/]],
  ['in a frame', { status: 410, inStream: true }, [200, undefined, /^{"type":"ERROR".*"code":410}}\n$/]],
]
for (const [claim, fault, [wantStatus, retryAfter, body]] of failures) {
  t.test(`a request can fail ${claim}`, async t => {
    const { server, send } = await setUp(t)
    server.faults.fail(fault)
    const { status, headers, bytes } = await send(pods, { watch: true })
    t.strictSame([status, headers['retry-after']], [wantStatus, retryAfter])
    t.match(String(bytes), body)
  })
}

for (const [claim, fault, text, ended] of [
  ['ended', (faults, only) => faults.endWatches(only), /^$/, true],
  ['failed', (faults, only) => faults.failWatches({ ...only, status: 500 }), /^{"type":"ERROR".*500}}\n$/, true],
  ['cut in a frame', (faults, only) => faults.cutWatches(only), /^{"type":[^\n}]+$/, true],
  ['stalled, with PING answered', (faults, only) => faults.stallWatches(only), /^$/, false],
  ['sent any bytes', (faults, only) => faults.writeToWatches('junk', only), /^junk{"type":"ADDED"/, false],
]) {
  t.test(`chosen watches can be ${claim}`, async t => {
    const { server, watch, settle } = await setUp(t)
    const [chosen, other] = [await watch(), await watch({}, '/api/v1/pods')]
    fault(server.faults, { namespace: 'default' })
    server.create('pods', named('a'))
    await (ended ? chosen.ended : settle())
    await settle()
    t.match(chosen.text, text)
    t.equal(chosen.stream.readableEnded, ended)
    t.strictSame(other.story(), ['ADDED a'])
  })
}

for (const [claim, fault, statusAtFirst, want] of [
  ['stalled', faults => faults.stall(), 200, [200, []]],
  ['stalled before its headers', faults => faults.stall({ beforeHeaders: true }), undefined, [undefined, []]],
  ['given its headers with the first frame', faults => faults.holdHeaders(), undefined, [200, ['ADDED a']]],
]) {
  t.test(`the next watch can be ${claim}`, async t => {
    const { server, watch, settle } = await setUp(t)
    fault(server.faults)
    const seen = await watch()
    await settle()
    t.equal(seen.status, statusAtFirst)
    server.create('pods', named('a'))
    await settle()
    t.strictSame([seen.status, seen.story()], want)
  })
}

t.test('a list or a watch can end cleanly in the middle of its JSON', async t => {
  const { server, send } = await setUp(t)
  for (const query of [{}, { watch: true }]) {
    server.faults.cut()
    const response = await send(pods, query)
    t.match([response.status, String(response.bytes)], [200, /^{"/])
    t.throws(() => response.json, SyntaxError)
  }
})

t.test('GOAWAY leaves open watches running, and can follow every request', async t => {
  const { server, session, watch } = await setUp(t)
  const seen = await watch()
  server.faults.goAway({ everyRequest: true })
  await once(session, 'goaway')
  server.create('pods', named('a'))
  await until(() => seen.frames().length === 1)
  const next = connect(t, server)
  const [response] = await Promise.all([next.send(pods), once(next.session, 'goaway')])
  t.equal(response.status, 200)
})

t.test('network faults reach the client', async t => {
  const { server, session, watch } = await setUp(t)
  const seen = await watch()
  server.faults.blackHole()
  server.create('pods', named('a'))
  t.equal((await connect(t, server).send(pods)).status, 200)
  t.strictSame([seen.text, session.destroyed], ['', false])
  server.faults.reset()
  await until(() => session.destroyed && server.openWatches === 0)
  server.faults.refuse()
  t.equal((await once(connect(t, server).session, 'error'))[0].code, 'ECONNREFUSED')
  await server.faults.clear()
  t.equal((await connect(t, server).send(pods)).status, 200)
})

t.test('a reset ends the watches of a busy connection, whenever it strikes', async t => {
  const { server } = await setUp(t)
  for (let turns = 0; turns < 20; turns++) {
    const { watch, session } = connect(t, server)
    await watch({})
    const ping = () => session.destroyed || session.ping(ping)
    ping()
    // From an I/O callback, the reset can land between the server's read and its write.
    for (let turn = 0; turn <= turns; turn++) await stat('.')
    server.faults.reset()
    server.create('pods', named(`after-${turns}`))
    await until(() => server.openWatches === 0, 'the watch is closed', 10_000)
  }
  t.equal(server.counts.watch, 20)
})
