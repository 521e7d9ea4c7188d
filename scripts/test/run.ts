// npm test [-- spec files] [--timeout=SECONDS]
import { availableParallelism } from 'node:os'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { runSpecs, specsIn } from './specs.js'

const needMore = ['cluster', 'real-node'].map(name => join('spec', name))
// More than a small machine's cores, since many specs mostly wait.
const jobs = Math.max(6, availableParallelism())

try {
  const { values, positionals: named } = parseArgs({ options: { timeout: { type: 'string' } }, allowPositionals: true })
  const specs =
    named.length > 0 ? named : specsIn('spec').filter(path => !needMore.some(folder => path.startsWith(folder)))
  process.exitCode = await runSpecs(specs, { jobs, timeoutSeconds: Number(values.timeout ?? 180) })
} catch (error) {
  console.error((error as Error).message)
  process.exitCode = 1
}
