// npm test [-- spec files and tap's flags]
import { join } from 'node:path'
import { isSpec, runTap, specsIn } from './tap.js'

const needMore = ['cluster', 'real-node'].map(name => join('spec', name))
const args = process.argv.slice(2)
const named = args.filter(isSpec)
const specs =
  named.length > 0 ? named : specsIn('spec').filter(path => !needMore.some(folder => path.startsWith(folder)))

try {
  process.exitCode = await runTap(specs, args)
} catch (error) {
  console.error((error as Error).message)
  process.exitCode = 1
}
