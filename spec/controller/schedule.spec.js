// When an object is reconciled, and in what order.
import t from 'tap'
import { generationChanged } from '../../lib/controller/index.js'
import { FakeClock } from '../support/fake-clock.js'
import { until } from '../support/until.js'
import { childOf, gate, isIdle, start, widgetRig } from './support.js'

const writeStatus = (widget, context, status) =>
  context.resource('widgets').patch(widget.metadata, { status }, { subresource: 'status' })

/** Moves the clock in steps until the controller has begun this many reconciles and is at rest. */
async function stepUntil(clock, running, reconciles, stepMs) {
  for (;;) {
    await until(() => isIdle(running))
    if (running.status.reconciles >= reconciles) return
    await clock.advance(stepMs)
  }
}

for (const [what, write] of [
  ['its status', (widget, context, id) => writeStatus(widget, context, { error: `request ${id}` })],
  [
    'its status through the client',
    (widget, _context, id, client) => writeStatus(widget, client, { error: `request ${id}` }),
  ],
  ['a new child', (widget, context) => context.resource('pods').create(childOf(widget))],
]) {
  t.test(`a reconcile that writes ${what} and fails keeps its backoff, which another writer ends`, async t => {
    const { server, client, addWidget } = await widgetRig(t)
    addWidget('a')
    const [clock, times] = [new FakeClock(Math.random), []]
    const running = start(t, client, {
      clock,
      owns: ['pods'],
      backoff: { baseDelayMs: 100 },
      async reconcile(widget, context) {
        await write(widget, context, times.push(clock.now()), client)
        throw new Error('the service is down')
      },
    })
    await until(() => times.length > 0)
    await stepUntil(clock, running, 4, 100)
    t.strictSame(times, [0, 100, 300, 700])
    server.update('widgets', { ...server.get('widgets', 'a'), spec: { size: 2 } })
    await until(() => times.length === 5)
    t.equal(times[4], 700)
    t.strictSame([...new Set(running.errors.map(({ key }) => key))], ['default/a'])
  })
}

t.test("another writer's change during a failing reconcile counts, though an empty write has its version", async t => {
  const { server, client, addWidget } = await widgetRig(t)
  addWidget('a', { status: { error: 'same' } })
  const sizes = []
  start(t, client, {
    clock: new FakeClock(),
    async reconcile(widget, context) {
      if (sizes.push(widget.spec?.size) > 1) return
      server.update('widgets', { ...widget, spec: { size: 2 } })
      await writeStatus(widget, context, { error: 'same' })
      throw new Error('the service is down')
    },
  })
  await until(() => sizes.length === 2)
  t.strictSame(sizes, [undefined, 2])
})

t.test('an object that only its own writes keep waking is slowed, and reported once', async t => {
  const { client, addWidget } = await widgetRig(t)
  addWidget('a')
  const [clock, times] = [new FakeClock(), []]
  const running = start(t, client, {
    clock,
    reconcile: async (widget, context) => void (await writeStatus(widget, context, { at: times.push(clock.now()) })),
  })
  await until(() => times.length === 11)
  await stepUntil(clock, running, 14, 100)
  t.strictSame(times, [...Array(11).fill(0), 100, 300, 600])
  t.strictSame(
    running.errors.map(({ code, key }) => [code, key]),
    [['VIGIL_RECONCILE_LOOP', 'default/a']],
  )
})

t.test('a filter sees each change, and a broken one lets it pass', async t => {
  const { server, client, addWidget } = await widgetRig(t)
  const owner = addWidget('a', { spec: { size: 1 } })
  const [calls, asked] = [[], []]
  const running = start(t, client, {
    filter: change => (asked.push(change.type), generationChanged(change)),
    owns: [{ resource: 'pods', filter: ({ type }) => (asked.push(`pod ${type}`), type === 'DELETED') }],
    watches: [{ resource: 'services', map: () => owner.metadata, filter: ({ nothing }) => nothing.here }],
    reconcile: ({ spec }) => void calls.push(spec.size),
  })
  const after = async (change, count) => {
    change()
    await until(() => asked.length === count && isIdle(running))
    return calls.splice(0)
  }
  const edit = changes => () => server.update('widgets', { ...server.get('widgets', 'a'), ...changes })
  t.strictSame(await after(() => {}, 1), [1])
  t.strictSame(await after(edit({ status: { ready: true } }), 2), [])
  t.strictSame(await after(edit({ spec: { size: 2 } }), 3), [2])
  t.strictSame(await after(() => server.create('pods', childOf(owner, { name: 'p' })), 4), [])
  t.strictSame(await after(() => server.delete('pods', 'p'), 5), [2])
  t.strictSame(asked, ['ADDED', 'MODIFIED', 'MODIFIED', 'pod ADDED', 'pod DELETED'])
  server.create('services', { metadata: { name: 's' } })
  await until(() => calls.length === 1)
  t.match(running.errors, [{ code: 'VIGIL_CALLBACK', message: /filter\(\) of services/ }])
})

