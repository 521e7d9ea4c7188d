import { type Clock, sleep } from '../../api/clock.js'
import type { VigilError } from '../../api/errors.js'
import { sharedBy } from '../../api/shared-work.js'
import { onAbort } from '../../api/signals.js'
import type { Options } from '../../cache/options.js'
import type { Informer } from '../../cache/types.js'
import type { Client } from '../../client/client.js'
import { parseResource, type ResolvedResource, type Resource } from '../../resource/reference.js'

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

/** The index by the uids of an object's owners. Its name is one that a program would not give to its own. */
export const ownersIndex = '(owners)'

const sharesByClient = new WeakMap<object, Map<string, Share>>()
const numbers = new WeakMap<object, number>()
let lastNumber = 0
const numberOf = (thing: object): number => sharedBy(numbers, thing, () => ++lastNumber)

/** One informer for all of a client's controllers that give the same selection, with the very same functions in it. */
export function joinInformer(
  client: Client,
  [resource, resolved]: [Resource, ResolvedResource],
  selection: Options,
  user: InformerUser,
): { informer: Informer; predatesTerm: boolean } {
  const shares = sharedBy(sharesByClient, client, () => new Map<string, Share>())
  // Where namespaces come and go, no list of each of them could vouch for a cache from before the term.
  const term = selection.namespaceSelector && user.term && numberOf(user.term)
  const id = JSON.stringify([resolved.path(), selection, term], (_, value: unknown) =>
    typeof value === 'function' ? numberOf(value) : value,
  )
  let share = shares.get(id)
  if (!share || share.informer.status.phase === 'stopped') {
    const users = new Set<InformerUser>()
    // Only discovery tells the real kind of an object that has just its metadata, and a path skips discovery.
    const needsKind = selection.metadataOnly && parseResource(resource).by === 'location'
    const informer = client.informer(needsKind ? resolved : resource, {
      ...(selection as object),
      clock: user.clock,
      startAttempts: user.startAttempts,
      indexes: { ...selection.indexes, [ownersIndex]: 'metadata.ownerReferences.uid' },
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
