import t from 'tap'
import { ListWatch, makeInformer, Watch } from '../../lib/compat/index.js'
import { FakeClock } from '../support/fake-clock.js'
import { until } from '../support/until.js'
import { collectWarnings, inform, path, scriptedWatch, serve } from './support.js'

async function started(t, settings) {
  const world = await serve(t, ['changed', 'deleted', 'kept', 'recreated'])
  const seen = inform(t, world, settings?.(world))
  await seen.informer.start()
  seen.log.length = seen.all.length = 0
  const mutate = () => {
    world.change('changed')
    world.remove('deleted')
    world.remove('recreated')
    world.create('recreated')
  }
  return Object.assign(seen, world, { mutate })
}
const changes = ['update changed', 'delete deleted', 'delete recreated', 'add recreated']
const stateOf = objects => objects.map(({ metadata }) => `${metadata.uid} ${metadata.resourceVersion}`).sort()

t.test('start() resolves with the cache full and the watch open', async t => {
  const world = await serve(t, ['a', 'b'])
  const { informer, all } = inform(t, world)
  await informer.start()
  t.strictSame(all, ['connect', 'add', 'add'])
  t.equal(world.server.openWatches, 1)
  t.equal(informer.latestResourceVersion(), world.server.resourceVersion)
  t.strictSame(
    [informer.list(), informer.list(''), informer.list('default'), informer.list('x')].map(l => l.length),
    [2, 2, 2, 0],
  )
  t.strictSame([informer.get('a', 'default').metadata.name, informer.get('a')], ['a', undefined])
  const { metadata } = world.change('a')
  await until(() => all.includes('update'))
  t.equal(informer.latestResourceVersion(), metadata.resourceVersion)
})

t.test("listFn's own objects are delivered, untouched", async t => {
  const world = await serve(t, [])
  const item = Object.freeze({ metadata: { name: 'a', uid: '1', resourceVersion: '1', creationTimestamp: new Date() } })
  const { informer } = inform(t, world, { listFn: () => ({ ...world.snapshot(), items: [item] }) })
  const added = []
  informer.on('add', object => added.push(object))
  await informer.start()
  t.equal(added[0], item)
  t.equal(informer.get('a'), item)
})

class LoggingWatch extends Watch {
  calls = 0
  watch(...all) {
    this.calls++
    return super.watch(...all)
  }
}

const faults = [
  ['a clean end', ({ faults }) => faults.endWatches(), { lists: 1, errors: [] }],
  ['GOAWAY', ({ faults }) => (faults.stallWatches(), faults.goAway()), { lists: 1, errors: [], onlyOurs: true }],
  ['a reset', ({ faults }) => faults.reset(), { lists: 1, errors: ['VIGIL_CONNECTION_LOST'] }],
  ['an in-stream 500', ({ faults }) => faults.failWatches({ status: 500 }), { lists: 1, errors: [500] }],
  [
    'a 429',
    ({ faults }) => (faults.fail({ kind: 'watch', status: 429 }), faults.endWatches()),
    { lists: 1, errors: [429] },
  ],
  ['a 410 in a frame', ({ faults }) => faults.failWatches({ status: 410 }), { lists: 2, errors: [] }],
  [
    'a 410 as a status',
    ({ faults }) => (faults.fail({ kind: 'watch', status: 410 }), faults.endWatches()),
    { lists: 2, errors: [] },
  ],
]
for (const [fault, cause, expected] of faults) {
  for (const Kind of expected.onlyOurs ? [Watch] : [Watch, LoggingWatch]) {
    t.test(`over a ${Kind.name}, it heals by itself after ${fault}`, async t => {
      let watch
      const seen = await started(t, ({ config }) => ({ watch: (watch = new Kind(config)) }))
      cause(seen.server)
      seen.mutate()
      await until(() => seen.log.length >= changes.length)
      t.strictSame(seen.log.toSorted(), changes.toSorted())
      t.ok(seen.log.indexOf('delete recreated') < seen.log.indexOf('add recreated'))
      t.strictSame(stateOf(seen.informer.list()), stateOf(seen.server.list('configmaps')))
      t.strictSame(
        seen.errors.map(error => error.statusCode ?? error.code),
        expected.errors,
      )
      t.equal(seen.lists, expected.lists)
      t.equal(
        seen.all.findLast(verb => verb === 'connect' || verb === 'error'),
        'connect',
      )
      if (Kind === LoggingWatch) t.ok(watch.calls >= 2)
    })
  }
}

