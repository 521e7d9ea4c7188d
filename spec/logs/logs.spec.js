import { readFileSync } from 'node:fs'
import t from 'tap'
import { createClient } from '../../lib/core.js'
import { LineSplitter } from '../../lib/logs/lines.js'
import { logs } from '../../lib/logs/index.js'
import { FakeClock } from '../support/fake-clock.js'
import { until } from '../support/until.js'
import { failureOf } from '../transport/harness.js'
import { collect, outline, passUntil, startNode } from './support.js'

const read = async (client, options) => outline((await collect(logs(client, options)).done).events)

t.jobs = 8

for (const http1Only of [false, true]) {
  t.test(`it waits for each container, and ends with the pod, ${http1Only ? 'without' : 'with'} HTTP/2`, async t => {
    const { server, client, addPod } = await startNode(t, { http1Only })
    addPod('job', { initContainers: [{ name: 'init' }] })
    const seen = collect(logs(client, { name: 'job' }))
    await until(() => seen.logs.status.phase === 'following')
    for (const [name, code] of Object.entries({ init: 0, main: 3 })) {
      const container = server.container('job', { container: name })
      container.start()
      container.log(`${name} é`, '')
      container.write('no newline')
      await until(() => seen.texts.includes(`${name} é`))
      container.exit(code)
      await until(() => seen.events.at(-1).type === 'ENDED')
    }
    await seen.done
    t.strictSame(outline(seen.events, 'init'), ['STARTED', 'init é', '', 'no newline', 'ENDED 0'])
    t.strictSame(outline(seen.events, 'main'), ['STARTED', 'main é', '', 'no newline', 'ENDED 3'])
    t.match(seen.events[1], { namespace: 'default', pod: 'job', time: /^\d{4}.*\.\d{9}Z$/ })
    t.match(seen.logs.status, { phase: 'stopped', lines: 6, gaps: 0, streams: 0 })
  })
}

t.test("no cut loses or doubles a line, and the kubelet's error is none", async t => {
  const { server, client, runPod } = await startNode(t)
  const container = runPod('web')
  const errors = []
  const seen = collect(logs(client, { name: 'web', onError: error => errors.push(error) }))
  const faults = [
    () => server.faults.reset(),
    () => server.faults.endLogs(),
    () => server.faults.endLogs({ message: 'failed to create fsnotify watcher' }),
    () => (server.faults.cut({ subresource: 'log' }), server.faults.endLogs()),
    async () => {
      server.faults.stopKubelet()
      await until(() => seen.logs.status.lastError?.code === 'VIGIL_SERVER')
      t.not(seen.logs.status.staleSince, null)
      await server.faults.clear()
    },
  ]
  for (const [round, fault] of faults.entries()) {
    container.log('same')
    await until(() => seen.texts.length === 2 * round + 1)
    await fault()
    container.log('same')
  }
  await until(() => seen.texts.length === 10 && seen.logs.status.staleSince === null)
  container.exit()
  t.strictSame(outline((await seen.done).events), ['STARTED', ...Array(10).fill('same'), 'ENDED 0'])
  t.match(errors.at(-1).message, /^Cannot read the log of main in default\/web\. .*500/)
})

t.test('it drains the life before, and marks one that the node has dropped', async t => {
  const { server, client, runPod } = await startNode(t)
  const container = runPod('web', { restartPolicy: 'OnFailure' })
  container.log('first')
  const seen = collect(logs(client, { name: 'web', onError() {} }))
  await until(() => seen.texts.length === 1)
  server.faults.stopKubelet()
  for (const [dropped, text] of ['lost', 'lost too', 'previous'].entries()) {
    container.log(text)
    container.exit(1)
    container.start()
    await until(() => seen.events.filter(({ type }) => type === 'ENDED').length === dropped)
  }
  container.log('current')
  container.exit(0)
  await server.faults.clear()
  t.strictSame(outline((await seen.done).events), [
    ...['STARTED', 'first', 'GAP restarted', 'ENDED 1'],
    ...['STARTED', 'GAP restarted', 'ENDED 1'],
    ...['STARTED', 'previous', 'ENDED 1'],
    ...['STARTED', 'current', 'ENDED 0'],
  ])
})

t.test('rotation within an unbroken stream is a gap, and a quiet log is left alone', async t => {
  const { server, client, runPod } = await startNode(t)
  const clock = new FakeClock()
  const container = runPod('web')
  container.log('old')
  const seen = collect(logs(client, { name: 'web', clock }))
  await passUntil(clock, () => seen.texts.length === 1)
  container.rotate()
  container.log('new')
  await until(() => seen.texts.length === 2)
  await passUntil(clock, () => seen.logs.status.gaps === 1)
  const [, old, fresh, gap] = seen.events
  t.ok(gap.reason === 'rotated' && gap.from <= old.time && gap.to >= fresh.time, 'it covers the change of files')
  const streams = () => server.requests.filter(({ query }) => query.follow).length
  await clock.advance(60_000)
  t.strictSame([streams(), seen.logs.status.gaps], [1, 1])
})

