import { iteratorOver } from '../watch/iteration.js'
import { done } from '../watch/outbox.js'
import { Backlog } from './backlog.js'
import type { InformerEvent } from './types.js'

type Event = InformerEvent<unknown>
type Result = IteratorResult<Event, undefined>

export interface Subscriber {
  readonly backlog: Backlog
  /** There may be something new in the backlog. */
  wake(): void
  /** Nothing more is delivered, except the error to a loop. */
  end(error?: Error): void
}

/** Calls a handler for one event after another, waiting for each promise that it returns. */
export class HandlerSubscriber implements Subscriber {
  readonly backlog = new Backlog()
  readonly #handle: (event: Event) => unknown
  readonly #report: (thrown: unknown) => void
  #busy = false

  constructor(handle: (event: Event) => unknown, report: (thrown: unknown) => void) {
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
  readonly backlog = new Backlog()
  readonly #takers: ((result: Result | Promise<Result>) => void)[] = []
  #ended = false
  #error: Error | undefined

  iterator(unsubscribe: () => void): AsyncIterableIterator<Event> {
    const next = (): Promise<Result> =>
      new Promise(resolve => {
        this.#takers.push(resolve)
        this.wake()
      })
    return iteratorOver(next, unsubscribe)
  }

  wake(): void {
    while (this.#takers.length > 0) {
      const value = this.backlog.take()
      if (!value && !this.#ended) return
      this.#takers.shift()!(value ? { done: false, value } : this.#error ? Promise.reject(this.#error) : done)
      this.#error = undefined
    }
  }

  end(error?: Error): void {
    this.#ended = true
    this.#error = error
    this.backlog.clear()
    this.wake()
  }
}
