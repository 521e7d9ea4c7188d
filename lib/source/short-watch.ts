import type { Clock } from '../api/clock.js'
import { acceptMetadata } from '../api/consistent-read.js'
import { Guard, requestThrough } from '../api/guard.js'
import { defaultLimits } from '../api/limits.js'
import { frameError } from '../api/status.js'
import type { ReadTarget, Transport } from '../api/transport.js'
import { FrameReader } from '../wire/frame-reader.js'

const lifetimeMs = 1000
// An end that comes any earlier was a cut, and one that comes any later was queued behind events.
const earlyMs = 100
const lateMs = 500

/**
 * How many events the server's cache holds for this watch after that version, by a second watch of one second.
 * Undefined unless the server ends that on time, since it may then have had more.
 */
export async function countEvents(
  transport: Pick<Transport, 'request' | 'limits'>,
  { path, query, headers }: ReadTarget,
  resourceVersion: string,
  { clock, signal, timeoutMs }: { clock: Clock; signal: AbortSignal; timeoutMs: number },
): Promise<number | undefined> {
  const askedAt = clock.now()
  const body = new Guard<Uint8Array>(timeoutMs, clock, signal)
  try {
    await requestThrough(body, transport, {
      path,
      query: { ...query, resourceVersion, timeoutSeconds: lifetimeMs / 1000, kubevigil: 'check' },
      headers: { ...headers, accept: acceptMetadata('PartialObjectMetadata') },
      stream: 'watch',
    })
    const overdueAt = clock.now() + lifetimeMs + lateMs
    let count = 0
    for await (const frames of new FrameReader(() => body.read(), transport.limits ?? defaultLimits)) {
      for (const { type, object } of frames) {
        if (type === 'ERROR') throw frameError({ ...object })
        if (type !== 'BOOKMARK') count++
      }
      if (clock.now() > overdueAt) return undefined
    }
    return clock.now() > askedAt + lifetimeMs - earlyMs && clock.now() <= overdueAt ? count : undefined
  } finally {
    body.close()
  }
}
