import t from 'tap'
import { WatchMachine } from '../../lib/core.js'
import { contentHash } from '../../lib/watch/events/content-hash.js'
import { record } from '../support/rig.js'
import { object, scripted } from '../support/scripted.js'

const metric = (name, cpu, stamp = 't') => ({ metadata: { name, creationTimestamp: stamp }, usage: { cpu, memory: 1 } })

async function polling(t, first, options) {
  const parts = scripted(t, { pollIntervalMs: 10_000, ...options })
  const { clock, transport, watch } = parts
  const seen = record(watch)
  const answer = async (items, metadata = {}) => {
    transport.last('list').list(items, metadata)
    await clock.advance()
    return seen.fresh()
  }
  await clock.advance()
  return { ...parts, seen, answer, first: await answer(first) }
}

t.test('each poll gives the net changes, with no watch, transition or staleness', async t => {
  const { clock, transport, watch, answer, first, transitions } = await polling(t, [object('a', '1'), object('b', '1')])
  t.strictSame(first, ['ADDED a', 'ADDED b', 'SYNCED initial'])
  await clock.advance(9999)
  t.equal(transport.count('list'), 1)
  await clock.advance(3000)
  t.match(watch.status, { phase: 'watching', staleSince: null, lagBoundMs: 35_000 })
  t.strictSame(await answer([object('a', '2'), object('c', '1')], { resourceVersion: '5' }), [
    'MODIFIED a',
    'ADDED c',
    'DELETED? b',
  ])
  await clock.advance(10_000)
  t.strictSame(await answer([object('a', '2'), object('c', '1')]), [])
  t.strictSame([transport.calls.map(call => call.kind), transitions.length], [['list', 'list', 'list'], 1])
})

t.test('objects with no version are compared by content, across a checkpoint too', async t => {
  const { clock, watch, answer, seen } = await polling(t, [metric('a', 1), metric('b', 1), metric('c', 1)])
  await clock.advance(10_000)
  const reordered = { usage: { memory: 1, cpu: 1 }, metadata: { name: 'a', creationTimestamp: 'later' } }
  t.strictSame(await answer([reordered, metric('b', 2)]), ['MODIFIED b', 'DELETED? c'])
  t.equal(seen.events.at(-1).object.metadata.resourceVersion, '')
  const resumeFrom = JSON.parse(JSON.stringify(watch.checkpoint()))
  t.strictSame((await polling(t, [metric('a', 3), metric('b', 2)], { resumeFrom })).first, [
    'MODIFIED a',
    'SYNCED relist',
  ])
})

t.test('listeners hear that a consumer is holding up a poll', async t => {
  const { clock, transport, watch } = scripted(t, { pollIntervalMs: 10_000 })
  const synced = watch.next()
  await clock.advance()
  transport.last('list').list([])
  await synced
  const heard = []
  watch.onStatus(status => heard.push(status.staleSince !== null))
  await clock.advance(10_000)
  heard.length = 0
  transport.last('list').list([metric('a', 1)])
  await clock.advance(2000)
  t.strictSame(heard, [true])
})

t.test('a failed poll backs off and is stale until one succeeds', async t => {
  const { clock, transport, watch, answer, errors } = await polling(t, [metric('a', 1)])
  await clock.advance(10_000)
  transport.last('list').refuse(503)
  await clock.advance(1000)
  t.strictSame([transport.count('list'), errors.length, watch.status.staleSince === null], [3, 1, false])
  t.strictSame([await answer([]), watch.status.staleSince], [['DELETED? a'], null])
})

t.test('a poll that hangs is stale at the bound, dated from the last one', async t => {
  const { clock, watch } = await polling(t, [], { maxLagMs: 15_000 })
  const listedAt = clock.wallTime()
  const announced = []
  watch.onStatus(status => announced.push(status.staleSince))
  await clock.advance(14_999)
  t.equal(watch.status.staleSince, null)
  await clock.advance(10)
  t.strictSame(announced, [listedAt])
})

t.test('relist() ends the wait between polls', async t => {
  const { clock, watch, answer } = await polling(t, [])
  watch.relist()
  await clock.advance()
  t.strictSame(await answer([metric('a', 1)]), ['ADDED a', 'SYNCED relist'])
})

t.test('options that contradict one another are refused', async t => {
  for (const [options, message] of [
    [{ pollIntervalMs: 1000, streamingList: true }, /sends no watch/],
    [{ pollIntervalMs: 5000, maxLagMs: 5000 }, /more than "pollIntervalMs"/],
    [{ maxLagMs: 4999 }, /from 5000/],
    [{ ackWindow: 5 }, /needs ack/],
  ]) {
    t.throws(() => new WatchMachine({}, 'pods', options), { code: 'VIGIL_INVALID_OPTION', message })
  }
})

t.test('the content hash tells apart what only looks alike, at any depth', async t => {
  const values = [
    1,
    '1',
    null,
    'null',
    [],
    {},
    [[]],
    [1, 2],
    [2, 1],
    { 0: 1, 1: 2 },
    { a: 'b' },
    { b: 'a' },
    { ab: '' },
  ]
  const deep = leaf => JSON.parse(`${'['.repeat(10_000)}${leaf}${']'.repeat(10_000)}`)
  const hashes = [...values, deep(1), deep(2), new Date(0), new Date(1000)].map(spec => contentHash({ spec }))
  t.equal(new Set(hashes).size, hashes.length)
})
