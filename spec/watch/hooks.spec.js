import t from 'tap'
import { WatchMachine } from '../../lib/core.js'
import { record } from '../support/rig.js'
import { scripted, synced } from '../support/scripted.js'

t.test('a subclass sets policy through every hook', async t => {
  class Custom extends WatchMachine {
    // A field is set after the base constructor, so a hook that ran there would throw.
    causes = []
    classify(error) {
      return error.status?.code === 503 ? 'relist' : super.classify(error)
    }
    chooseDelayMs({ attempt }) {
      return attempt * 12_000
    }
    buildRequest(draft, purpose) {
      return { ...draft, headers: { ...draft.headers, 'x-purpose': purpose } }
    }
    onTransition({ to, cause }) {
      this.causes.push(`${to} ${cause}`)
    }
  }
  const { clock, transport, watch, errors } = await synced(t, {}, Custom)
  transport.last('watch').send('ERROR', { code: 503 })
  await clock.advance(11_999)
  t.equal(transport.calls.length, 2)
  await clock.advance(1)
  t.strictSame(
    transport.calls.map(call => call.request.headers['x-purpose']),
    ['list', 'watch', 'list'],
  )
  t.strictSame(watch.causes, ['watching listed', 'backoff requested', 'relisting woke'])
  t.strictSame(
    errors.map(error => error.code),
    ['VIGIL_SERVER'],
  )
})

t.test('"fail" ends a watch only before its sync', async t => {
  class Impatient extends WatchMachine {
    classify() {
      return 'fail'
    }
  }
  const starting = scripted(t, {}, Impatient)
  const seen = record(starting.watch)
  await starting.clock.advance()
  starting.transport.last('list').refuse(503)
  await seen.finished
  t.match(seen.error, { code: 'VIGIL_SERVER', fatal: true, phase: 'listing', status: { code: 503 } })

  const { clock, transport, watch } = await synced(t, {}, Impatient)
  transport.last('watch').send('ERROR', { code: 503 })
  await clock.advance(1000)
  t.strictSame([watch.status.phase, transport.count('watch')], ['watching', 2])
})

const boom = new Error('boom')
const misbehaviours = {
  throws() {
    throw boom
  },
  rejects: () => Promise.reject(boom),
  'returns nonsense': () => Infinity,
}
for (const hook of ['classify', 'chooseDelayMs', 'buildRequest', 'onTransition']) {
  for (const [how, method] of Object.entries(misbehaviours)) {
    if (hook === 'onTransition' && how === 'returns nonsense') continue
    t.test(`when ${hook} ${how}, that is reported and the default serves`, async t => {
      class Broken extends WatchMachine {}
      Broken.prototype[hook] = method
      const { clock, transport, errors } = await synced(t, {}, Broken)
      transport.last('watch').send('ERROR', { code: 429 })
      await clock.advance(500)
      t.strictSame([transport.count('watch'), transport.last('watch').query.resourceVersion], [2, 'v1'])
      const reported = errors.find(error => error.code === 'VIGIL_CALLBACK')
      t.match(reported, { message: hook, fatal: false })
      if (how === 'throws') t.equal(reported.cause, boom)
    })
  }
}

t.test('an onError that throws gives one warning, and the watch goes on', async t => {
  const { clock, transport } = await synced(t, { onError: misbehaviours.throws })
  for (let n = 0; n < 3; n++) {
    transport.last('watch').open().send('ERROR', { code: 429 })
    await clock.advance(2000)
  }
  t.strictSame([transport.warnings.length, transport.count('watch')], [1, 4])
})

for (const hook of ['classify', 'chooseDelayMs', 'onTransition', 'buildRequest']) {
  t.test(`close() inside ${hook} leaves no timer and no request`, async t => {
    let armed = false
    class Closing extends WatchMachine {
      [hook](...args) {
        if (armed) this.close()
        return super[hook](...args)
      }
    }
    const { clock, transport, seen } = await synced(t, { onError: undefined }, Closing)
    armed = true
    transport.last('watch').send('ERROR', { code: 429 })
    await clock.advance(1000)
    t.match(seen, { ended: true, error: undefined })
    t.strictSame([clock.pendingTimers, transport.count('watch'), transport.last('watch').aborted], [0, 1, true])
  })
}
