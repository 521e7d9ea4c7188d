import { type Checkpoint, sealCheckpoint } from './checkpoint.js'
import { alreadyConsumed, iteratorOver } from './iteration.js'
import { mergeStatus } from './merged-status.js'
import { done } from './outbox.js'
import type { SyncedEvent, Watch, WatchEvent, WatchStatus } from './types.js'

type Result = IteratorResult<WatchEvent, undefined>

interface Arrival {
  readonly namespace: string
  readonly event: WatchEvent
}

/** One watch over several namespaces. Each has at most one event waiting here, so they take turns. */
export class MergedWatch implements Watch {
  readonly #members: ReadonlyMap<string, Watch>
  readonly #signals: readonly AbortSignal[]
  readonly #unsynced: Set<string>
  readonly #firstCauses = new Set<SyncedEvent['cause']>()
  readonly #arrivals: Arrival[] = []
  readonly #takers: ((result: Result | Promise<Result>) => void)[] = []
  /** As the consumer got it, and as its member gave it. */
  #inHand: { delivered: WatchEvent; arrival: Arrival } | undefined
  #failure: Error | undefined
  #started = false
  #iterated = false
  #closed = false

  constructor(members: ReadonlyMap<string, Watch>, signals: readonly AbortSignal[]) {
    this.#signals = signals
    this.#members = members
    this.#unsynced = new Set(members.keys())
  }

  get status(): WatchStatus {
    const namespaces = Object.fromEntries([...this.#members].map(([name, member]) => [name, member.status]))
    return mergeStatus(namespaces)
  }

  onStatus(listener: (status: WatchStatus) => void): () => void {
    const subscriptions = [...this.#members.values()].map(member => member.onStatus(() => listener(this.status)))
    return () => subscriptions.forEach(unsubscribe => unsubscribe())
  }

  has(name: string, namespace?: string): boolean {
    if (namespace === undefined) return false
    // A member counts its waiting event as delivered, but the consumer has not seen it.
    const event = this.#arrivals.find(arrival => arrival.namespace === namespace)?.event
    if (event && event.type !== 'SYNCED' && event.object.metadata.name === name) return event.type !== 'ADDED'
    return this.#members.get(namespace)?.has(name, namespace) ?? false
  }

  checkpoint(event?: WatchEvent): Checkpoint {
    const handled = event && event === this.#inHand?.delivered ? this.#inHand.arrival.event : undefined
    const each = [...this.#members.values()].map(member => member.checkpoint(handled))
    const origin = each.find(checkpoint => checkpoint.resource !== null) ?? each[0]!
    return sealCheckpoint({ ...origin, scopes: each.flatMap(checkpoint => checkpoint.scopes) })
  }

  relist(): void {
    for (const member of this.#members.values()) member.relist()
  }

  async close(): Promise<void> {
    this.#closed = true
    this.#serve()
    await Promise.all([...this.#members.values()].map(member => member.close()))
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }

  next(): Promise<Result> {
    if (!this.#started) for (const namespace of this.#members.keys()) this.#pull(namespace)
    this.#started = true
    this.#take()
    return new Promise(resolve => {
      this.#takers.push(resolve)
      this.#serve()
    })
  }

  [Symbol.asyncIterator](): AsyncIterableIterator<WatchEvent> {
    if (this.#iterated) throw alreadyConsumed('watch')
    this.#iterated = true
    return iteratorOver(
      () => this.next(),
      () => this.close(),
    )
  }

  #take(): void {
    const taken = this.#inHand
    this.#inHand = undefined
    if (taken) this.#pull(taken.arrival.namespace)
  }

  #pull(namespace: string): void {
    this.#members
      .get(namespace)!
      .next()
      .then(
        result => {
          if (result.done) return this.close()
          this.#arrivals.push({ namespace, event: result.value })
          return this.#serve()
        },
        (error: Error) => {
          if (!this.#closed) this.#failure = error
          return this.close()
        },
      )
      .catch(() => {})
  }

  #serve(): void {
    while (this.#takers.length > 0) {
      // The members obey the signals themselves, but events of theirs may still be waiting here.
      if (this.#closed || this.#signals.some(signal => signal.aborted)) {
        this.#takers.shift()!(this.#failure ? Promise.reject(this.#failure) : done)
        this.#failure = undefined
        continue
      }
      this.#take()
      const arrival = this.#arrivals.shift()
      if (!arrival) return
      const delivered = this.#translate(arrival)
      if (!delivered) {
        this.#pull(arrival.namespace)
        continue
      }
      this.#inHand = { delivered, arrival }
      this.#takers.shift()!({ done: false, value: delivered })
    }
  }

  /** Undefined for a `SYNCED` that must wait for the other namespaces. */
  #translate({ namespace, event }: Arrival): WatchEvent | undefined {
    if (event.type !== 'SYNCED') return event
    if (this.#unsynced.size === 0) return { ...event, namespace }
    this.#unsynced.delete(namespace)
    this.#firstCauses.add(event.cause)
    if (this.#unsynced.size > 0) return undefined
    const cause = (['initial', 'relist'] as const).find(each => this.#firstCauses.has(each)) ?? 'resume'
    return { type: 'SYNCED', cause }
  }
}
