import { spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import net from 'node:net'
import { Duplex } from 'node:stream'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { inspect } from 'node:util'
import t from 'tap'
import { issueCertificate } from '../../lib/testing/certificates.js'
import { socksConnect } from '../../lib/transport/dial/socks.js'
import { until } from '../support/until.js'
import { authority, connect, failureOf, listen, serve } from './harness.js'

const hex = text => Buffer.from(text.replaceAll(' ', ''), 'hex')
const granted = '05 00 00 01 00000000 0000'
const login = ['mé', 'secret']

/** A socket that gives these chunks, one a turn, and then ends. `sent` collects what is written to it. */
function scripted(chunks) {
  const sent = []
  const socket = new Duplex({ read() {}, write: (bytes, _encoding, done) => (sent.push(bytes), done()) })
  void (async () => {
    for (const chunk of [...chunks, null]) socket.push(await nextTurn(chunk))
  })()
  return Object.assign(socket, { sent })
}

const shake = (socket, request) => socksConnect(socket, { host: 'a.b', port: 6443, ...request })

t.test('the server is asked for by name or by address', async t => {
  const rows = [
    ['a.b', '03 03 612e62'],
    ['10.0.255.1', '01 0a00ff01'],
    ['::', '04 0000 0000 0000 0000 0000 0000 0000 0000'],
    ['::1', '04 0000 0000 0000 0000 0000 0000 0000 0001'],
    ['fd00::', '04 fd00 0000 0000 0000 0000 0000 0000 0000'],
    ['2001:db8::a:102', '04 2001 0db8 0000 0000 0000 0000 000a 0102'],
    ['1:2:3:4:5:6:7:8', '04 0001 0002 0003 0004 0005 0006 0007 0008'],
    ['::ffff:1.2.3.4', '04 0000 0000 0000 0000 0000 ffff 0102 0304'],
  ]
  for (const [host, address] of rows) {
    const socket = scripted([hex(`05 00 ${granted}`)])
    await shake(socket, { host })
    t.strictSame(socket.sent, [hex('05 01 00'), hex(`05 01 00 ${address} 192b`)], host)
  }
})

t.test('the login is sent only to a proxy that asks for it', async t => {
  const [asking, open] = [`05 02 01 00 ${granted}`, `05 00 ${granted}`].map(answers => scripted([hex(answers)]))
  await Promise.all([shake(asking, { login }), shake(open, { login })])
  const [greeting, request] = [hex('05 02 00 02'), hex('05 01 00 03 03 612e62 192b')]
  t.strictSame(asking.sent, [greeting, hex('01 03 6dc3a9 06 736563726574'), request])
  t.strictSame(open.sent, [greeting, request])
})

for (const address of ['01 7f000001', `04 ${'ab'.repeat(16)}`, '03 02 6869', '03 00']) {
  const answers = hex(`05 02 01 00 05 00 00 ${address} 1234`)

  t.test(`a reply with the address ${address} may be split at any byte, and what follows it is kept`, async t => {
    const bytes = Buffer.concat([answers, Buffer.from('hello')])
    const halves = [...bytes.keys()].map(at => [bytes.subarray(0, at), bytes.subarray(at)])
    for (const chunks of [...halves, [...bytes].map(byte => Buffer.of(byte))]) {
      const socket = scripted(chunks)
      await shake(socket, { login })
      t.equal(Buffer.concat(await socket.toArray()).toString(), 'hello')
    }
  })

  t.test(`a reply with the address ${address} may not end early`, async t => {
    for (const at of answers.keys()) {
      await t.rejects(shake(scripted([answers.subarray(0, at)]), { login }), /closed the connection/)
    }
  })
}

t.test('a failure says what went wrong', async t => {
  const long = 'é'.repeat(128)
  const rows = [
    ['48 54 54 50', {}, 'it does not speak SOCKS5'],
    ['05 ff', {}, 'it asks for a login, and the URL has none'],
    ['05 02', {}, 'it asks for a login, and the URL has none'],
    ['05 ff', { login }, 'it takes no user and password'],
    ['05 02 01 01', { login }, 'it refused the user and password'],
    ['05 00 05 02', {}, 'it answered "not allowed by its rules" when asked for a.b, port 6443'],
    ['05 00 05 63', {}, 'it answered "code 99" when asked for a.b, port 6443'],
    ['05 00 05 00 00 09', {}, 'its reply has an address of unknown type 9'],
    ['', { host: long }, "the server's name is longer than the 255 bytes that SOCKS5 allows"],
    ['', { login: [long, ''] }, 'the user is longer than the 255 bytes that SOCKS5 allows'],
    ['', { login: ['me', long] }, 'the password is longer than the 255 bytes that SOCKS5 allows'],
  ]
  for (const [answers, request, message] of rows) {
    t.equal((await failureOf(shake(scripted([hex(answers)]), request))).message, message)
  }
})

t.test('a socket that is destroyed ends the handshake', async t => {
  const socket = scripted([])
  const shaking = shake(socket)
  socket.destroy()
  await t.rejects(shaking, /closed the connection/)
})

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
