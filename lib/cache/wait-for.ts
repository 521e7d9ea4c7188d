import { systemClock } from '../api/clock.js'
import { abortedError, closedError, invalidOption, VigilError } from '../api/errors.js'
import type { AnyObject, Delivered, KubeObject } from '../api/objects.js'
import { aDuration, checkOptions } from '../api/options.js'
import { onAbort, orAbort } from '../api/signals.js'
import { watchRules, type WatchOptions } from '../watch/open.js'
import type { Watch, WatchStatus } from '../watch/types.js'

export interface WaitOptions<T extends KubeObject = AnyObject> extends Omit<
  WatchOptions<T>,
  'resumeFrom' | 'ack' | 'ackWindow'
> {
  timeoutMs?: number
}

export type Condition = 'deleted' | ((object: Delivered<AnyObject>) => unknown)

export async function waitFor(
  open: (options: WatchOptions) => Watch,
  options: WaitOptions,
  condition: Condition,
  closing: AbortSignal,
): Promise<Delivered<AnyObject> | undefined> {
  const { resumeFrom, ack, ackWindow, fields, ...rules } = watchRules
  checkOptions('waitFor()', options, { ...rules, timeoutMs: aDuration })
  if (condition !== 'deleted' && typeof condition !== 'function') {
    throw invalidOption('The last argument of waitFor() must be a function or "deleted".')
  }
  const { timeoutMs, ...watchOptions } = options
  const watch = open(watchOptions)
  // Closing the watch is not enough: the caller's predicate may be what we are waiting for.
  const interruption = new AbortController()
  const interrupt = (reason: VigilError): void => {
    interruption.abort(reason)
    void watch.close()
  }
  const subscriptions = [
    onAbort(options.signal, () => interrupt(abortedError(options.signal!))),
    onAbort(closing, () => interrupt(closedError())),
  ]
  const expire = (): void => interrupt(timeoutError(timeoutMs!, watch.status))
  const cancel = timeoutMs === undefined ? undefined : (options.clock ?? systemClock).setTimer(expire, timeoutMs)
  try {
    if (condition === 'deleted') {
      if (await allDeleted(watch)) return undefined
    } else {
      for await (const event of watch) {
        if (event.type !== 'ADDED' && event.type !== 'MODIFIED') continue
        if (await orAbort(Promise.resolve(condition(event.object)), interruption.signal)) return event.object
      }
    }
  } catch (thrown) {
    if (!interruption.signal.aborted) throw thrown
  } finally {
    cancel?.()
    for (const unsubscribe of subscriptions) unsubscribe()
  }
  throw interruption.signal.reason ?? closedError()
}

function timeoutError(timeoutMs: number, { lastError, staleSince }: WatchStatus): VigilError {
  // A failure that the watch has got over is not why the time ran out.
  const advice =
    lastError && staleSince !== null
      ? `The last failure was: ${lastError.message}`
      : 'Check the objects, or raise timeoutMs.'
  return new VigilError('VIGIL_TIMEOUT', `The condition did not hold within ${timeoutMs} ms. ${advice}`)
}

/** Waits for the objects of the first list to go. One recreated under the same name is another object. */
async function allDeleted(watch: Watch): Promise<boolean> {
  const remaining = new Set<string>()
  let synced = false
  for await (const event of watch) {
    if (event.type === 'SYNCED') synced = true
    else if (event.type === 'DELETED') remaining.delete(event.object.metadata.uid)
    else if (event.type === 'ADDED' && event.initial) remaining.add(event.object.metadata.uid)
    if (synced && remaining.size === 0) return true
  }
  return false
}
