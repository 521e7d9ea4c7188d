import { EventEmitter } from 'node:events'
import tls from 'node:tls'
import { certificate, listen } from './harness.js'

export const codes = { none: 0, internal: 2, refused: 7, cancel: 8, calm: 11 }

const types = { data: 0, headers: 1, reset: 3, settings: 4, ping: 6, goaway: 7, window: 8 }
const windowSetting = 4
const prefaceBytes = 24
const statusOk = Buffer.of(0x88)

function word(value) {
  const bytes = Buffer.alloc(4)
  bytes.writeUInt32BE(value)
  return bytes
}

/** One connection, spoken frame by frame. */
class Peer extends EventEmitter {
  /** The ids of the requests received. */
  streams = []
  pings = 0
  /** And SETTINGS, which stand in for them. */
  answersPings = true
  closed = false
  /** The client's initial window for streams. */
  windowBytes = 65_535
  uploadedBytes = 0

  constructor(socket, onRequest) {
    super()
    this.socket = socket.on('error', () => {}).on('close', () => (this.closed = true))
    let unread = Buffer.alloc(0)
    let at = prefaceBytes
    socket.on('data', bytes => {
      unread = Buffer.concat([unread, bytes])
      for (let end; unread.length >= at + 9 && unread.length >= (end = at + 9 + unread.readUIntBE(at, 3)); at = end) {
        const [type, flags] = unread.subarray(at + 3)
        if (type === types.settings && !flags) this.#settle(unread.subarray(at + 9, end))
        if (type === types.reset) this.emit('reset', unread.readUInt32BE(at + 5))
        if (type === types.data) this.uploadedBytes += end - at - 9
        if (type === types.ping) this.emit('ping', unread.subarray(at + 9, end))
        if (type === types.ping && ++this.pings && this.answersPings) {
          this.answerPing(unread.subarray(at + 9, end))
        }
        if (type === types.headers) {
          this.streams.push(unread.readUInt32BE(at + 5))
          onRequest(this, this.streams.at(-1))
        }
      }
    })
  }

  #settle(settings) {
    for (let at = 0; at < settings.length; at += 6) {
      if (settings.readUInt16BE(at) === windowSetting) this.windowBytes = settings.readUInt32BE(at + 2)
    }
    if (this.answersPings) this.send(types.settings, 1, 0)
  }

  /** Lets the client send this much on each stream, and on the connection. */
  widenWindows(bytes) {
    return this.send(types.settings, 0, 0, Buffer.of(0, windowSetting), word(bytes)).send(
      types.window,
      0,
      0,
      word(bytes),
    )
  }

  answerPing(payload) {
    return this.send(types.ping, 1, 0, payload)
  }

  send(type, flags, id, ...parts) {
    const payload = Buffer.concat(parts)
    this.socket.write(Buffer.concat([word(payload.length).subarray(1), Buffer.of(type, flags), word(id), payload]))
    return this
  }

  limitStreams(count) {
    return this.send(types.settings, 0, 0, Buffer.of(0, 3), word(count))
  }

  respond(id) {
    return this.send(types.headers, 4, id, statusOk)
  }

  write(id, text) {
    for (let at = 0; at < text.length; at += 16_384)
      this.send(types.data, 0, id, Buffer.from(text.slice(at, at + 16_384)))
    return this
  }

  end(id) {
    return this.send(types.data, 1, id)
  }

  reset(id, code) {
    return this.send(types.reset, 0, id, word(code))
  }

  goAway(lastId, code = codes.none, reason = '') {
    return this.send(types.goaway, 0, 0, word(lastId), word(code), Buffer.from(reason))
  }
}

/** An HTTP/2 server that sends exactly the frames that a test asks for, which node:http2 will not always do. */
export async function serveFrames(t, options = {}) {
  const { onConnect = peer => peer.limitStreams(100), onRequest = (peer, id) => peer.respond(id) } = options
  const peers = []
  const server = tls.createServer({ ...certificate, ALPNProtocols: ['h2'], noDelay: true }, socket => {
    const index = peers.length
    peers.push(new Peer(socket, (peer, id) => onRequest(peer, id, index)))
    onConnect(peers[index], index)
  })
  const listening = await listen(t, server)
  return { ...listening, url: `https://127.0.0.1:${listening.port}`, peers }
}
