import { VigilError } from '../api/errors.js'
import { done } from '../api/iteration.js'
import type { Limits } from '../api/limits.js'
import type { WatchFrame } from '../api/objects.js'
import { FrameDecoder } from './frames.js'
import type { DecodeOptions } from './options.js'

/** Reads a watch's body a chunk at a time. The frames before a bad one come out before its error. */
export class FrameReader {
  readonly #decoder: FrameDecoder
  readonly #readChunk: () => Promise<Uint8Array | undefined>
  #damage: unknown

  constructor(readChunk: () => Promise<Uint8Array | undefined>, limits: Readonly<Limits>, options?: DecodeOptions) {
    this.#decoder = new FrameDecoder(limits, options)
    this.#readChunk = readChunk
  }

  /** The frames that the next chunk completes. It is no generator, which would keep them alive across the next wait. */
  async next(): Promise<IteratorResult<WatchFrame[], undefined>> {
    if (this.#damage) throw this.#damage
    const chunk = await this.#readChunk()
    if (!chunk) {
      if (!this.#decoder.pending) return done
      throw new VigilError('VIGIL_CONNECTION_LOST', 'The stream was cut in the middle of an event.')
    }
    const frames: WatchFrame[] = []
    try {
      this.#decoder.push(chunk, frames)
    } catch (thrown) {
      this.#damage = thrown
    }
    return { done: false, value: frames }
  }

  [Symbol.asyncIterator](): this {
    return this
  }
}
