import { done, iteratorOver, Takers } from '../api/iteration.js'
import type { Backlog } from './backlog.js'
import type { InformerEvent } from './types.js'

type Event = InformerEvent<unknown>

export interface Subscriber {
  readonly backlog: Backlog
  /** There may be something new in the backlog. */
  wake(): void
  /** Nothing more is delivered, except the error to a loop. */
  end(error?: Error): void
}

/** Calls a handler for one event after another, waiting for each promise that it returns. */
export class HandlerSubscriber implements Subscriber {
  readonly backlog: Backlog
  readonly #handle: (event: Event) => unknown
  readonly #report: (thrown: unknown) => void
  #busy = false

  constructor(backlog: Backlog, handle: (event: Event) => unknown, report: (thrown: unknown) => void) {
    this.backlog = backlog
    this.#handle = handle
    this.#report = report
  }

  wake(): void {
    if (this.#busy) return
    this.#busy = true
    for (let event; (event = this.backlog.take());) {
      try {
        const result = this.#handle(event) as PromiseLike<unknown> | undefined
        if (typeof result?.then === 'function') return void this.#resumeAfter(result)
      } catch (thrown) {
        this.#report(thrown)
      }
    }
    this.#busy = false
  }

  end(): void {
    this.backlog.clear()
  }

  async #resumeAfter(call: PromiseLike<unknown>): Promise<void> {
    try {
      await call
    } catch (thrown) {
      this.#report(thrown)
    }
    this.#busy = false
    this.wake()
  }
}

/** Serves one `for await` loop. */
export class LoopSubscriber implements Subscriber {
  readonly backlog: Backlog
  readonly #takers = new Takers<Event>(() => {
    const value = this.backlog.take()
    if (value) return { done: false, value: this.#deliver(value) }
    const error = this.#error
    this.#error = undefined
    return error ? Promise.reject(error) : this.#ended ? done : undefined
  })
  readonly #deliver: (event: Event) => Event
  #ended = false
  #error: Error | undefined

  constructor(backlog: Backlog, deliver: (event: Event) => Event) {
    this.backlog = backlog
    this.#deliver = deliver
  }

  iterator(unsubscribe: () => void): AsyncIterableIterator<Event> {
    return iteratorOver(() => this.#takers.next(), unsubscribe)
  }

  wake(): void {
    this.#takers.serve()
  }

  end(error?: Error): void {
    this.#ended = true
    this.#error = error
    this.backlog.clear()
    this.wake()
  }
}
