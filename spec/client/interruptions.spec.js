import { getEventListeners } from 'node:events'
import t from 'tap'
import { WatchMachine } from '../../lib/index.js'
import { FakeClock } from '../support/fake-clock.js'
import { rig } from '../support/rig.js'
import { until } from '../support/until.js'

const interruptions = {
  'its timeout': [({ clock }) => clock.advance(500), 'VIGIL_TIMEOUT'],
  'its signal': [({ controller }) => controller.abort(), 'VIGIL_ABORTED'],
  'client.close()': [({ client }) => client.close(), 'VIGIL_CLOSED'],
}
for (const [how, [interrupt, code]] of Object.entries(interruptions)) {
  t.test(`${how} ends a waitFor whose predicate has not answered`, async t => {
    const { client } = await rig(t, { pods: ['a'] })
    const [clock, controller] = [new FakeClock(), new AbortController()]
    let failLate
    const predicate = () => new Promise((_, reject) => (failLate = reject))
    const options = { clock, signal: controller.signal, timeoutMs: 500 }
    const ended = t.rejects(client.waitFor('pods', options, predicate), { code })
    await until(() => failLate)
    await interrupt({ clock, controller, client })
    await ended
    failLate(new Error('nobody waits for this'))
    await until(() => client.status.streams === 0 && getEventListeners(controller.signal, 'abort').length === 0)
  })
}

for (const [claim, times, message] of [
  ['names a failure that lasts', Infinity, /The last failure was.*503/],
  ['does not blame a failure that has passed', 1, /ms\. No pods were found\.$/],
]) {
  t.test(`a timeout ${claim}`, async t => {
    const { server, client } = await rig(t)
    server.faults.fail({ kind: 'list', status: 503, times })
    const clock = new FakeClock()
    let watch
    const machine = (...given) => (watch = new WatchMachine(...given))
    const options = { clock, machine, timeoutMs: 5000, startAttempts: Infinity, onError() {} }
    const ended = t.rejects(
      client.waitFor('pods', options, () => false),
      { code: 'VIGIL_TIMEOUT', message },
    )
    await until(() => watch.status.phase === 'backoff')
    await clock.advance(1000)
    if (times === 1) await until(() => watch.status.staleSince === null)
    await clock.advance(4000)
    await ended
  })
}

t.test('client.close() ends a waiting resolve() as closed', async t => {
  const { server, client } = await rig(t)
  server.faults.stall({ kind: 'discovery' })
  const ended = t.rejects(client.resolve('pods'), { code: 'VIGIL_CLOSED' })
  await until(() => server.counts.discovery > 0)
  await client.close()
  await ended
})
