import { systemClock } from '../api/clock.js'
import { abortedError, closedError, invalidOption, VigilError } from '../api/errors.js'
import { type AnyObject, type Delivered, keyOf, type KubeObject, type ObjectStub } from '../api/objects.js'
import { aDuration, checkOptions } from '../api/options.js'
import { onAbort, orAbort } from '../api/signals.js'
import { parseResource, type Resource } from '../resource/reference.js'
import { watchRules, type WatchOptions } from '../watch/open.js'
import type { Watch, WatchEvent } from '../watch/types.js'
import { LastSeen } from './last-seen.js'

export interface WaitOptions<T extends KubeObject = AnyObject> extends Omit<
  WatchOptions<T>,
  'resumeFrom' | 'ack' | 'ackWindow'
> {
  timeoutMs?: number
}

export type Condition = 'deleted' | ((object: Delivered<AnyObject>) => unknown)

type Identity = ObjectStub['metadata']

const namesAtOnce = 8

export async function waitFor(
  open: (options: WatchOptions) => Watch,
  resource: Resource,
  options: WaitOptions,
  condition: Condition,
  closing: AbortSignal,
): Promise<Delivered<AnyObject> | undefined> {
  const { resumeFrom, ack, ackWindow, ...rules } = watchRules
  checkOptions('waitFor()', options, { ...rules, timeoutMs: aDuration })
  if (condition !== 'deleted' && typeof condition !== 'function') {
    throw invalidOption('The last argument of waitFor() must be a function or "deleted".')
  }
  const { timeoutMs, ...watchOptions } = options
  const first = open(watchOptions)
  const watches = new Set([first])
  const seen = new LastSeen(parseResource(resource).label, options)
  // Closing the watch is not enough: the caller's predicate may be what we are waiting for.
  const interruption = new AbortController()
  const interrupt = (reason: VigilError): void => {
    interruption.abort(reason)
    for (const watch of watches) void watch.close()
  }
  const subscriptions = [
    onAbort(options.signal, () => interrupt(abortedError(options.signal!))),
    onAbort(closing, () => interrupt(closedError())),
  ]
  const expire = (): void => interrupt(timeoutError(timeoutMs!, seen, watches))
  const cancel = timeoutMs === undefined ? undefined : (options.clock ?? systemClock).setTimer(expire, timeoutMs)

  /** A selector also says DELETED of an object that has only stopped matching. A watch of its name tells which. */
  async function confirm(departed: Identity[]): Promise<void> {
    const { labelSelector, fieldSelector, namespaceSelector, startAttempts, ...unselected } = watchOptions
    if (!labelSelector && !fieldSelector && !namespaceSelector) return
    for (const { name, namespace } of departed) seen.set(keyOf(name, namespace), 'no longer selected')
    const confirmEach = async (): Promise<void> => {
      for (let next; !interruption.signal.aborted && (next = departed.pop());) {
        const { name, namespace, uid } = next
        // The wait has started, so it outlasts any outage.
        const watch = open({ ...unselected, name, namespace, startAttempts: Number.MAX_SAFE_INTEGER })
        watches.add(watch)
        await allDeleted(watch, seen, uid).catch((error: VigilError) => {
          // The objects of a definition go before it does.
          if (error.code !== 'VIGIL_NOT_FOUND' && error.code !== 'VIGIL_UNKNOWN_RESOURCE') throw error
        })
        watches.delete(watch)
        seen.delete(keyOf(name, namespace))
      }
    }
    await Promise.all(Array.from({ length: namesAtOnce }, confirmEach))
  }

  try {
    if (condition === 'deleted') {
      const departed = await allDeleted(first, seen)
      watches.delete(first)
      await confirm(departed)
      if (!interruption.signal.aborted) return undefined
    } else {
      for await (const event of first) {
        seen.note(event)
        if (event.type !== 'ADDED' && event.type !== 'MODIFIED') continue
        if (await orAbort(Promise.resolve(condition(event.object)), interruption.signal)) return event.object
      }
    }
    throw closedError()
  } catch (thrown) {
    throw interruption.signal.reason ?? thrown
  } finally {
    cancel?.()
    for (const unsubscribe of subscriptions) unsubscribe()
    interrupt(closedError())
  }
}

function timeoutError(timeoutMs: number, seen: LastSeen, watches: Set<Watch>): VigilError {
  // A failure that a watch has got over is not why the time ran out.
  const failing = [...watches].map(({ status }) => status).find(each => each.lastError && each.staleSince !== null)
  const failure = failing ? ` The last failure was: ${failing.lastError!.message}` : ''
  return new VigilError('VIGIL_TIMEOUT', `The condition did not hold within ${timeoutMs} ms. ${seen.text}${failure}`)
}

/** Waits for the objects of the first list to go, and gives them. One recreated under its name is another object. */
async function allDeleted(watch: Watch, seen: LastSeen, onlyUid?: string): Promise<Identity[]> {
  const remaining = new Set<string>()
  const departed: Identity[] = []
  let synced = false
  const take = (event: Exclude<WatchEvent, { type: 'SYNCED' }>): void => {
    const { name, namespace, uid, resourceVersion } = event.object.metadata
    if (event.type === 'ADDED' && event.initial && uid === (onlyUid ?? uid)) remaining.add(uid)
    if (!remaining.has(uid)) return
    if (event.type !== 'DELETED') return seen.note(event)
    remaining.delete(uid)
    seen.delete(keyOf(name, namespace))
    departed.push({ name, namespace, uid, resourceVersion })
  }
  for await (const event of watch) {
    if (event.type === 'SYNCED') seen.note(event)
    else take(event)
    synced ||= event.type === 'SYNCED'
    if (synced && remaining.size === 0) return departed
  }
  throw closedError()
}
