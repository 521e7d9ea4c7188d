// npm run bench:recovery [-- --runs 5 --minutes 10 --only reset]
import { parseArgs } from 'node:util'
import { installPeers } from '../cluster/tools.js'
import { faults } from './faults.js'
import { measureHarm } from './harm.js'
import { measureHealthy } from './healthy.js'
import { measureQuiet } from './quiet.js'
import { measureRecovery } from './recovery.js'

const { values } = parseArgs({
  options: {
    runs: { type: 'string', default: '5' },
    minutes: { type: 'string', default: '10' },
    only: { type: 'string', multiple: true },
  },
})
const runs = Number(values.runs)
const minutes = Number(values.minutes)
const rows = new Map<string, () => Promise<void>>([
  ...Object.entries(faults).map(([name, fault]) => [name, () => measureRecovery(fault, runs)] as const),
  ['quiet', measureQuiet],
  ['healthy', () => measureHealthy(minutes)],
  ['harm', () => measureHarm(minutes)],
])
const chosen = values.only ?? [...rows.keys()]
if (!(Number.isInteger(runs) && runs > 0 && minutes > 0) || !chosen.every(name => rows.has(name))) {
  const names = [...rows.keys()].join(', ')
  console.error(`--runs takes a whole number above 0, --minutes a number above 0, and --only one of: ${names}.`)
  process.exit(2)
}

installPeers()
for (const name of chosen) await rows.get(name)!()
