import type { Clock } from './clock.js'
import { abortedError, closedError, VigilError } from './errors.js'
import { onAbort, orAbort } from './signals.js'

export interface Deadline {
  /** Aborts with the error to throw: time ran out, the caller aborted, or the owner closed. */
  readonly signal: AbortSignal
  /** Waits no longer than the signal allows, even for work that ignores it. */
  race<T>(work: Promise<T>): Promise<T>
  /** Frees the timer and the listeners. */
  end(): void
}

export function startDeadline(timeoutMs: number, clock: Clock, closing: AbortSignal, caller?: AbortSignal): Deadline {
  const controller = new AbortController()
  const { signal } = controller
  const message = `The request took more than ${timeoutMs} ms. Check the server, or raise timeoutMs.`
  const cleanups = [
    clock.setTimer(() => controller.abort(new VigilError('VIGIL_TIMEOUT', message)), timeoutMs),
    onAbort(closing, () => controller.abort(closedError())),
    onAbort(caller, () => controller.abort(abortedError(caller!))),
  ]
  const end = (): void => cleanups.forEach(cleanup => cleanup())
  onAbort(signal, end)
  return {
    signal,
    end,
    race: work =>
      orAbort(work, signal).catch((error: unknown) => {
        end()
        throw signal.reason ?? error
      }),
  }
}
