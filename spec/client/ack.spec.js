import { setImmediate as settle } from 'node:timers/promises'
import t from 'tap'
import { line, pod, rig, take } from '../support/rig.js'
import { until } from '../support/until.js'

/** A synced watch that has then given out a, b, c and d. */
async function pool(t, options) {
  const { server, client } = await rig(t)
  const watch = client.watch('pods', options)
  await watch.next()
  const events = {}
  for (const name of 'abcd') {
    server.create('pods', pod(`east/${name}`))
    events[name] = (await watch.next()).value
  }
  /** What a restart from the checkpoint gives again. */
  const replayed = async resumeFrom => {
    const resumed = client.watch('pods', { ...options, ackWindow: undefined, resumeFrom })
    const names = []
    server.create('pods', pod('east/end'))
    for await (const { object } of resumed)
      if (object && names.push(object.metadata.name) && names.includes('end')) break
    server.delete('pods', 'end', 'east')
    return names.slice(0, -1).join('')
  }
  return { server, watch, events, replayed }
}

for (const namespace of ['east', ['east', 'west']]) {
  for (const [acked, again] of [
    ['', 'abcd'],
    ['a', 'bcd'],
    ['dca', 'bcd'],
    ['dcaa', 'bcd'],
    ['dbca', ''],
  ]) {
    t.test(`in ${namespace}, finishing "${acked}" leaves "${again}" for the next run`, async t => {
      const { watch, events, replayed } = await pool(t, { namespace, ack: 'manual' })
      for (const name of acked) watch.ack(events[name])
      t.equal(await replayed(watch.checkpoint()), again)
    })
  }

  t.test(`in ${namespace}, the window waits for the oldest unfinished event`, async t => {
    const { server, watch, events } = await pool(t, { namespace, ack: 'manual', ackWindow: 4 })
    server.create('pods', pod('east/e'))
    let fifth
    void watch.next().then(({ value }) => (fifth = line(value)))
    watch.ack(events.b)
    await until(() => watch.status.objects === 5)
    await settle()
    t.equal(fifth, undefined)
    watch.ack(events.a)
    t.equal(await until(() => fifth), 'ADDED e')
  })

  t.test(`in ${namespace}, an abort ends a wait for the window`, async t => {
    const controller = new AbortController()
    const { server, client } = await rig(t)
    const watch = client.watch('pods', { namespace, ack: 'manual', ackWindow: 1, signal: controller.signal })
    await watch.next()
    server.create('pods', pod('east/a'))
    await watch.next()
    const waiting = watch.next()
    controller.abort()
    t.strictSame(await waiting, { done: true, value: undefined })
  })

  t.test(`in ${namespace}, a copy of an event is refused`, async t => {
    const { watch, events } = await pool(t, { namespace, ack: 'manual' })
    for (const wrong of [{ ...events.a }, events.a.object, undefined])
      t.throws(() => watch.ack(wrong), { code: 'VIGIL_INVALID_OPTION', message: /copy/ })
    t.doesNotThrow(() => watch.ack({ type: 'SYNCED', cause: 'initial' }))
  })

  t.test(`in ${namespace}, without it a checkpoint refuses an event that it cannot honour`, async t => {
    const { watch, events, replayed } = await pool(t, { namespace })
    for (const name of 'ab')
      t.throws(() => watch.checkpoint(events[name]), { code: 'VIGIL_CHECKPOINT', message: /ack/ })
    t.throws(() => watch.ack(events.a), { code: 'VIGIL_INVALID_OPTION' })
    t.strictSame(watch.checkpoint(structuredClone(events.d)), watch.checkpoint(), 'a copy is not refused')
    t.strictSame(watch.checkpoint(events.c), watch.checkpoint())
    t.equal(await replayed(watch.checkpoint(events.c)), 'd')
  })
}

t.test('an informer takes no acknowledgements', async t => {
  const { client } = await rig(t)
  t.throws(() => client.informer('pods', { ack: 'manual' }), { code: 'VIGIL_INVALID_OPTION' })
})

t.test('SYNCED needs none', async t => {
  const { server, client } = await rig(t)
  const watch = client.watch('pods', { ack: 'manual', ackWindow: 1 })
  await watch.next()
  server.create('pods', pod('a'))
  t.strictSame(await take(watch, 1), ['ADDED a'])
})
