import t from 'tap'
import { line, pod, record, rig, take } from '../support/rig.js'
import { until } from '../support/until.js'

const namespaceSelector = 'team=web'

async function world(t, matching, pods) {
  const { server, client } = await rig(t, { pods })
  const label = (name, team) => server.update('namespaces', { metadata: { name, labels: { team } } })
  for (const name of ['east', 'west', 'north']) {
    server.create('namespaces', { metadata: { name, labels: { team: matching.includes(name) ? 'web' : 'db' } } })
  }
  return { server, client, join: name => label(name, 'web'), leave: name => label(name, 'db') }
}
const scopesOf = watch => watch.checkpoint().scopes.map(scope => scope.namespace)

t.test('namespaces join with adds and a SYNCED of their own, and leave with inferred deletes', async t => {
  const { server, client, join, leave } = await world(t, ['east'], ['east/a', 'west/b'])
  const watch = client.watch('pods', { namespaceSelector })
  const seen = record(watch)
  t.strictSame(await seen.drain(2), ['ADDED a', 'SYNCED initial'])
  join('west')
  await seen.drain(2)
  t.match(seen.events.slice(2), [
    { type: 'ADDED', initial: false },
    { type: 'SYNCED', cause: 'initial', namespace: 'west' },
  ])
  server.faults.fail({ namespace: 'east', status: 403, times: Infinity })
  leave('east')
  t.strictSame(await seen.drain(1), ['DELETED? a'])
  t.match(seen.events.at(-1).object, { kind: 'Pod', metadata: { namespace: 'east' } })
  await until(() => scopesOf(watch).join() === 'west' && server.openWatches === 2)
  server.create('pods', pod('west/c'))
  t.strictSame(await seen.drain(1), ['ADDED c'])
  t.match(watch.status, { synced: true, staleSince: null, objects: 2, events: 4, phase: 'watching' })
  await watch.close()
  await until(() => server.openWatches === 0)
})

t.test('with no match it syncs empty, and a namespace may come, go and come back', async t => {
  const { client, join, leave } = await world(t, [], ['east/a'])
  const pods = client.informer('pods', { namespaceSelector })
  await pods.synced
  t.match(pods.status, { synced: true, objects: 0 })
  for (let round = 0; round < 3; round++) {
    join('east')
    await until(() => pods.list().length === 1)
    leave('east')
    if (round === 1) join('east')
    else await until(() => pods.list().length === 0)
  }
  await until(() => Object.keys(pods.status.namespaces).length === 0)
  t.equal(pods.status.phase, 'watching')
})

t.test('one that joins before its rights stalls no other, and catches up when they come', async t => {
  const { server, client, join } = await world(t, ['east'], ['west/b'])
  const errors = []
  const watch = client.watch('pods', { namespaceSelector, onError: error => errors.push(error) })
  const seen = record(watch)
  await seen.drain(1)
  const grant = server.faults.fail({ namespace: 'west', status: 403, times: Infinity })
  join('west')
  await until(() => errors.length > 0)
  server.create('pods', pod('east/a'))
  t.strictSame(await seen.drain(1), ['ADDED a'])
  t.match(errors[0], { code: 'VIGIL_FORBIDDEN', fatal: false, message: /"west"/ })
  t.strictSame([watch.status.synced, watch.status.staleSince === null], [true, false])
  grant()
  t.strictSame(await seen.drain(2), ['ADDED b', 'SYNCED initial'])
})

t.test('while one joins, listeners hear that the view is stale, and no bound is claimed', async t => {
  const { server, client, join } = await world(t, ['east'], ['west/b'])
  const watch = client.watch('pods', { namespaceSelector })
  const seen = record(watch)
  await seen.drain(1)
  await until(() => watch.status.lagBoundMs !== null)
  const heard = []
  watch.onStatus(status => heard.push(status))
  const grant = server.faults.fail({ namespace: 'west', status: 403, times: Infinity })
  join('west')
  const { staleSince, lagBoundMs, namespaces } = await until(() => heard.find(status => status.namespaces.west))
  t.strictSame([namespaces.west.phase, staleSince === null, lagBoundMs], ['listing', false, null])
  grant()
  await until(() => watch.status.lagBoundMs !== null)
})

