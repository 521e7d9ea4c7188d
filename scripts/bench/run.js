// npm run bench [-- ROW... --rounds N]
import { execFileSync } from 'node:child_process'
import { cpus } from 'node:os'
import { parseArgs } from 'node:util'
import { installPeers, modernNode } from '../cluster/tools.js'
import { measure } from './measure.js'
import { startRealServer } from './real-server.js'
import { printFigures, printTargets } from './report.js'
import { clusterRows } from './rows/cluster.js'
import { standaloneRows } from './rows/standalone.js'

const rows = { ...clusterRows, ...standaloneRows }
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { rounds: { type: 'string', default: '5' } },
})
const rounds = Number(values.rounds)
if (!Number.isInteger(rounds) || rounds < 1 || positionals.some(name => !Object.hasOwn(rows, name))) {
  console.error(`Usage: npm run bench -- [--rounds N] [ROW...]\nRows: ${Object.keys(rows).join(', ')}`)
  process.exit(2)
}

installPeers()
const node = modernNode()
const version = execFileSync(node, ['--version'], { encoding: 'utf8' }).trim()
console.log(`Node ${version} on ${cpus().length} cores of ${cpus()[0].model}. Medians of up to ${rounds} rounds.\n`)

async function compare(title, server, jobs, { maxRounds = rounds } = {}) {
  const results = await measure({ node, rounds: Math.min(rounds, maxRounds), server, jobs })
  printFigures(title, results)
  return results
}

// Neighbouring rows share one real server, which stops before a row that has no use for it.
let shared
const targets = []
try {
  for (const name of positionals.length > 0 ? positionals : Object.keys(rows)) {
    const needsRealServer = name in clusterRows
    if (!needsRealServer) await shared?.close()
    shared = needsRealServer ? (shared ?? (await startRealServer())) : undefined
    targets.push(...((await rows[name](compare, shared)) ?? []))
  }
} finally {
  await shared?.close()
}
if (targets.length > 0) printTargets(targets)
