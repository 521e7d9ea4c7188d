import { type AnyObject, isRecord, keyOf } from '../api/objects.js'
import { printable } from '../api/status.js'
import type { WatchOptions } from '../watch/open.js'
import type { WatchEvent } from '../watch/types.js'

const mostNamed = 5
const mostKept = 10_000

/** What a wait last saw of its objects, in words, for when it times out. It reads no more than their status. */
export class LastSeen {
  readonly #resource: string
  readonly #options: WatchOptions
  readonly #stateByKey = new Map<string, string>()
  #isListed = false

  constructor(resource: string, options: WatchOptions) {
    this.#resource = resource
    this.#options = options
  }

  note(event: WatchEvent): void {
    if (event.type === 'SYNCED') return void (this.#isListed = true)
    const { labelSelector, fieldSelector } = this.#options
    const { name, namespace } = event.object.metadata
    const gone = labelSelector || fieldSelector ? 'deleted, or no longer selected' : 'deleted'
    this.set(keyOf(name, namespace), event.type === 'DELETED' ? gone : stateOf(event.object))
  }

  set(key: string, state: string): void {
    // The latest go last.
    this.delete(key)
    if (this.#stateByKey.size === mostKept) this.#stateByKey.clear()
    this.#stateByKey.set(key, state)
  }

  delete(key: string): void {
    this.#stateByKey.delete(key)
  }

  get text(): string {
    const states = [...this.#stateByKey]
    const named = states.slice(-mostNamed).map(([key, state]) => printable(`${key}: ${state}`))
    if (states.length > mostNamed) named.push('and others')
    if (named[0]) return `Last seen of ${this.#resource}: ${named.join('; ')}.`
    const { name, namespace, labelSelector, fieldSelector } = this.#options
    const selectors = [labelSelector, fieldSelector].filter(Boolean).join(',')
    const parts = [
      this.#resource,
      name && `named "${name}"`,
      selectors && `with ${selectors}`,
      namespace && `in ${namespace}`,
    ]
    const wanted = printable(parts.filter(Boolean).join(' '))
    return this.#isListed ? `No ${wanted} were found.` : `The list of ${wanted} has not arrived.`
  }
}

function stateOf({ metadata = {}, status }: AnyObject): string {
  const { deletionTimestamp, finalizers, resourceVersion } = metadata
  const { phase, conditions } = isRecord(status) ? status : ({} as AnyObject)
  const parts = [
    deletionTimestamp && `being deleted${finalizers?.length ? `, held by ${finalizers.join(', ')}` : ''}`,
    typeof phase === 'string' && `phase ${phase}`,
    ...(Array.isArray(conditions) ? conditions.filter(isRecord) : []).map(
      each => `${each.type}=${each.status}${each.reason ? ` (${each.reason})` : ''}`,
    ),
  ]
  return parts.filter(Boolean).join(', ') || `present at version ${resourceVersion}`
}
