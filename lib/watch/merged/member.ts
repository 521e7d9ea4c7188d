import { iteratorOver } from '../../api/iteration.js'
import type { Source } from '../../source/types.js'
import type { Draft, Owner, Watch, WatchEvent } from '../types.js'

/** One namespace of a merged watch. */
export class Member {
  readonly namespace: string
  readonly machine: Watch
  /** It came after the first set of namespaces, so the first `SYNCED` does not wait for it. */
  readonly isLate: boolean
  /** Counts the machine's latest event as delivered. False if the machine has been closed since. */
  deliver = (): boolean => true
  onClose = (): void => {}
  /** Set by the watch that reads it. */
  blockedSince = (): number | null => null
  isStarted = false
  /** It has left or come back, and the consumer has not yet had the list that shows it. */
  isChanging = false
  /** It has left, and its machine has been given the empty list that deletes its objects. */
  isEmptied = false

  readonly #owner: Owner
  #hasLeft = false

  constructor(namespace: string, isLate: boolean, shared: Owner, build: (owner: Owner) => Watch) {
    this.namespace = namespace
    this.isLate = isLate
    this.#owner = {
      ...shared,
      onOffer: deliver => (this.deliver = deliver),
      onClose: () => this.onClose(),
      blockedSince: () => this.blockedSince(),
      wrap: (source, prepare) => this.#unlessLeft(source, prepare),
    }
    this.machine = build(this.#owner)
  }

  draft(event: WatchEvent | undefined): Draft {
    return this.#owner.draft!(event)
  }

  /** Leaving and coming back are both a relist, so the ledger gives the exact events and checkpoints stay valid. */
  setPresent(isPresent: boolean): void {
    if (isPresent !== this.#hasLeft) return
    this.#hasLeft = !isPresent
    this.isEmptied = false
    this.isChanging = true
    this.#owner.restart!()
  }

  /** A namespace that has left may no longer be readable, so the server is not asked. */
  #unlessLeft(source: Source, prepare: (signal: AbortSignal) => Promise<void>): Source {
    const noObjects = async function* (this: Member, signal: AbortSignal): ReturnType<Source['list']> {
      await prepare(signal)
      this.isEmptied = this.#hasLeft
      yield { items: [], resourceVersion: 'none' }
    }
    const noEvents = iteratorOver<never>(
      () => new Promise(() => {}),
      () => {},
    )
    return {
      list: request => (this.#hasLeft ? noObjects.call(this, request.signal) : source.list(request)),
      watch: async request => (this.#hasLeft ? noEvents : source.watch(request)),
      probe: async request => (this.#hasLeft ? undefined : source.probe?.(request)),
    }
  }
}
