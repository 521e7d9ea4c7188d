// npm run test:node-releases [-- spec files]
// The specs that depend most on node:http2, on the oldest and the newest supported Node. tap's own runner needs a newer one.
import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { bundleOf } from '../../spec/support/bundled/hooks.js'
import { bundleSpecs } from '../test/bundle.js'
import { specsIn } from '../test/tap.js'
import { locateNode, nodeVersions } from './runtimes.js'

const folders = ['spec/transport', 'spec/client', 'spec/exec', 'spec/port-forward']
// Its own, so that it can run beside the other specs.
const bundleFolder = '.tap/node-releases'
const versions = [nodeVersions[0]!, nodeVersions.at(-1)!]
const env = { ...process.env, TAP_TIMEOUT: '180', TAP_FAIL_SKIP: '1', TAP_FAIL_TODO: '1' }

const named = process.argv.slice(2)
const specs = named.length > 0 ? named : [...folders.flatMap(specsIn), 'spec/lint/exact-assertions.spec.js']

async function runSpecs(version: string): Promise<void> {
  const node = locateNode(version)
  for (const spec of specs) {
    const bundle = bundleOf(spec, bundleFolder)
    try {
      await promisify(execFile)(node, ['--import=./spec/support/plain-children.js', bundle], {
        env,
        timeout: 300_000,
        maxBuffer: 2 ** 26,
      })
      console.log(`ok: ${spec} on Node ${version}`)
    } catch (error) {
      const { stdout, stderr } = error as { stdout: string; stderr: string }
      console.log(`FAILED: ${spec} on Node ${version}\n${stdout.replace(/^ *ok .*\n/gm, '')}${stderr}`)
      process.exitCode = 1
    }
  }
}

await bundleSpecs(specs, bundleFolder)
await Promise.all(versions.map(runSpecs))
