import { execFile } from 'node:child_process'
import net from 'node:net'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import t from 'tap'
import { startTestServer } from '../../lib/testing/index.js'
import { proxyKinds, startProxy } from '../support/proxies.js'
import { authority, certificate, listen, serve } from './harness.js'

function run(file, { args = [], env } = {}) {
  const path = fileURLToPath(new URL(file, import.meta.url))
  // Shorter than the time for which an unused session is kept.
  return promisify(execFile)(process.execPath, [path, ...args], { env, timeout: 50_000 })
}

t.test('an open request keeps the process alive, and nothing else does', async t => {
  function handle({ url }, response) {
    if (url.startsWith('/watch')) response.write('{"type":"ADDED","object":{}}\n')
    else setTimeout(() => response.end(), url === '/late' ? 20 : 0)
  }
  const servers = await Promise.all(['h2', 'https'].map(protocol => serve(t, { protocol, handle })))
  const proxies = await Promise.all(proxyKinds.map(kind => startProxy({ kind, certificate })))
  for (const proxy of proxies) t.teardown(proxy.close)
  const silent = await listen(t, net.createServer({ allowHalfOpen: true }))
  const scene = {
    ca: authority.cert,
    servers: servers.map(server => server.url),
    proxyUrls: proxies.map(proxy => proxy.url),
    silent: `https://127.0.0.1:${silent.port}`,
  }
  t.strictSame(await run('leave-open.js', { args: [JSON.stringify(scene)] }), { stdout: 'returned\n', stderr: '' })
})

t.test('a check that hangs over HTTP/1.1 does not keep the process alive', async t => {
  let watch
  function handle({ url }, response) {
    if (url.startsWith('/watch')) (watch = response).write('\n')
    else watch.end()
  }
  const { url } = await serve(t, { protocol: 'https', handle })
  const args = [JSON.stringify({ server: url, ca: authority.cert })]
  t.strictSame(await run('leave-check.js', { args }), { stdout: 'timers: 0\n', stderr: '' })
})

t.test('the example in the manual lists, writes and watches', async t => {
  const server = await startTestServer()
  t.teardown(() => server.close())
  const env = { API_SERVER: server.url, API_CA: server.ca, API_TOKEN: server.token }
  t.strictSame(await run('../../docs/examples/transport.js', { env }), { stdout: 'ADDED hello\n', stderr: '' })
})

t.test('it recovers from a want of descriptors, and syncs where setTimeout gives a number', async t => {
  const server = await startTestServer()
  const proxy = await startProxy({ kind: 'socks5', certificate })
  t.teardown(() => Promise.all([server.close(), proxy.close()]))
  const scene = JSON.stringify({ server: server.url, ca: server.ca, token: server.token, proxyUrl: proxy.url })
  const program = [process.execPath, fileURLToPath(new URL('odd-hosts.js', import.meta.url)), scene]
  const ran = promisify(execFile)('sh', ['-c', 'ulimit -n 200 && exec "$@"', 'sh', ...program], { timeout: 50_000 })
  t.strictSame(await ran, { stdout: 'failed 200\nsynced\n', stderr: '' })
})
