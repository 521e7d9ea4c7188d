import t from 'tap'
import { LinkMeter } from '../../lib/transport/http2/link-meter.js'
import { FakeClock } from '../support/fake-clock.js'
import { until } from '../support/until.js'
import { serveFrames } from './frame-server.js'
import { connect, failureOf, follow, watch } from './harness.js'

const streamWindowBytes = 512 * 1024
const answered = () => ({ receivedBytes: 0, headers: {} })

/** A stream behind a queue that holds one window. Rates are in bytes a millisecond, and may depend on the time. */
async function meterLink({ changes, link, roundTripMs, forMs = 30_000, blockedAt }) {
  const clock = new FakeClock()
  const meter = new LinkMeter({ clock, intervalMs: 2000, streamWindowBytes })
  const stream = answered()
  const reports = []
  let backlogBytes = 0
  meter.add(stream, since => reports.push({ at: clock.now(), since }))
  for (let now = 0; now < forMs; now += 100) {
    backlogBytes += 100 * changes(now)
    const arriving = Math.min(backlogBytes, 100 * link)
    backlogBytes -= arriving
    stream.receivedBytes += arriving
    if (now % 500 === 0 && !(now >= blockedAt && now < blockedAt + 10_000)) {
      const queuedMs = Math.min(backlogBytes, streamWindowBytes) / link
      if (meter.wantsMarker) clock.setTimer(meter.mark(2 * roundTripMs, false), roundTripMs + queuedMs)
      meter.tick(true)
    }
    await clock.advance(100)
  }
  return reports
}

t.test('250 KB/s over a 100 KB/s link shows once before it is 5 s behind, and ends when it has caught up', async t => {
  const changes = now => (now < 20_000 ? 250 : 1)
  const [behind, ...rest] = await meterLink({ changes, link: 100, roundTripMs: 40, forMs: 60_000 })
  t.strictSame([behind, rest.map(report => report.since)], [{ at: 5000, since: 0 }, [null]])
  t.ok(rest[0].at > 50_000, 'the last of 5 MB arrives after 50 s')
})

t.test('a quiet watch stays reported for as long as a busy one fills the link', async t => {
  const clock = new FakeClock()
  const meter = new LinkMeter({ clock, intervalMs: 2000, streamWindowBytes })
  const [quiet, busy, reports] = [answered(), answered(), []]
  meter.add(quiet, since => reports.push(since))
  meter.add(busy, () => {})
  async function ping(roundTripMs, bytes) {
    const answer = meter.mark(40, false)
    for (let ms = 0; ms < roundTripMs; ms += 20) {
      await clock.advance(20)
      meter.tick(true)
    }
    busy.receivedBytes += bytes
    answer()
  }
  await ping(5200, 520_000)
  await ping(2600, 260_000)
  t.strictSame(reports, [0])
  await ping(40, 0)
  t.strictSame(reports, [0, null])
})

t.test('no backlog is reported', async t => {
  const rows = [
    ['for a busy stream 300 ms away', { changes: () => 500, link: 10_000, roundTripMs: 300 }],
    ['for bursts', { changes: now => (now % 4000 === 2100 ? 5000 : 1), link: 1000, roundTripMs: 300 }],
    ['after a blocked event loop', { changes: () => 50, link: 1000, roundTripMs: 300, blockedAt: 5000 }],
  ]
  for (const [what, scene] of rows) {
    t.strictSame(
      (await meterLink(scene)).map(({ since }) => since),
      [null],
      what,
    )
  }
})

t.test(
  'a stream that ends while it is behind says so, and the next is clear only once it has been answered',
  async t => {
    const clock = new FakeClock()
    const meter = new LinkMeter({ clock, intervalMs: 2000, streamWindowBytes })
    const [first, next, reports] = [answered(), { receivedBytes: 0 }, []]
    meter.add(first, since => reports.push(since))
    const answer = meter.mark(40, false)
    await clock.advance(2000)
    first.receivedBytes += 200_000
    answer()
    meter.remove(first)
    meter.add(next, since => reports.push(since))
    meter.mark(40, false)()
    t.strictSame(reports, [0])
    next.headers = {}
    meter.mark(40, false)()
    t.strictSame(reports, [0, null])
  },
)

t.test("a busy session is sent markers, and tells a watch's observer of its backlog", async t => {
  const server = await serveFrames(t)
  const transport = connect(t, server)
  const reports = []
  const reading = follow(await transport.request({ ...watch, observer: { onBacklog: since => reports.push(since) } }))
  const [peer] = server.peers
  const pings = []
  peer.on('ping', payload => pings.push(payload)).answersPings = false
  for (let step = 1; step <= 10; step++) {
    peer.write(1, 'x'.repeat(20_000))
    await until(() => reading.text.length === step * 20_000)
    await transport.clock.advance(500)
  }
  t.strictSame(reports, [0])
  await until(() => pings.length === 2)
  for (const payload of pings) peer.answerPing(payload).answersPings = true
  await until(async () => reports.length === 2 || void (await transport.clock.advance(100)))
  t.strictSame(reports, [0, null])
})

t.test('a write of 900 KB', async t => {
  const body = new Uint8Array(900_000)

  /** The server has wide windows, and its answers to PING are held with the bytes that came before each. */
  async function upload(t, count) {
    const pings = []
    const onConnect = peer => peer.widenWindows(2 ** 24)
    const server = await serveFrames(t, { onConnect, onRequest: (peer, id) => id === 1 && peer.respond(id) })
    const transport = connect(t, server)
    const response = await transport.request(watch)
    const [peer] = server.peers
    peer.on('ping', payload => pings.push({ payload, afterBytes: peer.uploadedBytes })).answersPings = false
    const send = () =>
      failureOf(transport.request({ method: 'POST', path: '/', body: body.subarray(0, body.length / count) }))
    const failures = Array.from({ length: count }, send)
    await until(() => peer.uploadedBytes === body.length)
    return { transport, peer, pings, failures, link: response.link, reading: follow(response) }
  }

  for (const count of [1, 30]) {
    t.test(`in ${count} requests, over a 100 KB/s uplink, is no death`, async t => {
      const { transport, peer, pings, link, reading } = await upload(t, count)
      for (const { payload, afterBytes } of [...pings]) {
        await transport.clock.advance(Math.max(1, afterBytes / 100 - transport.clock.now()))
        peer.answerPing(payload)
        await until(() => link.silentMs === 0 || reading.outcome)
      }
      await transport.clock.advance(9000 - transport.clock.now())
      t.equal(reading.outcome, undefined)
    })
  }

  t.test('into a black hole is found within 5 s', async t => {
    const { transport, failures } = await upload(t, 1)
    await transport.clock.advance(5000)
    t.equal((await failures[0]).code, 'VIGIL_CONNECTION_DEAD')
  })
})
