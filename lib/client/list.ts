import { asNetworkError, abortedError, amend, closedError } from '../api/errors.js'
import type { AnyObject, Delivered } from '../api/objects.js'
import { checkOptions } from '../api/options.js'
import { onAbort } from '../api/signals.js'
import type { Transport } from '../api/transport.js'
import { Collection } from '../source/collection.js'
import { alreadyConsumed, iteratorOver } from '../api/iteration.js'
import { lookAgain } from '../watch/judge.js'
import { listTooSlow } from '../watch/lister.js'
import { named } from '../source/named.js'
import { checkScope, namespacesRule, oneOfSeveral, selectRules } from '../watch/options.js'
import { PagedList } from '../source/paged-list.js'
import { parseResource, type Resource, type ResourceRef } from '../resource/reference.js'
import { sleep } from '../api/clock.js'
import { delayAfter, isWorthRetrying, maxAttempts } from '../api/retry.js'
import { shardFilter } from '../source/shard.js'
import type { ListOptions } from '../watch/types.js'

type Item = Delivered<AnyObject>

/** Objects one at a time. It throws if it is interrupted, so it never looks complete when it is not. */
export function listObjects(
  transport: Transport,
  resource: Resource,
  options: ListOptions,
  clientClosing: AbortSignal,
): AsyncIterable<Item> {
  checkOptions('a list', options, { namespace: namespacesRule, ...selectRules })
  const ref = parseResource(resource)
  checkScope(ref, options)
  let iterated = false
  return {
    [Symbol.asyncIterator]() {
      if (iterated) throw alreadyConsumed('list')
      iterated = true
      const controller = new AbortController()
      const objects = generate(transport, ref, { ...options }, clientClosing, controller)
      return iteratorOver(
        () => objects.next(),
        () => {
          controller.abort(closedError('list'))
          return objects.return(undefined)
        },
      )
    },
  }
}

async function* generate(
  transport: Transport,
  ref: ResourceRef,
  options: ListOptions,
  clientClosing: AbortSignal,
  controller: AbortController,
): AsyncGenerator<Item, undefined> {
  const { signal, namespace } = options
  const subscriptions = [
    onAbort(signal, () => controller.abort(abortedError(signal!))),
    onAbort(clientClosing, () => controller.abort(closedError())),
  ]
  const names = typeof namespace === 'object' ? [...new Set(namespace)] : [namespace]
  try {
    for (const name of names) {
      const scope = { ...options, namespace: name, ...(names.length > 1 && { [oneOfSeveral]: true }) }
      yield* readScope(new Collection(transport, ref, scope), controller.signal)
    }
  } finally {
    for (const unsubscribe of subscriptions) unsubscribe()
  }
}

async function* readScope(collection: Collection, signal: AbortSignal): AsyncGenerator<Item, void> {
  const inShard = shardFilter(collection.options.shard)
  let yielded = false
  for (let attempt = 1; ; attempt++) {
    let list: PagedList | undefined
    try {
      await collection.locate('list', signal)
      list = new PagedList(collection, signal)
      for (let items; (items = await list.read());) {
        for (const item of items) {
          signal.throwIfAborted()
          const object = named(item.parse(), list.type)
          if (!inShard(object.metadata.uid ?? '')) continue
          yielded = true
          yield object
        }
      }
      return
    } catch (thrown) {
      signal.throwIfAborted()
      const error = asNetworkError(thrown)
      // Discovery is cached, so without a second look every later list would ask for a version that has gone.
      const isMissing = error.code === 'VIGIL_NOT_FOUND' && collection.location !== undefined
      const hasMoved = isMissing && (await lookAgain(collection, signal)) === 'elsewhere'
      signal.throwIfAborted()
      if (yielded || attempt === maxAttempts || !(hasMoved || isWorthRetrying(error, attempt))) {
        const final = error.code === 'VIGIL_EXPIRED' ? listTooSlow(error) : error
        throw amend(final, {
          phase: 'listing',
          fatal: true,
          message: `Cannot list ${collection.description}. ${final.message}`,
        })
      }
      await sleep(collection.clock, delayAfter(error, attempt, collection), signal)
    } finally {
      list?.close()
    }
  }
}
