import { type Clock, sleep } from '../../api/clock.js'
import type { VigilError } from '../../api/errors.js'
import { sharedBy } from '../../api/shared-work.js'
import { onAbort } from '../../api/signals.js'
import type { Informer } from '../../cache/types.js'
import type { Client } from '../../client/client.js'
import type { ResolvedResource, Resource } from '../../resource/reference.js'
import { controllerOf } from '../helpers/owners.js'
import type { Selection } from '../types.js'

export interface InformerUser {
  /** The user leaves when it aborts. The last to leave closes the informer. */
  readonly signal: AbortSignal
  /** The user's term as leader, if it has an election. */
  readonly term: AbortSignal | undefined
  readonly clock: Clock
  readonly startAttempts: number
  onError(error: VigilError): void
}

interface Share {
  readonly informer: Informer
  readonly users: Set<InformerUser>
  readonly openedIn: AbortSignal | undefined
}

const sharesByClient = new WeakMap<object, Map<string, Share>>()

/** One informer for all of a client's controllers that select the same objects with one bound. Index `owner` is by controller uid. */
export function joinInformer(
  client: Client,
  [resource, resolved]: [Resource, ResolvedResource],
  selection: Selection & { maxLagMs?: number },
  user: InformerUser,
): { informer: Informer; predatesTerm: boolean } {
  const shares = sharedBy(sharesByClient, client, () => new Map<string, Share>())
  const id = JSON.stringify([resolved.path(), selection])
  let share = shares.get(id)
  if (!share || share.informer.status.phase === 'stopped') {
    const users = new Set<InformerUser>()
    const informer = client.informer(resource, {
      ...selection,
      clock: user.clock,
      startAttempts: user.startAttempts,
      indexes: { owner: object => controllerOf(object)?.uid },
      // A fatal error reaches each user through `synced`.
      onError: error => error.fatal || users.forEach(each => each.onError(error)),
    })
    shares.set(id, (share = { informer, users, openedIn: user.term }))
  }
  const { informer, users, openedIn } = share
  users.add(user)
  onAbort(user.signal, () => {
    if (!users.delete(user) || users.size > 0) return
    if (shares.get(id) === share) shares.delete(id)
    void informer.close()
  })
  return { informer, predatesTerm: user.term !== undefined && user.term !== openedIn }
}

/** Resolves once a list that began after the call has reached the cache, or the signal aborts. */
export async function listAgain(informer: Informer, clock: Clock, signal: AbortSignal): Promise<void> {
  // After a timer, every event that the watch has delivered has reached the subscribers.
  await sleep(clock, 0, signal)
  const { namespaces } = informer.status
  const unlisted = new Set(namespaces ? Object.keys(namespaces) : [undefined])
  const mayBeListing = new Set([...unlisted].filter(namespace => informer.versionIn(namespace) === null))
  const unsubscribes: (() => void)[] = []
  await new Promise<void>(resolve => {
    const unsubscribe = informer.on('SYNCED', ({ cause, namespace }) => {
      if (cause !== 'relist') return
      if (mayBeListing.delete(namespace)) return informer.relist()
      if (unlisted.delete(namespace) && unlisted.size === 0) resolve()
    })
    unsubscribes.push(unsubscribe, onAbort(signal, resolve))
    if (!signal.aborted) informer.relist()
  })
  for (const unsubscribe of unsubscribes) unsubscribe()
}