t.test('a delete found by a relist carries the last known object', async t => {
  const { informer, server, remove } = await started(t)
  const [known, kept] = ['deleted', 'kept'].map(name => informer.get(name, 'default'))
  const deleted = new Promise(resolve => informer.on('delete', resolve))
  server.faults.failWatches({ status: 410 })
  remove('deleted')
  t.equal(await deleted, known)
  t.equal(informer.get('kept', 'default'), kept)
})

t.test('a restored server is noticed', async t => {
  const { informer, server, create, log } = await started(t)
  const snapshot = server.snapshot()
  create('lost')
  await until(() => log.includes('add lost'))
  snapshot.restore()
  await until(() => log.includes('delete lost'))
  t.equal(informer.list().length, 4)
})

t.test('start() after stop() goes on from the cache, with no list', async t => {
  const seen = await started(t)
  await seen.informer.stop()
  await until(() => seen.server.openWatches === 0)
  seen.mutate()
  await seen.informer.start()
  await until(() => seen.log.length === changes.length)
  t.strictSame([seen.log, seen.lists, seen.errors], [changes, 1, []])
})

t.test('stop() in a handler delivers no more, and start() loses and repeats nothing', async t => {
  const { informer, log } = inform(t, await serve(t, ['a', 'b', 'c']))
  const stop = () => informer.stop()
  informer.on('add', stop)
  await informer.start()
  t.strictSame(log, ['add a'])
  informer.off('add', stop)
  await informer.start()
  t.strictSame(log, ['add a', 'add b', 'add c'])
})

t.test('the selectors go to the watch, beside a query in the path', async t => {
  const { server, config, snapshot } = await serve(t)
  const informer = makeInformer(config, `${path}?pretty=false`, async () => snapshot(), 'app=a', 'metadata.name=a')
  t.teardown(() => informer.stop())
  await informer.start()
  t.has(server.requests, [
    { path, query: { pretty: 'false', labelSelector: 'app=a', fieldSelector: 'metadata.name=a' } },
  ])
})

const object = (name, resourceVersion = '1') => ({ metadata: { name, uid: name, resourceVersion } })
const oneItem = () => ({ metadata: { resourceVersion: '1' }, items: [object('a')] })

/** An informer over a scripted `Watch`, on a clock that the test moves. */
function offline(t, { listFn = oneItem, ...options } = {}) {
  const clock = new FakeClock()
  const watch = scriptedWatch()
  return Object.assign(inform(t, {}, { listFn, watch, options: { clock, ...options } }), { clock, watch })
}
const refusal = () => Object.assign(new Error('Forbidden'), { statusCode: 403 })

const lifecycles = [
  ['start start', 1],
  ['stop', 0],
  ['stop stop', 0],
  ['stop start', 1],
  ['start stop', 0],
  ['stop start start', 1],
  ['stop start stop', 0],
  ['stop start stop start', 1],
]
const moments = {
  async 'inside an error handler'({ informer, watch, clock }, act) {
    await informer.start()
    informer.on('error', act)
    watch.calls[0].done(refusal())
    await clock.advance()
  },
  async 'during backoff'({ informer, watch, clock }, act) {
    await informer.start()
    watch.calls[0].done(refusal())
    await clock.advance(1)
    act()
  },
  async 'inside a connect handler'({ informer }, act) {
    informer.on('connect', function once() {
      informer.off('connect', once)
      act()
    })
    await informer.start()
  },
  async 'while listing'(seen, act) {
    void seen.informer.start()
    while (seen.lists === 0) await null
    act()
  },
  async 'while watching'({ informer }, act) {
    await informer.start()
    act()
  },
}
for (const [moment, arrange] of Object.entries(moments)) {
  t.test(`stop() and start() ${moment} leave one stream, or none after stop()`, async t => {
    for (const [calls, streams] of lifecycles) {
      const seen = offline(t)
      const promises = []
      await arrange(seen, () => promises.push(...calls.split(' ').map(name => seen.informer[name]())))
      await seen.clock.advance(10_000)
      await Promise.all(promises)
      t.equal(seen.watch.live().length, streams, calls)
      if (streams === 0) t.equal(seen.clock.pendingTimers, 0, `${calls}: no timer is left`)
      else t.strictSame(seen.log, ['add a'], `${calls}: each object comes once`)
    }
  })
}

