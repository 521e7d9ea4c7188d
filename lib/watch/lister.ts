import { abortedError, amend, type VigilError } from '../api/errors.js'
import { notWatchable } from '../source/collection.js'
import { type Parts, readFrames } from './frames.js'
import { versionOf } from '../source/named.js'
import { PagedList } from '../source/paged-list.js'

const expiriesBeforeError = 3
// Initial events come back to back, so this much silence means that the end bookmark is not coming.
const streamingSilenceMs = 10_000

/** Brings the journal up to one complete list, by pages or as a stream. */
export class Lister {
  readonly #parts: Parts
  #streaming: boolean
  #expiries = 0

  constructor(parts: Parts) {
    this.#parts = parts
    this.#streaming = parts.collection.options.streamingList ?? false
  }

  /** Resolves to the list's version. */
  async run(signal: AbortSignal): Promise<string> {
    const version = (this.#streaming && (await this.#stream(signal))) || (await this.#page(signal))
    await this.#parts.journal.inferDeletes(signal)
    if (signal.aborted) throw abortedError(signal)
    return version
  }

  async #page(signal: AbortSignal): Promise<string> {
    const { collection, journal } = this.#parts
    journal.beginList()
    const list = new PagedList(collection, signal, this.#expiries > 0)
    try {
      for (let items; (items = await list.read());) {
        journal.type = list.type
        for (const item of items) journal.listed(item)
        await journal.outbox.emptied()
      }
    } catch (thrown) {
      const error = thrown as VigilError
      if (error.code !== 'VIGIL_EXPIRED' || ++this.#expiries < expiriesBeforeError) throw error
      throw listTooSlow(error)
    } finally {
      list.close()
    }
    this.#expiries = 0
    journal.type = list.type ?? journal.type
    if (!list.resourceVersion) throw notWatchable('Its list has no resourceVersion to watch from')
    return list.resourceVersion
  }

  /** Resolves to undefined if this server cannot stream a list; it is not asked again. */
  async #stream(signal: AbortSignal): Promise<string | undefined> {
    const { collection, journal } = this.#parts
    journal.beginList()
    let version: string | undefined
    let opened = false
    try {
      const stream = await collection.openStreamingList(signal, Math.min(collection.idleTimeoutMs, streamingSilenceMs))
      opened = true
      await readFrames(this.#parts, stream, ({ type, object }) => {
        if (object.apiVersion && object.kind) journal.type ??= { apiVersion: object.apiVersion, kind: object.kind }
        if (type === 'ADDED') return journal.present(object)
        if (type === 'BOOKMARK' && object.metadata?.annotations?.['k8s.io/initial-events-end'] === 'true') {
          version = versionOf(object)
        }
        // Any other frame comes from a server that ignored sendInitialEvents and is already live.
        return true
      })
    } catch (thrown) {
      const { code, status } = thrown as VigilError
      const unsupported = code === 'VIGIL_BAD_REQUEST' || code === 'VIGIL_IDLE' || (opened && status?.code === 500)
      if (!unsupported) throw thrown
    }
    this.#streaming = version !== undefined
    return version
  }
}

export function listTooSlow(expiry: VigilError): VigilError {
  return amend(expiry, {
    code: 'VIGIL_LIST_TOO_SLOW',
    message:
      'The snapshot expired before its last page was read. Consume faster, or raise pageSize or limits.maxListBufferBytes.',
  })
}
