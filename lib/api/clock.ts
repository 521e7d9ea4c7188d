import { onAbort } from './signals.js'

/** Time and chance, injected so that tests and simulations control both. */
export interface Clock {
  /** Milliseconds on a clock that never jumps. */
  now(): number
  /** Milliseconds since the epoch, used only for display. */
  wallTime(): number
  /** Calls back once, and returns a function that cancels. */
  setTimer(callback: () => void, delayMs: number): () => void
  /** A number from 0 up to, but not including, 1. */
  random(): number
}

// A longer delay overflows and fires at once.
export const maxTimerMs = 2 ** 31 - 1

export const systemClock: Clock = {
  now: () => performance.now(),
  wallTime: () => Date.now(),
  setTimer(callback, delayMs) {
    const timer = setTimeout(callback, Math.min(delayMs, maxTimerMs))
    return () => clearTimeout(timer)
  },
  random: () => Math.random(),
}

/** Resolves after the delay, or early when the signal aborts. */
export function sleep(clock: Clock, delayMs: number, signal: AbortSignal): Promise<void> {
  return new Promise(resolve => {
    if (signal.aborted) return resolve()
    const wake = (): void => {
      cancel()
      unsubscribe()
      resolve()
    }
    const cancel = clock.setTimer(wake, delayMs)
    const unsubscribe = onAbort(signal, wake)
  })
}
