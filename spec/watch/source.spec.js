import t from 'tap'
import { VigilError, WatchMachine } from '../../lib/core.js'
import { line, pod, record, rig, take } from '../support/rig.js'
import { object, scripted, synced } from '../support/scripted.js'

const never = () => new Promise(() => {})
const lost = () => new VigilError('VIGIL_CONNECTION_LOST', 'Reset.')
const over = createSource =>
  class extends WatchMachine {
    createSource = createSource
  }

/** A source with no server behind it. Its watches give what the test pushes, and ignore their signal. */
function memory(lists) {
  const source = {
    watches: [],
    async *list() {
      const answer = lists.shift()
      if (answer instanceof Error) throw answer
      yield answer
    },
    async watch(request) {
      const stream = {
        ...request,
        next: () => new Promise((resolve, reject) => Object.assign(stream, { resolve, reject })),
      }
      stream.push = (type, payload) => stream.resolve({ value: [{ type, object: payload }] })
      source.watches.push(stream)
      return { [Symbol.asyncIterator]: () => stream }
    },
  }
  return source
}

t.test('a source that replaces the server gets exact events, backoff, checkpoints and status', async t => {
  const source = memory([
    new Error('not yet'),
    { items: [object('a', '1'), object('b', '1')], resourceVersion: '1' },
    { items: [object('a', '2')], resourceVersion: '3' },
  ])
  const Machine = over(() => source)
  const { clock, transport, watch, errors } = scripted(t, {}, Machine)
  const seen = record(watch)
  await clock.advance(1000)
  t.strictSame(seen.fresh(), ['ADDED a', 'ADDED b', 'SYNCED initial'])
  t.match(errors, [{ code: 'VIGIL_CONNECTION_LOST', message: /Cannot list .* not yet/ }])
  source.watches[0].push('MODIFIED', object('a', '2'))
  await clock.advance()
  t.match(watch.status, { staleSince: null, objects: 2, lagBoundMs: null, checks: { connection: 'off' } })
  const resumeFrom = watch.checkpoint()
  source.watches[0].push('ERROR', { code: 410 })
  await clock.advance()
  t.strictSame(seen.fresh(), ['MODIFIED a', 'DELETED? b', 'SYNCED relist'])
  t.strictSame(seen.events.at(-2).object, object('b', '1'), 'the stub has the type of the objects')
  t.strictSame([transport.calls, source.watches[0].signal.aborted], [[], true])

  const resumed = scripted(t, { resumeFrom }, Machine)
  const again = record(resumed.watch)
  await resumed.clock.advance(250)
  t.strictSame([again.fresh(), source.watches.at(-1).resourceVersion], [['SYNCED resume'], '2'])
})

t.test('the idle timer and relist() work on a source that ignores its signal', async t => {
  const empty = { items: [], resourceVersion: '1' }
  const source = memory([empty, empty])
  const { clock, watch } = scripted(
    t,
    { idleTimeoutMs: 5000 },
    over(() => source),
  )
  const seen = record(watch)
  await clock.advance(5100)
  t.equal(source.watches.length, 2)
  watch.relist()
  await clock.advance()
  t.strictSame(seen.fresh(), ['SYNCED initial', 'SYNCED relist'])
})

t.test('a list that never ends does not outlive close()', async t => {
  const list = () => ({ [Symbol.asyncIterator]: () => ({ next: never }) })
  const { clock, watch } = scripted(
    t,
    {},
    over(standard => ({ ...standard, list })),
  )
  const seen = record(watch)
  await clock.advance()
  await watch.close()
  await seen.finished
  t.strictSame([seen.error, clock.pendingTimers], [undefined, 0])
})

t.test('a wrapper sees every object of a relist, unchanged ones too', async t => {
  let hidden
  const Machine = over(standard => ({
    ...standard,
    async *list(request) {
      for await (const batch of standard.list(request)) {
        yield { ...batch, items: batch.items.filter(item => item.metadata.name !== hidden) }
      }
    },
  }))
  const { clock, transport, watch, seen } = await synced(t, {}, Machine)
  hidden = 'a'
  watch.relist()
  await clock.advance()
  transport.last('list').list([object('a', 'a1')], { resourceVersion: 'v2' })
  await clock.advance(1000)
  t.strictSame(seen.fresh(), ['DELETED? a', 'SYNCED relist'])
})

