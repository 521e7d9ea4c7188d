import type { ClientHttp2Stream, IncomingHttpHeaders } from 'node:http2'
import type { Exchange } from '../portable/exchange.js'
import { feed, responseHeaders } from '../streams.js'

const cancelCode = 8
// Only Bun gets here: it reopens the window of a stream that nobody reads.
const maxBacklogBytes = 32 * 1024 * 1024

/** One HTTP/2 stream, read into an exchange. */
export class Http2Reader {
  readonly stream: ClientHttp2Stream
  /** What node:http2 reported, if anything. */
  error: Error | undefined
  receivedBytes = 0
  /** The response's, once they have come, even if nobody waits for them. */
  headers: IncomingHttpHeaders | undefined
  readonly #exchange: Exchange
  readonly #flush: () => void
  #complete = false
  #abandoned = false

  /** `onCut` is told when the stream closes before the server has ended it. */
  constructor(stream: ClientHttp2Stream, exchange: Exchange, onCut: () => void) {
    this.stream = stream
    this.#exchange = exchange
    this.#flush = feed(stream, exchange)
    this.#observePushes()
    const settle = (): void => {
      if (!exchange.finished && !this.salvage()) onCut()
    }
    stream.on('response', headers => {
      this.headers = headers
      exchange.respond(headers[':status']!, responseHeaders(headers))
    })
    stream.on('error', error => (this.error = error))
    stream.on('end', () => this.#complete && settle())
    stream.on('close', settle)
  }

  /** Hands over every byte that has arrived. If that is the whole response, ends the exchange and says so. */
  salvage(): boolean {
    this.#flush()
    if (!this.#complete || !this.#exchange.answered) return false
    this.#exchange.finish()
    return true
  }

  /** Lets go of the stream. Returns true if it needs a reset, since either side has more to send. */
  free(): boolean {
    const { stream } = this
    if (stream.destroyed) return false
    this.#abandoned = !this.#complete || !stream.writableFinished
    stream.resume()
    return this.#abandoned
  }

  #observePushes(): void {
    const { stream } = this
    const { push } = stream
    stream.push = (chunk: Buffer | null) => {
      this.receivedBytes += chunk?.length ?? 0
      if (chunk === null) {
        // A reset or a cut also ends the readable side, often with no error, but it leaves one of these marks.
        this.#complete ||= !stream.closed && stream.rstCode === 0 && stream.session?.destroyed === false
        // A paused stream would hold its place, or hide a reset with code 0, until its reader came back.
        if (!this.#complete) process.nextTick(() => stream.destroy())
        else if (stream.isPaused()) process.nextTick(() => this.salvage())
      } else if (this.#abandoned) {
        // Dropped, and with no more window granted.
        return false
      } else if (stream.readableLength > maxBacklogBytes) {
        stream.close(cancelCode)
        stream.destroy()
        return false
      } else if (stream.isPaused() && chunk.length * 4 < chunk.buffer.byteLength) {
        // While it waits, a small chunk would pin the whole socket read that it is a view of.
        chunk = Buffer.from(chunk)
      }
      return push.call(stream, chunk)
    }
  }
}
