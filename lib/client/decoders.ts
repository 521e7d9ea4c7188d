import { VigilError } from '../api/errors.js'
import { type Limits, resolveLimits } from '../api/limits.js'
import type { AnyObject, WatchFrame } from '../api/objects.js'
import { aBoolean, anObject, checkOptions } from '../api/options.js'
import { FrameDecoder } from '../wire/frames.js'
import { ListDecoder, type ListHead } from '../wire/list.js'

export interface DecodeOptions {
  omitManagedFields?: boolean
  limits?: Partial<Limits>
}

type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>

const rules = { omitManagedFields: aBoolean, limits: anObject }

/** The frames in the body of a watch. Chunks must not be written to again. */
export async function* decodeFrames<T = AnyObject>(
  chunks: Chunks,
  options: DecodeOptions = {},
): AsyncGenerator<WatchFrame<T>, void> {
  checkOptions('decodeFrames()', options, rules)
  const decoder = new FrameDecoder(resolveLimits(options.limits), options)
  for await (const chunk of chunks) {
    const frames: WatchFrame[] = []
    try {
      decoder.push(chunk, frames)
    } finally {
      // The frames before a bad one come out before its error.
      yield* frames as WatchFrame<T>[]
    }
  }
  if (decoder.pending) throw new VigilError('VIGIL_CONNECTION_LOST', 'The stream was cut in the middle of an event.')
}

/** The items in the body of one list page, as sent. The generator's return value is the rest of the list. */
export async function* decodeList<T = AnyObject>(
  chunks: Chunks,
  options: DecodeOptions = {},
): AsyncGenerator<T, ListHead> {
  checkOptions('decodeList()', options, rules)
  const decoder = new ListDecoder(resolveLimits(options.limits), options)
  for await (const chunk of chunks) for (const item of decoder.push(chunk)) yield item.parse() as T
  decoder.end()
  return decoder.head
}
