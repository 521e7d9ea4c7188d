import t from 'tap'
import { systemClock } from '../../lib/api/clock.js'
import { controller, controllerReference, electLeader } from '../../lib/controller/index.js'
import { FakeClock } from '../support/fake-clock.js'
import { pod } from '../support/rig.js'
import { until } from '../support/until.js'
import { aborted, childOf, gate, interceptedClient, isIdle, start, widgetRig } from './support.js'

async function oneChild(widget, context) {
  if (context.owned('pods').length === 0) await context.resource('pods').create(childOf(widget))
}

t.test('each object has one reconcile at a time, and all together no more than the concurrency', async t => {
  const { server, client, addWidget } = await widgetRig(t)
  for (const name of 'abc') addWidget(name)
  const [calls, release] = [[], gate()]
  const running = start(t, client, {
    concurrency: 2,
    reconcile: ({ metadata, spec }) => (calls.push(`${metadata.name}${spec?.size ?? ''}`), release),
  })
  await until(() => calls.length === 2)
  for (const size of [1, 2]) server.update('widgets', { metadata: { name: 'a' }, spec: { size } })
  addWidget('d')
  await until(() => running.status.queued === 2)
  t.strictSame(
    running.status.active.map(({ key }) => key),
    ['default/a', 'default/b'],
  )
  release.open()
  await until(() => isIdle(running))
  t.strictSame(calls, ['a', 'b', 'd', 'a2', 'c'])
})

t.test('a failure backs off, requeueAfterMs waits, and a deleted object is left alone', async t => {
  const { server, client, addWidget } = await widgetRig(t)
  addWidget('a')
  const clock = new FakeClock()
  const times = []
  const running = start(t, client, {
    clock,
    reconcile(widget) {
      widget.metadata.name = 'a copy may be changed'
      if (times.push(clock.now()) < 3) throw new Error('not yet')
      return { requeueAfterMs: 700 }
    },
  })
  for (const [index, delayMs] of [5, 10, 700].entries()) {
    await until(() => times.length === index + 1 && isIdle(running))
    await clock.advance(delayMs)
  }
  await until(() => times.length === 4)
  t.strictSame(times, [0, 5, 15, 715])
  t.strictSame(
    running.errors.map(({ message }) => message),
    Array(2).fill('Your reconcile of default/a failed: not yet'),
  )
  server.delete('widgets', 'a')
  addWidget('b')
  await until(() => times.length === 5)
  await clock.advance(700)
  await until(() => times.length === 6 && isIdle(running))
  t.match(running.status, { reconciles: 6, failures: 2 })
  await running.close()
  t.equal(clock.pendingTimers, 0)
})

t.test('owns follows controller references, and watches follows a mapping, from the old state and the new', async t => {
  const { server, client, addWidget } = await widgetRig(t)
  const [a, b] = [addWidget('a'), addWidget('b')]
  let calls = []
  const running = start(t, client, {
    namespace: 'default',
    owns: ['pods'],
    watches: [{ resource: 'configmaps', map: ({ data }) => data.for && { name: data.for } }],
    reconcile: ({ metadata }, context) =>
      calls.push(`${metadata.name} ${context.owned('pods').length} ${context.cache('configmaps').list().length}`),
  })
  const after = async (change, count) => {
    calls = []
    change()
    await until(() => calls.length >= count && isIdle(running))
    return calls
  }
  await after(() => {}, 2)
  const strangers = [{ kind: 'Other' }, { apiVersion: 'other.com/v1' }, { controller: false }]
  strangers.forEach((change, index) =>
    server.create(
      'pods',
      childOf(b, { name: `s${index}`, ownerReferences: [{ ...controllerReference(b), uid: 'x', ...change }] }),
    ),
  )
  t.strictSame(await after(() => server.create('pods', childOf(a, { name: 'p' })), 1), ['a 1 0'])
  t.strictSame(await after(() => server.update('pods', childOf(b, { name: 'p' })), 2), ['a 0 0', 'b 1 0'])
  t.strictSame(await after(() => server.delete('pods', 'p'), 1), ['b 0 0'])
  const map = name => ({ metadata: { name: 'm' }, data: { for: name } })
  t.strictSame(await after(() => server.create('configmaps', map('a')), 1), ['a 0 1'])
  t.strictSame(await after(() => server.update('configmaps', map('b')), 2), ['a 0 1', 'b 0 1'])
  t.strictSame(await after(() => running.enqueue({ name: 'a' }), 1), ['a 0 1'])
  t.strictSame(running.errors, [])
})

