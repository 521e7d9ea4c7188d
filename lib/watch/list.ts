import { abortedError, amend, closedError } from '../api/errors.js'
import { asNetworkError } from '../api/idle.js'
import type { AnyObject, Delivered } from '../api/objects.js'
import { checkOptions } from '../api/options.js'
import { onAbort } from '../api/signals.js'
import type { Transport } from '../api/transport.js'
import { Collection } from './collection.js'
import { alreadyConsumed, iteratorOver } from './iteration.js'
import { lookAgain } from './judge.js'
import { listTooSlow } from './lister.js'
import { named } from './named.js'
import { checkScope, namespacesRule, oneOfSeveral, selectRules } from './options.js'
import { PagedList } from './paged-list.js'
import { parseResource, type Resource, type ResourceRef } from './resource.js'
import { isWorthRetrying, maxAttempts, pauseAfter } from './retry.js'
import { shardFilter } from './shard.js'
import type { ListOptions } from './types.js'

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
      if (yielded || attempt === maxAttempts || !(hasMoved || isWorthRetrying(error))) {
        const final = error.code === 'VIGIL_EXPIRED' ? listTooSlow(error) : error
        throw amend(final, {
          phase: 'listing',
          fatal: true,
          message: `Cannot list ${collection.description}. ${final.message}`,
        })
      }
      await pauseAfter(error, attempt, collection, signal)
    } finally {
      list?.close()
    }
  }
}
