const rules = 'transport/checks/rules.ts'

/** Ways for checks to do harm, as `[name, a seed that shows it, file in lib/, text that it holds once, new text]`. */
const rows: [string, number, string, string, string][] = [
  ['read one resource in 10 s, however many there are', 20, rules, 'readGapMs = 100', 'readGapMs = 10_000'],
  [
    'let a watch with no proof wait for its turn',
    83,
    'watch/freshness/rules.ts',
    'if (hasSample) return',
    'if (readings.now > proof + state.boundMs) return Infinity; if (hasSample) return',
  ],
  [
    'start the order again on a new connection',
    114,
    'transport/checks/runner.ts',
    'resource.dueAt = Math.min(resource.dueAt, readDueAt(member))',
    '',
  ],
  [
    'take a queue for a lagging cache',
    9,
    rules,
    "hasReadyz ? over('queued') : resourceFails\n      //",
    'resourceFails //',
  ],
  [
    'close the stream when proof is refused',
    333,
    'watch/freshness/driver.ts',
    "error.code === 'VIGIL_EXPIRED' && this.#state.isStrict",
    'true',
  ],
  ['end a stream before the next is open', 21, 'watch/driver.ts', '!stream || !this.#canOverlap(stream)', 'true'],
  ['read each resource twice as often', 12, rules, 'hasSample ? readCycleMs', 'hasSample ? readCycleMs / 2'],
]

export const bugs = rows.map(([name, seed, file, find, put]) => ({ name, seed, file, find, put }))
