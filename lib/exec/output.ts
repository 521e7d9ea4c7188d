import { Readable } from 'node:stream'
import type { VigilError } from '../api/errors.js'

const maxWaitingBytes = 1024 * 1024
const maxWaitingChunks = 8192
const deepFactor = 32

/** A process's stdout or stderr. It keeps its own queue, so that what arrived before a cut is read before the error. */
export class Output extends Readable {
  /** Bytes dropped before the first read. */
  dropped = 0
  readonly #onRoom: () => void
  readonly #chunks: Buffer[] = []
  #bytes = 0
  #depth = 1
  #isLossy: boolean
  #isWanted = false
  #end: { error?: VigilError } | undefined

  /** One that is `lossy` drops its oldest bytes, until it is first read, where another would be full. */
  constructor({ lossy, onRoom }: { lossy: boolean; onRoom: () => void }) {
    super({ highWaterMark: 0 })
    this.#isLossy = lossy
    this.#onRoom = onRoom
    // The same error rejects the session's promise, so an output that nobody reads must not throw it at the process.
    this.on('error', () => {})
  }

  get isFull(): boolean {
    const depth = this.#isLossy ? 1 : this.#depth
    return this.#bytes > maxWaitingBytes * depth || this.#chunks.length > maxWaitingChunks * depth
  }

  /** Takes much more before it is full. */
  deepen(): void {
    this.#depth = deepFactor
    this.#onRoom()
  }

  add(chunk: Buffer): void {
    if (this.destroyed || chunk.length === 0) return
    this.#chunks.push(chunk)
    this.#bytes += chunk.length
    while (this.#isLossy && this.isFull) this.dropped += this.#shift()!.length
    this.#serve()
  }

  finish(error?: VigilError): void {
    this.#end = { error }
    this.#serve()
  }

  override _read(): void {
    this.#isLossy = false
    this.#isWanted = true
    this.#serve()
  }

  /** A reader that leaves lets the process go on. */
  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.#chunks.length = this.#bytes = 0
    this.#onRoom()
    done(error)
  }

  #shift(): Buffer | undefined {
    const chunk = this.#chunks.shift()
    this.#bytes -= chunk?.length ?? 0
    return chunk
  }

  #serve(): void {
    if (!this.#isWanted) return
    const chunk = this.#shift()
    if (!chunk && !this.#end) return this.#onRoom()
    this.#isWanted = false
    if (!chunk && this.#end!.error) this.destroy(this.#end!.error)
    else this.push(chunk ?? null)
  }
}
