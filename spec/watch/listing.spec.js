import t from 'tap'
import { defaultLimits } from '../../lib/api/limits.js'
import { record, take } from '../support/rig.js'
import { object, scripted, synced } from '../support/scripted.js'

const bare = name => ({ metadata: object(name, `${name}1`).metadata })
const json = value => JSON.stringify(value)

/** Relists a watch that knows pod `a`, answering each page with the next body. */
async function relistWith(t, bodies) {
  const parts = await synced(t)
  parts.watch.relist()
  for (const body of bodies) {
    await parts.clock.advance(1000)
    const call = parts.transport.last('list')
    if (typeof body === 'number') call.refuse(body)
    else call.open().write(body).end()
  }
  await parts.clock.advance(1000)
  return parts
}

const page = (names, token) =>
  json({
    kind: 'PodList',
    apiVersion: 'v1',
    metadata: { resourceVersion: 'v2', continue: token },
    items: names?.map(bare) ?? null,
  })
const rows = [
  ['an empty page with a token is not the end', [page([], 't'), page(['a', 'b'])], ['ADDED b', 'SYNCED relist']],
  ['items: null is empty', [page(null)], ['DELETED? a', 'SYNCED relist']],
  [
    'metadata may follow the items',
    [json({ items: [bare('b')], kind: 'PodList', metadata: { continue: 't', resourceVersion: 'v2' } }), page(['a'])],
    ['ADDED b', 'SYNCED relist'],
  ],
  [
    'an expired token restarts the list, and nothing repeats',
    [page(['b'], 't'), 410, page(['a', 'b'])],
    ['ADDED b', 'SYNCED relist'],
  ],
  [
    'what an abandoned list saw can still be deleted',
    [page(['a', 'b'], 't'), 410, page([])],
    ['ADDED b', 'DELETED? a', 'DELETED? b', 'SYNCED relist'],
  ],
  ['a cut list infers no delete', [page(['b']).slice(0, -1)], ['ADDED b']],
  ['nor does a failed second page', [page(['b'], 't'), 503], ['ADDED b']],
  ['nor a 200 that is no list', [json({ kind: 'Status', code: 200 })], []],
  [
    'nor a list with a nameless item',
    [json({ kind: 'PodList', metadata: { resourceVersion: 'v2' }, items: [{}] })],
    [],
  ],
]
for (const [claim, bodies, want] of rows) {
  t.test(claim, async t => t.strictSame((await relistWith(t, bodies)).seen.fresh(), want))
}

t.test('the watch starts from the version of the list, and the list asks for the latest', async t => {
  const { transport } = await relistWith(t, [page(['z', 'a'])])
  t.equal(transport.last('watch').query.resourceVersion, 'v2')
  t.notOk(transport.calls.some(call => call.kind === 'list' && 'resourceVersion' in call.query))
})

t.test('a server that ignores the limit is read to the end', async t => {
  const { clock, transport, watch, seen } = await synced(t, { pageSize: 1 })
  watch.relist()
  await clock.advance()
  transport
    .last('list')
    .open()
    .write(page(['a', 'b', 'c']))
    .end()
  await clock.advance(1000)
  t.strictSame([transport.last('list').query.limit, seen.fresh()], [1, ['ADDED b', 'ADDED c', 'SYNCED relist']])
})

t.test('a continue loop is refused', async t => {
  const { errors } = await relistWith(
    t,
    ['x', 'y', 'z', 'y'].map(token => page([], token)),
  )
  t.match(errors, [{ code: 'VIGIL_BAD_RESPONSE', message: /repeats a continue token/ }])
})

t.test('tokens that keep expiring give a coded error', async t => {
  const { errors } = await relistWith(
    t,
    Array(3)
      .fill([page(['a'], 't'), 410])
      .flat(),
  )
  t.strictSame(
    errors.map(error => error.code),
    ['VIGIL_LIST_TOO_SLOW'],
  )
})

t.test('items come out as their bytes arrive, typed even when the kind comes last', async t => {
  const { clock, transport, watch } = scripted(t)
  const seen = record(watch)
  await clock.advance()
  transport
    .last('list')
    .open()
    .write(`{"items":[${json(bare('a'))}],"kind":"PodList","metadata":{"resourceVersion":"1","continue":"t"}}`)
    .end()
  await clock.advance()
  transport
    .last('list')
    .open()
    .write(`{"items":[${json(bare('b'))},{"meta`)
  await clock.advance()
  t.match(seen.events, [{ initial: true, object: { apiVersion: 'v1', kind: 'Pod' } }, { object: { kind: 'Pod' } }])
})

async function stalledList(t, limits) {
  const parts = scripted(t, { limits })

  const { clock, transport, watch } = parts

  let served = 0
  const serve = async () => {
    for (await clock.advance(); served < transport.calls.length && served < 8; await clock.advance()) {
      transport.calls[served].list([object(`p${served}`, '1'), object(`q${served}`, '1')], {
        resourceVersion: 'v',
        continue: `t${served++}`,
      })
    }
    return served
  }
  const first = take(watch, 1)
  await serve()
  await first
  return { ...parts, serve }
}

t.test('a slow consumer pauses the list between pages, until its tokens are at risk', async t => {
  const { clock, serve } = await stalledList(t)
  await clock.advance(59_000)
  t.equal(await serve(), 3)
  await clock.advance(1000)
  t.equal(await serve(), 8)
})

t.test('the read-ahead and the number of pages have caps', async t => {
  const limits = { ...defaultLimits, maxListBufferBytes: 700, maxListPages: 7 }
  const { clock, serve, watch, errors } = await stalledList(t, limits)
  await clock.advance(60_000)
  t.equal(await serve(), 5)
  record(watch)
  await clock.advance(10)
  await serve()
  t.match(errors, [{ code: 'VIGIL_LIMIT', message: /maxListPages/ }])
})

t.test('a list with no version cannot be watched', async t => {
  const { clock, transport, watch } = scripted(t)
  const seen = record(watch)
  await clock.advance()
  transport.last('list').list([], {})
  await seen.finished
  t.match(seen.error, { code: 'VIGIL_NOT_WATCHABLE', fatal: true })
})

t.test('a streaming list whose end never comes falls back to pages', async t => {
  const { clock, transport, watch } = scripted(t, { streamingList: true })
  const seen = record(watch)
  await clock.advance()
  transport.last('watch').open().send('ADDED', object('gone', '1'))
  await clock.advance(10_100)
  transport.last('list').list([], { resourceVersion: 'v' })
  await clock.advance(1000)
  t.strictSame(seen.fresh(), ['ADDED gone', 'DELETED? gone', 'SYNCED initial'])
})

t.test('live events obey the order promise whatever the server sends', async t => {
  const { clock, transport, seen } = await synced(t)
  transport
    .last('watch')
    .send('ADDED', object('a', 'a1'))
    .send('ADDED', object('a', '99999999999999999999'))
    .send('MODIFIED', object('__proto__', '5'))
    .send('DELETED', object('never', '4'))
    .send('MODIFIED', object('a', '3', 'second'))
    .send('DELETED', object('a', '2', 'third'))
  await clock.advance()
  t.strictSame(seen.fresh(), ['MODIFIED a', 'ADDED __proto__', 'DELETED? a', 'ADDED a', 'DELETED? a'])
  t.strictSame(seen.events.at(-1).object, object('a', '3', 'second'))
})
