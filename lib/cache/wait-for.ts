import { systemClock } from '../api/clock.js'
import { abortedError, closedError, invalidOption, VigilError } from '../api/errors.js'
import type { AnyObject, Delivered, KubeObject } from '../api/objects.js'
import { aDuration, checkOptions } from '../api/options.js'
import { watchRules, type WatchOptions } from '../watch/open.js'
import type { Watch } from '../watch/types.js'

export interface WaitOptions<T extends KubeObject = AnyObject> extends Omit<WatchOptions<T>, 'resumeFrom'> {
  timeoutMs?: number
}

export type Condition = 'deleted' | ((object: Delivered<AnyObject>) => unknown)

export async function waitFor(
  open: (options: WatchOptions) => Watch,
  options: WaitOptions,
  condition: Condition,
): Promise<Delivered<AnyObject> | undefined> {
  const { resumeFrom, ...rules } = watchRules
  checkOptions('waitFor()', options, { ...rules, timeoutMs: aDuration })
  if (condition !== 'deleted' && typeof condition !== 'function') {
    throw invalidOption('The last argument of waitFor() must be a function or "deleted".')
  }
  const { timeoutMs, ...watchOptions } = options
  const watch = open(watchOptions)
  let timedOut = false
  const expire = (): void => {
    timedOut = true
    void watch.close()
  }
  const cancel = timeoutMs === undefined ? undefined : (options.clock ?? systemClock).setTimer(expire, timeoutMs)
  try {
    if (condition === 'deleted') {
      if (await allDeleted(watch)) return undefined
    } else {
      for await (const event of watch) {
        if ((event.type === 'ADDED' || event.type === 'MODIFIED') && (await condition(event.object)))
          return event.object
      }
    }
  } finally {
    cancel?.()
  }
  if (!timedOut) throw options.signal?.aborted ? abortedError(options.signal) : closedError()
  const { lastError } = watch.status
  const trouble = lastError ? ` The last failure was: ${lastError.message}` : ' Check the objects, or raise timeoutMs.'
  throw new VigilError('VIGIL_TIMEOUT', `The condition did not hold within ${timeoutMs} ms.${trouble}`)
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
