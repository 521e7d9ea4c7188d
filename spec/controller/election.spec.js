import t from 'tap'
import { claimed } from '../../lib/controller/election/lease.js'
import { electLeader } from '../../lib/controller/index.js'
import { FakeClock } from '../support/fake-clock.js'
import { rig } from '../support/rig.js'
import { until } from '../support/until.js'
import { aborted, gate, interceptedClient, isIdle, start } from './support.js'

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

t.test('renewTime moves at each renewal, and stays near the clock', async t => {
  for (const [retryPeriodMs, stepMs, leaseDurationSeconds] of [
    [250, 250, 16],
    [250, 0, 16],
    [2000, 2000, 15],
    [1000, 990, 15],
  ]) {
    let spec
    const aheadMs = []
    const seen = new Set()
    for (let round = 0; round < 40; round++) {
      const wallMs = Date.UTC(2030, 0, 1) + round * stepMs
      spec = claimed(spec, 'me', { leaseDurationMs: 15_000, retryPeriodMs }, wallMs)
      aheadMs.push(Date.parse(spec.renewTime) - wallMs)
      // client-go sees only whole seconds.
      seen.add(retryPeriodMs < 1000 ? spec.renewTime : spec.renewTime.slice(0, 19))
    }
    t.strictSame([seen.size, spec.leaseDurationSeconds], [40, leaseDurationSeconds])
    t.ok(Math.min(...aheadMs) >= 0 && Math.max(...aheadMs) < 1000, `every ${stepMs} ms`, { aheadMs })
  }
})

t.test('renewals have a connection of their own, so no list can be in their way', async t => {
  const { server, client } = await rig(t)
  await client.informer('pods').synced
  const election = electLeader(client, { name: 'lock' })
  await until(() => election.status.phase === 'leading')
  t.equal(server.counts.connections, 2)
  t.equal(client.status.sessions.length, 2)
  await election.close()
})

t.test('controllers of one client with equal options share the election, and the last to close frees it', async t => {
  const { server, client } = await rig(t)
  const options = { leaderElection: { name: 'lock' }, reconcile() {} }
  const both = ['pods', 'services'].map(of => start(t, client, { of, ...options }))
  await until(() => both.every(isIdle))
  const holder = () => server.get('leases', 'lock').spec.holderIdentity
  t.equal(both[1].status.leader, holder())
  const other = { ...options, leaderElection: { name: 'lock', retryPeriodMs: 100 } }
  t.throws(() => start(t, client, { of: 'pods', ...other }), { message: /other timings/ })
  await both[0].close()
  t.strictSame([both[1].status.phase, holder()], ['running', both[1].status.leader])
  await both[1].close()
  t.equal(holder(), '')
})

t.test('a controller with no right to the Lease stops, unless it has had the right before', async t => {
  const { server, client } = await rig(t)
  const options = { of: 'pods', leaderElection: { name: 'lock', retryPeriodMs: 20 }, reconcile() {} }
  const forbid = () => server.faults.fail({ resource: 'leases', status: 403, times: Infinity })
  const mend = forbid()
  const refused = start(t, client, options)
  await t.rejects(refused.done, { code: 'VIGIL_FORBIDDEN', fatal: true, message: /Lease default\/lock/ })
  t.strictSame([refused.errors.length, refused.status.leader], [1, null])
  mend()
  const running = start(t, client, options)
  await until(() => isIdle(running))
  forbid()
  await until(() => running.errors.length >= 3)
  t.not(running.status.phase, 'stopped')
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
