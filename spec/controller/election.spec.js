import t from 'tap'
import { systemClock } from '../../lib/api/clock.js'
import { electLeader } from '../../lib/controller/index.js'
import { FakeClock } from '../support/fake-clock.js'
import { rig } from '../support/rig.js'
import { until } from '../support/until.js'
import { aborted, gate, interceptedClient } from './support.js'

/** A clock that also tells whether the elector is between two rounds, so that no request is timed out by a step. */
class RoundClock extends FakeClock {
  #requests = 0

  constructor() {
    super(() => 0)
  }

  setTimer(callback, delayMs) {
    const cancel = super.setTimer(callback, delayMs)
    let open = Number(delayMs === 5000)
    this.#requests += open
    return () => (cancel(), (this.#requests -= open), (open = 0))
  }

  async rounds(count) {
    for (let round = 0; round <= count; round++) {
      await this.advance(round && 2000)
      await until(() => this.#requests === 0)
    }
  }
}

async function scene(t, { spec, ...options } = {}) {
  const { server, client } = await rig(t)
  if (spec) server.create('leases', { metadata: { name: 'lock', labels: { kept: 'yes' } }, spec })
  const [clock, errors] = [new RoundClock(), []]
  const election = electLeader(client, {
    name: 'lock',
    identity: 'me',
    clock,
    onError: ({ code }) => errors.push(code),
    ...options,
  })
  await clock.rounds(0)
  return { server, client, clock, errors, election, record: () => server.get('leases', 'lock').spec }
}

const theirs = {
  holderIdentity: 'them',
  leaseDurationSeconds: 8,
  renewTime: '1999-01-01T00:00:00.000000Z',
  leaseTransitions: 4,
}
const at = seconds => `2030-01-01T00:00:${seconds}.000000Z`

t.test('the record is made, renewed and released as client-go does it', async t => {
  const { clock, election, record, errors } = await scene(t)
  const mine = { holderIdentity: 'me', leaseDurationSeconds: 15, acquireTime: at('00'), leaseTransitions: 0 }
  t.strictSame(record(), { ...mine, renewTime: at('00') })
  const { signal } = election
  await clock.rounds(10)
  t.strictSame([record(), election.signal === signal, signal.aborted], [{ ...mine, renewTime: at('20') }, true, false])
  await election.close()
  t.strictSame(record(), {
    ...mine,
    holderIdentity: '',
    leaseDurationSeconds: 1,
    acquireTime: at('20'),
    renewTime: at('20'),
  })
  t.strictSame([signal.aborted, election.status.phase, clock.pendingTimers, errors], [true, 'stopped', 0, []])
})

t.test("a candidate waits the record's own duration from the last change that it saw", async t => {
  const { server, clock, election, record } = await scene(t, { spec: theirs })
  const phases = []
  election.onStatus(({ phase, holder }) => phases.push(`${phase} ${holder}`))
  await clock.rounds(3)
  server.update('leases', {
    ...server.get('leases', 'lock'),
    spec: { ...theirs, renewTime: '1998-01-01T00:00:00.000000Z' },
  })
  await clock.rounds(4)
  t.match(election.status, { phase: 'following', holder: 'them' })
  await clock.rounds(1)
  t.match(record(), { holderIdentity: 'me', acquireTime: at('16'), leaseTransitions: 5 })
  t.strictSame([phases, server.get('leases', 'lock').metadata.labels], [['leading me'], { kept: 'yes' }])
})

t.test('the holder of a deleted Lease is waited for too', async t => {
  const { server, clock, election } = await scene(t, { spec: theirs })
  await clock.rounds(2)
  server.delete('leases', 'lock')
  await clock.rounds(4)
  t.equal(election.status.phase, 'following')
  await clock.rounds(1)
  t.equal(election.status.phase, 'leading')
})

t.test('a leader that cannot renew stops at its deadline, and leads again only once its work has ended', async t => {
  const [signals, work] = [[], gate()]
  const { server, clock, election, errors } = await scene(t, { lead: signal => (signals.push(signal), work) })
  const mend = server.faults.fail({ resource: 'leases', status: 403, times: Infinity })
  await clock.rounds(4)
  t.equal(signals[0].aborted, false)
  await clock.rounds(1)
  t.strictSame(
    [signals[0].reason.code, [...new Set(errors)]],
    ['VIGIL_NOT_LEADER', ['VIGIL_FORBIDDEN', 'VIGIL_NOT_LEADER']],
  )
  mend()
  await clock.rounds(2)
  t.equal(election.status.phase, 'following')
  work.open()
  await clock.rounds(1)
  t.strictSame(
    signals.map(signal => signal.aborted),
    [true, false],
  )
})

t.test('work that fails ends its term, and starts again in the next', async t => {
  const signals = []
  const lead = signal => {
    if (signals.push(signal) === 1) throw new Error('mine')
  }
  const { clock, errors } = await scene(t, { lead })
  await clock.rounds(2)
  t.strictSame(
    signals.map(signal => signal.aborted),
    [true, false],
  )
  t.strictSame(errors, ['VIGIL_NOT_LEADER', 'VIGIL_CALLBACK'])
})

for (const hand of ['now', 'wallTime']) {
  t.test(`a jump of ${hand}() past the deadline ends the term before any timer`, async t => {
    const { clock, election } = await scene(t)
    const { signal } = election
    const later = clock[hand]() + 10_000
    clock[hand] = () => later
    t.strictSame([election.signal.aborted, signal.aborted], [true, true])
  })
}

t.test('the deadline counts from when a renewal was sent, not from its answer', async t => {
  const { server } = await rig(t)
  const clock = new RoundClock()
  let skippedMs = 0
  clock.now = () => FakeClock.prototype.now.call(clock) + skippedMs
  const client = await interceptedClient(t, server, (request, send) => {
    if (request.method === 'PUT') skippedMs = 1000
    return send()
  })
  const election = electLeader(client, { name: 'lock', clock, onError() {} })
  await clock.rounds(1)
  skippedMs = 9999
  t.equal(election.signal.aborted, false)
  skippedMs = 10_000
  t.equal(election.signal.aborted, true)
})

t.test('the Lease is released only after the work has stopped', async t => {
  let holderThen
  const lead = async signal => {
    await aborted(signal)
    holderThen = (await client.resource('leases').get({ namespace: 'default', name: 'lock' })).spec.holderIdentity
    signal.throwIfAborted()
  }
  const { client, election, record, errors } = await scene(t, { lead })
  await election.close()
  t.strictSame([holderThen, record().holderIdentity, errors], ['me', '', []])
})

t.test('renewals within one second still move renewTime to another', async t => {
  const { server, client } = await rig(t)
  const clock = { ...systemClock, wallTime: () => Date.UTC(2030, 0, 1) }
  const times = []
  client.informer('leases').on('*', ({ object }) => object && times.push(object.spec.renewTime))
  await until(() => server.openWatches === 1)
  const election = electLeader(client, { name: 'lock', retryPeriodMs: 10, clock })
  await until(() => times.length >= 3)
  t.strictSame(times.slice(0, 3), [at('00'), at('01'), at('02')])
  await client.close()
  await until(() => election.status.phase === 'stopped')
})

t.test('a candidate, which has no watch, leaves a replica that has stopped serving', async t => {
  const { server, client } = await rig(t)
  server.create('leases', { metadata: { name: 'lock' }, spec: { ...theirs, leaseDurationSeconds: 3600 } })
  const election = electLeader(client, { name: 'lock', identity: 'me', retryPeriodMs: 20, onError() {} })
  await until(() => election.status.holder === 'them')
  server.faults.loseStore()
  server.update('leases', { metadata: { name: 'lock' }, spec: { holderIdentity: '' } })
  await until(() => election.status.phase === 'leading')
  t.equal(server.get('leases', 'lock').spec.holderIdentity, 'me')
  await election.close()
})

t.test('timings that could give two leaders are refused', async t => {
  const { client } = await rig(t)
  for (const timing of [{ leaseDurationMs: 10_000 }, { retryPeriodMs: 9000 }]) {
    t.throws(() => electLeader(client, { name: 'lock', ...timing }), { message: /leaseDurationMs > renewDeadlineMs/ })
  }
})
