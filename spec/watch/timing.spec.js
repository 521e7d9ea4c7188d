import t from 'tap'
import { VigilError } from '../../lib/core.js'
import { record, take } from '../support/rig.js'
import { object, scripted, synced } from '../support/scripted.js'

const lost = () => new VigilError('VIGIL_CONNECTION_LOST', 'Reset.')
const future = { details: { causes: [{ reason: 'ResourceVersionTooLarge' }] } }

/** Synced on an empty list, with a consumer that takes nothing more until the test does. */
async function syncedByHand(t) {
  const { clock, transport, watch } = scripted(t)
  const first = take(watch, 1)
  await clock.advance()
  transport.last('list').list([], { resourceVersion: 'v1' })
  await clock.advance()
  const stream = transport.last('watch').open()
  await first
  return { clock, watch, stream }
}

function drainable() {
  const link = { staleBoundMs: 5000, onDraining: listener => (link.drain = listener) }
  return link
}

t.test('a silent stream is resumed by the idle timer, with no error and no relist', async t => {
  const { clock, transport, watch, errors } = await synced(t)
  await clock.advance(89_000)
  transport.last('watch').send('BOOKMARK', { metadata: { resourceVersion: 'v2' } })
  await clock.advance(89_000)
  t.equal(transport.count('watch'), 1, 'any byte restarts the timer')
  await clock.advance(1100)
  t.equal(transport.last('watch').query.resourceVersion, 'v2')
  t.equal(watch.status.staleSince, null, 'a routine reconnect is not staleness')
  await clock.advance(1000)
  t.equal(watch.status.staleSince, clock.wallTime() - 91_099, 'until it drags on: then since the silence began')
  await clock.advance(900_000)
  t.strictSame([errors, transport.count('list')], [[], 1])
})

t.test('a stalled consumer pauses the idle timer, shows in status, and converges', async t => {
  const { clock, watch, stream } = await syncedByHand(t)
  const announced = []
  watch.onStatus(status => announced.push(status.staleSince))
  const stalledAt = clock.wallTime()
  stream.send('ADDED', object('a', 'v2')).send('ADDED', object('b', 'v3'))
  await clock.advance(600_000)
  t.match(watch.status, { staleSince: stalledAt, objects: 1, reconnects: { idle: 0 } }, 'it reads no further')
  t.strictSame(await take(watch, 2), ['ADDED a', 'ADDED b'])
  await clock.advance(1000)
  t.strictSame(announced.slice(-2), [stalledAt, null])
})

t.test('a consumer that keeps falling behind stays stale from the start', async t => {
  const { clock, watch, stream } = await syncedByHand(t)
  const startedAt = clock.wallTime()
  for (let n = 0; n < 50; n++) stream.send('ADDED', object(`p${n}`, `p${n}`))
  for (let n = 0; n < 20; n++) {
    await clock.advance(200)
    await watch.next()
  }
  await clock.advance()
  t.equal(watch.status.staleSince, startedAt)
})

t.test('an old stall does not date a later backlog', async t => {
  const { clock, watch, stream } = await syncedByHand(t)
  stream.send('ADDED', object('a', 'v2'))
  await clock.advance(60_000)
  await watch.next()
  await clock.advance(30_000)
  stream.send('ADDED', object('b', 'v3'))
  await clock.advance()
  t.equal(watch.status.staleSince, null)
})

t.test('held headers delay SYNCED by a second at most, and are no failure', async t => {
  const { clock, transport, watch, errors } = scripted(t)
  const seen = record(watch)
  await clock.advance()
  transport.last('list').list([], { resourceVersion: 'v1' })
  await clock.advance(1000)
  t.strictSame(seen.fresh(), ['SYNCED initial'])
  await clock.advance(60_000)
  transport.last('watch').open().send('ADDED', object('a', 'v2'))
  await clock.advance()
  t.strictSame([seen.fresh(), errors, watch.status.staleSince], [['ADDED a'], [], null])
})

t.test('GOAWAY moves a watch twice in a minute; then it stays, under the weaker bound', async t => {
  const link = drainable()
  const { clock, transport, watch, errors } = await synced(t, {}, undefined, link)
  for (const count of [2, 3]) {
    link.drain()
    await clock.advance(2000)
    t.equal(transport.count('watch'), count)
    transport.last('watch').open(200, { link })
    await clock.advance()
  }
  t.equal(watch.status.staleBoundMs, 5000)
  link.drain()
  await clock.advance(25_000)
  t.strictSame([transport.count('watch'), watch.status.staleBoundMs], [3, 35_000])
  await clock.advance(5000)
  t.strictSame([transport.count('watch'), errors, transport.count('probe')], [4, [], 0])
})

t.test('Retry-After is obeyed, and a refused watch sends no probe', async t => {
  const { clock, transport } = await synced(t)
  transport.last('watch').fail(lost())
  await clock.advance(100)
  transport.last('watch').refuse(429, { headers: { 'retry-after': '7' } })
  await clock.advance(6999)
  t.strictSame([transport.count('watch'), transport.count('probe')], [2, 0])
  await clock.advance(1500)
  t.strictSame([transport.count('watch'), transport.last('watch').query.resourceVersion], [3, 'v1'])
})

