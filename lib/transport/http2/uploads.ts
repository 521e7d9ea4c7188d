import type { ClientHttp2Stream } from 'node:http2'

interface Upload {
  readonly stream: ClientHttp2Stream
  readonly rest: Uint8Array
}

// An uplink of 20 KB/s passes this much within the heartbeat's bound.
const batchBytes = 64 * 1024

/**
 * Writes request bodies with a PING after every 64 KiB. A lone PING would wait behind all of them on a slow uplink.
 * These are answered as the bytes reach the server, which bytes that only fill a buffer on the way do not bring about.
 */
export class Uploads {
  readonly #ping: (onAnswer: () => void) => void
  #queue: Upload[] = []
  #bytesSincePing = 0
  #busy = false

  constructor(ping: (onAnswer: () => void) => void) {
    this.#ping = ping
  }

  send(stream: ClientHttp2Stream, body: Uint8Array): void {
    if (this.#busy || this.#bytesSincePing + body.length > batchBytes) return this.#enqueue({ stream, rest: body })
    this.#bytesSincePing += body.length
    stream.end(body)
  }

  #enqueue(upload: Upload): void {
    this.#queue.push(upload)
    if (!this.#busy) this.#writeBatch()
  }

  /** PING overtakes whatever node:http2 still holds, so one batch must leave before the next is begun. */
  #writeBatch(): void {
    this.#queue = this.#queue.filter(({ stream }) => stream.writable && !stream.destroyed)
    this.#busy = this.#queue.length > 0
    if (!this.#busy) return
    let writes = 0
    let isOver = false
    const next = (): void => {
      if (isOver) return
      isOver = true
      this.#writeBatch()
    }
    // The answer also ends a batch that a stream's window holds up, so that other streams go on.
    this.#ping(next)
    this.#bytesSincePing = 0
    while (this.#queue.length > 0 && this.#bytesSincePing < batchBytes) {
      const { stream, rest } = this.#queue.shift()!
      const piece = rest.subarray(0, batchBytes - this.#bytesSincePing)
      const isLast = piece.length === rest.length
      this.#bytesSincePing += piece.length
      writes++
      stream.write(piece, () => {
        if (!isLast) this.#enqueue({ stream, rest: rest.subarray(piece.length) })
        if (--writes === 0) next()
      })
      if (isLast) stream.end()
    }
  }
}
