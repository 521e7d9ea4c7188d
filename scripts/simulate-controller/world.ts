import type * as controllers from '../../lib/controller/index.js'
import type { createClient } from '../../lib/core.js'
import type { systemClock } from '../../lib/api/clock.js'
import type { Random } from '../simulate/random.js'
import type { Timeline } from '../simulate/timeline.js'
import type { Store } from './store.js'

export type Library = typeof controllers & { createClient: typeof createClient; systemClock: typeof systemClock }

export const namespace = 'sim'

/** Faults and changes stop at this time. */
export const troubleMs = 60_000
export const settlingMs = 200_000

export interface World {
  readonly library: Library
  readonly timeline: Timeline
  readonly random: Random
  readonly store: Store
  /** Writes that their sender has given up on, and that have yet to land. */
  lateWrites: number
  fail(check: string, message: string): void
  count(name: string): void
}

export const holderOf = ({ store }: World): string | undefined => store.get('leases', 'lock')?.spec?.holderIdentity

export function scatter({ timeline, random }: World, times: number, action: () => void): void {
  for (let time = 0; time < times; time++) timeline.at(random.between(0, troubleMs), action)
}

/** Waits out the trouble, and then until nothing is amiss. */
export async function settle({ timeline, fail }: World, check: string, amiss: () => string | undefined): Promise<void> {
  await timeline.sleep(troubleMs + 1000)
  for (let complaint; (complaint = amiss()); await timeline.sleep(1000)) {
    if (timeline.now > troubleMs + settlingMs) return fail(check, complaint)
  }
}
