import type { Clock } from '../../api/clock.js'
import { invalidOption, type VigilError } from '../../api/errors.js'
import { sharedBy } from '../../api/shared-work.js'
import type { Client } from '../../client/client.js'
import type { Shard } from '../../source/shard.js'
import { electLeader } from './elector.js'
import type { Election, ElectionOptions } from './types.js'

interface User {
  readonly clock: Clock
  readonly shard: Shard | undefined
  onError(error: VigilError): unknown
}

interface Share {
  readonly election: Election
  readonly timings: string
  readonly listeners: Set<{ onError: User['onError'] }>
  /** False once a user has left with work or writes still at large. */
  mayRelease: boolean
}

const sharesByClient = new WeakMap<object, Map<string, Share>>()

/** One election for all of a client's controllers that name one Lease and identity. The last to leave closes it. */
export function joinElection(
  client: Client,
  options: ElectionOptions,
  { clock, shard, onError }: User,
): [election: Election, leave: (mayRelease: boolean) => Promise<void>] {
  const name = shard && options.name ? `${options.name}-${shard.index}` : options.name
  const { namespace = client.namespace, identity, leaseDurationMs, renewDeadlineMs, retryPeriodMs } = options
  const id = JSON.stringify([namespace, name, identity])
  const timings = JSON.stringify([leaseDurationMs, renewDeadlineMs, retryPeriodMs])
  const shares = sharedBy(sharesByClient, client, () => new Map<string, Share>())
  const share = shares.get(id) ?? open()
  if (share.timings !== timings) {
    throw invalidOption(`Another controller campaigns for the Lease ${name} with other timings. Give both the same.`)
  }
  const listener = { onError: options.onError ?? onError }
  shares.set(id, share)
  share.listeners.add(listener)

  function open(): Share {
    const listeners: Share['listeners'] = new Set()
    const tellAll = (error: VigilError): void => listeners.forEach(each => each.onError(error))
    const election = electLeader(client, { clock, ...options, name, onError: tellAll })
    return { election, timings, listeners, mayRelease: true }
  }

  async function leave(mayRelease: boolean): Promise<void> {
    share.mayRelease &&= mayRelease
    if (share.listeners.size > 1) return void share.listeners.delete(listener)
    shares.delete(id)
    await share.election.close({ release: share.mayRelease })
  }

  return [share.election, leave]
}
