import t from 'tap'
import { consistentRead } from '../../lib/api/consistent-read.js'
import { VigilError, WatchMachine } from '../../lib/core.js'
import { createClient } from '../../lib/index.js'
import { FakeClock } from '../support/fake-clock.js'
import { record, take } from '../support/rig.js'
import { object, scripted, ScriptedTransport } from '../support/scripted.js'

const stale = new VigilError('VIGIL_STALE', 'Not current.')
const bookmark = resourceVersion => ['BOOKMARK', { metadata: { resourceVersion } }]

/** Synced at `version`, over a transport that says it checks its connections. The test gives the verdicts. */
async function checked(t, { version = '10', checks = true, Machine = WatchMachine, ...options } = {}) {
  const clock = new FakeClock()
  const transport = Object.assign(new ScriptedTransport(), checks && { checkClock: clock })
  const [errors, announced] = [[], []]
  const watch = new Machine(transport, '/api/v1/pods', { clock, onError: error => errors.push(error), ...options })
  t.teardown(() => watch.close())
  const seen = record(watch)
  await clock.advance()
  transport.last('list').list([], { resourceVersion: version })
  await clock.advance()
  transport.last('watch').open()
  await clock.advance()
  watch.onStatus(({ staleSince }) => staleSince !== (announced.at(-1) ?? null) && announced.push(staleSince))
  const observer = () => transport.last('watch').request.observer
  const sample = resourceVersion => observer().onSample({ sentAt: clock.now(), resourceVersion })
  return { clock, transport, watch, errors, announced, seen, observer, sample, startedAt: clock.wallTime() }
}

/**
 * Plays a server that ends each watch on time, and answers each probe and read while `store` gives a version.
 * `onShortWatch` may send it frames.
 */
async function serve({ clock, transport }, forMs, store, onShortWatch = () => {}) {
  for (let at = 0; at < forMs; at += 100) {
    for (const call of transport.calls) {
      if (call.query.watch && !call.endsAt) {
        call.open().endsAt = clock.now() + call.query.timeoutSeconds * 1000
        if (call.kind === 'short watch') onShortWatch(call)
      } else if (call.query.watch && call.endsAt <= clock.now()) call.end().endsAt = Infinity
      else if (!call.query.watch && !call.isAnswered && store()) {
        call.list([], { resourceVersion: store() }).isAnswered = true
      }
    }
    await clock.advance(100)
  }
}

t.test('bookmarks that reach the versions of the reads keep one stream fresh', async t => {
  const { clock, transport, watch, announced, sample } = await checked(t)
  for (let step = 11; step < 70; step++) {
    await clock.advance(10_000)
    sample(String(step))
    if (step % 6 === 0) transport.last('watch').send(...bookmark(String(step)))
  }
  t.strictSame([announced, transport.calls.length, watch.status.lagBoundMs], [[], 2, 120_000])
})

for (const [fate, meet] of Object.entries({
  'is refused with 429': call => call.refuse(429),
  'is never answered': () => {},
  'is cut short': call => call.open().end(),
  'meets a 410': call => call.refuse(410),
})) {
  t.test(`bookmarks alone prove nothing: if the short watch ${fate}, the stream stays, unproven`, async t => {
    const { clock, transport, watch, announced, errors, sample, startedAt } = await checked(t)
    for (let second = 1; second <= 200; second++) {
      await clock.advance(1000)
      if (second % 10 === 0) sample('99')
      if (second % 60 === 0) transport.last('watch').send(...bookmark('11'))
      for (const call of transport.calls) if (call.kind === 'short watch') call.isMet ??= (meet(call), true)
    }
    t.strictSame([announced, watch.status.staleReason, errors], [[startedAt], 'unproven', []])
    t.strictSame([transport.count('watch'), transport.last('watch').aborted], [1, false])
    t.ok(transport.count('short watch') > 1 && transport.count('short watch') < 8, 'it is tried again, with backoff')
  })
}

for (const version of ['10', 'opaque']) {
  t.test(`a quiet watch at version "${version}" is proven by short watches that find nothing`, async t => {
    const parts = await checked(t, { version, labelSelector: 'a=b' })
    const stored = version === '10' ? '99' : 'other'
    for (let step = 0; step < 40; step++) {
      await serve(parts, 10_000, () => version)
      parts.sample(stored)
      parts.transport.last('watch').send(...bookmark(version))
    }
    t.strictSame([parts.announced, parts.errors, parts.transport.count('watch')], [[], [], 1])
    t.equal(parts.transport.count('short watch'), 4)
    t.match(parts.transport.last('short watch').query, { labelSelector: 'a=b', timeoutSeconds: 1, kubevigil: 'check' })
  })
}

