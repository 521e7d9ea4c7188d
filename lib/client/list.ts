import { abortedError, amend, asNetworkError, closedError } from '../api/errors.js'
import { alreadyConsumed, iteratorOver } from '../api/iteration.js'
import { defaultLimits } from '../api/limits.js'
import type { AnyObject, Delivered } from '../api/objects.js'
import { checkOptions } from '../api/options.js'
import { markPartial } from '../api/partial.js'
import { isWorthRetrying, retry } from '../api/retry.js'
import { onAbort } from '../api/signals.js'
import type { Transport } from '../api/transport.js'
import { parseResource, type Resource, type ResourceRef } from '../resource/reference.js'
import { Collection } from '../source/collection.js'
import { ListBudget } from '../source/list-budget.js'
import { named } from '../source/named.js'
import { listTooSlow, PagedList } from '../source/paged-list.js'
import { shardFilter } from '../source/shard.js'
import { checkSelection, listRules } from '../watch/options.js'
import type { ListOptions, Owner } from '../watch/types.js'

type Item = Delivered<AnyObject>

/** Objects one at a time. It throws if it is interrupted, so it never looks complete when it is not. */
export function listObjects(
  transport: Transport,
  resource: Resource,
  options: ListOptions,
  owner: Owner,
): AsyncIterable<Item> {
  checkOptions('a list', options, listRules)
  const ref = parseResource(resource)
  checkSelection(ref, options)
  let iterated = false
  return {
    [Symbol.asyncIterator]() {
      if (iterated) throw alreadyConsumed('list')
      iterated = true
      const controller = new AbortController()
      const objects = generate(transport, ref, { ...options }, owner, controller)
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
  { closing, ...sharing }: Owner,
  controller: AbortController,
): AsyncGenerator<Item, undefined> {
  const { signal, namespace, namespaceSelector, idleTimeoutMs } = options
  const subscriptions = [
    onAbort(signal, () => controller.abort(abortedError(signal!))),
    onAbort(closing, () => controller.abort(closedError())),
  ]
  const names = typeof namespace === 'object' ? [...new Set(namespace)] : namespaceSelector ? [] : [namespace]
  try {
    if (namespaceSelector) {
      const selection = { labelSelector: namespaceSelector, metadataOnly: true, idleTimeoutMs }
      const namespaces = new Collection(transport, parseResource('/api/v1/namespaces'), selection, sharing)
      for await (const { metadata } of readScope(namespaces, controller.signal)) names.push(metadata.name)
    }
    for (const name of names) {
      const budget =
        names.length > 1 || namespaceSelector
          ? new ListBudget((transport.limits ?? defaultLimits).maxListBufferBytes)
          : undefined
      const collection = new Collection(transport, ref, { ...options, namespace: name }, { ...sharing, budget })
      yield* readScope(collection, controller.signal)
    }
  } finally {
    for (const unsubscribe of subscriptions) unsubscribe()
  }
}

async function* readScope(collection: Collection, signal: AbortSignal): AsyncGenerator<Item, void> {
  let objects: AsyncGenerator<Item, void> | undefined
  try {
    // Once an object has been given out, the list cannot start again.
    const first = await retry(
      () => (objects = readOnce(collection, signal)).next(),
      collection,
      signal,
      async (error, attempt, hasBudget) => {
        // Discovery is cached, so without a second look every later list would ask for a version that has gone.
        const hasMoved = error.code === 'VIGIL_NOT_FOUND' && (await collection.lookAgain(signal)) === 'elsewhere'
        return hasMoved ? hasBudget : isWorthRetrying(error, attempt, hasBudget)
      },
    )
    if (first.done) return
    yield first.value
    yield* objects!
  } catch (thrown) {
    signal.throwIfAborted()
    const failure = asNetworkError(thrown)
    const error = failure.code === 'VIGIL_EXPIRED' ? listTooSlow(failure) : failure
    const message = `Cannot list ${collection.description}. ${error.message}`
    throw amend(error, { phase: 'listing', fatal: true, message })
  } finally {
    await objects?.return()
  }
}

async function* readOnce(collection: Collection, signal: AbortSignal): AsyncGenerator<Item, void> {
  const inShard = shardFilter(collection.options.shard)
  await collection.locate('list', signal)
  const list = new PagedList(collection, signal)
  try {
    for (let items; (items = await list.read());) {
      for (const item of items) {
        signal.throwIfAborted()
        const object = named(item.parse(), collection.type)
        if (inShard(object.metadata.uid ?? '')) yield markPartial(object, collection.mark)
      }
    }
  } finally {
    list.close()
  }
}
