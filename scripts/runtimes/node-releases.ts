// npm run test:node-releases [-- spec files]
// The specs that depend most on node:http2, on the oldest and the newest supported Node.
import { runSpecs, specsIn } from '../test/specs.js'
import { locateNode, nodeVersions } from './runtimes.js'

const folders = ['spec/transport', 'spec/client', 'spec/exec', 'spec/port-forward']
const versions = [nodeVersions[0]!, nodeVersions.at(-1)!]

const named = process.argv.slice(2)
const specs = named.length > 0 ? named : [...folders.flatMap(specsIn), 'spec/lint/exact-assertions.spec.js']

for (const version of versions) {
  console.log(`# Node ${version}`)
  const code = await runSpecs(specs, { jobs: 2, timeoutSeconds: 180, node: locateNode(version) })
  process.exitCode ||= code
}
