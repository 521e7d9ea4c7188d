// A restore after which the server has passed our version again, or another cluster at the same address.
import t from 'tap'
import { WatchMachine } from '../../lib/core.js'
import { FakeClock } from '../support/fake-clock.js'
import { record } from '../support/rig.js'
import { object, ScriptedTransport } from '../support/scripted.js'

function start(t, options) {
  const clock = new FakeClock()
  const transport = Object.assign(new ScriptedTransport(), { identify: async () => ({ servers: [], authorities: [] }) })
  const watch = new WatchMachine(transport, '/api/v1/pods', { clock, onError() {}, ...options })
  t.teardown(() => watch.close())
  return { clock, transport, watch, seen: record(watch) }
}

/** It has listed a at 5 and b at 7, and has then been sent these frames, the last at 12. */
async function following(t, frames = []) {
  const parts = start(t)
  const { clock, transport, seen } = parts
  await clock.advance()
  transport.last('list').list([object('b', '7'), object('a', '5')], { resourceVersion: '10' })
  await clock.advance()
  const stream = transport.last('watch').open()
  for (const frame of [...frames, ['BOOKMARK', { metadata: { resourceVersion: '12' } }]]) stream.send(...frame)
  await clock.advance()
  seen.fresh()
  return parts
}

async function reconnect({ clock, transport }) {
  transport.last('watch').fail(new Error('Reset.'))
  await clock.advance(200)
  transport.last('watch').open()
  await clock.advance()
}

/** Answers each probe from these objects, and resolves to the names that were asked for. */
async function answerProbes({ clock, transport }, objects, resourceVersion = '12') {
  const names = []
  for (let probe; !(probe = transport.last('probe')).isAnswered; await clock.advance()) {
    names.push(probe.query.fieldSelector.split('=')[1])
    const items = objects.filter(({ metadata }) => metadata.name === names.at(-1))
    probe.list(items, { resourceVersion }).isAnswered = true
  }
  await clock.advance(1000)
  return names
}

const changed = ['MODIFIED', object('a', '11')]
const deleted = ['DELETED', object('b', '11')]

for (const [what, frames, stored, names, relists] of [
  ['the newest object of the list is there', [], [object('b', '7')], ['b'], 0],
  ['it is missing', [], [], ['b'], 1],
  ['it has another uid', [], [object('b', '7', 'other')], ['b'], 1],
  ['the last change is there', [changed], [object('a', '11')], ['a'], 0],
  ['it is undone', [changed], [object('a', '5')], ['a'], 1],
  ['the last delete stands', [deleted], [object('a', '5')], ['a', 'b'], 0],
  ['it is undone, too', [deleted], [object('a', '5'), object('b', '7')], ['a', 'b'], 1],
  ['its name is taken again, in another shard', [deleted], [object('a', '5'), object('b', '12', 'new')], ['a', 'b'], 0],
  ['the same, where versions have no order', [deleted], [object('a', '5'), object('b', 'x', 'new')], ['a', 'b'], 0],
  ['there, the same object is back', [deleted], [object('a', '5'), object('b', 'x')], ['a', 'b'], 1],
]) {
  t.test(`after an outage, ${what}`, async t => {
    const parts = await following(t, frames)
    await reconnect(parts)
    t.match(parts.transport.last('probe').request, {
      path: '/api/v1/namespaces/default/pods',
      query: { resourceVersion: '12', resourceVersionMatch: 'Exact' },
    })
    t.strictSame([await answerProbes(parts, stored), parts.watch.status.relists.future], [names, relists])
  })
}

t.test('a server that ignores the version shows no restore', async t => {
  const parts = await following(t)
  await reconnect(parts)
  await answerProbes(parts, [], '99')
  t.equal(parts.watch.status.relists.future, 0)
})

t.test('frames of the new history do not end the doubt, nor change what is asked', async t => {
  const parts = await following(t)
  const { clock, transport, watch } = parts
  await reconnect(parts)
  transport.last('probe').refuse(429)
  transport.last('watch').send('ADDED', object('c', '13'))
  await clock.advance(2000)
  t.equal(transport.last('probe').query.resourceVersion, '12')
  t.strictSame([await answerProbes(parts, []), watch.status.relists.future], [['b'], 1])
})

t.test('a checkpoint holds all that the probe needs', async t => {
  const parts = start(t, { resumeFrom: (await following(t, [changed])).watch.checkpoint() })
  await parts.clock.advance()
  parts.transport.last('watch').open()
  await parts.clock.advance()
  t.strictSame([await answerProbes(parts, []), parts.watch.status.relists.future], [['a'], 1])
})

t.test('the relist after a restore delivers every object, since a version may have been used again', async t => {
  const parts = await following(t)
  const { clock, transport, watch, seen } = parts
  const relist = async () => {
    await clock.advance()
    transport.last('list').list([object('a', '5')], { resourceVersion: '20' })
    await clock.advance()
    transport.last('watch').open()
    await clock.advance()
    return seen.fresh()
  }
  await reconnect(parts)
  await answerProbes(parts, [])
  t.strictSame(await relist(), ['MODIFIED a', 'DELETED? b', 'SYNCED relist'])
  watch.relist()
  t.strictSame(await relist(), ['SYNCED relist'], 'and the next does not')
})
