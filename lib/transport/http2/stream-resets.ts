import { type ClientHttp2Session, type ClientHttp2Stream, constants } from 'node:http2'
import { setBackgroundTimer } from '../timers.js'
import type { Http2Reader } from './stream-reader.js'

// nghttp2 1.67 and later end a session after 1,000 frames for closed streams, and forgive 33 a second.
const maxStrayFrames = 800
const strayFramesPerMs = 0.03
// Headers and the end of a stream are not held back by its window.
const framesPastWindow = 2
// A whole window, in the API server's frames of 4 KiB, with a margin.
const framesInWindow = 200
const minGapMs = 50
const maxGapMs = 5000
const flushMs = 250
const politeWaitMs = 10
const maxPoliteWaits = 25

export interface ResetOptions {
  readonly streamWindowBytes: number
  /** Whether the runtime reports the acknowledgement of SETTINGS, and obeys a change of window. */
  readonly canHold: boolean
  /** Whether a request other than a watch is open. A batch waits a little for it to end. */
  isBusy(): boolean
  /** `size` has fallen. */
  onFreed(): void
  /** The session cannot take many more stray frames. */
  onSpent(): void
}

/**
 * Resets streams so that no DATA follows: a busy watch can have thousands of frames on their way.
 * It shuts every stream's window, waits for the server to acknowledge that, resets the streams, and opens the windows
 * again. That holds the other streams for one round trip, so resets go in batches, four round trips apart.
 */
export class StreamResets {
  readonly #session: ClientHttp2Session
  readonly #options: ResetOptions
  readonly #waiting = new Set<Http2Reader>()
  #unconfirmed = 0
  #holding = false
  #hurried = false
  #nextAt = -Infinity
  #cancelTimer: (() => void) | undefined
  #strayFrames = 0
  #countedAt = 0

  constructor(session: ClientHttp2Session, options: ResetOptions) {
    this.#session = session
    this.#options = options
  }

  /** Whether the server may be holding data back on our account. */
  get holding(): boolean {
    return this.#holding
  }

  /** Streams that the server may still count towards its limit. Some free a place a moment after its reset. */
  get size(): number {
    return this.#waiting.size + this.#unconfirmed
  }

  reset(reader: Http2Reader, isWatch: boolean): void {
    const { stream, headers } = reader
    // An upload must stop at once, and the server answers it with little.
    if (!this.#options.canHold || !stream.writableEnded || stream.writableLength > 0 || isUnsent(stream)) {
      const isDownload = headers && !isWatch && !(Number(headers['content-length']) < 65_536)
      if (!isUnsent(stream)) this.#count(isDownload ? framesInWindow : framesPastWindow)
      stream.close(constants.NGHTTP2_CANCEL)
      return void stream.destroy()
    }
    this.#waiting.add(reader)
    stream.once('close', () => this.#waiting.delete(reader) && this.#options.onFreed())
    this.#schedule()
  }

  /** A request is waiting for one of these streams' places. */
  hurry(): void {
    if (this.#hurried) return
    this.#hurried = true
    this.#cancelTimer?.()
    this.#cancelTimer = undefined
    this.#schedule()
  }

  #schedule(): void {
    if (this.#holding || this.#cancelTimer || this.#waiting.size === 0) return
    const delayMs = this.#hurried ? 0 : Math.max(0, this.#nextAt - performance.now())
    const start = (waits: number): void => {
      if (this.#hurried || waits === maxPoliteWaits || !this.#options.isBusy()) return void this.#resetBatch()
      this.#cancelTimer = setBackgroundTimer(() => start(waits + 1), politeWaitMs)
    }
    this.#cancelTimer = setBackgroundTimer(() => start(0), delayMs)
  }

  async #resetBatch(): Promise<void> {
    this.#cancelTimer = undefined
    this.#hurried = false
    if (this.#waiting.size === 0) return
    this.#holding = true
    const startedAt = performance.now()
    await this.#setWindow(0)
    const heldMs = performance.now() - startedAt
    await this.#resetWaiting()
    this.#nextAt = performance.now() + Math.min(Math.max(4 * heldMs, minGapMs), maxGapMs)
    await this.#setWindow(this.#options.streamWindowBytes)
    this.#holding = this.#hurried = false
    this.#unconfirmed = 0
    this.#options.onFreed()
    this.#schedule()
  }

  /** Resolves once the resets have left, since SETTINGS would overtake them. */
  #resetWaiting(): Promise<void> {
    const readers = [...this.#waiting].filter(({ stream }) => !stream.destroyed)
    this.#unconfirmed = readers.length
    this.#waiting.clear()
    return new Promise(resolve => {
      let open = readers.length
      if (open === 0) return resolve()
      const cancelTimer = setBackgroundTimer(resolve, flushMs)
      for (const { stream, headers } of readers) {
        if (!headers) this.#count(framesPastWindow)
        stream.once('close', () => --open === 0 && resolve(cancelTimer()))
        stream.close(constants.NGHTTP2_CANCEL)
      }
    })
  }

  #setWindow(initialWindowSize: number): Promise<void> {
    return new Promise(resolve => {
      if (this.#session.destroyed) resolve()
      else this.#session.settings({ initialWindowSize }, () => resolve())
    })
  }

  #count(frames: number): void {
    const now = performance.now()
    this.#strayFrames = Math.max(0, this.#strayFrames - (now - this.#countedAt) * strayFramesPerMs) + frames
    this.#countedAt = now
    if (this.#strayFrames > maxStrayFrames - framesInWindow) this.#options.onSpent()
  }
}

/** Whether its headers are still queued here, so that the server knows nothing of it. */
export function isUnsent(stream: ClientHttp2Stream): boolean {
  return stream.state.state === constants.NGHTTP2_STREAM_STATE_IDLE
}
