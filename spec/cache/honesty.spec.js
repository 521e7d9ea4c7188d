import { getHeapStatistics, setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import t from 'tap'
import { Backlog } from '../../lib/cache/backlog.js'
import { createClient } from '../../lib/core.js'
import { FakeClock } from '../support/fake-clock.js'
import { line } from '../support/rig.js'
import { object, ScriptedTransport } from '../support/scripted.js'

const holding = (name, data) => ({ ...object(name, '1'), data })

async function informed(t, options) {
  const [clock, transport] = [new FakeClock(), new ScriptedTransport()]
  const client = await createClient({ transport })
  t.teardown(() => client.close())
  const informer = client.informer('/api/v1/pods', { clock, ...options })
  const answer = async items => {
    await clock.advance(1000)
    transport.last('list').list(items, { resourceVersion: 'v' })
    await clock.advance()
    transport.last('watch').open()
    await clock.advance()
  }
  await answer([holding('a', 'lost'), holding('b', 'kept')])
  return { clock, transport, informer, answer }
}

const future = { code: 504, details: { causes: [{ reason: 'ResourceVersionTooLarge' }] } }
const transforms = { 'no transform': undefined, 'a transform': ({ data }) => ({ data, at: Math.random() }) }
for (const [kind, transform] of Object.entries(transforms)) {
  for (const [cause, relist, data] of [
    ['future', ({ transport }) => transport.last('watch').send('ERROR', future), 'new'],
    ['requested', ({ informer }) => informer.relist(), 'new'],
    ['interval', ({ clock }) => clock.advance(60_000), 'new'],
    ['expired', ({ transport }) => transport.last('watch').send('ERROR', { code: 410 }), 'lost'],
  ]) {
    t.test(`with ${kind}, a relist for "${cause}" leaves the ${data} content under a reused version`, async t => {
      const parts = await informed(t, { transform, relistIntervalMs: 60_000 })
      const { informer, answer } = parts
      const kept = informer.get('b', 'default')
      await relist(parts)
      await answer([holding('a', 'new'), holding('b', 'kept')])
      t.equal(informer.get('a', 'default').data, data)
      t.equal(informer.get('b', 'default'), kept)
    })
  }
}

t.test('a hung handler shows in status, and is given a reused version when it comes back', async t => {
  const { clock, transport, informer, answer } = await informed(t)
  const lines = []
  let resume
  informer.on('*', event => {
    lines.push(line(event))
    if (event.type === 'SYNCED' && !resume) return new Promise(go => (resume = go))
  })
  await clock.advance()
  t.strictSame(informer.status.backlog, { events: 0, oldestMs: 0 })
  transport.last('watch').send('MODIFIED', object('a', '2')).send('ADDED', object('c', '3'))
  await clock.advance(7000)
  t.strictSame(informer.status.backlog, { events: 2, oldestMs: 7000 })
  informer.relist()
  await answer([holding('a', 'new'), holding('b', 'kept')])
  resume()
  await clock.advance()
  t.strictSame([lines.slice(3), informer.status.backlog.events], [['MODIFIED a', 'SYNCED relist'], 0])
})

t.test("objects that come and go leave nothing in a hung handler's backlog", async t => {
  setFlagsFromString('--expose-gc')
  const heapBytes = () => (runInNewContext('gc')(), getHeapStatistics().used_heap_size)
  const backlog = new Backlog()
  for (const key of ['in hand', 'waiting']) backlog.add(key, { type: 'ADDED' })
  backlog.take()
  const before = heapBytes()
  for (let round = 0; round < 2000; round++) {
    for (const type of ['ADDED', 'DELETED']) for (let n = 0; n < 100; n++) backlog.add(`${round}-${n}`, { type })
  }
  t.ok(heapBytes() - before < 2 * 1024 * 1024)
  t.equal(backlog.size, 1)
})
