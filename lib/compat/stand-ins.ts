import type { KubeObject } from '../api/objects.js'

const ticketField = 'kubevigil/ticket'

/**
 * The machine reads JSON, which would turn the caller's model classes and dates into plain data. So it is given only
 * each object's identity and a ticket, and the events get the objects themselves back.
 */
export class StandIns<T extends KubeObject> {
  readonly #originals = new Map<number, T>()
  #issued = 0

  readonly issue = (object: T): object => {
    const { name, namespace, uid, resourceVersion } = object?.metadata ?? {}
    this.#originals.set(++this.#issued, object)
    return { metadata: { name, namespace, uid, resourceVersion }, [ticketField]: this.#issued }
  }

  /** An object that came from the server directly is its own original. */
  redeem(object: object): T {
    const ticket = (object as Record<string, number>)[ticketField]!
    const original = this.#originals.get(ticket)
    this.#originals.delete(ticket)
    return original ?? (object as T)
  }

  clear(): void {
    this.#originals.clear()
  }
}
