import t from 'tap'
import { defaultLimits } from '../../lib/api/limits.js'
import { createClient } from '../../lib/core.js'
import { FakeClock } from '../support/fake-clock.js'
import { record, rig, take } from '../support/rig.js'
import { object, scripted, ScriptedTransport, synced } from '../support/scripted.js'
import { until } from '../support/until.js'

const pods = { version: 'v1', resource: 'pods' }
const namespaces = count => Array.from({ length: count }, (_, index) => `team-${index}`)
const wait = seconds => ({ headers: { 'retry-after': String(seconds) } })

async function scriptedClient(t, { limits, ...options } = {}) {
  const transport = Object.assign(new ScriptedTransport(), { limits: { ...defaultLimits, ...limits } })
  const client = await createClient({ transport, ...options })
  t.teardown(() => client.close())
  return {
    clock: new FakeClock(),
    transport,
    client,
    lists: () => transport.calls.filter(call => call.kind === 'list'),
  }
}

for (const [maxConcurrentLists, most] of [
  [undefined, 8],
  [2, 2],
]) {
  t.test(`lists go ${most} at a time, and one that is under way goes on first`, async t => {
    const { clock, client, lists } = await scriptedClient(t, { maxConcurrentLists })
    for (const namespace of namespaces(20)) record(client.watch(pods, { clock, namespace }))
    await clock.advance()
    t.equal(lists().length, most)
    lists()[0].list([object('a', '1')], { resourceVersion: 'v', continue: 't' })
    await clock.advance()
    t.strictSame(
      lists()
        .slice(most)
        .map(call => call.query.continue),
      ['t'],
    )
    lists().at(-1).list([], { resourceVersion: 'v' })
    await clock.advance()
    t.equal(lists().length, most + 2)
  })
}

const stalls = {
  'between pages': [{}, (call, n) => call.list([object(`a${n}`, '1'), object(`b${n}`, '1')], { continue: `t${n}` })],
  'in a page that overflows its buffer': [
    { limits: { maxListBufferBytes: 100 } },
    call => {
      call.open().write('{"kind":"PodList","items":[')
      for (const name of 'abcde') call.write(`${JSON.stringify(object(name, '1'))},`)
    },
  ],
  'in a streaming list': [
    { streamingList: true },
    call => [...'abc'].reduce((stream, name) => stream.send('ADDED', object(name, '1')), call.open()),
  ],
}
for (const [where, [{ limits, streamingList }, answer]] of Object.entries(stalls)) {
  t.test(`a consumer that stalls ${where} keeps no other from listing`, async t => {
    const { clock, transport, client } = await scriptedClient(t, { maxConcurrentLists: 1, limits })
    void client.watch(pods, { clock, streamingList }).next()
    await clock.advance()
    record(client.watch(pods, { clock, namespace: 'other' }))
    const isOther = call => call.request.path.includes('other')
    for (let n = 0; n < transport.calls.length && !isOther(transport.calls[n]); n++) {
      answer(transport.calls[n], n)
      await clock.advance(1000)
    }
    t.equal(transport.calls.filter(isOther).length, 1)
  })
}

t.test('a watch that is closed gives up its turn, or its place in the queue', async t => {
  const { clock, client, lists } = await scriptedClient(t, { maxConcurrentLists: 1 })
  const watches = namespaces(3).map(namespace => client.watch(pods, { clock, namespace }))
  watches.forEach(record)
  await clock.advance()
  await Promise.all([watches[1].close(), watches[0].close()])
  await clock.advance()
  t.strictSame(
    lists().map(call => /team-\d/.exec(call.request.path)[0]),
    ['team-0', 'team-2'],
  )
})

t.test('a 429 holds back all lists, which then go fewer at a time', async t => {
  const { clock, client, lists } = await scriptedClient(t)
  record(client.watch(pods, { clock, namespace: namespaces(50) }))
  await clock.advance()
  for (const call of lists()) call.refuse(429, wait(3))
  await clock.advance(2999)
  t.equal(lists().length, 8)
  await clock.advance(2000)
  t.equal(lists().length, 8 + 4)
})

