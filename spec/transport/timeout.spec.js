import { getEventListeners } from 'node:events'
import { text } from 'node:stream/consumers'
import t from 'tap'
import { createClient as createPortableClient } from '../../lib/core.js'
import { completeTransport } from '../../lib/transport/portable/complete.js'
import { FakeClock } from '../support/fake-clock.js'
import { rig } from '../support/rig.js'
import { until } from '../support/until.js'

const path = '/api/v1/pods'
const timedOut = { code: 'VIGIL_TIMEOUT', message: /raise timeoutMs/ }
const readers = [response => response.json(), response => response.text(), response => text(response.body)]

/** A transport that ignores signals, and whose body gives `count` digits, one every 40 ms. */
function trickle(count, headersAfterMs = 0) {
  const clock = new FakeClock()
  const after = ms => new Promise(resolve => clock.setTimer(resolve, ms))
  const world = { clock, requests: [], freed: false }
  const body = {
    next: () => after(40).then(() => (count-- > 0 ? { value: Buffer.from('1') } : { done: true })),
    return: async () => (world.freed = true),
    [Symbol.asyncIterator]: () => body,
  }
  async function request(given) {
    world.requests.push(given)
    await after(headersAfterMs)
    return { status: 200, headers: {}, body }
  }
  return Object.assign(world, { transport: completeTransport({ request }, clock) })
}

t.test('the deadline covers the whole body, however it is read', async t => {
  for (const read of readers) {
    const world = trickle(3)
    const refused = t.rejects(world.transport.request({ path, timeoutMs: 100 }).then(read), timedOut)
    await world.clock.advance(99)
    t.notOk(world.freed)
    await world.clock.advance(1)
    await refused
    t.ok(world.freed && world.requests[0].signal.aborted)
    t.strictSame(Object.keys(world.requests[0]), ['path', 'signal'])
  }
})

t.test('a response that comes too late is freed', async t => {
  const world = trickle(1, 200)
  const refused = t.rejects(world.transport.request({ path, timeoutMs: 100 }), timedOut)
  await world.clock.advance(200)
  await refused
  t.ok(world.freed)
})

t.test('a request that ends in time leaves no timer or listener', async t => {
  for (const read of [...readers, response => response.discard().then(() => 11)]) {
    const { transport, clock } = trickle(2)
    const { signal } = new AbortController()
    const result = transport.request({ path, timeoutMs: 1000, signal }).then(read)
    await clock.advance(120)
    t.strictSame([Number(await result), clock.pendingTimers, getEventListeners(signal, 'abort')], [11, 0, []])
  }
})

t.test('an abort, a close and a bad value keep their own codes', async t => {
  const { transport, clock } = trickle(1)
  await t.rejects(transport.request({ path, timeoutMs: 0 }), { code: 'VIGIL_INVALID_OPTION' })
  await t.rejects(transport.request({ path, timeoutMs: 9, signal: AbortSignal.abort() }), { code: 'VIGIL_ABORTED' })
  const closed = t.rejects(transport.request({ path, timeoutMs: 9 }), { code: 'VIGIL_CLOSED' })
  await transport.close()
  await closed
  await clock.advance()
  t.equal(clock.pendingTimers, 0)
})

t.test('it frees the stream over HTTP/2, HTTP/1.1 and fetch', async t => {
  const silent = (_, { signal }) => new Promise((_, reject) => signal.addEventListener('abort', reject))
  const { transport } = await createPortableClient({ server: 'https://127.0.0.1', fetch: silent })
  await t.rejects(transport.request({ path, timeoutMs: 20 }), timedOut)
  t.equal(transport.status.streams, 0)
  for (const http1Only of [false, true]) {
    const { server, client } = await rig(t, { server: { http1Only } })
    const list = timeoutMs => client.transport.request({ path, timeoutMs }).then(response => response.json())
    t.equal((await list(60_000)).kind, 'PodList')
    for (const beforeHeaders of [false, true]) {
      const remove = server.faults.stall({ beforeHeaders, times: Infinity })
      await t.rejects(list(50), timedOut)
      await until(() => client.status.streams === 0)
      remove()
    }
  }
})
