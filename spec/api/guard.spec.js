import t from 'tap'
import { Guard } from '../../lib/api/guard.js'
import { FakeClock } from '../support/fake-clock.js'

async function readOf(result) {
  const guard = new Guard(1000, new FakeClock())
  await guard.open(() => ({ [Symbol.asyncIterator]: () => ({ next: async () => result }) }))
  return guard.read()
}

t.test('only a result that says so ends a stream', async t => {
  t.strictSame([await readOf({ value: 1 }), await readOf({ done: true })], [1, undefined])
  await t.rejects(readOf(undefined), { code: 'VIGIL_CONNECTION_LOST', message: /gave no result/ })
})