t.test('lists that hang hold back their own resource, and no other for long', async t => {
  const { clock, client, lists } = await scriptedClient(t, { maxConcurrentLists: 2 })
  const asked = () => lists().map(call => call.request.path.split('/').at(-1))
  record(client.watch({ version: 'v1', resource: 'secrets' }, { clock, namespace: namespaces(5) }))
  await clock.advance()
  record(client.watch(pods, { clock, namespace: namespaces(5) }))
  await clock.advance(2999)
  t.strictSame(asked(), ['secrets', 'secrets'])
  await clock.advance(30_000)
  t.strictSame(asked(), ['secrets', 'secrets', 'pods', 'pods'])
})

t.test('a resource whose cache is filling holds back no other', async t => {
  const { server, client } = await rig(t)
  const message = 'storage is (re)initializing'
  server.faults.fail({ kind: 'list', resource: 'secrets', status: 429, message, retryAfterSeconds: 30 })
  // Its clock stands still, so a pause that it caused would never end.
  const secrets = client.watch('secrets', { clock: new FakeClock(), onError() {} })
  record(secrets)
  await until(() => secrets.status.phase === 'backoff')
  t.strictSame(await record(client.watch('pods')).drain(1), ['SYNCED initial'])
})

t.test('a start that is told to wait for a minute goes on', async t => {
  const { clock, transport, watch } = scripted(t)
  const seen = record(watch)
  for (let second = 0; second < 60; second++) {
    await clock.advance(1200)
    transport.last('list').refuse(429, wait(1))
  }
  await clock.advance(1200)
  transport.last('list').list([], { resourceVersion: 'v' })
  await clock.advance(1000)
  t.strictSame(seen.fresh(), ['SYNCED initial'])
})

const lost = new Error('Reset.')
for (const [fault, inflict, token] of [
  ['a 429', call => call.refuse(429), 't'],
  ['a 503 with Retry-After', call => call.refuse(503, wait(1)), 't'],
  ['a loss before its headers', call => call.fail(lost), 't'],
  ['a loss before its first item', call => call.open().write('{"items":[{"meta').fail(lost), 't'],
  [
    'a loss after an item',
    call =>
      call
        .open()
        .write(`{"items":[${JSON.stringify(object('b', '1'))},`)
        .fail(lost),
  ],
]) {
  t.test(`after ${fault}, the list ${token ? 'asks for the same page' : 'starts again'}`, async t => {
    const { clock, transport, watch } = scripted(t)
    record(watch)
    await clock.advance()
    transport.last('list').list([object('a', '1')], { resourceVersion: 'v', continue: 't' })
    await clock.advance()
    inflict(transport.last('list'))
    await clock.advance(2000)
    t.strictSame([transport.count('list'), transport.last('list').query.continue], [3, token])
  })
}

t.test('all namespaces of a watch share one buffer', async t => {
  const { clock, client, lists } = await scriptedClient(t, { limits: { maxListBufferBytes: 50_000 } })
  const watch = client.watch(pods, { clock, namespace: namespaces(150) })
  const page = [object('a', '1'), { ...object('b', '1'), data: 'x'.repeat(10_000) }]
  const serve = async () => {
    for (let call; await clock.advance(), (call = lists().find(each => !each.isAnswered));) {
      call.list(page, { resourceVersion: 'v' }).isAnswered = true
    }
  }
  void watch.next()
  await serve()
  t.ok(lists().length <= 5 + 8, `only ${lists().length} have been asked for`)
  const seen = record(watch)
  await serve()
  await clock.advance(1000)
  t.strictSame([seen.events.length, seen.events.at(-1).type], [300, 'SYNCED'])
})

t.test('room in the buffer goes to the pages that are open, before another namespace begins', async t => {
  const { clock, client, lists } = await scriptedClient(t, { limits: { maxListBufferBytes: 200_000 } })
  const watch = client.watch(pods, { clock, namespace: namespaces(150) })
  const item = n => `${JSON.stringify({ ...object(`p${n}`, '1'), data: 'x'.repeat(10_000) })},`
  for (let taken = 0, answered = 0; taken < 60; taken++) {
    void watch.next()
    await clock.advance()
    for (; answered < lists().length; answered++) {
      const body = lists()[answered].open().write('{"kind":"PodList","items":[')
      for (let n = 0; n < 30; n++) body.write(item(n))
    }
    await clock.advance()
  }
  t.strictSame([watch.status.events, lists().length], [60, 8])
})

