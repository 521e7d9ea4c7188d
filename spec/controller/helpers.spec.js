import t from 'tap'
import {
  addFinalizer,
  controllerOf,
  controllerReference,
  EventRecorder,
  removeFinalizer,
  withCondition,
} from '../../lib/controller/index.js'
import { FakeClock } from '../support/fake-clock.js'
import { pod, rig } from '../support/rig.js'
import { until } from '../support/until.js'
import { widgetRig } from './support.js'

t.test('a controller reference names its owner, and is found among others', async t => {
  const reference = controllerReference({ apiVersion: 'a/v1', kind: 'A', metadata: { name: 'n', uid: 'u' } })
  t.strictSame(reference, {
    apiVersion: 'a/v1',
    kind: 'A',
    name: 'n',
    uid: 'u',
    controller: true,
    blockOwnerDeletion: true,
  })
  t.equal(controllerOf({ metadata: { ownerReferences: [{ uid: 'other' }, reference] } }), reference)
  t.equal(controllerOf({}), undefined)
  t.throws(() => controllerReference(pod('unsaved')), { code: 'VIGIL_INVALID_OPTION', message: /uid/ })
})

t.test("finalizers are written only when they change, and never over another's", async t => {
  const { server, client } = await rig(t)
  const maps = client.resource('configmaps')
  const created = server.create('configmaps', { metadata: { name: 'a' } })
  const mine = await addFinalizer(maps, created, 'example.com/mine')
  t.equal(await addFinalizer(maps, mine, 'example.com/mine'), mine)
  await t.rejects(addFinalizer(maps, created, 'example.com/theirs'), { code: 'VIGIL_CONFLICT' })
  const both = await addFinalizer(maps, mine, 'example.com/theirs')
  t.strictSame((await removeFinalizer(maps, both, 'example.com/mine')).metadata.finalizers, ['example.com/theirs'])
})

t.test("a patch to a custom resource's status refuses the labels that it would drop", async t => {
  const { client, addWidget } = await widgetRig(t)
  const { metadata } = addWidget('a', { metadata: { name: 'a', labels: { old: 'one' } } })
  const patch = body => client.resource('widgets').patch(metadata, body, { subresource: 'status' })
  await t.rejects(patch({ metadata: { labels: { a: 'b' } }, status: { n: 1 } }), { message: /ignores "metadata"/ })
  t.equal((await patch({ metadata, status: { n: 2 } })).status.n, 2, 'its own metadata may come along')
})

t.test('a condition keeps its place, and its time until its status changes', async t => {
  const lastTransitionTime = '2020-01-01T00:00:00Z'
  const before = Object.freeze(
    ['Ready', 'Other'].map(type => ({ type, status: 'True', reason: 'A', lastTransitionTime })),
  )
  const ready = { type: 'Ready', status: 'True', reason: 'B' }
  t.strictSame(withCondition(before, ready), [{ ...ready, message: '', lastTransitionTime }, before[1]])
  t.match(
    withCondition(before, { ...ready, status: 'False' })[0].lastTransitionTime,
    /^(?!2020)\d{4}-.*T\d\d:\d\d:\d\dZ$/,
  )
  t.not(withCondition(before, { ...before[0], status: 'False' })[0].lastTransitionTime, lastTransitionTime, 'a spread')
  t.equal(withCondition(undefined, ready).length, 1)
  t.throws(() => withCondition([], { ...ready, status: true }), { message: /"True", "False"/ })
})

t.test('repeats share an Event, and an object has 25 writes, then one in five minutes', async t => {
  const { server, client } = await rig(t, { pods: ['a'] })
  const [clock, errors, object] = [new FakeClock(), [], server.get('pods', 'a')]
  const recorder = new EventRecorder(client, { component: 'test', clock, onError: ({ code }) => errors.push(code) })
  const pulled = () => recorder.record(object, { reason: 'Pulled' })
  const counts = () =>
    server
      .list('events')
      .map(({ reason, count }) => `${reason} ${count}`)
      .sort()
  await Promise.all(Array.from({ length: 40 }, pulled))
  t.equal(server.requests.filter(({ resource }) => resource === 'events').length, 25)
  await pulled()
  await recorder.record(object, { type: 'Warning', reason: 'Failed' })
  t.strictSame(counts(), ['Failed 1', 'Pulled 40'])

  await clock.advance(300_000)
  for (const { metadata } of server.list('events')) server.delete('events', metadata.name)
  await pulled()
  t.strictSame(counts(), ['Pulled 42'], 'an Event that has expired is made again')
  server.faults.fail({ resource: 'events', status: 403 })
  await recorder.record(object, { type: 'Warning', reason: 'Refused' })
  t.strictSame(errors, ['VIGIL_FORBIDDEN'])
})

t.test('an Event outlasts an outage, once', async t => {
  const { server, client } = await rig(t, { pods: ['a'] })
  const [clock, errors] = [new FakeClock(), []]
  const recorder = new EventRecorder(client, { component: 'test', clock, onError: error => errors.push(error) })
  await client.resolve({ apiVersion: 'v1', kind: 'Event' })
  server.faults.fail({ resource: 'events', status: 500, times: 4 })
  let isDone = false
  void recorder.record(server.get('pods', 'a'), { reason: 'Pulled' }).then(() => (isDone = true))
  while (!isDone) {
    await until(() => isDone || clock.pendingTimers > 0)
    await clock.advance(2000)
  }
  t.strictSame([server.list('events').map(({ reason }) => reason), errors], [['Pulled'], []])
})

t.test('an Event or an owner reference names the real kind of an object that has only its metadata', async t => {
  const { server, client } = await rig(t, { pods: ['a'] })
  const pods = client.informer('pods', { metadataOnly: true })
  await pods.synced
  const [object] = pods.list()
  await new EventRecorder(client, { component: 'test' }).record(object, { reason: 'Seen' })
  for (const named of [server.list('events')[0].involvedObject, controllerReference(object)]) {
    t.strictSame([named.apiVersion, named.kind], ['v1', 'Pod'])
  }
})

t.test('an Event in a namespace that is going is dropped in silence', async t => {
  const { server, client } = await rig(t, { pods: ['a'] })
  const errors = []
  const recorder = new EventRecorder(client, { component: 'test', onError: error => errors.push(error) })
  server.faults.fail({ resource: 'events', status: 403, causes: ['NamespaceTerminating'] })
  await recorder.record(server.get('pods', 'a'), { reason: 'Late' })
  t.strictSame([server.list('events'), errors], [[], []])
})

t.test('a helper that is given the wrong thing says so', async t => {
  const code = 'VIGIL_INVALID_OPTION'
  const condition = { type: 'Ready', status: 'True', reason: 'Available' }
  t.throws(() => withCondition({ conditions: [] }, condition), { code, message: /takes a list/ })
  t.throws(() => controllerOf(undefined), { code, message: /takes an object/ })
})
