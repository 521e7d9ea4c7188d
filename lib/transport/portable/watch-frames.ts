import type { Clock } from '../../api/clock.js'
import { abortedError, closedError } from '../../api/errors.js'
import { Guard, requestThrough } from '../../api/guard.js'
import { iteratorOver } from '../../api/iteration.js'
import { defaultLimits } from '../../api/limits.js'
import type { WatchFrame } from '../../api/objects.js'
import { aDuration, checkOptions } from '../../api/options.js'
import { onAbort } from '../../api/signals.js'
import { defaultIdleTimeoutMs, type Transport, type WatchFramesRequest } from '../../api/transport.js'
import { FrameReader } from '../../wire/frame-reader.js'
import { targetRules, withoutObserver } from './request.js'

/** One watch attempt as decoded frames. It does no I/O until the first `next()`. */
export function watchFrames<T>(
  transport: Transport,
  options: WatchFramesRequest,
  clock: Clock,
  transportClosed: AbortSignal,
): AsyncIterableIterator<WatchFrame<T>> {
  checkOptions('watchFrames', transport.checkClock ? withoutObserver(options) : options, {
    ...targetRules,
    idleTimeoutMs: aDuration,
  })
  const { idleTimeoutMs = defaultIdleTimeoutMs, signal, ...request } = options
  let guard: Guard<Uint8Array> | undefined
  let left = false

  async function* decode(): AsyncGenerator<WatchFrame, undefined> {
    const body = (guard = new Guard(idleTimeoutMs, clock, signal))
    const unsubscribe = onAbort(transportClosed, () => body.close(closedError('transport')))
    try {
      await requestThrough(body, transport, { ...request, query: { ...request.query, watch: true }, stream: 'watch' })
      for await (const frames of new FrameReader(() => body.read(), transport.limits ?? defaultLimits)) {
        for (const frame of frames) if (!left && !signal?.aborted && !transportClosed.aborted) yield frame
      }
    } catch (error) {
      if (!left) throw signal?.aborted ? abortedError(signal) : error
    } finally {
      unsubscribe()
      body.close()
    }
  }

  const frames = decode() as AsyncGenerator<WatchFrame<T>, undefined>
  return iteratorOver(
    () => frames.next(),
    () => {
      // A generator's own return() would queue behind a pending next().
      left = true
      guard?.close()
      return frames.return(undefined)
    },
  )
}
