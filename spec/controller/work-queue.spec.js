import t from 'tap'
import { WorkQueue } from '../../lib/controller/index.js'
import { FakeClock } from '../support/fake-clock.js'

async function drain(queue) {
  const keys = []
  while (queue.size > 0) keys.push(await queue.get())
  for (const key of keys) queue.done(key)
  return keys
}

/** The delays that `addRateLimited` chooses for these keys, with no time passing. */
function delaysOf(keys, options) {
  const delays = []
  const clock = Object.assign(new FakeClock(), {
    setTimer: (fire, delayMs) => (delays.push(delayMs), queueMicrotask(fire), () => {}),
  })
  const queue = new WorkQueue({ ...options, clock })
  return keys
    .reduce(
      (before, key) => before.then(() => (key ? queue.addRateLimited(key) : queue.forget('a'))),
      Promise.resolve(),
    )
    .then(() => delays)
}

t.test('keys come in order, each once, and one added while it is out goes to the back', async t => {
  const queue = new WorkQueue()
  for (const key of ['a', 'b', 'a', '']) queue.add(key)
  t.equal(await queue.get(), 'a')
  queue.add('a')
  queue.add('a')
  queue.add('c')
  t.equal(queue.size, 3)
  queue.done('a')
  queue.done('never taken')
  t.strictSame(await drain(queue), ['b', '', 'c', 'a'])
  t.strictSame(await drain(queue), [])
})

t.test('of several delayed adds the earliest stands', async t => {
  const clock = new FakeClock()
  const queue = new WorkQueue({ clock })
  for (const delayMs of [300, 100, 200]) queue.addAfter('a', delayMs)
  await clock.advance(99)
  t.equal(queue.size, 0)
  await clock.advance(1)
  t.strictSame([await drain(queue), clock.pendingTimers], [['a'], 0])
})

t.test("a key's delay doubles up to the cap, until it is forgotten", async t => {
  t.strictSame(await delaysOf(['a', 'a', 'a', 'b', 'a', null, 'a'], { maxDelayMs: 30 }), [5, 10, 20, 5, 30, 5])
})

t.test('after a burst of 100, all keys share ten retries a second', async t => {
  const delays = await delaysOf(Array.from({ length: 103 }, (_, index) => `key-${index}`))
  t.strictSame(delays.slice(98), [5, 5, 100, 200, 300])
})

t.test('close() ends waiting workers and timers', async t => {
  const clock = new FakeClock()
  const queue = new WorkQueue({ clock })
  const waiting = queue.get()
  queue.addRateLimited('a')
  queue.close()
  queue.add('b')
  queue.addAfter('c', 10)
  t.strictSame([await waiting, await queue.get(), queue.size, clock.pendingTimers], [undefined, undefined, 0, 0])
})

t.test('bad input is refused by name', async t => {
  t.throws(() => new WorkQueue({ burst: 0 }), { code: 'VIGIL_INVALID_OPTION', message: /"burst"/ })
  t.throws(() => new WorkQueue().add(undefined), { message: /cannot be undefined/ })
  t.throws(() => new WorkQueue().addAfter('a', NaN), { message: /milliseconds/ })
})
