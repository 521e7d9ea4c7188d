import { once } from 'node:events'
import net from 'node:net'
import t from 'tap'
import { startRelay } from '../../lib/testing/relay.js'
import { until } from '../support/until.js'

/** A relay before an echo server. Each socket records what it has heard. */
async function setUp(t) {
  const sockets = []
  const record = socket => {
    sockets.push(socket)
    socket.heard = []
    socket.on('data', data => socket.heard.push(String(data)))
    return socket.on('end', () => socket.heard.push('FIN')).on('error', error => socket.heard.push(error.code))
  }
  const accepted = []
  const server = net.createServer(socket => accepted.push(record(socket).pipe(socket)))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const relay = await startRelay({ port: server.address().port })
  t.teardown(async () => {
    await relay.close()
    for (const socket of sockets) socket.destroy()
    server.close()
  })
  const dial = () => record(net.connect(relay.port, '127.0.0.1'))
  const greet = async () => {
    const socket = dial()
    socket.write('hello')
    await once(socket, 'data')
    return socket
  }
  return { relay, server, accepted, dial, greet }
}

t.test('bytes and a clean close pass both ways, and connections are counted', async t => {
  const { relay, accepted, greet } = await setUp(t)
  const socket = await greet()
  t.strictSame([relay.connections, relay.openConnections], [1, 1])
  await once(socket.end(), 'close')
  t.strictSame(socket.heard, ['hello', 'FIN'])
  t.strictSame(accepted[0].heard, ['hello', 'FIN'])
  await until(() => relay.openConnections === 0)
})

for (const leave of ['end', 'resetAndDestroy']) {
  t.test(`a black hole passes on no byte and no ${leave}, while new connections work`, async t => {
    const { relay, accepted, greet } = await setUp(t)
    const [stays, leaves] = [await greet(), await greet()]
    relay.blackHole()
    for (const socket of [stays, leaves, ...accepted]) socket.write('lost')
    accepted[0][leave]()
    leaves[leave]()
    await until(() => relay.openConnections === 1)
    await greet()
    for (const socket of [stays, leaves, accepted[1]]) t.strictSame(socket.heard, ['hello'])
    await relay.restore()
    await until(() => accepted[1].destroyed, 'the abandoned connection is freed')
    t.strictSame(stays.heard, ['hello'], 'the other stays silent')
  })
}

t.test('a black hole can swallow new connections until it is restored', async t => {
  const { relay, accepted, dial, greet } = await setUp(t)
  relay.blackHole({ newConnections: true })
  const swallowed = dial()
  swallowed.write('lost')
  await until(() => relay.connections === 1)
  await relay.restore()
  await greet()
  t.strictSame([swallowed.heard, accepted.length], [[], 1])
})

t.test('abandoned connections are capped', async t => {
  const { relay, accepted, greet } = await setUp(t)
  for (let round = 0; round < 70; round++) {
    const socket = await greet()
    relay.blackHole()
    socket.destroy()
  }
  await until(() => accepted.filter(socket => socket.destroyed).length >= 6)
  t.equal(accepted.filter(socket => !socket.destroyed).length, 64)
})

t.test('refusing resets and refuses, and restoring listens on the same port', async t => {
  const { relay, dial, greet } = await setUp(t)
  const socket = await greet()
  relay.refuse()
  const refused = dial()
  await until(() => socket.destroyed && refused.destroyed)
  t.strictSame([socket.heard, refused.heard], [['hello', 'ECONNRESET'], ['ECONNREFUSED']])
  await Promise.all([relay.restore(), relay.restore()])
  t.strictSame((await greet()).heard, ['hello'])
})

t.test('a target that is down resets the client', async t => {
  const { server, dial } = await setUp(t)
  server.close()
  const socket = dial()
  await until(() => socket.destroyed)
  t.strictSame(socket.heard, ['ECONNRESET'])
})
