import type { Clock } from '../api/clock.js'

/** Whether the work settled in time. The work itself goes on. */
export function settlesWithin(work: Promise<unknown>, timeoutMs: number, clock: Clock): Promise<boolean> {
  return new Promise(resolve => {
    const cancel = clock.setTimer(() => resolve(false), timeoutMs)
    const settled = (): void => {
      cancel()
      resolve(true)
    }
    work.then(settled, settled)
  })
}
