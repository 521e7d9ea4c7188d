import { type Checkpoint, sealCheckpoint } from '../events/checkpoint.js'
import { alreadyConsumed, iteratorOver } from '../../api/iteration.js'
import type { WatchMachine } from '../machine.js'
import { mergeStatus } from './merged-status.js'
import { checkListener } from '../options.js'
import { done, openOutbox, type Outbox } from '../events/outbox.js'
import type { SyncedEvent, Watch, WatchEvent, WatchStatus } from '../types.js'

type Result = IteratorResult<WatchEvent, undefined>

/**
 * One watch over several namespaces, which take turns. An event stays with its machine until the consumer asks for it,
 * so each machine's status, `has()` and checkpoint stay exact.
 */
export class MergedWatch implements Watch {
  readonly #members: ReadonlyMap<string, WatchMachine>
  readonly #unsynced: Set<string>
  readonly #firstCauses = new Set<SyncedEvent['cause']>()
  readonly #ready: string[] = []
  readonly #takers: ((result: Result | Promise<Result>) => void)[] = []
  /** As the consumer got it, and as its machine gave it. */
  #inHand: { namespace: string; delivered: WatchEvent; given: WatchEvent } | undefined
  #started = false
  #iterated = false
  #closed = false

  constructor(members: ReadonlyMap<string, WatchMachine>) {
    this.#members = members
    this.#unsynced = new Set(members.keys())
  }

  get status(): WatchStatus {
    const namespaces = Object.fromEntries([...this.#members].map(([name, member]) => [name, member.status]))
    return mergeStatus(namespaces)
  }

  onStatus(listener: (status: WatchStatus) => void): () => void {
    checkListener(listener)
    const subscriptions = [...this.#members.values()].map(member => member.onStatus(() => listener(this.status)))
    return () => subscriptions.forEach(unsubscribe => unsubscribe())
  }

  has(name: string, namespace?: string): boolean {
    if (namespace === undefined && this.#members.size === 1) [namespace] = this.#members.keys()
    return namespace !== undefined && this.#members.get(namespace)?.has(name) === true
  }

  checkpoint(event?: WatchEvent): Checkpoint {
    const handled = event && event === this.#inHand?.delivered ? this.#inHand.given : undefined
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
    if (!this.#started) for (const namespace of this.#members.keys()) this.#listenTo(namespace)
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
    if (taken) this.#listenTo(taken.namespace)
  }

  #outboxOf(namespace: string): Outbox {
    return this.#members.get(namespace)![openOutbox]()
  }

  #listenTo(namespace: string): void {
    this.#outboxOf(namespace).whenReady(() => {
      this.#ready.push(namespace)
      if (this.#takers.length > 0) queueMicrotask(() => this.#serve())
    })
  }

  #serve(): void {
    while (this.#takers.length > 0 && !this.#closed) {
      this.#take()
      const namespace = this.#ready.shift()
      if (namespace === undefined) return
      const result = this.#outboxOf(namespace).poll()
      if (result instanceof Error) this.#takers.shift()!(Promise.reject(result))
      if (result instanceof Error || result.done) return void this.close()

      const delivered = this.#translate(namespace, result.value)
      this.#inHand = { namespace, delivered: delivered ?? result.value, given: result.value }
      if (delivered) this.#takers.shift()!({ done: false, value: delivered })
    }
    for (const taker of this.#takers.splice(0)) taker(done)
  }

  /** Undefined for a `SYNCED` that must wait for the other namespaces. */
  #translate(namespace: string, event: WatchEvent): WatchEvent | undefined {
    if (event.type !== 'SYNCED') return event
    if (this.#unsynced.size === 0) return { ...event, namespace }
    this.#unsynced.delete(namespace)
    this.#firstCauses.add(event.cause)
    if (this.#unsynced.size > 0) return undefined
    const cause = (['initial', 'relist'] as const).find(each => this.#firstCauses.has(each)) ?? 'resume'
    return { type: 'SYNCED', cause }
  }
}