t.test('an object is not reconciled again until the cache has its write', async t => {
  const { server, client, addWidget } = await widgetRig(t)
  const running = start(t, client, { owns: ['pods'], reconcile: oneChild })
  await until(() => server.openWatches === 2)
  server.faults.stallWatches({ resource: 'pods' })
  addWidget('a')
  await until(() => running.status.awaitingWrites === 1)
  server.update('widgets', { metadata: { name: 'a' }, spec: {} })
  addWidget('b')
  await until(() => running.status.awaitingWrites === 2)
  t.equal(running.status.reconciles, 2)
  server.faults.reset()
  await until(() => isIdle(running))
  t.equal(server.list('pods').length, 2)
})

t.test('a child that is deleted before the cache ever has it is made again', async t => {
  const { server, client, addWidget } = await widgetRig(t, { server: { numericVersions: true } })
  const running = start(t, client, { owns: ['pods'], reconcile: oneChild })
  await until(() => server.openWatches === 2)
  server.faults.stallWatches({ resource: 'pods' })
  addWidget('a')
  await until(() => running.status.awaitingWrites === 1)
  server.delete('pods', server.list('pods')[0].metadata.name)
  server.compact()
  server.faults.reset()
  await until(() => running.status.reconciles > 1 && isIdle(running))
  t.equal(server.list('pods').length, 1)
})

const losses = {
  'whose answer is lost': async send => void (await (await send()).json()),
  'that never arrives': async () => {},
  'that arrives after its retry': async (send, late) => void late.push(send),
}
for (const [claim, lose] of Object.entries(losses)) {
  t.test(`a generateName create ${claim} makes one child`, async t => {
    const { server, addWidget } = await widgetRig(t)
    const late = []
    let posts = 0
    const client = await interceptedClient(t, server, async (request, send) => {
      if (request.method !== 'POST' || posts++ > 0) return send()
      await lose(() => send({ ...request, signal: undefined }), late)
      throw new Error('cut')
    })
    addWidget('a')
    const running = start(t, client, { owns: ['pods'], lateWriteMs: 20, reconcile: oneChild })
    await until(() => running.status.reconciles >= 2 && isIdle(running))
    for (const send of late) await (await send()).discard()
    t.strictSame(
      server.list('pods').map(({ metadata }) => /^child-\w{5}$/.test(metadata.name)),
      [true],
    )
    t.strictSame(
      running.errors.map(({ cause }) => cause.mayHaveApplied),
      [true],
    )
  })
}

t.test('a generated name that is taken is chosen again', async t => {
  const { server, client, addWidget } = await widgetRig(t)
  addWidget('a')
  server.create('pods', pod('child-bbbbb'))
  const isTaken = () => server.requests.some(({ method }) => method === 'POST')
  const running = start(t, client, {
    owns: ['pods'],
    clock: { ...systemClock, random: () => (isTaken() ? 0.999 : 0) },
    reconcile: oneChild,
  })
  await until(() => running.status.reconciles > 0)
  t.strictSame(
    [server.list('pods').map(({ metadata }) => metadata.name), running.errors],
    [['child-99999', 'child-bbbbb'], []],
  )
})

