import { VigilError } from '../api/errors.js'
import type { WatchFrame } from '../api/objects.js'
import { frameError } from '../api/status.js'
import { FrameDecoder } from '../wire/frames.js'
import type { Collection, OpenStream } from '../source/collection.js'
import type { Health } from './status/health.js'
import type { Journal } from './events/journal.js'
import { TimeSlice } from '../source/time-slice.js'

/** The parts of one watch that its attempts work on. */
export interface Parts {
  readonly collection: Collection
  readonly journal: Journal
  readonly health: Health
}

export type ObjectFrame = Exclude<WatchFrame, { type: 'ERROR' }>

/**
 * Feeds a stream's frames to `handle`, a chunk at a time and no faster than the consumer takes the events.
 * Returns at the stream's clean end, or as soon as `handle` returns true.
 */
export async function readFrames(
  { collection, journal, health }: Parts,
  { body }: OpenStream,
  handle: (frame: ObjectFrame) => boolean | void,
): Promise<void> {
  const { clock, limits, options } = collection
  const decoder = new FrameDecoder(limits, options)
  const slice = new TimeSlice(clock)

  // A function of its own, so that a quiet watch does not keep its last chunk and objects alive across the wait.
  const decode = (chunk: Uint8Array | undefined): boolean => {
    if (!chunk) {
      if (decoder.pending)
        throw new VigilError('VIGIL_CONNECTION_LOST', 'The stream was cut in the middle of an event.')
      return false
    }
    slice.startWork()
    health.heard(chunk.length)
    const frames: WatchFrame[] = []
    let damage: unknown
    try {
      decoder.push(chunk, frames)
    } catch (thrown) {
      damage = thrown
    }
    for (const frame of frames) {
      if (frame.type === 'ERROR') throw frameError({ ...frame.object })
      if (handle(frame)) return false
    }
    if (damage) throw damage
    slice.stopWork()
    return true
  }

  let lapStartedAt = clock.now()
  const lapMs = (): number => {
    const startedAt = lapStartedAt
    lapStartedAt = clock.now()
    return lapStartedAt - startedAt
  }

  try {
    while (decode(await body.read())) {
      if (slice.endIfLong()) await new Promise<void>(resolve => clock.setTimer(resolve, 0))
      health.waitedForNetwork(lapMs())
      const emptied = journal.outbox.emptied()
      if (!emptied) continue
      health.expectChange()
      await emptied
      health.waitedForConsumer(lapMs())
    }
  } finally {
    health.waitedForNetwork(lapMs())
    body.close()
  }
}