for (const calls of [[], ['start'], ['stop', 'start']]) {
  t.test(`an error handler that calls [${calls}] cannot hammer the server`, async t => {
    const cause = refusal()
    const seen = offline(t, { listFn: () => Promise.reject(cause) })
    seen.informer.on('error', () => calls.forEach(name => seen.informer[name]()))
    await seen.informer.start()
    await seen.clock.advance(60_000)
    t.equal(seen.lists, 8)
    t.equal(seen.errors.filter(error => error === cause).length, 8, "each failure is emitted as listFn's own")
  })
}

t.test('a listFn that cannot connect is retried soon, however long that lasts', async t => {
  const cause = new TypeError('fetch failed', { cause: { code: 'ECONNREFUSED' } })
  const seen = offline(t, { listFn: () => Promise.reject(cause) })
  await seen.informer.start()
  await seen.clock.advance(60_000)
  const before = seen.lists
  await seen.clock.advance(2000)
  t.ok(seen.lists > before)
})

t.test('a listFn that hangs is given up, its late answer ignored, and the next has twice the time', async t => {
  const answers = []
  const { informer, clock, errors, log } = offline(t, { listFn: () => new Promise(resolve => answers.push(resolve)) })
  const starting = informer.start()
  await clock.advance(59_999)
  t.strictSame(errors, [])
  await clock.advance(1000)
  await starting
  t.has(errors, [{ code: 'VIGIL_TIMEOUT' }])
  answers[0]({ ...oneItem(), items: [object('late')] })
  await clock.advance(115_000)
  answers[1](oneItem())
  await clock.advance()
  t.strictSame([log, errors.length], [['add a'], 1])
})

for (const [what, list, message] of [
  ['nothing', undefined, /must resolve to the list itself/],
  ['the shape of client-node 0.x', { response: {}, body: oneItem() }, /must resolve to the list itself/],
  ['no version', { items: [] }, /metadata.resourceVersion/],
  ['one page', { metadata: { resourceVersion: '1', _continue: 'x' }, items: [] }, /one page/],
  ['an item with no name', { ...oneItem(), items: [null] }, /metadata.name/],
]) {
  t.test(`a listFn that gives ${what} is an error, and deletes nothing`, async t => {
    const lists = [oneItem()]
    const { informer, watch, clock, errors, log } = offline(t, { listFn: () => lists.shift() ?? list })
    await informer.start()
    watch.calls[0].send('ERROR', { code: 410 })
    await clock.advance(1)
    t.match(errors, [{ code: 'VIGIL_BAD_RESPONSE', message }])
    t.strictSame(log, ['add a'])
  })
}

t.test('a silent watch is replaced from its last bookmark, with no error', async t => {
  const { informer, watch, clock, errors } = offline(t)
  await informer.start()
  watch.calls[0].send('BOOKMARK', { metadata: { resourceVersion: '7' } })
  await clock.advance(91_000)
  t.has(watch.live(), [{ path, query: { resourceVersion: '7' } }])
  t.strictSame([watch.calls.length, errors], [2, []])
})

t.test('a bookmark moves the latest version', async t => {
  const { informer, watch, clock } = offline(t)
  await informer.start()
  watch.calls[0].send('BOOKMARK', { metadata: { resourceVersion: '9' } })
  await clock.advance()
  t.equal(informer.latestResourceVersion(), '9')
})

t.test('delayFn does the waiting', async t => {
  const delays = []
  const { informer, watch, clock } = offline(t, { delayFn: ms => new Promise(resume => delays.push({ ms, resume })) })
  await informer.start()
  watch.calls[0].done(refusal())
  await clock.advance(20_000)
  t.has([delays, watch.live().length], [[{ ms: 375 }], 0])
  delays[0].resume()
  await clock.advance()
  t.equal(watch.live().length, 1)
})

