import { abortedError } from './errors.js'

// One real listener per signal: a thousand watches may share one, and Node warns at eleven.
const listenersBySignal = new WeakMap<AbortSignal, Set<() => void>>()

function dispatch(this: AbortSignal): void {
  for (const listener of listenersBySignal.get(this) ?? []) listener()
}

/** Calls back on abort, at once if that has happened, and returns a function that unsubscribes. */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (signal?.aborted) listener()
  if (!signal || signal.aborted) return () => {}
  const listeners = listenersBySignal.get(signal) ?? new Set()
  listenersBySignal.set(signal, listeners)
  if (listeners.size === 0) signal.addEventListener('abort', dispatch, { once: true })
  listeners.add(listener)
  return () => {
    if (listeners.delete(listener) && listeners.size === 0) signal.removeEventListener('abort', dispatch)
  }
}

/** Stops waiting for shared work, which itself goes on, when the signal aborts. */
export function orAbort<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work
  return new Promise((resolve, reject) => {
    const unsubscribe = onAbort(signal, () => reject(abortedError(signal)))
    work.then(resolve, reject).then(unsubscribe, unsubscribe)
  })
}