for (const reconcileWhileStale of [false, true]) {
  t.test(
    `with reconcileWhileStale ${reconcileWhileStale}, a stale cache ${reconcileWhileStale ? 'does not hold' : 'holds'} reconciles`,
    async t => {
      const { server, client, addWidget } = await widgetRig(t)
      const running = start(t, client, { owns: ['pods'], reconcileWhileStale, reconcile() {} })
      await until(() => isIdle(running) && server.openWatches === 2)
      const mend = server.faults.fail({ resource: 'pods', status: 500, times: Infinity })
      server.faults.failWatches({ resource: 'pods', status: 500 })
      await until(() => running.status.staleSince !== null)
      addWidget('a')
      await until(() => running.status.queued + running.status.reconciles === 1)
      const errors = running.errors.length
      await until(() => running.errors.length > errors)
      const { reconciles, pausedBy, staleSince } = running.status
      const held = [0, { resource: 'pods', staleReason: 'disconnected', staleSince }]
      t.strictSame([reconciles, pausedBy], reconcileWhileStale ? [1, null] : held)
      mend()
      await until(() => running.status.reconciles === 1)
    },
  )
}

for (const [maxLagMs, staleReason, pauses] of [
  [undefined, 'unproven', false],
  [60_000, 'unproven', true],
  ...['syncing', 'disconnected', 'server', 'link', 'consumer'].map(reason => [undefined, reason, true]),
]) {
  t.test(`with maxLagMs ${maxLagMs}, a cache that is "${staleReason}" ${pauses ? 'pauses' : 'goes on'}`, async t => {
    const { client, addWidget } = await widgetRig(t)
    const bounds = []
    let staleness = {}
    const open = client.informer.bind(client)
    client.informer = (resource, options) => {
      const real = open(resource, options)
      const status = () => ({ ...Reflect.get(Object.getPrototypeOf(real), 'status', real), ...staleness })
      bounds.push(options.maxLagMs)
      return resource === 'pods' ? Object.defineProperty(real, 'status', { get: status }) : real
    }
    const running = start(t, client, { owns: ['pods'], maxLagMs, reconcile() {} })
    await until(() => isIdle(running))
    staleness = { staleReason, staleSince: 1 }
    addWidget('a')
    await until(() => (pauses ? running.status.queued : running.status.reconciles) === 1)
    t.strictSame(
      [bounds, running.status.staleSince, running.status.pausedBy],
      [[maxLagMs, undefined], 1, pauses ? { resource: 'pods', ...staleness } : null],
    )
    staleness = {}
    await until(() => running.status.reconciles === 1)
  })
}

t.test('a hung reconcile shows, loses its writes at the deadline, and holds up only its own object', async t => {
  const { server, client, addWidget } = await widgetRig(t)
  addWidget('a')
  addWidget('b')
  const [clock, release, contexts] = [new FakeClock(), gate(), []]
  const running = start(t, client, {
    clock,
    reconcileTimeoutMs: 900,
    reconcile: (_, context) => contexts.push(context) === 1 && release,
  })
  await until(() => contexts.length === 1)
  await clock.advance(899)
  t.strictSame(running.status.active, [{ key: 'default/a', runningMs: 899, overdue: false }])
  await clock.advance(1)
  running.enqueue({ namespace: 'default', name: 'a' })
  await until(() => running.status.reconciles === 1)
  t.strictSame(running.status.active, [{ key: 'default/a', runningMs: 900, overdue: true }])
  t.strictSame(
    running.errors.map(({ code }) => code),
    ['VIGIL_TIMEOUT'],
  )
  await t.rejects(contexts[0].resource('pods').create(pod('p')), { code: 'VIGIL_TIMEOUT', mayHaveApplied: false })
  await t.rejects(contexts[1].resource('pods').create(pod('p')), { code: 'VIGIL_CLOSED', message: /has returned/ })
  t.strictSame(server.list('pods'), [])
  release.open()
  await until(() => contexts.length === 3)
})

t.test('close() waits for the reconcile under way, starts no other, and then frees the lease', async t => {
  const { server, client, addWidget } = await widgetRig(t)
  addWidget('a')
  addWidget('b')
  const release = gate()
  const running = start(t, client, {
    owns: ['pods'],
    leaderElection: { name: 'lock', identity: 'me' },
    reconcile: (widget, context) => release.then(() => oneChild(widget, context)),
  })
  await until(() => running.status.active.length === 1)
  const closed = running.close()
  t.strictSame([running.status.phase, server.get('leases', 'lock').spec.holderIdentity], ['draining', 'me'])
  release.open()
  await closed
  t.strictSame([server.list('pods').length, server.get('leases', 'lock').spec.holderIdentity], [1, ''])
  t.match(running.status, { phase: 'stopped', reconciles: 1, lastError: null })
  await until(() => server.openWatches === 0)
})

