// npm run test:cluster [-- spec files]
import { runSpecs, specsIn } from '../test/specs.js'
import { kubernetesBinaries } from './tools.js'

const named = process.argv.slice(2)
const specs = named.length > 0 ? named : specsIn('spec/cluster')

try {
  // Here, so that a download does not count against the first spec's timeout.
  console.log(`Testing against ${kubernetesBinaries().apiserver}`)
  process.exitCode = await runSpecs(specs, { jobs: 1, timeoutSeconds: 600 })
} catch (error) {
  console.error((error as Error).message)
  process.exitCode = 1
}