t.test('by selector, pods come and go, even between two reads of the watch', async t => {
  const { server, client, runPod } = await startNode(t)
  runPod('other', {}, {}).log('unwanted')
  runPod('a').log('from a')
  const seen = collect(logs(client, { labelSelector: 'app=web', onError() {} }))
  await until(() => seen.texts.length === 1)
  runPod('brief').log('never read')
  server.delete('pods', 'brief')
  runPod('b').log('from b')
  await until(() => seen.texts.length === 2)
  server.delete('pods', 'a')
  await until(() => seen.logs.status.gaps === 2 && seen.logs.status.streams === 1)
  await client.close()
  const { events } = await seen.done
  const of = name => outline(events.filter(({ pod }) => pod === name))
  t.strictSame(of('a'), ['STARTED', 'from a', 'GAP deleted', 'ENDED null'])
  t.strictSame(of('brief'), ['STARTED', 'GAP deleted', 'ENDED null'])
  t.strictSame(of('b'), ['STARTED', 'from b'])
  t.strictSame(
    seen.logs.checkpoint().containers.map(([, pod]) => pod),
    ['b'],
    'and those that went are forgotten',
  )
})

t.test('follow: false, tailLines, since and maxLineLength', async t => {
  const { client, runPod, addPod } = await startNode(t)
  addPod('pending')
  runPod('web').log('1', '2', '3', 'x'.repeat(100))
  const once = { name: 'web', follow: false, maxLineLength: 64 }
  const { events } = await collect(logs(client, once)).done
  const long = 'x'.repeat(64)
  t.strictSame(outline(events), ['STARTED', '1', '2', '3', long])
  t.strictSame(
    events.map(({ truncated }) => truncated),
    [undefined, undefined, undefined, undefined, true],
  )
  t.strictSame(await read(client, { ...once, tailLines: 2 }), ['STARTED', '3', long])
  t.strictSame(await read(client, { ...once, tailLines: 0 }), ['STARTED'])
  t.strictSame(await read(client, { ...once, tailLines: 9 }), outline(events))
  t.strictSame(await read(client, { ...once, since: events[3].time }), ['STARTED', '3', long])
  t.strictSame(await read(client, { ...once, since: new Date(Date.now() + 60_000) }), ['STARTED'])
  t.strictSame(await read(client, { name: 'pending', follow: false }), [])
})

t.test('a log that begins long after its container is marked, unless that part was not asked for', async t => {
  const { server, client, runPod } = await startNode(t)
  runPod('web').log('late')
  const pod = server.get('pods', 'web')
  pod.status.containerStatuses[0].state.running.startedAt = '2001-01-01T00:00:00Z'
  server.update('pods', pod)
  t.strictSame(await read(client, { name: 'web', follow: false }), ['STARTED', 'GAP unseen', 'late'])
  t.strictSame(await read(client, { name: 'web', follow: false, tailLines: 1 }), ['STARTED', 'late'])
})

t.test('a log that the node no longer has is a gap', async t => {
  const { server, client, runPod } = await startNode(t)
  const clock = new FakeClock()
  runPod('job').exit(2)
  server.faults.fail({ subresource: 'log', times: Infinity, status: 200, body: 'unable to retrieve container logs' })
  const seen = collect(logs(client, { name: 'job', clock, onError() {} }))
  await passUntil(clock, () => seen.logs.status.phase === 'stopped')
  t.strictSame(outline(seen.events), ['STARTED', 'GAP unavailable', 'ENDED 2'])
  t.match(seen.logs.status.lastError.message, /unable to retrieve/)
})

t.test('streams past the cap wait their turn, and say so', async t => {
  const { client, runPod } = await startNode(t)
  const containers = ['a', 'b'].map(name => runPod(name))
  for (const container of containers) container.log('line')
  const errors = []
  const seen = collect(logs(client, { labelSelector: '', maxStreams: 1, onError: ({ code }) => errors.push(code) }))
  await until(() => seen.texts.length === 1)
  t.match(seen.logs.status, { streams: 1, queued: 1, staleSince: Number })
  containers[0].exit()
  await until(() => seen.texts.length === 2)
  t.strictSame([errors, seen.logs.status.queued], [['VIGIL_LIMIT'], 0])
})

t.test('a reader that stops holds up no other', async t => {
  const { client, runPod } = await startNode(t)
  const container = runPod('web')
  container.log('first')
  const stopped = logs(client, { name: 'web' })
  await stopped.next()
  container.log(...Array(3000).fill('x'.repeat(1000)))
  container.exit()
  t.equal((await read(client, { name: 'web' })).length, 3003)
  t.equal((await collect(stopped).done).texts.length, 3001, 'and loses nothing')
})

