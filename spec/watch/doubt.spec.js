import t from 'tap'
import { VigilError } from '../../lib/core.js'
import { MergedStatus } from '../../lib/watch/merged/merged-status.js'
import { FakeClock } from '../support/fake-clock.js'
import { take } from '../support/rig.js'
import { object, scripted, synced } from '../support/scripted.js'

const lost = () => new VigilError('VIGIL_CONNECTION_LOST', 'Reset.')
const future = { details: { causes: [{ reason: 'ResourceVersionTooLarge' }] } }
const bookmark = { metadata: { resourceVersion: 'v2' } }

/** A watch that has been accepted after an outage, with its first probe under way. */
async function probing(t, start = synced) {
  const parts = await start(t)
  parts.transport.last('watch').fail(lost())
  await parts.clock.advance(100)
  parts.transport.last('watch').open()
  await parts.clock.advance()
  return parts
}

/** A synced watch whose consumer asks for nothing more until the test does. */
async function unattended(t) {
  const parts = scripted(t)
  const first = take(parts.watch, 1)
  await parts.clock.advance()
  parts.transport.last('list').list([], { resourceVersion: 'v1' })
  await parts.clock.advance()
  const stream = parts.transport.last('watch').open()
  await first
  return { ...parts, stream }
}

for (const code of [401, 403, 404, 429, 500, 503]) {
  t.test(`a probe refused with ${code} is sent again, and then finds the restore`, async t => {
    const { clock, transport, watch } = await probing(t)
    transport.last('probe').refuse(code)
    await clock.advance(500)
    t.equal(transport.count('probe'), 2)
    transport.last('probe').refuse(504, future)
    await clock.advance(1000)
    t.equal(watch.status.relists.future, 1)
  })
}

for (const [code, match] of [
  [500, 'NotOlderThan'],
  [503, 'Exact'],
]) {
  t.test(`after a ${code} the probe asks for ${match}`, async t => {
    const { clock, transport } = await probing(t)
    transport.last('probe').refuse(code)
    await clock.advance(500)
    const query = { limit: 1, fieldSelector: 'metadata.name=a', resourceVersion: 'v1', resourceVersionMatch: match }
    t.strictSame(transport.last('probe').query, query)
  })
}

for (const code of [200, 400, 410, 422]) {
  t.test(`a probe answered ${code} is not sent again`, async t => {
    const { clock, transport } = await probing(t)
    transport.last('probe').refuse(code)
    await clock.advance(60_000)
    t.equal(transport.count('probe'), 1)
  })
}

t.test('a refused probe obeys Retry-After, and with no object to ask about, any frame makes it needless', async t => {
  const { clock, transport } = await probing(t, unattended)
  transport.last('probe').refuse(429, { headers: { 'retry-after': '10' } })
  await clock.advance(9999)
  t.equal(transport.count('probe'), 1)
  transport.last('watch').send('BOOKMARK', bookmark)
  await clock.advance(60_000)
  t.equal(transport.count('probe'), 1)
})

t.test('closing while a probe waits to be sent again leaves no timer', async t => {
  const { clock, transport, watch } = await probing(t)
  transport.last('probe').refuse(503)
  await clock.advance()
  await watch.close()
  await clock.advance()
  t.strictSame([clock.pendingTimers, transport.count('probe')], [0, 1])
})

for (const [claim, stallMs, probes] of [
  ['a clean end that lay unread for a minute may hide a restore', 60_000, 1],
  ['a clean end that is read promptly raises no doubt', 100, 0],
]) {
  t.test(claim, async t => {
    const { clock, transport, watch, stream } = await unattended(t)
    await clock.advance(30_000)
    stream.send('ADDED', object('a', 'v2')).send('ADDED', object('b', 'v3')).end()
    await clock.advance(stallMs)
    for (let n = 0; n < 2; n++) {
      await watch.next()
      await clock.advance()
    }
    transport.last('watch').open()
    await clock.advance()
    t.strictSame([transport.count('watch'), transport.count('probe')], [2, probes])
  })
}

t.test('GOAWAY raises no doubt, however long the watch was quiet and stayed', async t => {
  const link = { staleBoundMs: 5000, onDraining: listener => listener() }
  const { clock, transport } = await synced(t, {}, undefined, link)
  for (const waitMs of [1000, 1000, 30_000]) {
    await clock.advance(waitMs)
    transport.last('watch').open(200, { link })
  }
  await clock.advance(1000)
  t.strictSame([transport.count('watch'), transport.count('probe')], [4, 0])
})

t.test('a list that the consumer took a minute to finish may hide a restore', async t => {
  const { clock, transport, watch } = scripted(t)
  const first = take(watch, 1)
  await clock.advance()
  transport.last('list').list([object('a', 'a1'), object('b', 'b1')], { resourceVersion: 'v1' })
  await first
  await clock.advance(60_000)
  await watch.next()
  await clock.advance(10)
  transport.last('watch').open()
  await clock.advance()
  t.equal(transport.count('probe'), 1)
})

t.test('a slow consumer shows as stale when each event spans several chunks', async t => {
  const { clock, watch, stream } = await unattended(t)
  const startedAt = clock.wallTime()
  for (let n = 0; n < 50; n++) {
    const frame = `${JSON.stringify({ type: 'ADDED', object: object(`p${n}`, `p${n}`) })}\n`
    stream.write(frame.slice(0, 20)).write(frame.slice(20))
  }
  for (let n = 0; n < 20; n++) {
    await clock.advance(200)
    await watch.next()
  }
  await clock.advance()
  t.equal(watch.status.staleSince, startedAt)
})

for (const [claim, begin, longestDelayMs] of [
  ['a list that keeps being cut off backs off as from a refusal', call => call.open().write('{"items":['), 22_500],
  ['a list that never reaches the server is retried as a redial', call => call, 1125],
]) {
  t.test(claim, async t => {
    const { clock, transport, watch, transitions } = await synced(t)
    watch.relist()
    for (let n = 0; n < 8; n++) {
      await clock.advance(25_000)
      begin(transport.last('list')).fail(lost())
    }
    await clock.advance()
    t.equal(transitions.at(-1).delayMs, longestDelayMs)
  })
}

t.test('a passing staleness of one namespace, shown in news of another, has its end announced', async t => {
  const clock = new FakeClock()
  const machineAt = status => ({ status, onStatus: listener => ((status.tell = listener), () => {}) })
  const { status: current } = (await synced(t)).watch
  const members = new Map(['a', 'b'].map(name => [name, { machine: machineAt({ ...current }) }]))
  const [a, b] = [...members.values()].map(({ machine }) => machine.status)
  const merged = new MergedStatus(members, clock, { attempt: (_, call) => call() })
  const announced = []
  for (const { machine } of members.values()) merged.follow(machine)
  merged.subscribe(({ staleSince }) => announced.push(staleSince))
  a.staleSince = 5
  b.tell(b)
  a.staleSince = null
  await clock.advance(5000)
  t.strictSame([announced, clock.pendingTimers], [[5, null], 0])
})
