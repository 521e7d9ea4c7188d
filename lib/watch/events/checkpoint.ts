import { VigilError } from '../../api/errors.js'
import { isRecord } from '../../api/objects.js'
import type { SelectOptions } from '../../source/types.js'
import type { Checkpoint, CheckpointScope, WatchEvent } from '../types.js'
import { draftOf, seal, selectionFields } from './sealing.js'

export type Origin = Pick<Checkpoint, 'cluster' | 'resource'>

export function selectionOf(options: SelectOptions): Checkpoint['selection'] {
  const { name = '', labelSelector = '', fieldSelector = '', shard } = options
  return { name, labelSelector, fieldSelector, shard: shard ? `${shard.index}/${shard.count}` : '' }
}

function refusal(why: string, advice = 'Start without resumeFrom, or use the settings that made it.'): VigilError {
  return new VigilError('VIGIL_CHECKPOINT', `The checkpoint ${why}. ${advice}`, { phase: 'setup' })
}

function isIntact(value: Checkpoint): boolean {
  try {
    return value.format === 1 && value.checksum === seal(draftOf(value)).checksum
  } catch {
    return false
  }
}

/** Checks all that can be checked without the server, and gives the scopes in the order of `namespaces`. */
export function openCheckpoint(
  value: Checkpoint,
  options: SelectOptions,
  namespaces: readonly (string | undefined)[],
): CheckpointScope[] {
  const format: unknown = isRecord(value) ? value.format : undefined
  if (typeof format === 'number' && format > 1) throw refusal(`has format ${format}`, 'Upgrade kubevigil to read it.')
  if (!isIntact(value)) throw refusal('is damaged, or is no checkpoint', 'Start without resumeFrom.')

  const wanted = selectionOf(options)
  for (const field of selectionFields) {
    const [was, is] = [value.selection[field], wanted[field]].map(each => JSON.stringify(each))
    if (was !== is) throw refusal(`is for ${field} ${was}, not ${is}`)
  }
  const scopes = namespaces.flatMap(name => value.scopes.filter(scope => scope.namespace === (name ?? null)))
  if (scopes.length !== namespaces.length || scopes.length !== value.scopes.length) {
    throw refusal(`is for ${describe(value.scopes.map(scope => scope.namespace))}, not ${describe(namespaces)}`)
  }
  return scopes
}

function describe(namespaces: readonly (string | null | undefined)[]): string {
  if (namespaces.length === 0) return 'a namespaceSelector'
  return namespaces[0] == null
    ? 'all namespaces'
    : `namespace ${namespaces.map(name => JSON.stringify(name)).join(', ')}`
}

/** Refuses an event that is older than `recent`, since a checkpoint could not leave out those after it. */
export function checkHonourable(event: WatchEvent | undefined, recent: readonly WatchEvent[]): void {
  const identityOf = (each: WatchEvent | undefined): string | undefined => {
    const metadata = each?.type === 'SYNCED' ? undefined : each?.object?.metadata
    return metadata && `${metadata.namespace}/${metadata.name} ${metadata.uid} ${metadata.resourceVersion}`
  }
  // A copy of an event is as good as the event, and with only one delivered there is none to be older.
  const isRecent = recent.some(
    each => each === event || (each.type === event?.type && identityOf(each) === identityOf(event)),
  )
  if (isRecent || recent.length < 2 || !(event?.type === 'SYNCED' || identityOf(event))) return
  throw refusal(
    'cannot be taken at that event, since later ones would be lost',
    'Pass the event in hand, or for events that finish out of order use option ack: "manual".',
  )
}

/** Without `ack`, asking for an event says that the last one is finished, which several workers do not mean. */
export function checkOneAtATime(overlap: { readonly isSeen: boolean } | undefined): void {
  if (!overlap?.isSeen) return
  throw refusal(
    'cannot tell which events are finished, since calls of next() have overlapped',
    'For several workers, use option ack: "manual", and pass each event to ack() when it is done.',
  )
}

/** The rest of the check, once discovery and the transport have answered. */
export function checkOrigin(saved: Origin, actual: Origin): void {
  if (saved.resource !== null && saved.resource !== actual.resource) {
    throw refusal(`is for resource ${JSON.stringify(saved.resource)}, not ${JSON.stringify(actual.resource)}`)
  }
  if (!saved.cluster || !actual.cluster) return
  for (const [part, what] of [
    ['servers', 'server address or clusterId'],
    ['authorities', 'certificate authority'],
  ] as const) {
    const [was, is] = [saved.cluster[part], actual.cluster[part]]
    if (was.length > 0 && is.length > 0 && !was.some(each => is.includes(each))) {
      throw refusal(
        `is from another cluster: its ${what} differs`,
        'Start without resumeFrom. For a cluster whose address or authority changes, set clusterId.',
      )
    }
  }
}
