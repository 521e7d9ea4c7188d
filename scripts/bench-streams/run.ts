// npm run bench:streams [-- transfers faults quiet --rounds N --seconds N]: beside kubectl and client-node, on a real node.
import { cpus } from 'node:os'
import { parseArgs } from 'node:util'
import { installPeers, modernNode } from '../cluster/tools.js'
import { currentNamespaces, runInNamespaces } from '../real-node/namespaces.js'
import { type RealNode, startNode } from '../real-node/node.js'
import { ensurePrograms } from '../real-node/programs.js'
import { benchFaults } from './faults.js'
import { benchQuiet } from './quiet.js'
import { benchTransfers } from './transfers.js'

// The default for `seconds` takes in the replacement of every quiet stream.
const options = { rounds: { type: 'string', default: '5' }, seconds: { type: 'string', default: '330' } } as const
const { values, positionals } = parseArgs({ allowPositionals: true, options })
const parts: Record<string, (node: RealNode) => Promise<void>> = {
  transfers: node => benchTransfers(node, Number(values.rounds)),
  faults: benchFaults,
  quiet: node => benchQuiet(node, Number(values.seconds)),
}
const names = positionals.length > 0 ? positionals : Object.keys(parts)

if (!names.every(name => Object.hasOwn(parts, name)) || !Object.values(values).every(text => /^[1-9]\d*$/.test(text))) {
  console.error(`Usage: npm run bench:streams -- [--rounds N] [--seconds N] [${Object.keys(parts).join('] [')}]`)
  process.exitCode = 2
} else if (currentNamespaces()) {
  console.log(`${cpus().length} cores of ${cpus()[0]!.model}.\n`)
  const node = await startNode()
  try {
    for (const name of new Set(names)) await parts[name]!(node)
  } finally {
    await node.close()
  }
} else {
  // The node's network reaches no registry.
  for (const install of [ensurePrograms, installPeers, modernNode]) install()
  process.exitCode = await runInNamespaces([process.execPath, ...process.execArgv, ...process.argv.slice(1)])
}
