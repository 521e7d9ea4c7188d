import { getEventListeners } from 'node:events'
import t from 'tap'
import { sleep } from '../../lib/api/clock.js'
import { discover } from '../../lib/resource/discovery.js'
import { parseResource } from '../../lib/resource/reference.js'
import { FakeClock } from '../support/fake-clock.js'
import { rig } from '../support/rig.js'
import { until } from '../support/until.js'

const widgets = { group: 'example.com', version: 'v1', resource: 'widgets', kind: 'Widget' }

/** Discovery on a fake clock, from a server whose one group is as `served.version` says: absent at first. */
function lagging() {
  const clock = new FakeClock()
  const served = { version: undefined, requests: 0 }
  const transport = {
    async request({ path }) {
      served.requests++
      await new Promise(resolve => clock.setTimer(resolve, 10))
      const items =
        served.version && path === '/apis' ? [{ metadata: { name: 'example.com' }, versions: [served.version] }] : []
      const resources = served.version?.resources?.map(() => ({ name: 'widgets', kind: 'Widget' }))
      const status = path.endsWith('/v1') && !resources ? 404 : 200
      return { status, headers: {}, body: new Response(JSON.stringify({ items, resources })).body }
    },
  }
  const stopping = new AbortController()
  const find = (resource, more) => {
    const lookup = { clock, signal: stopping.signal, idleTimeoutMs: 60_000, ...more }
    const seen = {}
    discover(transport, parseResource(resource), lookup).then(
      entry => (seen.outcome = entry.kind),
      error => Object.assign(seen, { outcome: error.code, message: error.message }),
    )
    return seen
  }
  return { clock, served, find, stopping }
}
const current = { version: 'v1', resources: [{ resource: 'widgets', responseKind: { kind: 'Widget' } }] }
const stale = { version: 'v1', freshness: 'Stale' }

const lags = [
  ['a bare name', 'widgets', undefined],
  ['a name with its group', 'widgets.example.com', undefined],
  ['a kind', { apiVersion: 'example.com/v1', kind: 'Widget' }, undefined],
  ['a bare name whose group is stale', 'widgets', stale],
]
for (const [what, resource, before] of lags) {
  t.test(`${what} is found though discovery lags by a second`, async t => {
    const { clock, served, find } = lagging()
    served.version = before
    const seen = find(resource)
    await clock.advance(1000)
    t.equal(seen.outcome, undefined)
    served.version = current
    await clock.advance(1100)
    t.equal(seen.outcome, 'Widget')
  })
}

t.test('a typo fails after two seconds, names a stale group, and costs a crowd what it costs one', async t => {
  const { clock, served, find } = lagging()
  served.version = stale
  const crowd = Array.from({ length: 50 }, () => find('podz'))
  await clock.advance(2100)
  t.strictSame([...new Set(crowd.map(seen => seen.outcome))], ['VIGIL_UNKNOWN_RESOURCE'])
  t.match(crowd[0].message, 'example.com/v1 did not answer')
  t.strictSame([served.requests, clock.pendingTimers], [8, 0])
})

t.test('there is no grace for a resource that has gone, or after an abort', async t => {
  const { clock, find, stopping } = lagging()
  const [gone, stopped] = [find('widgets.example.com', { exact: true }), find('widgets')]
  await clock.advance(50)
  stopping.abort()
  await clock.advance()
  t.strictSame([gone.outcome, stopped.outcome, clock.pendingTimers], ['VIGIL_UNKNOWN_RESOURCE', 'VIGIL_ABORTED', 0])
})

t.test('an informer outlasts the lag', async t => {
  const { server, client } = await rig(t)
  const informer = client.informer('widgets')
  await until(() => server.counts.discovery > 2, 'discovery is asked again')
  server.addResource(widgets)
  await t.resolves(informer.synced)
})

for (const discovery of ['aggregated', 'legacy']) {
  t.test(`${discovery} discovery takes any start of a group's name`, async t => {
    const { server, client } = await rig(t, { server: { discovery } })
    const classes = { version: 'v1', resource: 'storageclasses', kind: 'StorageClass', shortNames: ['sc'] }
    server.addResource({ ...classes, group: 'storage.k8s.io' })
    server.addResource({ ...classes, group: 'store' })
    for (const name of ['storageclasses.stora', 'storageclasses.storage', 'StorageClass.storage.k', 'sc.stora']) {
      t.equal((await client.resolve(name)).apiVersion, 'storage.k8s.io/v1', name)
    }
    t.equal((await client.resolve('storageclasses.stor')).kind, 'StorageClass')
    t.equal((await client.resolve('storageclasses.store')).apiVersion, 'store/v1', 'a whole name comes first')
  })
}

t.test('any number of sleepers share one listener on a signal', async t => {
  const clock = new FakeClock()
  const stopping = new AbortController()
  const listeners = () => getEventListeners(stopping.signal, 'abort').length
  const sleepers = () => Array.from({ length: 30 }, (_, index) => sleep(clock, index + 1, stopping.signal))
  sleepers()
  t.equal(listeners(), 1)
  await clock.advance(30)
  t.equal(listeners(), 0)
  const woken = Promise.all(sleepers())
  stopping.abort()
  await woken
  t.equal(clock.pendingTimers, 0)
})

t.test('30 resolve() calls in an outage give no warning', async t => {
  const { server, client } = await rig(t)
  const warnings = t.capture(process, 'emitWarning', () => {})
  server.faults.fail({ kind: 'discovery', status: 503 })
  const resolved = await Promise.all(Array.from({ length: 30 }, () => client.resolve('pods')))
  t.strictSame([resolved.length, warnings.args()], [30, []])
})