t.test('events that a short watch finds are proof once the stream has delivered them too', async t => {
  const parts = await checked(t, { version: 'v', maxLagMs: 5000, checks: false })
  const stream = parts.transport.last('watch')
  let count = 0
  const both = call => [call, stream].forEach(each => each.send('ADDED', object(`p${count}`, `v${count}`)), count++)
  await serve(parts, 20_000, () => 'w', both)
  t.strictSame([parts.announced, parts.transport.count('watch'), parts.watch.status.events], [[], 1, count])
})

t.test('a short watch never starts from a read that the stream has passed', async t => {
  const parts = await checked(t, { version: 'first' })
  await serve(parts, 60_000, () => 'first')
  parts.sample('first')
  await serve(parts, 25_000, () => 'first')
  parts.transport.last('watch').send('ADDED', object('a', 'second'))
  await serve(parts, 65_000, () => 'second')
  parts.sample('second')
  await serve(parts, 10_000, () => 'second')
  const shortWatches = parts.transport.calls.filter(({ kind }) => kind === 'short watch')
  t.strictSame(
    shortWatches.map(({ query }) => query.resourceVersion),
    ['second', 'second'],
  )
})

t.test("a read that is forbidden is reported once, and other watches' reads do not hide that", async t => {
  const { clock, watch, errors, observer, sample } = await checked(t)
  for (let n = 0; n < 2; n++) {
    observer().onVerdict('off', new VigilError('VIGIL_FORBIDDEN', 'No.'))
    await clock.advance(1000)
    observer().onVerdict('passing')
    sample('10')
  }
  t.strictSame([errors.map(({ code }) => code), watch.status.checks.connection], [['VIGIL_FORBIDDEN'], 'off'])
})

t.test('a failing check is reported once and marks the view, and the stream is kept', async t => {
  const { clock, transport, watch, errors, announced, observer, sample } = await checked(t)
  await clock.advance(10_000)
  sample('10')
  const provenAt = clock.wallTime()
  await clock.advance(10_000)
  observer().onVerdict('failing', stale)
  for (let step = 0; step < 4; step++) {
    await clock.advance(60_000)
    transport.last('watch').send(...bookmark('10'))
  }
  t.match(watch.status, { checks: { connection: 'failing' }, lastError: { code: 'VIGIL_STALE' } })
  t.strictSame([announced, errors.length, transport.count('watch')], [[provenAt], 1, 1])
  observer().onVerdict('passing')
  sample('10')
  t.strictSame(announced, [provenAt, null])
})

t.test('a refused check gives no bound and no alarm', async t => {
  const { clock, transport, watch, announced, observer } = await checked(t)
  observer().onVerdict('off')
  for (let step = 0; step < 4; step++) {
    await clock.advance(60_000)
    transport.last('watch').send(...bookmark('10'))
  }
  t.match(watch.status, { lagBoundMs: null, checks: { connection: 'off' } })
  t.strictSame([announced, transport.count('watch')], [[], 1])
})

t.test('a backlog on the link marks the view from its start, until some stream has caught up', async t => {
  const { clock, transport, watch, announced, observer, startedAt } = await checked(t)
  await clock.advance(6000)
  observer().onBacklog(1000)
  transport.last('watch').end()
  await clock.advance()
  transport.last('watch').open(200, { link: { staleBoundMs: 5000, silentMs: 0 } })
  await clock.advance(4000)
  t.equal(watch.status.staleReason, 'link')
  observer().onBacklog(null)
  t.strictSame(announced, [startedAt + 1000, null])
})

t.test('a reconnect waits 5 s for its probe, which may be in a queue, and still heeds it later', async t => {
  const { clock, transport, watch } = await checked(t)
  transport.last('watch').fail(new Error('Reset.'))
  await clock.advance(200)
  transport.last('watch').open()
  await clock.advance(4900)
  t.equal(watch.status.staleReason, 'disconnected')
  await clock.advance(10_000)
  t.equal(watch.status.staleReason, null)
  transport.last('probe').refuse(504, { details: { causes: [{ reason: 'ResourceVersionTooLarge' }] } })
  await clock.advance()
  transport.last('list').list([], { resourceVersion: '9' })
  await clock.advance(1000)
  t.equal(watch.status.relists.future, 1)
})

