import { abortedError } from './errors.js'
import { orAbort } from './signals.js'

/** One run per key for everyone who asks while it lasts. It is aborted when the last of them leaves. */
export class SharedWork<T> {
  readonly #runs = new Map<string, { result: Promise<T>; controller: AbortController; waiting: number }>()

  async join(key: string, signal: AbortSignal, start: (signal: AbortSignal) => Promise<T>): Promise<T> {
    if (signal.aborted) throw abortedError(signal)
    let run = this.#runs.get(key)
    if (!run) {
      const controller = new AbortController()
      this.#runs.set(key, (run = { result: start(controller.signal), controller, waiting: 0 }))
    }
    run.waiting++
    try {
      return await orAbort(run.result, signal)
    } finally {
      if (--run.waiting === 0) {
        this.#runs.delete(key)
        run.controller.abort()
      }
    }
  }
}

/** State that all watches on one transport share, and that goes when the transport does. */
export function sharedBy<T>(store: WeakMap<object, T>, owner: object, create: () => T): T {
  let value = store.get(owner)
  if (value === undefined) store.set(owner, (value = create()))
  return value
}
