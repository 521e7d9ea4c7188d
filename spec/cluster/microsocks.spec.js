// SOCKS5 through a proxy that others wrote. It needs no cluster, but a program that `npm test` must do without.
import { spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import net from 'node:net'
import { inspect } from 'node:util'
import t from 'tap'
import { issueCertificate } from '../../lib/testing/certificates.js'
import { until } from '../support/until.js'
import { authority, connect, failureOf, listen, serve } from '../transport/harness.js'

async function unusedPort() {
  const server = net.createServer()
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const { port } = server.address()
  await once(server.close(), 'close')
  return port
}

/** Returns its `host:port`. */
async function startMicrosocks(t, ...flags) {
  if (spawnSync('microsocks', ['-h']).error) {
    throw new Error('This spec needs microsocks on PATH: "apt-get install microsocks" or "brew install microsocks".')
  }
  const port = await unusedPort()
  const proxy = spawn('microsocks', ['-i', '127.0.0.1', '-p', String(port), ...flags], { stdio: 'ignore' })
  t.teardown(() => proxy.kill())
  await until(() => {
    const socket = net.connect(port, '127.0.0.1')
    return once(socket, 'connect').then(
      () => socket.destroy(),
      () => false,
    )
  })
  return `127.0.0.1:${port}`
}

t.test('through microsocks', async t => {
  const certificate = issueCertificate(authority, { commonName: 'server', hosts: ['127.0.0.1', '::1', 'localhost'] })
  const open = await startMicrosocks(t)
  const guarded = await startMicrosocks(t, '-u', 'mé', '-P', 'p@ss:secret')
  const withLogin = `socks5://m%C3%A9:p%40ss%3Asecret@${guarded}`

  for (const proxyUrl of [`socks5://${open}`, `socks5h://${open}`, `socks://${open}`, withLogin]) {
    for (const [host, protocol] of [
      ['127.0.0.1', 'h2'],
      ['localhost', 'https'],
      ['::1', 'h2'],
      ['127.0.0.1', 'http'],
    ]) {
      const server = await serve(t, { ...certificate, host, protocol })
      const url = server.url.replace('127.0.0.1', net.isIPv6(host) ? `[${host}]` : host)
      const body = 'x'.repeat(200_000)
      const response = await connect(t, { url }, { proxyUrl }).request({ method: 'POST', path: '/', body })
      t.ok((await response.json()).body === body, `${protocol} to ${host} by ${proxyUrl.replace(/\d+$/, '')}`)
    }
  }

  const [server, down] = [await serve(t), await unusedPort()]
  const { port: httpPort } = await listen(
    t,
    net.createServer(socket => socket.end('HTTP/1.1 400 Bad Request\r\n\r\n')),
  )
  const rows = [
    [server.url, `socks5://${guarded}`, 'it asks for a login, and the URL has none'],
    [server.url, withLogin.replace('secret', 'secret2'), 'it refused the user and password'],
    [server.url, `socks5://me:secret@127.0.0.1:${httpPort}`, 'it does not speak SOCKS5'],
    [`https://127.0.0.1:${down}`, withLogin, `it answered "connection refused" when asked for 127.0.0.1, port ${down}`],
  ]
  for (const [url, proxyUrl, reason] of rows) {
    const error = await failureOf(connect(t, { url }, { proxyUrl }).request({ path: '/' }))
    t.strictSame([error.code, error.cause.message], ['VIGIL_PROXY', reason])
    t.notMatch(inspect(error, { depth: 9, showHidden: true }), /secret/)
  }
  t.strictSame(server.calls, [])
})
