import { VigilError } from './errors.js'

type Result<T> = IteratorResult<T, undefined>

export const done = { done: true, value: undefined } as const

/** An iterator whose `return()` settles a pending `next()` at once, which a native async generator does not do. */
export function iteratorOver<T>(next: () => Promise<Result<T>>, close: () => unknown): AsyncIterableIterator<T> {
  return {
    next,
    async return() {
      await close()
      return done
    },
    [Symbol.asyncIterator]() {
      return this
    },
  }
}

/** Calls of `next()` that have not settled, served in order. */
export class Takers<T> {
  readonly #waiting: ((result: Result<T> | Promise<Result<T>>) => void)[] = []
  readonly #poll: () => Result<T> | Promise<never> | undefined

  /** `poll` gives the next result, a rejection, or undefined while there is neither. */
  constructor(poll: () => Result<T> | Promise<never> | undefined) {
    this.#poll = poll
  }

  get isWaiting(): boolean {
    return this.#waiting.length > 0
  }

  next(): Promise<Result<T>> {
    const result = this.isWaiting ? undefined : this.#poll()
    return result ? Promise.resolve(result) : new Promise(resolve => this.#waiting.push(resolve))
  }

  /** Call when `poll` may have something new. */
  serve(): void {
    for (let result; this.isWaiting && (result = this.#poll());) this.#waiting.shift()!(result)
  }
}

/** Tells whether `next()` has been called before the last call's result was taken, as several workers do. */
export class Overlap {
  isSeen = false
  #isOut = false
  readonly #taken = (): void => void (this.#isOut = false)

  /** This hears of the result just before the caller does. */
  note<T>(result: Promise<T>): Promise<T> {
    this.isSeen ||= this.#isOut
    this.#isOut = true
    result.then(this.#taken, this.#taken)
    return result
  }
}

export function alreadyConsumed(what: 'watch' | 'list' | 'checkpoint'): VigilError {
  const advice = {
    watch: 'Start another, or share one through client.informer().',
    list: 'Call client.list() again.',
    checkpoint: 'Call checkpointChunks() again.',
  }[what]
  return new VigilError('VIGIL_ALREADY_CONSUMED', `A ${what} can be iterated only once. ${advice}`, { phase: 'setup' })
}