t.test('no filter hides that an object has begun to wait for its finalizers', async t => {
  const { client, addWidget } = await widgetRig(t)
  const { metadata } = addWidget('a', { metadata: { name: 'a', finalizers: ['example.com/mine'] } })
  const seen = []
  start(t, client, {
    filter: ({ type }) => type === 'ADDED',
    reconcile: widget => void seen.push(Boolean(widget.metadata.deletionTimestamp)),
  })
  await until(() => seen.length === 1)
  await client.resource('widgets').delete(metadata)
  await until(() => seen.length === 2)
  t.strictSame(seen, [false, true])
})

t.test('generationChanged passes all but a change that leaves the generation as it was', async t => {
  const at = (generation, rest) => ({ apiVersion: 'a/v1', metadata: { generation, ...rest } })
  const rows = [
    [{ object: at(1) }, true],
    [{ object: at(2), previous: at(1) }, true],
    [{ object: at(), previous: at() }, true],
    [{ object: at(1, { deletionTimestamp: 'now' }), previous: at(1) }, true],
    [{ object: { ...at(1), apiVersion: 'a/v2' }, previous: at(1) }, true],
    [{ object: at(1, { labels: { a: 'b' } }), previous: at(1) }, false],
  ]
  t.strictSame(
    rows.map(([change]) => generationChanged(change)),
    rows.map(([, passes]) => passes),
  )
})

for (const when of ['a start', 'a resync']) {
  t.test(`changes go ahead of the unchanged objects of ${when}, which do not starve`, async t => {
    const { client, addWidget } = await widgetRig(t)
    for (let index = 0; index < 30; index++) addWidget(`old-${index}`)
    const [clock, release] = [new FakeClock(), gate()]
    let calls = when === 'a start' ? [] : undefined
    const running = start(t, client, {
      clock,
      resyncMs: 500,
      filter: generationChanged,
      reconcile: ({ metadata }) => calls && (calls.push(metadata.name[0]), release),
    })
    if (!calls) {
      await until(() => running.status.reconciles === 30 && isIdle(running))
      calls = []
      await clock.advance(500)
    }
    await until(() => running.status.queued === 29)
    for (let index = 0; index < 20; index++) addWidget(`new-${index}`)
    await until(() => running.status.queued === 49)
    release.open()
    await until(() => isIdle(running))
    t.equal(calls.join(''), `o${'nnnnnnnnno'.repeat(2)}nn${'o'.repeat(27)}`)
    await running.close()
    t.equal(clock.pendingTimers, 0)
  })
}

t.test('onReconciled tells the outcome and the times of each reconcile', async t => {
  const { client, addWidget } = await widgetRig(t)
  for (const name of 'abcd') addWidget(name)
  const [clock, told] = [new FakeClock(), []]
  const steps = {
    a: () => clock.block(30),
    b: () => ({ requeueAfterMs: 60_000 }),
    c: () => Promise.reject(new Error('no')),
    d: ({ signal }) => new Promise(resolve => signal.addEventListener('abort', () => resolve())),
  }
  const running = start(t, client, {
    clock,
    reconcileTimeoutMs: 200,
    backoff: { baseDelayMs: 60_000 },
    reconcile: ({ metadata }, context) => steps[metadata.name](context),
    onReconciled: reconciled => told.push(Object.values(reconciled)),
  })
  await until(() => told.length === 3 && running.status.active.length === 1)
  await clock.advance(200)
  await until(() => told.length === 4)
  t.strictSame(told, [
    ['default/a', 'success', 30, 0],
    ['default/b', 'requeue', 0, 30],
    ['default/c', 'error', 0, 30],
    ['default/d', 'timeout', 200, 30],
  ])
  t.strictSame(
    running.errors.map(({ code, key }) => `${code} ${key}`),
    ['VIGIL_CALLBACK default/c', 'VIGIL_TIMEOUT default/d'],
  )
})
