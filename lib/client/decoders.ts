import { type Limits, resolveLimits } from '../api/limits.js'
import type { AnyObject, WatchFrame } from '../api/objects.js'
import { aBoolean, anObject, checkOptions } from '../api/options.js'
import { FrameReader } from '../wire/frame-reader.js'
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
  const limits = resolveLimits(options.limits)
  const iterator = Symbol.asyncIterator in chunks ? chunks[Symbol.asyncIterator]() : chunks[Symbol.iterator]()
  const readChunk = async (): Promise<Uint8Array | undefined> => {
    const result = await iterator.next()
    return result.done ? undefined : result.value
  }
  try {
    for await (const frames of new FrameReader(readChunk, limits, options)) yield* frames as WatchFrame<T>[]
  } finally {
    await iterator.return?.()
  }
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