t.test('a checkpoint survives a changed set', async t => {
  const { server, client, join, leave } = await world(t, ['east', 'west'], ['east/a', 'west/b', 'north/c'])
  const before = client.watch('pods', { namespaceSelector })
  await take(before, 2)
  const resumeFrom = JSON.parse(JSON.stringify(before.checkpoint((await before.next()).value)))
  await before.close()
  leave('east')
  join('north')
  const lists = () => server.requests.filter(each => each.kind === 'list' && each.resource === 'pods').length
  const listsBefore = lists()
  const watch = client.watch('pods', { namespaceSelector, resumeFrom })
  t.strictSame(watch.checkpoint(), resumeFrom, 'nothing is lost before it has started')
  const seen = record(watch)
  await until(() => scopesOf(watch).join() === 'west,north' && watch.status.synced && watch.has('c', 'north'))
  t.strictSame(
    seen.events
      .filter(event => event.object)
      .map(line)
      .sort(),
    ['ADDED c', 'DELETED? a'],
  )
  t.equal(lists() - listsBefore, 1, 'only the new namespace is listed')
})

/** The checkpoint of a watch of east that has synced, taken once `meanwhile` is done. */
async function checkpointOf(client, meanwhile) {
  const watch = client.watch('pods', { namespaceSelector, onError() {} })
  await record(watch).drain(1)
  await meanwhile?.(watch)
  await watch.close()
  return watch.checkpoint()
}

t.test('one that still lacks its rights does not fail a restart', async t => {
  const { server, client, join } = await world(t, ['east'], ['west/b'])
  const grant = server.faults.fail({ namespace: 'west', status: 403, times: Infinity })
  const resumeFrom = await checkpointOf(client, watch => {
    join('west')
    return until(() => watch.status.namespaces.west?.lastError)
  })
  const seen = record(client.watch('pods', { namespaceSelector, resumeFrom, onError() {} }))
  t.strictSame(await seen.drain(1), ['SYNCED resume'])
  grant()
  t.strictSame(await seen.drain(2), ['ADDED b', 'SYNCED initial'])
})

t.test('one that came during a restart joins like any other, even if it is the first to be read', async t => {
  const { server, client, join } = await world(t, ['east'], ['west/b'])
  const resumeFrom = await checkpointOf(client)
  join('west')
  const admit = server.faults.fail({ namespace: 'east', status: 503, times: Infinity })
  const watch = client.watch('pods', { namespaceSelector, resumeFrom, startAttempts: Infinity, onError() {} })
  const seen = record(watch)
  await until(() => watch.status.namespaces.west?.synced)
  admit()
  t.strictSame(await seen.drain(3), ['ADDED b', 'SYNCED resume', 'SYNCED initial'])
  t.strictSame(
    seen.events.map(event => event.initial ?? event.namespace),
    [false, undefined, 'west'],
  )
})

t.test('a namespace that has left stays in the checkpoint until its deletes are finished', async t => {
  const { client, leave } = await world(t, ['east'], ['east/a'])
  const watch = client.watch('pods', { namespaceSelector, ack: 'manual' })
  const seen = record(watch)
  await seen.drain(2)
  watch.ack(seen.events[0])
  leave('east')
  await seen.drain(1)
  await until(() => watch.status.namespaces.east.staleSince === null)
  t.equal(watch.checkpoint().scopes[0].objects.length, 1)
  watch.ack(seen.events[2])
  await until(() => scopesOf(watch).length === 0)
})

t.test('it says why it cannot start', async t => {
  const { server, client } = await world(t, ['east'], [])
  const all = client.watch('pods')
  for (const [resource, options, code, message] of [
    ['pods', { namespace: 'east' }, 'VIGIL_INVALID_OPTION', /Name none/],
    ['/api/v1/namespaces/east/pods', {}, 'VIGIL_INVALID_OPTION', /Name none/],
    ['pods', { resumeFrom: all.checkpoint() }, 'VIGIL_CHECKPOINT', /all namespaces, not a namespaceSelector/],
  ]) {
    t.throws(() => client.watch(resource, { namespaceSelector, ...options }), { code, message })
  }
  await t.rejects(client.watch('nodes', { namespaceSelector }).next(), { message: /do not live in namespaces/ })
  server.faults.fail({ resource: 'namespaces', status: 403 })
  await t.rejects(client.watch('pods', { namespaceSelector }).next(), {
    code: 'VIGIL_FORBIDDEN',
    message: /namespaces/,
  })
})