for (const [answer, status, lists] of [
  [504, future, 2],
  [504, {}, 1],
  [410, {}, 1],
  [403, {}, 1],
  [200, {}, 1],
]) {
  t.test(`after an outage, a probe answered ${answer} ${JSON.stringify(status)} makes ${lists} list(s)`, async t => {
    const { clock, transport } = await synced(t, { labelSelector: 'a=b' })
    transport.last('watch').fail(lost())
    await clock.advance(100)
    transport.last('watch').open()
    await clock.advance(3000)
    t.strictSame(transport.last('probe').query, {
      limit: 1,
      labelSelector: 'a=b',
      fieldSelector: 'metadata.name=a',
      resourceVersion: 'v1',
      resourceVersionMatch: 'Exact',
    })
    transport.last('probe').refuse(answer, status)
    await clock.advance(1000)
    t.equal(transport.count('list'), lists)
  })
}

t.test('a probe that is never answered changes nothing', async t => {
  const { clock, transport, watch } = await synced(t)
  transport.last('watch').fail(lost())
  await clock.advance(100)
  transport.last('watch').open()
  await clock.advance(5100)
  const probe = transport.last('probe')
  t.equal(watch.status.staleSince, null)
  await clock.advance(15_000)
  t.strictSame([probe.aborted, watch.status.staleSince, transport.count('list')], [true, null, 1])
})

const badFrames = {
  'an unknown type': '{"type":"RENAMED","object":{}}\n',
  'a frame that is no object': '[1]\n',
  'an object with no name': '{"type":"ADDED","object":{"metadata":{"resourceVersion":"9"}}}\n',
  'an object with no version': '{"type":"ADDED","object":{"metadata":{"name":"x"}}}\n',
  'an in-stream 500': '{"type":"ERROR","object":{"code":500}}\n',
}
for (const [what, text] of Object.entries(badFrames)) {
  t.test(`${what} is reported, never skipped, and passed by a relist`, async t => {
    const { clock, transport, watch, errors, seen } = await synced(t)
    for (let round = 0; round < 3; round++) {
      t.strictSame([transport.count('list'), transport.last('watch').query.resourceVersion], [1, 'v1'])
      transport.last('watch').open().write(text).send('ADDED', object('later', 'v9'))
      await clock.advance(900)
    }
    t.strictSame([errors.length, seen.fresh(), transport.count('list'), watch.status.relists.stuck], [3, [], 2, 1])
  })
}

t.test('relistIntervalMs lists again, counted from the end of a list', async t => {
  const { clock, transport, seen, watch } = await synced(t, { relistIntervalMs: 10_000 })
  await clock.advance(40_000)
  transport.last('list').list([], { resourceVersion: 'v2' })
  await clock.advance(9999)
  t.strictSame([seen.fresh(), transport.count('list')], [['DELETED? a', 'SYNCED relist'], 2])
  await clock.advance(1)
  t.equal(watch.status.relists.interval, 2)
})

t.test('relist() during a list runs another after it', async t => {
  const { clock, transport, seen, watch } = await synced(t)
  watch.relist()
  await clock.advance()
  watch.relist()
  transport.last('list').list([object('a', 'a1')], { resourceVersion: 'v2' })
  await clock.advance()
  t.strictSame([seen.fresh(), transport.count('list')], [['SYNCED relist'], 3])
})

t.test('new credentials end the wait after a 401', async t => {
  const { clock, transport } = await synced(t)
  let notify
  transport.onCredentialsChange = listener => ((notify = listener), () => (notify = undefined))
  transport.last('watch').send('ERROR', { code: 401 })
  await clock.advance()
  notify()
  await clock.advance(100)
  t.strictSame([transport.count('watch'), notify], [2, undefined])
})

t.test('with no onError, a failure that lasts 30 s warns once per episode', async t => {
  const { clock, transport } = await synced(t, { onError: undefined })
  const failFor = async seconds => {
    for (let n = 0; n < seconds; n++) {
      transport.last('watch').fail(lost())
      await clock.advance(1000)
    }
  }
  await failFor(29)
  t.equal(transport.warnings.length, 0)
  await failFor(70)
  t.match(transport.warnings, { length: 1, 0: { code: 'VIGIL_CONNECTION_LOST' } })
  await clock.advance(2000)
  transport
    .last('watch')
    .open()
    .send('BOOKMARK', { metadata: { resourceVersion: 'v2' } })
  await clock.advance(60_000)
  t.equal(transport.warnings.length, 1)
  await failFor(31)
  t.equal(transport.warnings.length, 2)
})

t.test('status is frozen, JSON-safe, and dates a dead connection back', async t => {
  const { clock, transport, watch } = await synced(t, {}, undefined, { staleBoundMs: 5000 })
  await clock.advance(20_000)
  transport.last('watch').fail(new VigilError('VIGIL_CONNECTION_DEAD', 'No PING.'))
  await clock.advance()
  const { status } = watch
  t.match(status, { staleSince: clock.wallTime() - 5000, silentMs: 20_000, events: 1, reconnects: { dead: 1 } })
  t.equal(status.lastError.code, 'VIGIL_CONNECTION_DEAD')
  t.strictSame(JSON.parse(JSON.stringify(status)), status)
  // Object.isFrozen is also true of undefined.
  for (const part of [status, status.lastError, status.reconnects, status.relists]) t.ok(part && Object.isFrozen(part))
})
