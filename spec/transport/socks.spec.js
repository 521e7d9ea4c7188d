import { Duplex } from 'node:stream'
import { setImmediate as nextTurn } from 'node:timers/promises'
import t from 'tap'
import { socksConnect } from '../../lib/transport/dial/socks.js'
import { failureOf } from './harness.js'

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
