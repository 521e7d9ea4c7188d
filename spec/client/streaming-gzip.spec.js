import { setImmediate as settle } from 'node:timers/promises'
import { gzipSync } from 'node:zlib'
import t from 'tap'
import { WatchMachine } from '../../lib/index.js'
import { FakeClock } from '../support/fake-clock.js'
import { pod, take } from '../support/rig.js'
import { until } from '../support/until.js'
import { connect, serve } from '../transport/harness.js'

const podAt = (name, resourceVersion) => ({ metadata: { ...pod(name).metadata, resourceVersion } })
const frame = (type, object) => `${JSON.stringify({ type, object: { apiVersion: 'v1', kind: 'Pod', ...object } })}\n`
const added = name => frame('ADDED', podAt(name, '1'))
const end = frame('BOOKMARK', {
  metadata: { resourceVersion: '5', annotations: { 'k8s.io/initial-events-end': 'true' } },
})

/** The test writes the streaming list. A page holds one pod, and a plain watch stays quiet. */
async function start(t, protocol) {
  const server = await serve(t, {
    protocol,
    handle({ url, headers }, response) {
      const page = { kind: 'PodList', metadata: { resourceVersion: '5' }, items: [podAt('paged', '1')] }
      if (!url.includes('watch=true')) return response.end(JSON.stringify(page))
      response.writeHead(200, headers['accept-encoding'] ? { 'content-encoding': 'gzip' } : {}).flushHeaders()
    },
  })
  const clock = new FakeClock()
  const watch = new WatchMachine(connect(t, server), '/api/v1/pods', { streamingList: true, clock, onError() {} })
  t.teardown(() => watch.close())
  const first = take(watch, 1)
  const { response } = await until(() => server.calls.find(call => call.request.url.includes('sendInitialEvents')))
  return { server, clock, watch, first, response }
}

for (const protocol of ['h2', 'https']) {
  t.test(`over ${protocol}, a streaming list may come as one gzip member for each flush`, async t => {
    const { server, watch, first, response } = await start(t, protocol)
    response.write(gzipSync(added('a')))
    t.strictSame(await first, ['ADDED a'], 'a member is read as soon as it has come')

    const rest = [added('b') + added('c').slice(0, 30), '', added('c').slice(30), end].map(text => gzipSync(text))
    for (const byte of Buffer.concat(rest)) {
      response.write(Buffer.of(byte))
      await settle()
    }
    t.strictSame(await take(watch, 3), ['ADDED b', 'ADDED c', 'SYNCED initial'])

    const next = take(watch, 1)
    const live = await until(() => server.calls.find(call => /watch=true.*resourceVersion=5/.test(call.request.url)))
    t.equal(live.request.headers['accept-encoding'], undefined, 'the live watch is not compressed')
    live.response.write(frame('MODIFIED', podAt('a', '6')))
    t.strictSame(await next, ['MODIFIED a'])
  })
}

t.test('a gateway that holds compressed bytes back makes it list by pages', async t => {
  const { server, clock, first, response } = await start(t, 'h2')
  response.write(gzipSync(added('a') + end).subarray(0, 10))
  await until(async () => (await clock.advance(1000), server.calls.some(call => call.request.url.includes('limit='))))
  t.strictSame(await first, ['ADDED paged'])
})
