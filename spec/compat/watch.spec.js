import t from 'tap'
import { Watch } from '../../lib/compat/index.js'
import { startProxy } from '../support/proxies.js'
import { until } from '../support/until.js'
import { collectWarnings, configFor, path, serve } from './support.js'

async function open(t, config, { query = {}, at = path, callback } = {}) {
  const seen = { log: [], ends: [] }
  const record = (type, object, frame) => {
    seen.log.push(`${type} ${object.metadata?.name ?? object.code ?? ''}`.trim())
    callback?.(type, object, frame)
  }
  seen.controller = await new Watch(config).watch(at, query, record, error => seen.ends.push(error))
  t.teardown(() => seen.controller.abort())
  return seen
}

const endings = [
  ['a clean end gives null', ({ faults }) => faults.endWatches(), null],
  ['a reset gives an error', ({ faults }) => faults.reset(), { code: 'VIGIL_CONNECTION_LOST' }],
  ['half a frame gives an error', ({ faults }) => faults.cutWatches(), { code: 'VIGIL_CONNECTION_LOST' }],
  ['a line that is no JSON gives an error', s => s.faults.writeToWatches('oops\n'), { code: 'VIGIL_BAD_RESPONSE' }],
  ['a dead connection gives an error', ({ faults }) => faults.blackHole(), { code: 'VIGIL_CONNECTION_DEAD' }],
  ['abort() gives an AbortError', (_, seen) => seen.controller.abort(), { name: 'AbortError' }],
]
t.jobs = 4
for (const [claim, cause, expected] of endings) {
  t.test(`done is called once, and ${claim}`, async t => {
    const { server, config } = await serve(t)
    const seen = await open(t, config)
    await until(() => seen.log.length > 0)
    cause(server, seen)
    await until(() => seen.ends.length > 0)
    t.ok(seen.controller.signal.aborted)
    await until(() => server.faults.clear().then(() => server.openWatches === 0))
    t.equal(seen.ends.length, 1)
    if (expected) t.has(seen.ends[0], expected)
    else t.equal(seen.ends[0], null)
    t.equal(server.counts.watch, 1, 'there is no retry')
  })
}

t.test('GOAWAY ends a watch cleanly, since PING no longer guards it', async t => {
  const { server, config } = await serve(t)
  const seen = await open(t, config)
  const openedAt = performance.now()
  await until(() => performance.now() - openedAt > 1600, 'the GOAWAY is no longer an answer to the request')
  server.faults.goAway()
  t.strictSame(await until(() => seen.ends.length > 0 && seen.ends, 'done', 20_000), [null])
})

t.test('a refusal reaches done with its statusCode before watch() resolves', async t => {
  const { server, config } = await serve(t)
  server.faults.fail({ status: 403 })
  const { ends } = await open(t, config)
  t.has(ends, [{ statusCode: 403, code: 'VIGIL_FORBIDDEN' }])
})

t.test('a refused connection reaches done', async t => {
  const { server, config } = await serve(t)
  server.faults.refuse()
  t.match((await open(t, config)).ends, [{ code: /^VIGIL_CONNECT/ }])
})

t.test('an ERROR frame reaches the callback, whole', async t => {
  const { server, config } = await serve(t)
  const { resourceVersion } = server
  server.compact()
  const frames = []
  const seen = await open(t, config, { query: { resourceVersion }, callback: (...all) => frames.push(all[2]) })
  await until(() => seen.ends.length > 0)
  t.has(frames, [{ type: 'ERROR', object: { code: 410 } }])
  t.strictSame(seen.ends, [null])
})

const bookmarkRows = [
  ['delivered when asked for', () => ({ allowWatchBookmarks: true }), 'true', ['BOOKMARK', 'ADDED b']],
  ['requested but hidden from a version', ({ resourceVersion }) => ({ resourceVersion }), 'true', ['ADDED b']],
  ['not requested with no version', () => ({}), undefined, ['ADDED b']],
  ['not requested from version 0', () => ({ resourceVersion: 0 }), undefined, ['ADDED b']],
]
for (const [claim, queryFor, requested, expected] of bookmarkRows) {
  t.test(`bookmarks are ${claim}`, async t => {
    const { server, config, create } = await serve(t, [])
    const { log } = await open(t, config, { query: queryFor(server) })
    server.bookmark()
    create('b')
    await until(() => log.includes('ADDED b'))
    t.strictSame([log, server.requests.at(-1).query.allowWatchBookmarks], [expected, requested])
  })
}

t.test('a query in the path is kept, and the parameters beside it win', async t => {
  const { server, config } = await serve(t)
  const query = { labelSelector: 'app=a', timeoutSeconds: 9, fieldSelector: undefined }
  await open(t, config, { at: `${path}?labelSelector=old&fieldSelector=metadata.name%3Da`, query })
  t.has(server.requests.at(-1), { path, query: { ...query, timeoutSeconds: '9', fieldSelector: 'metadata.name=a' } })
})

t.test('nothing is delivered after abort() in the callback', async t => {
  const { server, config } = await serve(t, [])
  const seen = await open(t, config, { callback: () => seen.controller.abort() })
  server.faults.writeToWatches('{"type":"ADDED","object":{"metadata":{"name":"x"}}}\n'.repeat(3))
  await until(() => seen.ends.length > 0)
  t.strictSame(seen.log, ['ADDED x'])
})

