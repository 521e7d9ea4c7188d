import { VigilError } from '../api/errors.js'
import { done } from './outbox.js'

/** An iterator whose `return()` settles a pending `next()` at once, which a native async generator does not do. */
export function iteratorOver<T>(
  next: () => Promise<IteratorResult<T, undefined>>,
  close: () => unknown,
): AsyncIterableIterator<T> {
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

export function alreadyConsumed(what: 'watch' | 'list'): VigilError {
  const advice =
    what === 'watch' ? 'Start another, or share one through client.informer().' : 'Call client.list() again.'
  return new VigilError('VIGIL_ALREADY_CONSUMED', `A ${what} can be iterated only once. ${advice}`, { phase: 'setup' })
}
