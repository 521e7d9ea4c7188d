import { abortedError } from '../api/errors.js'
import { Guard } from '../api/guard.js'
import { notWatchable } from '../source/collection.js'
import type { ListBatch, Source, SourceListRequest } from '../source/types.js'
import type { Differs } from './events/journal.js'
import type { Parts } from './parts.js'

/** Brings the journal up to one complete list, and resolves to its version, which is empty if it has none. */
export async function readList(
  { options, collection, journal, freshness, pace, health }: Parts,
  source: Pick<Source, 'list'>,
  request: SourceListRequest,
  differs?: Differs,
): Promise<string> {
  const { clock } = collection
  const { signal } = request
  const askedAt = clock.now()
  const batches = new Guard<ListBatch>(Infinity, clock, signal)
  let version = ''
  freshness.tell({ type: 'listing' })
  journal.beginList()
  try {
    await batches.open(own => source.list({ ...request, signal: own }))
    for (let batch; (batch = await batches.read());) {
      for (const item of batch.items) journal.listed(item, differs)
      version = batch.resourceVersion ?? version
      await journal.outbox.emptied()
    }
  } finally {
    batches.close()
  }
  // With no version there is no place to watch from, unless discovery says that a watch works all the same.
  if (!version && !options.pollIntervalMs && !collection.location?.verbs) {
    throw notWatchable('Its list has no resourceVersion to watch from')
  }
  pace.reset(Math.max(askedAt, health.heardAt ?? 0))
  await journal.endList(signal, differs)
  if (signal.aborted) throw abortedError(signal)
  const prove = (): void => freshness.tell({ type: 'listed', asOf: askedAt })
  if (!journal.outbox.emptied()?.then(prove)) prove()
  return version
}
