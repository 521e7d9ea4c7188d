// Which objects a change in a cache calls a reconcile for.
import { callbackError } from '../../api/errors.js'
import type { AnyObject, Delivered } from '../../api/objects.js'
import type { ObjectKey } from '../../resource/writes-types.js'
import type { Reporter } from '../../watch/status/reporter.js'
import { controllerOf, groupKindOf } from '../helpers/owners.js'
import type { Cause } from '../schedule.js'
import type { Change, MapContext } from '../types.js'
import type { Cache } from './cache.js'
import { viewOf } from './views.js'

type Item = Delivered<AnyObject>

const isGoing = ({ metadata }: Item): boolean => Boolean(metadata.deletionTimestamp && metadata.finalizers?.[0])

export interface Listener {
  readonly errors: Reporter
  enqueue(key: ObjectKey, cause: Cause): void
  /** An object of the reconciled resource is no longer in its cache. */
  departed(object: Item): void
  /** A list has ended. */
  relisted(): void
}

/** Subscribes to the caches, of which the first is the reconciled resource's. Gives the functions that unsubscribe. */
export function followCaches(caches: readonly Cache[], listener: Listener): (() => void)[] {
  const { errors } = listener
  const reconciled = caches[0]!
  const context = { cache: resource => viewOf(caches, resource) } as MapContext
  // A cluster-scoped child does not say in which namespace its owner is.
  const needsUids =
    reconciled.resolved.namespaced && caches.some(each => each.spec.role === 'owned' && !each.resolved.namespaced)
  const namespacesByUid = needsUids ? new Map<string, string | undefined>() : undefined

  function wake({ spec, label }: Cache, object: Item, cause: Cause): void {
    if (spec.role === 'reconciled') return listener.enqueue(object.metadata, cause)
    if (spec.role === 'watched') {
      const mapAll = (): void => [spec.map!(object, context) ?? []].flat().forEach(key => listener.enqueue(key, cause))
      return errors.attempt(`map() of ${label}`, mapAll)
    }
    const owner = controllerOf(object)
    if (!owner || groupKindOf(owner) !== reconciled.groupKind) return
    const namespace = object.metadata.namespace ?? namespacesByUid?.get(owner.uid)
    if (namespace || !reconciled.resolved.namespaced) listener.enqueue({ name: owner.name, namespace }, cause)
  }

  function passes({ spec: { filter }, label }: Cache, change: Change): boolean {
    try {
      return !filter || Boolean(filter(change))
    } catch (thrown) {
      errors.report(callbackError(`filter() of ${label}`, thrown))
      return true
    }
  }

  return caches.map(cache =>
    cache.informer.on('*', event => {
      if (event.type === 'SYNCED') return event.cause === 'relist' ? listener.relisted() : undefined
      const { type, object } = event
      const previous = type === 'MODIFIED' ? event.previous : undefined
      const { uid, namespace } = object.metadata
      if (cache === reconciled && type === 'DELETED') {
        namespacesByUid?.delete(uid)
        return listener.departed(object)
      }
      if (cache === reconciled) namespacesByUid?.set(uid, namespace)
      const change = { type, object, previous }
      // A filter that hid this would leave the object waiting for its finalizer for ever.
      const beginsToGo = cache === reconciled && previous && isGoing(object) && !isGoing(previous)
      if (!passes(cache, change) && !beginsToGo) return
      // A list folds several writes into one event, so its version does not tell who made the change.
      const isListed = (): boolean => cache.informer.versionIn(namespace) === null
      const cause = type === 'ADDED' && event.initial ? 'unchanged' : isListed() ? 'changed' : change
      if (previous && cache !== reconciled) wake(cache, previous, cause)
      wake(cache, object, cause)
    }),
  )
}
