import t from 'tap'
import { VigilError } from '../../lib/api/errors.js'
import { ReplacementSearch } from '../../lib/transport/checks/replacement-search.js'
import { ConnectionCheck } from '../../lib/transport/checks/runner.js'
import { FakeClock } from '../support/fake-clock.js'

const pods = '/api/v1/namespaces/shop/pods'
const metrics = '/apis/metrics.k8s.io/v1/namespaces/shop/usages'
const never = () => new Promise(() => {})
const reply = (status, text = '', headers = {}) => ({
  status,
  headers,
  body: (async function* () {
    yield Buffer.from(text)
  })(),
})
const well = ({ path }) => reply(200, path === '/readyz' ? 'ok' : '{"metadata":{"resourceVersion":"7"}}')
const notReady = name => reply(500, `${'[+]ping ok\n'.repeat(100)}[-]${name} failed: reason withheld\n`)
/** A cache that lags holds up only the reads that wait for it. */
const lagging = (rig, path) => except(path, sent => (sent.query.resourceVersion ? well : rig.after(3001, well))(sent))
const except = (path, answer) => request => (request.path === path ? answer(request) : well(request))

/** A check with a search behind it. `answer` plays the server, and each of `landings` one that a dial finds. */
function start({ landings = [], ...channel } = {}) {
  const clock = new FakeClock()
  const rig = { clock, answer: well, asked: [], requests: [], dials: [], accepted: 0 }
  const search = new ReplacementSearch(clock, 60_000, async () => {
    rig.dials.push(clock.now())
    const answer = landings.shift() ?? rig.answer
    return { channel: { request: async sent => answer(sent) }, accept: () => (rig.accepted++, []), reject() {} }
  })
  const request = async sent => {
    rig.asked.push(`${clock.now()} ${sent.path.split('/').at(-1)}`)
    rig.requests.push(sent)
    return rig.answer(sent)
  }
  const onChange = check => search.review(check)
  rig.check = new ConnectionCheck({ clock, server: 'https://api', channel: { request, ...channel }, onChange })
  rig.after = (ms, answer) => sent => new Promise(resolve => clock.setTimer(() => resolve(answer(sent)), ms))
  rig.add = (path, target, observer) => {
    const seen = { resource: path?.replace(/namespaces\/\w+\//, ''), verdicts: [], samples: [] }
    seen.observer = {
      target: path && { path, ...target },
      onSample: sample => seen.samples.push(sample.sentAt),
      onVerdict(verdict, error) {
        if (verdict !== (seen.verdicts.at(-1) ?? 'passing')) seen.verdicts.push(verdict)
        seen.error = error
      },
      ...observer,
    }
    seen.fail = error => Object.assign(seen, { failedAt: clock.now(), failure: error })
    seen.drain = () => (seen.drainedAt = clock.now())
    rig.check.add(seen)
    return seen
  }
  return rig
}

t.test('one request in 5 s, however many watches: reads take the resources in turn, between /readyz', async t => {
  const { add, clock, asked, dials } = start()
  const watches = Array.from({ length: 100 }, (_, index) => add(`/api/v1/namespaces/n${index}/pods`))
  const other = add(metrics)
  await clock.advance(25_000)
  t.strictSame(asked, ['5000 pods', '10000 readyz', '15000 usages', '20000 readyz', '25000 pods'])
  t.strictSame(watches[3].samples, [5000, 25_000])
  t.strictSame([other.verdicts, dials], [[], []])
  t.strictSame(add(pods).samples, [25_000], 'the latest sample is replayed')
})

t.test('the schedule outlasts requests that come and go, and no timer does', async t => {
  const { add, check, clock, asked } = start()
  for (let second = 0; second < 16; second++) {
    const watch = add(pods)
    await clock.advance(1000)
    check.remove(watch)
  }
  t.strictSame([asked, clock.pendingTimers], [['5000 pods', '10000 readyz', '15000 pods'], 0])
})

t.test("both checks carry the watch's headers, and the read its selectors", async t => {
  const { add, clock, requests } = start()
  add(pods, { query: { fieldSelector: 'metadata.name=web' } }, { headers: { authorization: 'Bearer x' } })
  await clock.advance(10_000)
  t.strictSame(
    requests.map(({ headers, query }) => [headers.authorization, query.fieldSelector, query.kubevigil]),
    [
      ['Bearer x', 'metadata.name=web', 'check'],
      ['Bearer x', undefined, 'check'],
    ],
  )
})

for (const [query, labelSelector, fieldSelector] of [
  [{}, undefined, 'metadata.name=kubevigil-check'],
  [{ fieldSelector: 'spec.nodeName=n1', watch: true }, undefined, 'spec.nodeName=n1,metadata.name=kubevigil-check'],
  [{ labelSelector: 'a=b', fieldSelector: 'type=x,metadata.name==y' }, 'a=b', 'type=x,metadata.name==y'],
]) {
  t.test(`the read for ${JSON.stringify(query)} is of one name within those selectors`, async t => {
    const { add, clock, requests } = start()
    add(pods, { query })
    await clock.advance(5000)
    t.strictSame(requests[0].query, {
      limit: 1,
      ...(labelSelector && { labelSelector }),
      fieldSelector,
      kubevigil: 'check',
    })
  })
}

t.test('reads go by the deadlines that the watches bring', async t => {
  const { add, clock, asked } = start()
  for (const [name, dueAt] of Object.entries({ late: 8000, overdue: -5, longOverdue: -9 })) {
    add(`/api/v1/${name}`, { namespaced: false }, { readDueAt: () => dueAt })
  }
  await clock.advance(9000)
  t.strictSame(asked, ['0 longOverdue', '100 overdue', '5100 late'])
})

t.test("one watch's refusal is told to it alone, and the next is read for at once", async t => {
  const rig = start()
  rig.answer = sent => (sent.headers.user === 'b' ? reply(403) : well(sent))
  const [a, b] = ['a', 'b'].map(user => rig.add(pods, {}, { headers: { user }, readDueAt: () => 0 }))
  await rig.clock.advance(100)
  t.strictSame(
    [a.verdicts, a.samples, b.verdicts, b.samples, b.error.code],
    [[], [100], ['off'], [], 'VIGIL_FORBIDDEN'],
  )
})

t.test('the time that a wrapper takes is no fault of the server', async t => {
  for (const [takesMs, samples] of [
    [4000, [9000]],
    [Infinity, []],
  ]) {
    const rig = start()
    const watch = rig.add(pods, {}, { through: (request, send) => rig.after(takesMs, send)(request) })
    await rig.clock.advance(12_000)
    t.strictSame(watch.samples, samples)
    await rig.clock.advance(60_000)
    t.strictSame([watch.verdicts, rig.dials], [[], []])
  }
})

t.test('a failing server is left for one that queues', async t => {
  const rig = start({ landings: Array(9).fill(except(pods, never)) })
  const watch = rig.add(pods)
  rig.answer = () => reply(503)
  await rig.clock.advance(15_000)
  t.equal(watch.failure?.code, 'VIGIL_STALE')
})

t.test('a path that can only be watched is not read', async t => {
  const { add, clock, asked } = start()
  const watch = add('/api/v1/watch/namespaces/shop/pods')
  await clock.advance(10_000)
  t.strictSame([watch.verdicts, asked], [['off'], ['10000 readyz']])
})

t.test('a request that is sent again elsewhere hears that it passes, once a check there has', async t => {
  const [bad, good] = [Object.assign(start(), { answer: never }), start()]
  const watch = bad.add(pods)
  await bad.clock.advance(11_000)
  bad.check.remove(watch)
  good.check.add({ observer: watch.observer, resource: watch.resource })
  t.strictSame(watch.verdicts, ['failing'])
  await good.clock.advance(5000)
  t.strictSame(watch.verdicts, ['failing', 'passing'])
})

t.test('a lagging cache is left within 15 s in the worst phase', async t => {
  const rig = start({ landings: [well] })
  const watch = rig.add(pods)
  await rig.clock.advance(5001)
  rig.answer = lagging(rig, pods)
  await rig.clock.advance(14_500)
  t.equal(watch.failure?.code, 'VIGIL_STALE')
})

t.test('a server that fails is left within 15 s, in any phase and after two bad landings', async t => {
  const lost = () => Promise.reject(new VigilError('VIGIL_CONNECTION_LOST', 'cut'))
  const rows = [
    ['silence', never, /no answer in time/],
    ['a lost store', request => (request.path === '/readyz' ? notReady('etcd') : never()), /no answer|etcd failed/],
    ['a gateway with no upstream', () => reply(502), /got 502/],
    ['resets', lost, /VIGIL_CONNECTION_LOST/],
  ]
  for (const [what, fault, message] of rows) {
    for (const faultAt of [5001, 10_001]) {
      const rig = start({ landings: [fault, fault, well] })
      const [watch, list] = [rig.add(pods), rig.add()]
      await rig.clock.advance(faultAt)
      rig.answer = fault
      await rig.clock.advance(14_500)
      t.strictSame([watch.verdicts, list.verdicts, rig.dials.length], [['failing'], ['failing'], 3], what)
      t.match([watch.failure, list.failure], Array(2).fill({ code: 'VIGIL_STALE', message }))
    }
  }
})

t.test('with no sound replica, streams are kept and marked, and dials back off to a cap', async t => {
  const rig = start()
  const watch = rig.add(pods)
  rig.answer = () => reply(503)
  await rig.clock.advance(65_000)
  t.strictSame([watch.verdicts, watch.failure, rig.add(pods).verdicts], [['failing'], undefined, ['failing']])
  const pauses = rig.dials.slice(1).map((at, index) => at - rig.dials[index])
  t.strictSame([pauses.slice(0, 3), pauses.at(-1)], [[187.5, 375, 750], 3750])
  t.equal(rig.asked.length, 14, 'a failing server is asked no more often than a sound one')
})

t.test('a server that recovers passes again, and the search ends', async t => {
  const rig = start({ landings: Array(99).fill(never) })
  const watch = rig.add(pods)
  rig.answer = never
  await rig.clock.advance(12_000)
  rig.answer = well
  await rig.clock.advance(8000)
  const dials = rig.dials.length
  await rig.clock.advance(60_000)
  t.strictSame([watch.verdicts, watch.failure, rig.dials.length], [['failing', 'passing'], undefined, dials])
})

t.test('a resource that fails marks only its own watches, and the rest follow them to a better replica', async t => {
  for (const fault of [() => except(metrics, () => reply(503)), rig => lagging(rig, metrics)]) {
    const rig = start()
    const [sound, dead] = [rig.add(pods), rig.add(metrics)]
    rig.answer = fault(rig)
    await rig.clock.advance(120_000)
    t.strictSame([sound.verdicts, dead.verdicts, dead.samples, dead.failure], [[], ['failing'], [], undefined])
    t.equal(sound.drainedAt, undefined)
    rig.answer = never
    await rig.clock.advance(12_000)
    t.strictSame(sound.verdicts, ['failing'], 'and hides no wider fault')
  }
  const rig = start({ landings: [well] })
  const [sound, behind] = [rig.add(pods), rig.add(metrics)]
  rig.answer = lagging(rig, metrics)
  await rig.clock.advance(22_000)
  t.strictSame([sound.failure, behind.failure.code], [undefined, 'VIGIL_STALE'])
  t.ok(sound.drainedAt <= behind.failedAt)
})

t.test('no verdict and no dial', async t => {
  let count = 0
  const rows = [
    ['for single misses', request => (++count % 5 === 0 ? never() : well(request))],
    ['for failed checks that do not bear on reads', except('/readyz', () => notReady('informer-sync'))],
    ['for the separate etcd of another resource', except('/readyz', () => notReady('etcd-override-0'))],
    ['for a queue', except(pods, never)],
    ['for a gateway that fails only /readyz', except('/readyz', () => reply(503))],
    ['for 429', () => reply(429)],
    ['for a credential that cannot be had', () => Promise.reject(new VigilError('VIGIL_CREDENTIALS', 'none'))],
  ]
  for (const [what, answer] of rows) {
    const rig = Object.assign(start(), { answer })
    const watch = rig.add(pods)
    await rig.clock.advance(120_000)
    t.strictSame([watch.verdicts, rig.dials], [[], []], what)
  }
})

t.test('a slow link is no slow server, but gives no sample', async t => {
  const rig = start({ delayMs: () => 4000 })
  const watch = rig.add(pods)
  rig.answer = rig.after(4100, well)
  await rig.clock.advance(60_000)
  t.strictSame([watch.verdicts, watch.samples], [[], []])
})

t.test('a blocked event loop is no miss', async t => {
  const rig = start()
  const watch = rig.add(pods)
  const steadyNow = rig.clock.now.bind(rig.clock)
  let blockedMs = 0
  rig.clock.now = () => steadyNow() + blockedMs
  rig.answer = request => rig.after(600, well)(request, (blockedMs += rig.asked.length === 1 ? 20_000 : 0))
  await rig.clock.advance(12_000)
  t.strictSame([watch.verdicts, watch.samples], [[], [30_600]], 'and the read is soon made again, for a sample')
})

t.test('a 429 is waited out', async t => {
  const rig = Object.assign(start(), { answer: () => reply(429, '', { 'retry-after': '20' }) })
  rig.add(pods)
  await rig.clock.advance(45_000)
  t.strictSame(rig.asked, ['5000 pods', '25000 readyz', '45000 pods'])
})

t.test('a read that is refused or not served is off, until a new watch may read', async t => {
  for (const answer of [...[400, 401, 403, 404, 405].map(status => () => reply(status)), () => reply(200, '{}')]) {
    const rig = Object.assign(start(), { answer: except(pods, answer) })
    const watch = rig.add(pods)
    await rig.clock.advance(20_000)
    t.strictSame(rig.asked, ['5000 pods', '10000 readyz', '15000 readyz', '20000 readyz'])
    rig.answer = well
    const later = rig.add(pods)
    await rig.clock.advance(5000)
    t.strictSame([watch.verdicts, later.verdicts], [['off'], []])
    t.strictSame([watch.samples, later.samples], [[], [25_000]])
  }
})

t.test('a refused /readyz is not asked again, and reads go on', async t => {
  const rig = Object.assign(start(), { answer: except('/readyz', () => reply(404)) })
  const watch = rig.add(pods)
  await rig.clock.advance(20_000)
  t.strictSame(rig.asked, ['5000 pods', '10000 readyz', '15000 pods', '20000 pods'])
  rig.answer = never
  await rig.clock.advance(24_000)
  t.strictSame(watch.verdicts, ['failing'])
})

t.test('a replica that shuts down is drained once another is found, with no verdict', async t => {
  const leaving = except('/readyz', () => notReady('shutdown'))
  const rig = Object.assign(start({ landings: [leaving, well] }), { answer: leaving })
  const watch = rig.add(pods)
  await rig.clock.advance(60_000)
  t.strictSame([watch.verdicts, watch.failure, watch.drainedAt, rig.dials.length], [[], undefined, 10_187.5, 2])
})

t.test('where each check costs a dial they are rarer', async t => {
  const { add, clock, asked } = start({ needsDial: () => true })
  add(pods)
  await clock.advance(40_000)
  t.strictSame(asked, ['5000 pods', '10000 readyz', '25000 pods', '40000 readyz'])
})

t.test('a connection on which every request fails at once is still judged', async t => {
  const rig = Object.assign(start({ landings: [well] }), { answer: () => reply(503) })
  rig.check.remove(rig.add(pods), false)
  await rig.clock.advance(30_000)
  t.strictSame([rig.dials, rig.accepted, rig.clock.pendingTimers], [[5000], 1, 0])
})
