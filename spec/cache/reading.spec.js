import t from 'tap'
import { rig, take } from '../support/rig.js'

for (const [namespace, found] of [
  ['default', true],
  [['default'], true],
  [['default', 'default'], true],
  [['default', 'web'], false],
  [undefined, false],
]) {
  t.test(`a name alone is ${found ? '' : 'not '}enough under namespace ${JSON.stringify(namespace)}`, async t => {
    const { client } = await rig(t, { pods: ['a'] })
    const informer = client.informer('pods', { namespace })
    const watch = client.watch('pods', { namespace })
    await Promise.all([informer.synced, take(watch, 2)])
    for (const read of [() => informer.get('a') !== undefined, () => watch.has('a')]) {
      if (found) t.equal(read(), true)
      else t.throws(read, { code: 'VIGIL_INVALID_OPTION', message: /needs a namespace/ })
    }
  })
}

t.test('a read after a failed start gives the failure, and no advice to wait', async t => {
  const { client } = await rig(t)
  const informer = client.informer('podz', { onError() {} })
  await t.rejects(informer.synced, { code: 'VIGIL_UNKNOWN_RESOURCE' })
  t.throws(() => informer.list(), { code: 'VIGIL_NOT_SYNCED', message: /stopped before.*no resource "podz"/ })
})

t.test('a handler that throws something unreadable does not end the informer', async t => {
  const { client } = await rig(t, { pods: ['a'] })
  const unreadable = {
    get message() {
      throw new Error('from the getter')
    },
  }
  const errors = []
  const informer = client.informer('pods', { onError: error => errors.push(error) })
  informer.on('ADDED', () => {
    throw unreadable
  })
  await informer.synced
  t.equal(errors.length, 1)
  t.equal(errors[0].cause, unreadable)
})