t.test('checkpoints', async t => {
  const { server, client, runPod } = await startNode(t)
  runPod('web').log('1', '2', '3')
  const options = { labelSelector: 'app=web', follow: false }
  const reading = logs(client, options)
  const events = []
  for await (const event of reading) if (events.push(event) === 3) break
  const [before, after] = [reading.checkpoint(), JSON.parse(JSON.stringify(reading.checkpoint(events[2])))]
  t.throws(() => reading.checkpoint(events[1]), { code: 'VIGIL_CHECKPOINT' })
  t.strictSame(await read(client, { ...options, resumeFrom: before }), ['2', '3'])
  t.strictSame(await read(client, { ...options, resumeFrom: after, tailLines: 0 }), ['3'])
  server.delete('pods', 'web')
  t.strictSame(await read(client, { ...options, resumeFrom: after }), ['GAP deleted', 'ENDED null'])

  const refuses = (changes, message) =>
    t.throws(() => logs(client, { ...options, ...changes }), { code: 'VIGIL_CHECKPOINT', message })
  refuses({ resumeFrom: after, labelSelector: 'other' }, /is for labelSelector "app=web"/)
  refuses({ resumeFrom: { ...after, containers: [] } }, /damaged/)
  refuses({ resumeFrom: { ...after, format: 2 } }, /Upgrade/)
  refuses({ resumeFrom: client.watch('pods').checkpoint() }, /no checkpoint of logs/)
  const other = await startNode(t)
  t.match(await failureOf(read(other.client, { ...options, resumeFrom: after })), { message: /another cluster/ })
})

t.test('a stored checkpoint of format 1 resumes, over fetch', async t => {
  const { checkpoint, pod, log } = JSON.parse(readFileSync(new URL('fixtures/format-1.json', import.meta.url), 'utf8'))
  const fetch = async url => {
    if (url.includes('watch=')) return new Response(new ReadableStream())
    return new Response(
      url.includes('/log?') ? log : JSON.stringify({ metadata: { resourceVersion: '1' }, items: [pod] }),
    )
  }
  const client = await createClient({ server: 'https://cluster.test', clusterId: 'fixture', fetch })
  t.teardown(() => client.close())
  t.strictSame(await read(client, { name: 'job', resumeFrom: checkpoint }), ['same', 'last', 'ENDED 0'])
})

t.test('mistakes are named', async t => {
  const { server, client, runPod } = await startNode(t)
  runPod('web')
  for (const options of [
    {},
    { name: 'a', labelSelector: 'b' },
    { name: 'a/b' },
    { name: 'a', since: 'yesterday' },
    { name: 'a', tailLines: -1 },
  ]) {
    t.throws(() => logs(client, options), { code: 'VIGIL_INVALID_OPTION' }, JSON.stringify(options))
  }
  t.match(await failureOf(read(client, { name: 'wbe' })), { code: 'VIGIL_NOT_FOUND', message: /no pod default\/wbe/ })
  t.match(await failureOf(read(client, { name: 'web', container: 'app' })), { message: /It has: main\./ })
  server.faults.fail({ subresource: 'log', status: 403 })
  t.match(await failureOf(read(client, { name: 'web' })), { code: 'VIGIL_FORBIDDEN', fatal: true })
  t.strictSame(await read(client, { name: 'web', signal: AbortSignal.abort() }), [])
})

t.test('times come in UTC, and an endless line takes no more than the cap', async t => {
  const splitter = new LineSplitter(64)
  const push = text => splitter.push(Buffer.from(text))
  t.strictSame(push('2030-01-01T01:30:00.5+02:00 a\n'), [{ time: '2029-12-31T23:30:00.500000000Z', text: 'a' }])
  push('2030-01-01T00:00:00.000000001Z ')
  // More than a string can hold.
  const chunk = Buffer.alloc(2 ** 24, 'x')
  for (let count = 0; count < 33; count++) splitter.push(chunk)
  t.strictSame(push('\n'), [{ time: '2030-01-01T00:00:00.000000001Z', text: 'x'.repeat(64), truncated: true }])
})

t.test('a container that no selected pod has is named', async t => {
  const { client, runPod } = await startNode(t)
  runPod('web')
  const options = { labelSelector: '!absent', container: 'mian' }
  const expected = { code: 'VIGIL_INVALID_OPTION', message: /No selected pod has a container "mian". They have: main/ }
  t.match(await failureOf(logs(client, { ...options, follow: false }).next()), expected)
  const errors = []
  const seen = collect(logs(client, { ...options, onError: error => errors.push(error) }))
  await until(() => errors.length > 0)
  t.match([errors[0], seen.logs.status.phase], [expected, 'following'])
  await seen.logs.close()
})

t.test('a container that cannot start is reported once, and still waited for', async t => {
  const { server, client, addPod } = await startNode(t)
  const pod = addPod('web')
  const errors = []
  const seen = collect(logs(client, { name: 'web', onError: ({ message }) => errors.push(message) }))
  await until(() => seen.logs.status.phase === 'following')
  for (const reason of ['ContainerCreating', 'ErrImagePull', 'ImagePullBackOff']) {
    server.update('pods', { ...pod, status: { containerStatuses: [{ name: 'main', state: { waiting: { reason } } }] } })
  }
  await until(() => errors.length > 0)
  const container = server.container('web')
  container.start()
  container.log('at last')
  container.exit()
  t.strictSame((await seen.done).texts, ['at last'])
  t.match(errors.join('|'), /^Container main of pod default\/web cannot start: (ErrImagePull|ImagePullBackOff)[^|]*$/)
})
