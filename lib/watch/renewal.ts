import { sleep } from '../api/clock.js'
import type { VigilError } from '../api/errors.js'
import { delayAfter } from '../api/retry.js'
import { onAbort } from '../api/signals.js'
import type { Collection } from '../source/collection.js'
import type { Overlap } from './attempt.js'
import type { Stream } from './stream.js'

/** A stream that was asked for while the one before was still being read. */
export interface Successor {
  readonly stream: Stream
  readonly overlap: Overlap
}

/** How long before the server would end a stream its successor is asked for. It rides out that much of 429s. */
export const renewalLeadMs = 120_000
// Priority and Fairness holds a request for 15 s at most.
const longestWaitMs = 20_000

/**
 * Asks for a successor until the server stops saying 429, so that a stream that works is not given up for one that is
 * queued or throttled. Resolves to whether the last is open. Any other failure is met when that one is read.
 */
export async function renew(ask: () => Stream, collection: Collection, signal: AbortSignal): Promise<boolean> {
  const { clock } = collection
  for (let attempt = 1; !signal.aborted; attempt++) {
    const patience = new AbortController()
    let outcome = 'unanswered' as 'unanswered' | 'open' | VigilError
    void ask()
      .answered.then(
        () => (outcome = 'open'),
        (error: VigilError) => (outcome = error),
      )
      .then(() => patience.abort())
    const unsubscribe = onAbort(signal, () => patience.abort())
    await sleep(clock, longestWaitMs, patience.signal)
    unsubscribe()
    if (typeof outcome === 'string' || outcome.code !== 'VIGIL_THROTTLED') return outcome === 'open'
    await sleep(clock, delayAfter(outcome, attempt, collection), signal)
  }
  return false
}
