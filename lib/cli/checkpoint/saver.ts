import { type Clock, sleep } from '../../api/clock.js'
import type { CheckpointTexts } from './file.js'

const intervalMs = 1000

export interface Saving {
  /** Differs whenever the checkpoints may; far cheaper than making them. */
  progress(): string
  /** As of the events given to the output so far. */
  checkpoints(): CheckpointTexts
  /** Whether stdout has taken those events. */
  flush(): Promise<boolean>
  save(checkpoints: CheckpointTexts): Promise<void>
}

/** Saves at most once a second while there is progress, and once more when the signal aborts. */
export async function saveCheckpoints(saving: Saving, clock: Clock, signal: AbortSignal): Promise<void> {
  let saved = saving.progress()
  for (let isLast = false; !isLast;) {
    await sleep(clock, intervalMs, signal)
    isLast = signal.aborted
    const progress = saving.progress()
    if (progress === saved) continue
    // Taken before the flush: one taken after it could cover events that are not written yet.
    const checkpoints = saving.checkpoints()
    if (!(await saving.flush())) return
    await saving.save(checkpoints)
    saved = progress
  }
}
