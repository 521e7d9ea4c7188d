import type { Plan } from './plan.js'

const rules = 'transport/checks/rules.ts'

/** Ways for checks to do harm, as `[name, plans that can show it, file in lib/, text that it holds once, new text]`. */
const rows: [string, Plan['kind'], string, string, string][] = [
  ['read one resource in 10 s, however many there are', 'healthy', rules, 'readGapMs = 100', 'readGapMs = 10_000'],
  [
    'let a watch with no proof wait for its turn',
    'outage',
    'watch/freshness/rules.ts',
    'if (hasSample) return',
    'if (readings.now > proof + state.boundMs) return Infinity; if (hasSample) return',
  ],
  [
    'start the order again on a new connection',
    'replaced',
    'transport/checks/runner.ts',
    'resource.dueAt = Math.min(resource.dueAt, readDueAt(member))',
    '',
  ],
  [
    'take a queue for a lagging cache',
    'strained',
    rules,
    "hasReadyz ? over('queued') : resourceFails\n      //",
    'resourceFails //',
  ],
  [
    'close the stream when proof is refused',
    'strained',
    'watch/freshness/driver.ts',
    "error.code === 'VIGIL_EXPIRED' && this.#state.isStrict",
    'true',
  ],
  [
    'end a stream before the next is open',
    'strained',
    'watch/driver.ts',
    '!stream || !this.#canOverlap(stream)',
    'true',
  ],
  ['read each resource twice as often', 'healthy', rules, 'hasSample ? readCycleMs', 'hasSample ? readCycleMs / 2'],
]

export const bugs = rows.map(([name, kind, file, find, put]) => ({ name, kind, file, find, put }))