for (const [how, hook] of Object.entries({
  throws() {
    throw new Error('boom')
  },
  'gives half a source': ({ list }) => ({ list }),
  'is async': async standard => standard,
})) {
  t.test(`when createSource ${how}, that is reported and the standard source serves`, async t => {
    const { errors } = await synced(t, {}, over(hook))
    t.match(errors, [{ code: 'VIGIL_CALLBACK', message: /createSource/ }])
  })
}

t.test("a probe's failure reaches classify and chooseDelayMs", async t => {
  const calls = []
  let verdict = 'retry'
  class Custom extends WatchMachine {
    classify(error) {
      calls.push(`classify ${error.code}`)
      return error.code === 'VIGIL_SERVER' ? verdict : super.classify(error)
    }
    chooseDelayMs({ error, attempt }) {
      calls.push(`delay ${error.code} ${attempt}`)
      return error.code === 'VIGIL_SERVER' ? 7000 : 0
    }
  }
  const { clock, transport, watch } = await synced(t, {}, Custom)
  transport.last('watch').fail(lost())
  await clock.advance(100)
  transport.last('watch').open()
  await clock.advance()
  calls.length = 0
  transport.last('probe').refuse(503)
  await clock.advance(6999)
  t.strictSame([calls, transport.count('probe')], [['classify VIGIL_SERVER', 'delay VIGIL_SERVER 1'], 1])
  await clock.advance(1)
  verdict = 'relist'
  transport.last('probe').refuse(503)
  await clock.advance(1000)
  t.equal(watch.status.phase, 'relisting')
})

t.test('a probe that is refused for good shows in status, and sends the name that RBAC may need', async t => {
  const { clock, transport, watch } = await synced(t, { name: 'a', namespace: 'default' })
  transport.last('watch').fail(lost())
  await clock.advance(200)
  transport.last('watch').open()
  await clock.advance()
  t.equal(transport.last('probe').query.fieldSelector, 'metadata.name=a')
  transport.last('probe').refuse(403)
  await clock.advance(400)
  t.equal(watch.status.checks.restore, 'off')
  transport.last('probe').list([], {})
  await clock.advance()
  t.equal(watch.status.checks.restore, 'on')
})

for (const [startAttempts, watches, code] of [
  [2, 2, 'VIGIL_IDLE'],
  [Infinity, 7, undefined],
]) {
  t.test(`a resume that is never answered obeys startAttempts: ${startAttempts}`, async t => {
    const resumeFrom = (await synced(t)).watch.checkpoint()
    const { clock, transport, watch, errors } = scripted(t, { resumeFrom, startAttempts })
    const seen = record(watch)
    await clock.advance(600_000)
    t.strictSame([transport.count('watch'), seen.error?.code, errors[0].code], [watches, code, 'VIGIL_IDLE'])
  })
}

t.test('a 410 on every watch is reported once it is no longer routine', async t => {
  const { clock, transport, errors } = await synced(t)
  const reported = []
  for (let round = 0; round < 5; round++) {
    transport.last('watch').open().send('ERROR', { code: 410 })
    await clock.advance(10_000)
    reported.push(errors.length)
    transport.last('list').list([], { resourceVersion: 'v' })
    await clock.advance()
  }
  t.strictSame([reported, errors[0].code], [[0, 0, 0, 1, 2], 'VIGIL_EXPIRED'])
})

t.test('an overridden next() is obeyed over several namespaces, and what it drops is checkpointed', async t => {
  class NoSecrets extends WatchMachine {
    async next() {
      for (;;) {
        const result = await super.next()
        if (!result.value?.object?.metadata.name.startsWith('secret')) return result
      }
    }
  }
  const { server, client } = await rig(t, { pods: ['east/a', 'east/secret-1', 'west/secret-2'] })
  const watch = client.watch('pods', { namespace: ['east', 'west'], machine: NoSecrets })
  t.strictSame(await take(watch, 2), ['ADDED a', 'SYNCED initial'])
  for (const key of ['west/secret-3', 'west/b']) server.create('pods', pod(key))
  const { value } = await watch.next()
  t.equal(line(value), 'ADDED b')
  const keys = checkpoint => checkpoint.scopes.flatMap(scope => scope.objects.map(([key]) => key)).sort()
  const before = ['east/a', 'east/secret-1', 'west/secret-2', 'west/secret-3']
  t.strictSame(keys(watch.checkpoint()), before)
  t.strictSame(keys(watch.checkpoint(value)), [...before, 'west/b'].sort())
})