t.test('a callback that throws gives one warning, and the watch goes on', async t => {
  const warnings = collectWarnings(t)
  const { config } = await serve(t, ['a', 'b'])
  const cause = new Error('mine')
  const { log, ends } = await open(t, config, {
    callback() {
      throw cause
    },
  })
  await until(() => log.length === 2)
  t.has(warnings, [{ code: 'VIGIL_CALLBACK', cause }])
  t.strictSame([warnings.length, ends], [1, []])
})

t.test('the watches of one KubeConfig share a connection and a run of its plugin', async t => {
  const { server, config } = await serve(t)
  const runs = t.capture(config, 'applyToHTTPSOptions', config.applyToHTTPSOptions)
  await Promise.all(Array.from({ length: 20 }, () => open(t, config)))
  t.strictSame([server.openWatches, server.counts.connections, runs().length], [20, 1, 1])
  server.token = 'rotated'
  t.strictSame((await open(t, config)).ends, [], 'a later watch has the new token')
  t.equal(server.counts.connections, 1)
})

t.test('a change of context moves only later watches, and no token goes astray', async t => {
  const [one, other] = [await serve(t), await serve(t, ['b'])]
  const config = { ...one.config }
  const first = open(t, config)
  Object.assign(config, other.config)
  const watches = await Promise.all([first, open(t, config)])
  await until(() => watches.every(({ log }) => log.length > 0))
  t.has(watches, [{ log: ['ADDED a'] }, { log: ['ADDED b'] }])
  t.strictSame([one.server.requests.length, other.server.requests.length], [1, 1])
})

const base64 = text => Buffer.from(text).toString('base64')
const settings = [
  [
    'basic authentication becomes a header',
    ({ ca }) => ({ apply: { ca, auth: 'me:pass:word' } }),
    { authorization: `Basic ${base64('me:pass:word')}` },
  ],
  [
    'impersonation is sent, and a token loses its line break',
    ({ ca }) => ({ apply: { ca, headers: { Authorization: 'Bearer abc\n', 'Impersonate-User': 'jo' } } }),
    { authorization: 'Bearer abc', 'impersonate-user': 'jo' },
  ],
  ["with no user, the cluster's authority still counts", ({ ca }) => ({ cluster: { caData: base64(ca) } }), {}],
  ['skipTLSVerify wins over an authority', ({ ca }) => ({ apply: { ca, rejectUnauthorized: false } }), {}],
  ['an unknown authority is refused', () => ({}), undefined],
  ['a wrong server name is refused', ({ ca }) => ({ apply: { ca, servername: 'other.test' } }), undefined],
]
for (const [claim, describe, headers] of settings) {
  t.test(claim, async t => {
    const { server } = await serve(t)
    const { cluster, apply } = describe(server)
    const { ends } = await open(t, {
      getCurrentCluster: () => ({ server: server.url, ...cluster }),
      applyToHTTPSOptions: options => void Object.assign(options, apply),
    })
    if (!headers) return t.has([ends, server.requests.length], [[{ code: 'VIGIL_TLS' }], 0])
    const sent = Object.entries(server.requests[0].headers).filter(([name]) =>
      /^(authorization|impersonate)/.test(name),
    )
    t.strictSame(Object.fromEntries(sent), headers)
  })
}

t.test("the cluster's proxyUrl is used", async t => {
  const { server, config } = await serve(t)
  const proxy = await startProxy({ kind: 'http' })
  t.teardown(() => proxy.close())
  const { log } = await open(t, { ...config, getCurrentCluster: () => ({ server: server.url, proxyUrl: proxy.url }) })
  await until(() => log.length > 0)
  t.equal(proxy.requests.length, 1)
})

t.test('HTTPS_PROXY is not read, as in client-node', async t => {
  const before = process.env
  process.env = { HTTPS_PROXY: 'unusable://proxy' }
  t.teardown(() => void (process.env = before))
  const config = { getCurrentCluster: () => ({ server: 'https://cluster.invalid' }), applyToHTTPSOptions() {} }
  // The route is chosen first. The path is refused next, so nothing is dialled.
  await t.rejects(new Watch(config).watch('/..', {}, t.fail, t.fail), { message: /^The path/ })
})

t.test('watch() rejects, and leaves done alone, when no request could be sent', async t => {
  const { server, config } = await serve(t)
  const pluginError = new Error('plugin failed')
  const rows = [
    [{ ...config, getCurrentCluster: () => null }, path, { message: /^No currently active cluster/ }],
    [{ ...config, applyToHTTPSOptions: () => Promise.reject(pluginError) }, path, pluginError],
    [{}, path, { code: 'VIGIL_INVALID_OPTION', message: /KubeConfig/ }],
    [configFor(server), '/api/v1/namespaces/../secrets', { code: 'VIGIL_INVALID_OPTION' }],
  ]
  for (const [given, at, expected] of rows) await t.rejects(new Watch(given).watch(at, {}, t.fail, t.fail), expected)
  t.equal(server.counts.connections, 0)
})
