// npm run test:cluster [-- spec files]
import { spawnSync } from 'node:child_process'
import { readdirSync } from 'node:fs'
import { kubernetesBinaries } from './tools.js'

const folder = 'spec/cluster'
const named = process.argv.slice(2)
const all = readdirSync(folder).filter(name => name.endsWith('.spec.js'))
const specs = named.length > 0 ? named : all.map(name => `${folder}/${name}`)

try {
  if (specs.length === 0) throw new Error(`${folder} holds no specs.`)
  // Here, so that a download does not count against the first spec's timeout.
  console.log(`Testing against ${kubernetesBinaries().apiserver}`)
  const { status, error } = spawnSync('tap', ['--jobs=2', '--timeout=600', ...specs], { stdio: 'inherit' })
  if (error) throw new Error(`tap did not run (${error.code}). Use: npm run test:cluster`)
  process.exitCode = status ?? 1
} catch (error) {
  console.error(error.message)
  process.exitCode = 1
}