t.test('tiny items count for what they cost, not only for their bytes', async t => {
  const { clock, transport, watch } = scripted(t, { limits: { ...defaultLimits, maxListBufferBytes: 1_000_000 } })
  void watch.next()
  await clock.advance(60_000)
  const body = transport.last('list').open().write('{"kind":"PodList","items":[')
  for (let chunk = 0; chunk < 200; chunk++) {
    body.write(Array.from({ length: 100 }, (_, n) => `{"metadata":{"name":"${chunk}-${n}"}},`).join(''))
  }
  await clock.advance(2000)
  t.ok(watch.status.bytes > 50_000 && watch.status.bytes < 150_000, `${watch.status.bytes} bytes were read`)
})

t.test('the announcements of many namespaces are batched, and the last one is current', async t => {
  const { clock, transport, client } = await scriptedClient(t, { maxConcurrentLists: 500 })
  const watch = client.watch(pods, { clock, namespace: namespaces(500) })
  const announced = []
  watch.onStatus(({ phase, staleSince }) => announced.push([phase, staleSince === null]))
  record(watch)
  await clock.advance()
  for (const call of transport.calls) call.list([], { resourceVersion: 'v' })
  await clock.advance()
  for (const call of transport.calls.slice(500)) call.open()
  await clock.advance(100)
  t.strictSame(announced, [['watching', true]])
  await watch.close()
  t.strictSame([announced.at(-1)[0], clock.pendingTimers], ['stopped', 0])
})

for (const [known, order] of [
  ['first', ['uid-a', 'other']],
  ['second', ['other', 'uid-a']],
]) {
  t.test(`a list that holds a name twice, the known one ${known}, is an error and deletes nothing`, async t => {
    const { clock, transport, watch, errors, seen } = await synced(t)
    watch.relist()
    await clock.advance()
    transport.last('list').list(
      order.map(uid => object('a', 'a1', uid)),
      { resourceVersion: 'v2' },
    )
    await clock.advance()
    t.match(errors, [{ code: 'VIGIL_BAD_RESPONSE', message: /two objects named "default\/a"/ }])
    t.strictSame(seen.fresh(), [])
  })
}

for (const listKind of ['WidgetCollection', 'GadgetList']) {
  t.test(`an inferred delete has the kind of the objects, not of a ${listKind}`, async t => {
    const { clock, transport, watch } = scripted(t)
    const seen = record(watch)
    const widget = { ...object('a', '1'), apiVersion: 'example.com/v1', kind: 'Widget' }
    for (const items of [[widget], []]) {
      await clock.advance()
      const list = { apiVersion: 'example.com/v1', kind: listKind, metadata: { resourceVersion: 'v' }, items }
      transport.last('list').open().write(JSON.stringify(list)).end()
      await clock.advance(1000)
      watch.relist()
    }
    t.strictSame(seen.events.at(-2), { type: 'DELETED', object: widget, inferred: true })
  })
}

t.test('a list with no version, whose watch works, is followed with a list at each reconnect', async t => {
  const { clock, transport, client } = await scriptedClient(t)
  const watch = client.watch({ apiVersion: 'example.com/v1', kind: 'Project' }, { clock })
  const seen = record(watch)
  const answer = async items => {
    await clock.advance(10)
    transport.last('list').list(items, {})
    await clock.advance(10)
  }
  await clock.advance()
  const resources = [{ name: 'projects', kind: 'Project', verbs: ['list', 'watch'] }]
  transport.last('list').open().write(JSON.stringify({ resources })).end()
  await answer([object('a', '1'), object('b', '1')])
  t.equal(transport.last('watch').query.resourceVersion, undefined)
  transport.last('watch').open().send('ADDED', object('a', '1')).send('ADDED', object('c', '3'))
  await answer([object('a', '2')])
  t.strictSame(seen.fresh(), ['ADDED a', 'ADDED b', 'MODIFIED a', 'DELETED? b', 'SYNCED initial', 'ADDED c'])
  await clock.advance(1000)
  transport.last('watch').end()
  await clock.advance()
  transport.last('watch').open()
  await answer([object('a', '2')])
  t.strictSame([seen.fresh(), watch.checkpoint().scopes[0].resourceVersion], [['DELETED? c'], null])
})

t.test('a streaming list that stalls is tried again at the next list', async t => {
  const { clock, transport, watch } = scripted(t, { streamingList: true })
  const first = take(watch, 1)
  await clock.advance(10_100)
  transport.last('list').list([], { resourceVersion: 'v' })
  await clock.advance(1000)
  await first
  watch.relist()
  await clock.advance()
  t.equal(transport.calls.at(-1).query.sendInitialEvents, true)
})
