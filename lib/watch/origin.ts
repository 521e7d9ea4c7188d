import { orAbort } from '../api/signals.js'
import { qualifiedName } from '../resource/reference.js'
import type { Collection } from '../source/collection.js'
import { checkOrigin, type Origin } from './events/checkpoint.js'

/** The cluster and resource that a ledger belongs to. The server is asked before the first request for objects. */
export class OriginCheck {
  origin: Origin
  readonly #collection: Collection
  readonly #verb: 'list' | 'watch'
  #passed = false

  constructor(collection: Collection, verb: 'list' | 'watch', saved: Origin | undefined) {
    this.#collection = collection
    this.#verb = verb
    this.origin = { cluster: saved?.cluster ?? null, resource: saved?.resource ?? null }
  }

  async pass(signal: AbortSignal): Promise<void> {
    if (this.#passed) return
    const collection = this.#collection
    const location = await collection.locate(this.#verb, signal)
    const cluster = await orAbort(Promise.resolve(collection.transport.identify?.()), signal)
    const origin = { cluster: cluster ?? null, resource: qualifiedName(location) }
    checkOrigin(this.origin, origin)
    this.origin = origin
    this.#passed = true
  }
}
