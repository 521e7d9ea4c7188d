import { Transform, type TransformCallback } from 'node:stream'
import { setTimeout as sleep } from 'node:timers/promises'
import type { LinkSpeed } from './types.js'

const maxBytesInFlight = 8 * 1024 * 1024
const slicesPerSecond = 50

/** One direction of a connection, at whatever speed is in force as each byte passes. */
export class SlowLink extends Transform {
  readonly #speed: () => LinkSpeed
  #freeAt = 0
  #bytesInFlight = 0
  #lastArrival: Promise<void> = Promise.resolve()

  constructor(speed: () => LinkSpeed) {
    super()
    this.#speed = speed
  }

  override _transform(chunk: Buffer, _encoding: string, done: TransformCallback): void {
    void this.#send(chunk).then(() => done())
  }

  override _flush(done: TransformCallback): void {
    void this.#lastArrival.then(() => done())
  }

  async #send(chunk: Buffer): Promise<void> {
    for (let offset = 0; offset < chunk.length && !this.destroyed;) {
      const { bytesPerSecond = Infinity, roundTripMs = 0 } = this.#speed()
      const slice = chunk.subarray(offset, offset + Math.ceil(bytesPerSecond / slicesPerSecond))
      offset += slice.length
      // A late timer is made up for, by one slice at most.
      const startAt = Math.max(this.#freeAt, performance.now() - 1000 / slicesPerSecond)
      this.#freeAt = startAt + (slice.length / bytesPerSecond) * 1000
      await reach(this.#freeAt)
      this.#lastArrival = this.#deliver(slice, performance.now() + roundTripMs / 2, this.#lastArrival)
      if (this.#bytesInFlight > maxBytesInFlight) await this.#lastArrival
    }
  }

  async #deliver(slice: Buffer, dueAt: number, previous: Promise<void>): Promise<void> {
    this.#bytesInFlight += slice.length
    await previous
    await reach(dueAt)
    this.#bytesInFlight -= slice.length
    if (!this.destroyed) this.push(slice)
  }
}

async function reach(time: number): Promise<void> {
  // The sockets keep the process alive; bytes for closed ones need not.
  while (performance.now() < time) await sleep(time - performance.now(), undefined, { ref: false })
}
