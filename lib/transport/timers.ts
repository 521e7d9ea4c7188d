import { clearTimeout, setTimeout } from 'node:timers'
import { type Clock, maxTimerMs, systemClock } from '../api/clock.js'

/** A timer that does not keep the process alive. Under jsdom and in Electron, the global `setTimeout` cannot make one. */
export function setBackgroundTimer(callback: () => void, delayMs: number): () => void {
  const timer = setTimeout(callback, Math.min(delayMs, maxTimerMs)).unref()
  return () => clearTimeout(timer)
}

/** The same time, with timers that do not keep the process alive. */
export function backgroundClock(clock: Clock): Clock {
  return clock === systemClock ? { ...clock, setTimer: setBackgroundTimer } : clock
}