t.test('close() aborts a reconcile that outlasts drainTimeoutMs, and lets the lease run out', async t => {
  const { server, client, addWidget } = await widgetRig(t)
  addWidget('a')
  let signal
  const running = start(t, client, {
    drainTimeoutMs: 10,
    leaderElection: { name: 'lock', identity: 'me' },
    reconcile: (_, context) => (({ signal } = context), gate()),
  })
  await until(() => signal)
  await running.close()
  t.strictSame([signal.reason.code, server.get('leases', 'lock').spec.holderIdentity], ['VIGIL_CLOSED', 'me'])
})

t.test('close() leaves no timer for a hung reconcile that had already lost the lease', async t => {
  const { server, client, addWidget } = await widgetRig(t)
  addWidget('a')
  const timers = new Set()
  const setTimer = (callback, delayMs) => {
    const timer = { delayMs }
    timers.add(timer)
    const cancel = systemClock.setTimer(() => (timers.delete(timer), callback()), delayMs)
    t.teardown(cancel)
    return () => (timers.delete(timer), cancel())
  }
  const hasDeadline = () => [...timers].some(({ delayMs }) => delayMs === 120_000)
  const running = start(t, client, {
    clock: { ...systemClock, setTimer },
    drainTimeoutMs: 10,
    leaderElection: { name: 'lock', retryPeriodMs: 20 },
    reconcile: gate,
  })
  await until(hasDeadline)
  server.update('leases', { metadata: { name: 'lock' }, spec: { holderIdentity: 'other', leaseDurationSeconds: 3600 } })
  await until(() => running.status.phase === 'standby')
  await running.close()
  t.equal(hasDeadline(), false)
})

t.test('a process that wakes past its deadline writes nothing, though no timer has fired', async t => {
  const { server, addWidget } = await widgetRig(t)
  addWidget('a')
  let frozenMs = 0
  const clock = { ...systemClock, now: () => systemClock.now() + frozenMs }
  let posts = 0
  const client = await interceptedClient(t, server, (request, send) => {
    // Frozen while the write waits out a 429.
    if (request.path.endsWith('/pods') && request.method === 'POST' && posts++ === 0) frozenMs = 11_000
    return send()
  })
  server.faults.fail({ resource: 'pods', status: 429, retryAfterSeconds: 0 })
  const failures = []
  const running = start(t, client, {
    clock,
    leaderElection: { name: 'lock', retryPeriodMs: 8000 },
    reconcile: (_, context) =>
      context
        .resource('pods')
        .create(pod('p'))
        .catch(error => failures.push([error.code, context.signal.aborted])),
  })
  await until(() => running.status.reconciles > 0)
  t.strictSame([failures, server.list('pods')], [[['VIGIL_NOT_LEADER', true]], []])
})

t.test('losing the lease aborts the reconcile, and the next term starts from a new list', async t => {
  const { server, client, addWidget } = await widgetRig(t)
  addWidget('a')
  const reasons = []
  const running = start(t, client, {
    leaderElection: { name: 'lock', retryPeriodMs: 20 },
    reconcile: (_, { signal }) => reasons.length || aborted(signal).then(() => reasons.push(signal.reason.code)),
  })
  await until(() => running.status.active.length === 1)
  const hand = holderIdentity =>
    server.update('leases', { metadata: { name: 'lock' }, spec: { holderIdentity, leaseDurationSeconds: 3600 } })
  hand('other')
  await until(() => reasons.length > 0)
  t.strictSame([reasons, running.status.phase], [['VIGIL_NOT_LEADER'], 'standby'])
  hand('')
  await until(() => running.status.reconciles === 2)
  t.equal(server.counts.list, 2)
})

