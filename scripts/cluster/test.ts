// npm run test:cluster [-- spec files]
import { runTap, specsIn } from '../test/tap.js'
import { kubernetesBinaries } from './tools.js'

const folder = 'spec/cluster'
const named = process.argv.slice(2)
const specs = named.length > 0 ? named : specsIn(folder)

try {
  if (specs.length === 0) throw new Error(`${folder} holds no specs.`)
  // Here, so that a download does not count against the first spec's timeout.
  console.log(`Testing against ${kubernetesBinaries().apiserver}`)
  process.exitCode = await runTap(specs, ['--jobs=1', '--timeout=600', ...specs])
} catch (error) {
  console.error((error as Error).message)
  process.exitCode = 1
}
