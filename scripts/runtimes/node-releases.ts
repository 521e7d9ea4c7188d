// npm run test:node-releases [-- spec files]
// The specs that depend most on node:http2, on the oldest and the newest supported Node. tap's own runner needs a newer one.
import { execFile } from 'node:child_process'
import { readdirSync } from 'node:fs'
import { promisify } from 'node:util'
import { locateNode, nodeVersions } from './runtimes.js'

const folders = ['spec/transport', 'spec/client']
const preloads = ['plain-children.js', 'exact-assertions.js'].map(name => `--import=./spec/support/${name}`)
const releases = [
  // Before 20.6 a module cannot register a loader.
  { version: nodeVersions[0], flags: ['--loader=tsx', '--no-warnings'] },
  { version: nodeVersions.at(-1), flags: ['--import=tsx'] },
]
const env = { ...process.env, TAP_TIMEOUT: '180', TAP_FAIL_SKIP: '1', TAP_FAIL_TODO: '1' }

const named = process.argv.slice(2)
const all = folders.flatMap(folder =>
  readdirSync(folder, { recursive: true })
    .map(name => `${folder}/${name}`)
    .filter(path => path.endsWith('.spec.js')),
)

async function runSpecs({ version, flags }: (typeof releases)[number]): Promise<void> {
  const node = locateNode(version)
  for (const spec of named.length > 0 ? named : all) {
    try {
      await promisify(execFile)(node, [...flags, ...preloads, spec], { env, timeout: 300_000, maxBuffer: 2 ** 26 })
      console.log(`ok: ${spec} on Node ${version}`)
    } catch (error) {
      const { stdout, stderr } = error as { stdout: string; stderr: string }
      console.log(`FAILED: ${spec} on Node ${version}\n${stdout.replace(/^ *ok .*\n/gm, '')}${stderr}`)
      process.exitCode = 1
    }
  }
}

await Promise.all(releases.map(runSpecs))