for (const [claim, storeVersion, relists] of [
  ['a cache that lags is no restore', '12', 0],
  ['a store that has gone back is one', '9', 1],
]) {
  t.test(claim, async t => {
    const { clock, transport, watch } = await checked(t)
    transport.last('watch').fail(new Error('Reset.'))
    await clock.advance(200)
    transport.last('watch').open()
    await clock.advance()
    transport.last('probe').refuse(504, { details: { causes: [{ reason: 'ResourceVersionTooLarge' }] } })
    await clock.advance()
    t.equal(transport.last('list').request.path, '/api/v1/namespaces/default/pods')
    transport.last('list').list([], { resourceVersion: storeVersion })
    await clock.advance(1000)
    t.equal(watch.status.relists.future, relists)
  })
}

for (const maxLagMs of [5000, 10_000, 60_000]) {
  t.test(`maxLagMs: ${maxLagMs} holds on a transport that checks nothing`, async t => {
    const parts = await checked(t, { maxLagMs, checks: false, version: 'v', idleTimeoutMs: 600_000 })
    const { clock, watch, announced, errors, transport } = parts
    await serve(parts, 3 * maxLagMs, () => 'v')
    t.strictSame([announced, watch.status.lagBoundMs], [[], maxLagMs])
    const cutAt = clock.wallTime()
    await serve(parts, maxLagMs + 100, () => undefined)
    t.ok(announced.length === 1 && announced[0] <= cutAt, 'a replica that serves watches but cannot read is stale')
    await serve(parts, maxLagMs, () => undefined)
    t.strictSame(
      errors.map(error => error.code),
      ['VIGIL_STALE'],
    )
    await serve(parts, maxLagMs, () => 'v')
    t.strictSame([announced.slice(1), transport.calls.filter(call => call.query.limit === 500).length], [[null], 1])
  })
}

t.test('a read of namespaces is not tried inside a namespace first', async t => {
  const transport = new ScriptedTransport()
  const wait = { clock: new FakeClock(), signal: new AbortController().signal, timeoutMs: 1000 }
  const read = consistentRead(transport, { path: '/api/v1/namespaces' }, wait)
  transport.last('list').list([], { resourceVersion: '7' })
  t.strictSame([await read, transport.last('list').request.path], ['7', '/api/v1/namespaces'])
})

t.test('the wait after a batch that a source drops is not taken for work', async t => {
  class Filtered extends WatchMachine {
    createSource(standard) {
      const withoutBookmarks = async function* (batches) {
        for await (const frames of batches) if (frames[0].type !== 'BOOKMARK') yield frames
      }
      return { ...standard, watch: async request => withoutBookmarks(await standard.watch(request)) }
    }
  }
  const { clock, transport, watch } = await checked(t, { checks: false, Machine: Filtered })
  const stream = transport.last('watch')
  stream.send(...bookmark('11'))
  await clock.advance(3000)
  stream.send('ADDED', object('a', '12'))
  await clock.advance(100)
  stream.send(...bookmark('13'))
  await clock.advance(3000)
  t.equal(watch.status.staleSince, null)
})

for (const maxLagMs of [5000, 10_000, 30_000]) {
  t.test(
    `with maxLagMs ${maxLagMs}, a stream that has missed an event is replaced within 0.4 of it and 2 s`,
    async t => {
      const parts = await checked(t, { maxLagMs, checks: false })
      const missed = call => call.send('ADDED', object('a', '11'))
      await serve(parts, 0.4 * maxLagMs + 2300, () => '11', missed)
      const { transport, watch } = parts
      t.strictSame([watch.status.reconnects.idle, transport.last('watch').query.resourceVersion], [1, '10'])
    },
  )
}

t.test('streams that come and go while the view is stale are not announced', async t => {
  const parts = await checked(t, { maxLagMs: 5000, checks: false })
  await serve(parts, 10_000, () => undefined)
  const told = []
  parts.watch.onStatus(({ staleReason }) => told.push(staleReason))
  parts.transport.last('watch').end()
  await serve(parts, 10_000, () => undefined)
  t.strictSame([told, parts.watch.status.reconnects.ended], [[], 1])
  await serve(parts, 10_000, () => 'v')
  t.equal(told.at(-1), null)
})

t.test('a new reason for one staleness is announced', async t => {
  const parts = await checked(t, { maxLagMs: 5000 })
  const told = []
  parts.watch.onStatus(({ staleReason }) => told.push(staleReason))
  await parts.clock.advance(6000)
  parts.observer().onVerdict('failing', stale)
  parts.transport.last('watch').end()
  await parts.clock.advance(2000)
  t.strictSame(told, ['unproven', 'server', 'disconnected'])
})