t.test('controllers share informers, and one that is elected later lists a shared one again', async t => {
  const { server, client, addWidget } = await widgetRig(t)
  const widget = addWidget('a')
  const [first, second] = ['pods', 'po'].map(name => start(t, client, { owns: [name], reconcile() {} }))
  await until(() => isIdle(first) && isIdle(second) && server.openWatches === 2)
  t.equal(server.counts.list, 2)

  server.faults.stallWatches()
  server.create('pods', childOf(widget, { name: 'by-the-last-leader' }))
  const leaderElection = electLeader(client, { name: 'lock' })
  const third = start(t, client, { owns: ['pods'], leaderElection, reconcile: oneChild })
  await until(() => third.status.reconciles > 0)
  t.equal(server.list('pods').length, 1)

  await Promise.all([first.close(), third.close()])
  t.equal(leaderElection.status.phase, 'leading', 'a shared election is its owner’s to close')
  await leaderElection.close()
  const before = second.status.reconciles
  addWidget('b')
  await until(() => second.status.reconciles > before)
  await second.close()
  await until(() => server.openWatches === 0 || server.faults.reset())
})

t.test('a cluster-scoped object owns children in several namespaces, whose shared cache is listed again', async t => {
  const { server, client } = await widgetRig(t)
  const node = server.create('nodes', { metadata: { name: 'n' } })
  const options = { namespace: ['one', 'two'], owns: ['pods'], onError: t.threw.bind(t) }
  const warm = controller(client, 'nodes', { ...options, reconcile() {} })
  await until(() => isIdle(warm) && server.openWatches === 3)
  server.faults.stallWatches()
  for (const namespace of options.namespace) server.create('pods', childOf(node, { namespace, name: 'p' }))
  const counts = []
  const reconcile = (_, context) => void counts.push(context.owned('pods').length)
  const elected = controller(client, 'nodes', { ...options, leaderElection: { name: 'lock' }, reconcile })
  await until(() => isIdle(elected) && counts.length > 0)
  t.equal(counts[0], 2)
  server.delete('pods', 'p', 'two')
  await until(() => counts.at(-1) === 1)
  await Promise.all([warm.close(), elected.close()])
})

t.test('a controller that cannot start says why, and one whose client closes stops', async t => {
  const { server, client } = await widgetRig(t)
  const mend = server.faults.fail({ resource: 'pods', status: 403, times: Infinity })
  const refused = start(t, client, { owns: ['pods'], leaderElection: { name: 'lock' }, reconcile() {} })
  await t.rejects(refused.done, { code: 'VIGIL_FORBIDDEN', fatal: true })
  t.strictSame(
    [refused.errors.length, refused.status.phase, server.get('leases', 'lock').spec.holderIdentity],
    [1, 'stopped', ''],
  )
  mend()
  const running = start(t, client, { reconcile() {} })
  await until(() => isIdle(running))
  await client.close()
  await running.done
  t.equal(running.status.phase, 'stopped')
})

t.test('mistakes are refused by name', async t => {
  const { client, addWidget } = await widgetRig(t)
  const reconcile = () => {}
  const rows = [
    [{}, /needs the option "reconcile"/],
    [{ reconcile, concurrency: 0 }, /"concurrency"/],
    [{ reconcile, owns: 'pods' }, /"owns".* a list/],
    [{ reconcile, owns: [{ resource: 'pods', label: 'x' }] }, /no option "label"/],
    [{ reconcile, watches: [{ resource: 'pods' }] }, /"map"/],
    [{ reconcile, leaderElection: {} }, /needs the option "name"/],
  ]
  for (const [options, message] of rows)
    t.throws(() => controller(client, 'widgets', options), { code: 'VIGIL_INVALID_OPTION', message })
  t.throws(() => controller(Promise.resolve(client), 'widgets', { reconcile }), { message: /await createClient/ })

  addWidget('a')
  const calls = [
    context => context.owned('pods'),
    () => ({ requeueAfterMs: '5s' }),
    () => ({ requeueAfter: 100 }),
    context => context.resource('pods').delete({}),
  ]
  const running = start(t, client, { reconcile: (_, context) => calls.shift()?.(context) })
  await until(() => running.errors.length === 4)
  t.match(
    running.errors.map(({ message }) => message),
    [/pods is not in option "owns"/, /requeueAfterMs must/, /return { requeueAfterMs }/, /needs a name/],
  )
})
