import t from 'tap'
import { object, synced } from '../support/scripted.js'

// As the built-in transport gives over HTTP/2.
const link = { staleBoundMs: 5000, silentMs: 0, request: () => new Promise(() => {}) }
const bookmark = resourceVersion => ['BOOKMARK', { metadata: { resourceVersion } }]
// The fake clock's lifetime of 450 s, less the lead.
const renewsAtMs = 330_000

/** A watch whose next stream has just been asked for. */
async function renewing(t, { isSilent } = {}) {
  const parts = await synced(t, { idleTimeoutMs: isSilent ? 90_000 : 600_000 }, undefined, link)
  const old = parts.transport.last('watch')
  const reasons = []
  parts.watch.onStatus(({ staleReason }) => staleReason && reasons.push(staleReason))
  await parts.clock.advance(isSilent ? 90_001 : renewsAtMs)
  t.equal(parts.transport.count('watch'), 2)
  return { ...parts, old, reasons }
}

t.test('a stream goes on while the next is queued, and what both send is delivered once', async t => {
  const { clock, transport, watch, seen, old, reasons } = await renewing(t)
  const next = transport.last('watch')
  old.send('ADDED', object('b', 'v2')).send('DELETED', object('b', 'v3'))
  await clock.advance(15_000)
  t.strictSame([seen.fresh(), old.aborted], [['ADDED b', 'DELETED b'], false])
  next.open(200, { link }).send('ADDED', object('b', 'v2'))
  next.send(...bookmark('v2'))
  await clock.advance()
  t.equal(watch.checkpoint().scopes[0].resourceVersion, 'v3', 'the place never moves back')
  next.send('DELETED', object('b', 'v3')).send('ADDED', object('c', 'v4'))
  await clock.advance(2000)
  t.strictSame([seen.fresh(), old.aborted, reasons, watch.status.reconnects.ended], [['ADDED c'], true, [], 1])
})

t.test('if the next sends other events, it is dropped for one from the latest version', async t => {
  const { clock, transport, seen, old } = await renewing(t)
  old.send('ADDED', object('b', 'v2'))
  await clock.advance()
  transport.last('watch').open(200, { link }).send('ADDED', object('c', 'v3'))
  await clock.advance(1000)
  t.strictSame([seen.fresh(), transport.last('watch').query.resourceVersion], [['ADDED b'], 'v2'])
})

for (const isSilent of [false, true]) {
  t.test(`a stream that is ${isSilent ? 'silent' : 'old'} is kept while the next gets 429`, async t => {
    const { clock, transport, errors, old, reasons } = await renewing(t, { isSilent })
    for (let n = 0; n < 10; n++) {
      transport.last('watch').refuse(429, { headers: { 'retry-after': '10' } })
      await clock.advance(11_000)
    }
    t.strictSame([transport.count('watch'), old.aborted], [12, false])
    transport.last('watch').open(200, { link })
    await clock.advance(6000)
    t.strictSame([old.aborted, errors, reasons, transport.count('probe')], [true, [], [], Number(isSilent)])
  })
}

t.test('any other refusal of the next is met at once', async t => {
  const { clock, transport, errors, old } = await renewing(t)
  transport.last('watch').refuse(403)
  await clock.advance()
  t.strictSame([old.aborted, errors.map(({ code }) => code)], [true, ['VIGIL_FORBIDDEN']])
})

t.test('silence that outlasts any queue is a gap', async t => {
  const { clock, old, reasons } = await renewing(t, { isSilent: true })
  await clock.advance(22_000)
  t.strictSame([old.aborted, reasons], [true, ['disconnected']])
})

t.test('a stream that ends first leaves its successor to go on', async t => {
  const { clock, transport, seen, old } = await renewing(t)
  old.end()
  await clock.advance()
  transport.last('watch').open(200, { link }).send('ADDED', object('b', 'v2'))
  await clock.advance()
  t.strictSame([seen.fresh(), transport.count('watch')], [['ADDED b'], 2])
})

for (const [how, act] of Object.entries({ close: watch => watch.close(), relist: watch => watch.relist() })) {
  t.test(`${how}() frees both streams`, async t => {
    const { clock, transport, watch, old } = await renewing(t)
    await act(watch)
    await clock.advance()
    t.strictSame([old.aborted, transport.last('watch').aborted], [true, true])
    await watch.close()
    await clock.advance()
    t.equal(clock.pendingTimers, 0)
  })
}