t.test('a routine reconnect may take a second longer than the last one did', async t => {
  const { clock, transport, watch } = await checked(t, { checks: false })
  async function reconnect(takesMs) {
    await clock.advance(30_000)
    transport.last('watch').end()
    await clock.advance(takesMs)
    const isStale = watch.status.staleSince !== null
    transport.last('watch').open()
    return isStale
  }
  t.strictSame([await reconnect(900), await reconnect(1200), await reconnect(2300)], [false, false, true])
})

/** Twenty changes a second for ten seconds, then none. `handle` is given a way to spend time on each. */
async function busy(t, handle) {
  const { clock, transport, watch } = scripted(t)
  const first = take(watch, 1)
  await clock.advance()
  transport.last('list').list([], { resourceVersion: 'v' })
  await clock.advance()
  const stream = transport.last('watch').open()
  await first
  const [announced, inLoop] = [[], []]
  await clock.advance()
  watch.onStatus(status => announced.push(status.staleSince !== null))
  for (let n = 0; n < 200; n++) clock.setTimer(() => stream.send('ADDED', object(`p${n}`, `v${n}`)), 50 * n)
  void (async () => {
    for (let n = 0; n < 200; n++) {
      await watch.next()
      inLoop.push({ lagMs: clock.now() - 50 * n, isStale: watch.status.staleSince !== null })
      await handle(clock)
    }
    void watch.next()
  })()
  await clock.advance(40_000)
  return { announced, inLoop }
}

/** The same over five namespaces in turn, with a handler that blocks. */
async function busyNamespaces(t, blockMs) {
  const [clock, transport] = [new FakeClock(), new ScriptedTransport()]
  const client = await createClient({ transport })
  t.teardown(() => client.close())
  const namespace = ['a', 'b', 'c', 'd', 'e']
  const watch = client.watch('/api/v1/pods', { clock, namespace })
  const first = take(watch, 1)
  for (let n = 0; n < namespace.length; n++) {
    await clock.advance()
    transport.calls
      .find(call => call.kind === 'list' && !call.isAnswered)
      .list([], { resourceVersion: 'v' }).isAnswered = true
  }
  await clock.advance()
  const streams = transport.calls.filter(call => call.kind === 'watch').map(call => call.open())
  await first
  await clock.advance()
  const [announced, inLoop, startedAt] = [[], [], clock.now()]
  watch.onStatus(
    ({ staleSince }) => (staleSince !== null) !== (announced.at(-1) ?? false) && announced.push(staleSince !== null),
  )
  for (let n = 0; n < 200; n++) clock.setTimer(() => streams[n % 5].send('ADDED', object(`${n}`, `v${n}`)), 50 * n)
  void (async () => {
    for (let n = 0; n < 200; n++) {
      const { value } = await watch.next()
      const lagMs = clock.now() - startedAt - 50 * value.object.metadata.name
      inLoop.push({ lagMs, staleMs: clock.wallTime() - (watch.status.staleSince ?? clock.wallTime()) })
      clock.block(blockMs)
    }
    void watch.next()
  })()
  await clock.advance(40_000)
  return { announced, inLoop }
}

t.test('a consumer that blocks and falls behind several namespaces is stale, from before what it lacks', async t => {
  const { announced, inLoop } = await busyNamespaces(t, 125)
  t.ok(inLoop.length === 200 && inLoop.at(-1).lagMs > 12_000)
  t.strictSame(
    inLoop.filter(({ lagMs, staleMs }) => lagMs > 1000 && staleMs < lagMs),
    [],
  )
  t.strictSame(announced, [true, false])
})

t.test('one that blocks and keeps up with several namespaces is never stale', async t => {
  const { announced, inLoop } = await busyNamespaces(t, 40)
  t.strictSame([announced, inLoop.length, inLoop.some(each => each.staleMs > 0)], [[], 200, false])
})

const waitFor = ms => clock => new Promise(resolve => clock.setTimer(resolve, ms))
for (const [how, handle] of Object.entries({ awaits: waitFor(125), blocks: clock => clock.block(125) })) {
  t.test(`a consumer that ${how} and falls behind is stale inside its loop, and is told once`, async t => {
    const { announced, inLoop } = await busy(t, handle)
    t.ok(inLoop.length === 200 && inLoop.at(-1).lagMs > 12_000)
    t.strictSame(
      inLoop.filter(({ lagMs, isStale }) => lagMs > 1000 && !isStale),
      [],
    )
    t.strictSame(announced, [true, false])
  })
}

for (const [how, handle] of Object.entries({ awaits: waitFor(40), blocks: clock => clock.block(40) })) {
  t.test(`one that ${how} and keeps up is never stale`, async t => {
    const { announced, inLoop } = await busy(t, handle)
    t.strictSame([announced, inLoop.length, inLoop.some(each => each.isStale)], [[], 200, false])
  })
}
