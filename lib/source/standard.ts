import { amend, VigilError } from '../api/errors.js'
import type { Guard } from '../api/guard.js'
import { iteratorOver } from '../api/iteration.js'
import type { AnyObject, WatchFrame } from '../api/objects.js'
import { frameError } from '../api/status.js'
import { FrameReader } from '../wire/frame-reader.js'
import type { ListItem } from '../wire/list.js'
import type { Collection } from './collection.js'
import { named, versionOf } from './named.js'
import { PagedList } from './paged-list.js'
import { probeVersion } from './probe.js'
import { TimeSlice } from './time-slice.js'
import type { ListBatch, Source, SourceListRequest } from './types.js'

// Initial events come back to back, so this much silence means that the end bookmark is not coming.
const streamingSilenceMs = 10_000
const streamingLifetimeSeconds = 600
const longestHoldMs = 1000

/** Says that the machine has an item as it is, so that it need not be parsed. */
export type IsKnown = (item: ListItem) => boolean

/** Objects from the server. The methods are its own properties, so that a wrapper can spread them. */
export function standardSource(
  collection: Collection,
  prepare: (signal: AbortSignal) => Promise<void>,
  isKnown: IsKnown,
): Required<Source> {
  return {
    async *list(request) {
      await prepare(request.signal)
      yield* request.streaming ? streamList(collection, request) : pageList(collection, request, isKnown)
    },
    async watch({ resourceVersion, timeoutSeconds, signal }) {
      await prepare(signal)
      const query = { ...collection.watchQuery(timeoutSeconds), resourceVersion: resourceVersion || undefined }
      // With no version, asking for bookmarks would make it a streaming list.
      if (!resourceVersion) Object.assign(query, { allowWatchBookmarks: undefined })
      // The machine has the idle timer, which then serves every source.
      const body = await collection.open('watch', query, signal, Infinity)
      const reader = readerOf(collection, body)
      // Not async, since every quiet watch would hold the suspended call.
      const next = (): Promise<IteratorResult<WatchFrame[], undefined>> => {
        if (!signal.aborted) collection.listener?.reading()
        return reader.next().then(result => {
          if (!signal.aborted && !result.done) collection.listener?.received(result.value)
          return result
        })
      }
      return iteratorOver(next, () => body.close())
    },
    async probe(request) {
      await prepare(request.signal)
      await probeVersion(collection, request)
    },
  }
}

function readerOf(collection: Collection, body: Guard<Uint8Array>): FrameReader {
  const Frames = collection.as?.Frames ?? FrameReader
  return new Frames(() => collection.read(body), collection.limits, collection.decodeOptions)
}

async function* pageList(
  collection: Collection,
  { signal, hurry }: SourceListRequest,
  isKnown: IsKnown,
): AsyncGenerator<ListBatch> {
  const list = new PagedList(collection, signal, hurry)
  try {
    for (let unparsed; (unparsed = await list.read());) {
      const items: AnyObject[] = []
      for (const item of unparsed) if (!isKnown(item)) items.push(named(item.parse(), collection.type))
      yield { items }
    }
    yield { items: [], resourceVersion: list.resourceVersion }
  } finally {
    list.close()
  }
}

async function* streamList(collection: Collection, { signal }: SourceListRequest): AsyncGenerator<ListBatch> {
  const { clock, idleTimeoutMs, sharing } = collection
  const query = {
    ...collection.watchQuery(streamingLifetimeSeconds),
    sendInitialEvents: true,
    resourceVersionMatch: 'NotOlderThan',
  }
  const slice = new TimeSlice(clock)
  const endTurn = await sharing.admission?.enter(collection, signal, false)
  let cancelHold: (() => void) | undefined
  let body: Guard<Uint8Array> | undefined
  try {
    body = await collection.open('list', query, signal, Math.min(idleTimeoutMs, streamingSilenceMs))
    for await (const frames of readerOf(collection, body)) {
      slice.startWork()
      const end = frames.findIndex(frame => frame.type !== 'ADDED')
      const items = frames.slice(0, end < 0 ? undefined : end).map(frame => frame.object as AnyObject)
      // A consumer that has stalled must not keep others from listing.
      cancelHold = endTurn && clock.setTimer(endTurn, longestHoldMs)
      yield { items }
      cancelHold?.()
      if (end >= 0) return yield { items: [], resourceVersion: versionAtEnd(frames[end]!) }
      slice.stopWork()
      if (slice.endIfLong()) await new Promise<void>(resolve => clock.setTimer(resolve, 0))
    }
    throw new VigilError('VIGIL_IDLE', 'The streaming list ended before its last object.')
  } finally {
    body?.close()
    cancelHold?.()
    endTurn?.()
  }
}

function versionAtEnd({ type, object }: WatchFrame): string {
  if (type === 'ERROR') {
    const error = frameError({ ...object })
    // This is how a server whose etcd is too old for streaming lists refuses them.
    throw error.status!.code === 500 ? amend(error, { code: 'VIGIL_BAD_REQUEST' }) : error
  }
  if (type === 'BOOKMARK' && object.metadata?.annotations?.['k8s.io/initial-events-end'] === 'true') {
    return versionOf(object)
  }
  throw new VigilError('VIGIL_BAD_REQUEST', 'The server ignores sendInitialEvents.')
}
