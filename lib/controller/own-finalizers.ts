import { VigilError } from '../api/errors.js'
import type { AnyObject, Delivered, StandardMeta } from '../api/objects.js'
import type { Client } from '../client/client.js'
import type { Reporter } from '../watch/status/reporter.js'
import { finalizersOfLent } from './helpers/finalizers.js'
import type { CacheSpec } from './options.js'
import type { Expectation } from './write-log.js'

type Item = Delivered<AnyObject>

const maxNames = 100

/** The finalizers that a controller adds. An object that leaves its selection with one of them can never be deleted. */
export class OwnFinalizers {
  readonly #names = new Set<string>()
  readonly #client: Client
  readonly #spec: CacheSpec
  readonly #errors: Reporter
  readonly #signal: AbortSignal

  constructor(client: Client, spec: CacheSpec, errors: Reporter, signal: AbortSignal) {
    this.#client = client
    this.#spec = spec
    this.#errors = errors
    this.#signal = signal
  }

  /** Lets `addFinalizer` tell of a finalizer that an earlier run has added, and that it therefore does not write. */
  lend(object: Item): Item {
    if (this.#names.size < maxNames) finalizersOfLent.set(object, this.#names)
    return object
  }

  /** Takes in a write that has succeeded, with the finalizers that its body named. */
  learn({ metadata }: Item, { written, finalizers = [] }: Expectation): void {
    if ((written.metadata as StandardMeta).uid !== metadata.uid || this.#names.size >= maxNames) return
    for (const name of finalizers) if (!metadata.finalizers?.includes(name)) this.#names.add(name)
  }

  async checkLeft(key: string, { metadata }: Item): Promise<void> {
    const { resource, selection } = this.#spec
    const ownOf = ({ finalizers = [] }: StandardMeta): string[] => finalizers.filter(name => this.#names.has(name))
    if (!(selection.labelSelector || selection.fieldSelector || selection.namespaceSelector)) return
    let left = ownOf(metadata)
    if (!left[0]) return
    try {
      // The event of a real delete also shows the finalizer whose removal let the object go.
      const { name, namespace, uid } = metadata
      let now: StandardMeta = {}
      for await (const found of this.#client.list(resource, {
        name,
        namespace,
        metadataOnly: true,
        signal: this.#signal,
      })) {
        if (found.metadata.uid === uid) now = found.metadata
      }
      left = ownOf(now)
    } catch {
      if (metadata.deletionTimestamp || this.#signal.aborted) return
    }
    if (!left[0]) return
    const message =
      `${key} has left the controller's selection with its finalizer ${left.join(', ')}, so a delete would never end. ` +
      'Let it match again, or remove the finalizer.'
    this.#errors.report(new VigilError('VIGIL_FINALIZER_LEFT', message, { key }))
  }
}
