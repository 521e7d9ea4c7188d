import { readFailure, succeeded } from '../api/body.js'
import type { Clock } from '../api/clock.js'
import { abortedError, closedError, VigilError } from '../api/errors.js'
import { GuardedRequest } from '../api/idle.js'
import { defaultLimits } from '../api/limits.js'
import type { WatchFrame } from '../api/objects.js'
import { aDuration, checkOptions } from '../api/options.js'
import { onAbort } from '../api/signals.js'
import { defaultIdleTimeoutMs, type Transport, type WatchFramesRequest } from '../api/transport.js'
import { FrameDecoder } from '../wire/frames.js'
import { targetRules } from './request.js'

/** One watch attempt as decoded frames. It does no I/O until the first `next()`. */
export function watchFrames<T>(
  transport: Transport,
  options: WatchFramesRequest,
  clock: Clock,
  transportClosed: AbortSignal,
): AsyncIterableIterator<WatchFrame<T>> {
  checkOptions('watchFrames', options, { ...targetRules, idleTimeoutMs: aDuration })
  const { idleTimeoutMs = defaultIdleTimeoutMs, ...request } = options
  const limits = transport.limits ?? defaultLimits
  const guarded = new GuardedRequest(idleTimeoutMs, clock)
  let left = false

  async function* decode(): AsyncGenerator<WatchFrame, undefined> {
    const unsubscribe = onAbort(transportClosed, () => guarded.close(closedError('transport')))
    try {
      const response = await guarded.open(transport, { ...request, query: { ...request.query, watch: true } })
      if (!succeeded(response)) throw await readFailure(response, guarded, limits)
      const decoder = new FrameDecoder(limits, { omitManagedFields: false })
      for (let chunk; (chunk = await guarded.read());) {
        const frames: WatchFrame[] = []
        try {
          decoder.push(chunk, frames)
        } finally {
          // The good frames before a bad one come first.
          for (const frame of frames) {
            if (left || request.signal?.aborted || transportClosed.aborted) break
            yield frame
          }
        }
      }
      if (decoder.pending) {
        throw new VigilError('VIGIL_CONNECTION_LOST', 'The watch ended in mid-frame. The half frame was dropped.')
      }
    } catch (error) {
      if (!left) throw request.signal?.aborted ? abortedError(request.signal) : error
    } finally {
      unsubscribe()
      guarded.close()
    }
  }

  const frames = decode() as AsyncGenerator<WatchFrame<T>, undefined>
  return {
    next: () => frames.next(),
    return() {
      // A generator's own return() would queue behind a pending next().
      left = true
      guarded.close()
      return frames.return(undefined)
    },
    [Symbol.asyncIterator]() {
      return this
    },
  }
}