t.test('a handler that throws or rejects reaches the error handlers, and harms no other', async t => {
  const warnings = collectWarnings(t)
  const { informer, watch, clock, errors } = offline(t)
  const [thrown, rejected] = [new Error('thrown'), new Error('rejected')]
  const later = []
  informer.on('add', () => {
    throw thrown
  })
  informer.on('update', () => Promise.reject(rejected))
  informer.on('change', each => later.push(each))
  informer.on('error', () => {
    throw new Error('again')
  })
  await informer.start()
  const changed = object('a', '2')
  watch.calls[0].send('MODIFIED', changed)
  await clock.advance()
  t.has(
    errors,
    [thrown, rejected].map(cause => ({ code: 'VIGIL_CALLBACK', cause })),
  )
  t.equal(later[1], changed)
  t.match(warnings, [{ message: /"error" handler failed: again/ }])
})

t.test('with no error handler, a failure that lasts gives one warning', async t => {
  const warnings = collectWarnings(t)
  const clock = new FakeClock()
  const listFn = () => Promise.reject(refusal())
  const informer = new ListWatch(path, scriptedWatch(), listFn, true, undefined, undefined, { clock })
  await clock.advance(29_000)
  t.strictSame(warnings, [])
  await clock.advance(120_000)
  t.match(warnings.map(String), [/Cannot list configmaps. Your listFn failed: Forbidden/])
  t.equal(warnings.length, 1)
  await informer.stop()
  t.equal(clock.pendingTimers, 0)
})

t.test('off() removes one registration, and change stands for three', async t => {
  const { informer, watch, clock } = offline(t)
  const names = []
  const record = ({ metadata }) => names.push(metadata.resourceVersion)
  informer.on('change', record)
  informer.on('add', record)
  informer.off('change', record)
  informer.off('delete', record)
  await informer.start()
  watch.calls[0].send('MODIFIED', object('a', '2'))
  watch.calls[0].send('DELETED', object('a', '3'))
  await clock.advance()
  t.strictSame(names, ['1'])
})

t.test('mistakes are refused at the call', async t => {
  const { informer, watch } = offline(t)
  for (const [call, message] of [
    [() => informer.on('added', () => {}), /^Unknown verb: added/],
    [() => informer.off('added', () => {}), /^Unknown verb: added/],
    [() => informer.on('add'), /a function/],
    [() => makeInformer({}, path, oneItem), /KubeConfig/],
    [() => new ListWatch(path, watch), /lists the objects/],
    [() => new ListWatch('/api/v1/../pods', watch, oneItem), /path/],
  ]) {
    t.throws(call, { code: 'VIGIL_INVALID_OPTION', message })
  }
})

t.test('what listFn gives is held to the selectors of the watch', async t => {
  const world = await serve(t, [])
  for (const [name, app] of [
    ['web', 'web'],
    ['db', 'db'],
    ['x', 'web'],
  ])
    world.create(name, { labels: { app } })
  for (const [at, selectors, names] of [
    [path, ['app=web'], ['web', 'x']],
    [path, ['app=web', 'metadata.name!=x,metadata.namespace=default'], ['web']],
    [`${path}?labelSelector=app%3Ddb`, [], ['db']],
  ]) {
    const informer = makeInformer(world.config, at, async () => world.snapshot(), ...selectors)
    t.teardown(() => informer.stop())
    await informer.start()
    t.strictSame(
      informer
        .list()
        .map(({ metadata }) => metadata.name)
        .sort(),
      names,
    )
  }
})

t.test('with no error handler, start() never resolves to a cache that was not listed', async t => {
  const world = await serve(t)
  const failures = [Object.assign(new Error('Forbidden'), { code: 403 })]
  const listFn = async () => (failures[0] ? Promise.reject(failures.shift()) : world.snapshot())
  const informer = makeInformer(world.config, path, listFn)
  t.teardown(() => informer.stop())
  await t.rejects(informer.start(), { message: /^Forbidden$/, code: 403 })
  failures.push(Object.assign(new Error('Refused'), { code: 'ECONNREFUSED' }))
  await informer.start()
  t.equal(informer.list().length, 1, 'what a retry can fix is waited out')
})
