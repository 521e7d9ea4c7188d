import type { Collection } from '../source/collection.js'
import type { Journal } from './events/journal.js'
import type { FreshnessDriver } from './freshness/driver.js'
import type { Health } from './status/health.js'
import type { Pace } from './status/pace.js'
import type { Reporter } from './status/reporter.js'
import type { MachineOptions, Owner } from './types.js'

/** The parts of one watch that last as long as it does. */
export interface Parts {
  readonly options: MachineOptions
  readonly owner: Owner
  readonly collection: Collection
  readonly journal: Journal
  readonly freshness: FreshnessDriver
  readonly pace: Pace
  readonly reporter: Reporter
  readonly health: Health
}
