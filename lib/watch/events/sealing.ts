// A checkpoint's place is fixed at once, as a draft. Listing its objects and summing them can then take its time.
import type { Clock } from '../../api/clock.js'
import { alreadyConsumed } from '../../api/iteration.js'
import { Fnv1a, hex64 } from '../../source/shard.js'
import { TimeSlice } from '../../source/time-slice.js'
import type { Checkpoint, CheckpointScope, Draft } from '../types.js'

type Objects = CheckpointScope['objects']

const chunkChars = 16 * 1024

export const selectionFields = ['name', 'labelSelector', 'fieldSelector', 'shard'] as const

export function draftOf({ cluster, resource, selection, scopes }: Omit<Checkpoint, 'format' | 'checksum'>): Draft {
  const drafts = scopes.map(({ namespace, resourceVersion, synced, objects }) => ({
    ...{ namespace, resourceVersion, synced },
    isEmpty: objects.length === 0,
    batches: [objects],
  }))
  return { cluster, resource, selection, scopes: drafts }
}

/** The JSON of an array or object without its last byte, so that more members can follow. */
const opened = (value: object): string => JSON.stringify(value).slice(0, -1)

/** Yields the checkpoint's JSON and returns its checksum. That takes fields by position, since stores reorder keys. */
function* write(
  { cluster, resource, selection, scopes }: Draft,
  onBatch?: (scope: number, objects: Objects) => void,
): Generator<string, string> {
  const sum = new Fnv1a()
  const origin = [cluster && [cluster.servers, cluster.authorities], resource]
  sum.add(`${opened([...origin, selectionFields.map(field => selection[field])])},[`)
  yield `${opened({ format: 1, cluster, resource, selection })},"scopes":[`
  for (const [index, { namespace, resourceVersion, synced, batches }] of scopes.entries()) {
    const comma = index > 0 ? ',' : ''
    sum.add(`${comma}${opened([namespace, resourceVersion, synced])},[`)
    yield `${comma}${opened({ namespace, resourceVersion, synced })},"objects":[`
    let separator = ''
    for (const objects of batches) {
      if (objects.length === 0) continue
      const text = JSON.stringify(objects).slice(1, -1)
      sum.add(separator).add(text)
      onBatch?.(index, objects)
      yield separator + text
      separator = ','
    }
    sum.add(']]')
    yield ']}'
  }
  const checksum = hex64(sum.add(']]').value)
  yield `],"checksum":"${checksum}"}`
  return checksum
}

export function seal(draft: Draft): Checkpoint {
  const scopes = draft.scopes.map(({ isEmpty, batches, ...scope }) => ({ ...scope, objects: [] as Objects }))
  const writing = write(draft, (scope, batch) => {
    const { objects } = scopes[scope]!
    for (const object of batch) objects.push(object)
  })
  let step
  while (!(step = writing.next()).done);
  return { format: 1, ...draft, scopes, checksum: step.value }
}

/** A second reader is refused, since it would get nothing, and might save that over a good checkpoint. */
export function chunksOf(draft: Draft, clock: Clock): AsyncIterable<string> {
  let isTaken = false
  return {
    [Symbol.asyncIterator]() {
      if (isTaken) throw alreadyConsumed('checkpoint')
      isTaken = true
      return generateChunks(draft, clock)
    },
  }
}

/** Lets timers and sockets run every few milliseconds, even if its reader never waits. */
async function* generateChunks(draft: Draft, clock: Clock): AsyncGenerator<string, void> {
  const slice = new TimeSlice(clock)
  let chunk = ''
  slice.startWork()
  for (const text of write(draft)) {
    if ((chunk += text).length < chunkChars) continue
    yield chunk
    chunk = ''
    slice.stopWork()
    if (slice.endIfLong()) await new Promise<void>(resolve => clock.setTimer(resolve, 0))
    slice.startWork()
  }
  if (chunk) yield chunk
}
