import t from 'tap'
import { rig } from '../support/rig.js'
import { until } from '../support/until.js'

for (const [how, stop] of [
  ['its signal', ({ controller }) => controller.abort()],
  ['client.close()', ({ client }) => client.close()],
  ['close()', ({ informer }) => informer.close()],
]) {
  t.test(`a backlog is not delivered after a handler has stopped the informer by ${how}`, async t => {
    const { client } = await rig(t, { pods: ['a', 'b', 'c'] })
    const controller = new AbortController()
    const informer = client.informer('pods', { signal: controller.signal })
    await informer.synced
    let calls = 0
    informer.on('*', () => {
      calls++
      void stop({ client, controller, informer })
    })
    await until(() => informer.status.phase === 'stopped', 'the stop')
    t.equal(calls, 1)
  })
}
