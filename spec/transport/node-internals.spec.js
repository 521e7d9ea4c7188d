// The transport leans on two things that Node does not document. Each is checked here alone, so that a release that
// changes one is named as the cause.
import { once } from 'node:events'
import http2 from 'node:http2'
import net from 'node:net'
import t from 'tap'
import { until } from '../support/until.js'
import { codes, serveFrames } from './frame-server.js'
import { authority, listen } from './harness.js'

t.test("SocketStack.checkForReset: a socket's _handle.getpeername asks the system each time", async t => {
  const server = await listen(t, net.createServer())
  // Never reading, it stays as ignorant of the reset as a socket whose error node:http2 has swallowed.
  const socket = net.connect(server.port, '127.0.0.1').pause()
  t.teardown(() => socket.destroy())
  await once(socket, 'connect')
  await until(() => server.sockets.size === 1)
  const peer = {}
  t.equal(socket._handle.getpeername(peer), 0, 'it answers 0 while connected')
  t.equal(peer.port, server.port)

  for (const accepted of server.sockets) accepted.resetAndDestroy()
  await until(() => socket._handle.getpeername({}) !== 0)
  t.ok(socket._handle.getpeername({}) < 0, 'and an error number after a reset')
  t.equal(socket.destroyed, false, 'of which Node has not heard')
})

t.test("Http2Reader: node:http2 delivers through a stream's own push, even while it is paused", async t => {
  const rows = [
    ['a real end', peer => peer.end(1), true],
    ['a real end, then a reset', peer => peer.end(1).reset(1, codes.none), true],
    ['a reset with code 0', peer => peer.reset(1, codes.none), false],
    ['a reset with CANCEL', peer => peer.reset(1, codes.cancel), false],
    ['a closed connection', peer => peer.socket.end(), false],
  ]
  for (const [ending, end, whole] of rows) {
    const server = await serveFrames(t, { onRequest: (peer, id) => peer.respond(id).write(id, 'body') })
    const session = http2.connect(server.url, { ca: authority.cert }).on('error', () => {})
    t.teardown(() => session.destroy())
    const stream = session.request({ ':path': '/' }).on('error', () => {})
    const { push } = stream.pause()
    let text = ''
    let ended = false
    let unmarked = false
    stream.push = chunk => {
      if (chunk === null) {
        ended = true
        unmarked ||= !stream.closed && stream.rstCode === 0 && stream.session?.destroyed === false
      } else text += chunk
      return push.call(stream, chunk)
    }
    await until(() => text === 'body')
    end(server.peers[0])
    await until(() => ended || stream.destroyed)
    t.equal(unmarked, whole, `${ending} ${whole ? 'pushes null on an open stream' : 'leaves a mark first'}`)
  }
})
