// npm run check:size: what the installed package adds to a user's bundle and disk, against the budgets.
import assert from 'node:assert/strict'
import { lstatSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { build } from 'esbuild'
import { Linter } from 'eslint'
import { entries } from '../build/entries.js'
import { claim } from './run.js'
import { Workspace } from './workspace.js'

// A bundle with a ceiling is over its budget. The check says so each time, and fails once it outgrows the ceiling.
const bundles = [
  { name: 'all of kubevigil', budgetKb: 330, platform: 'node', contents: `export * from 'kubevigil'` },
  {
    name: 'all of kubevigil/core',
    budgetKb: 120,
    ceilingKb: 139,
    platform: 'neutral',
    contents: `export * from 'kubevigil/core'`,
  },
  {
    name: 'a watch by WatchMachine over fetch',
    budgetKb: 85,
    ceilingKb: 93,
    platform: 'neutral',
    contents: `
      import { createFetchTransport, WatchMachine } from 'kubevigil/core'
      const transport = createFetchTransport({ server: 'https://cluster.example', token: 'token' })
      for await (const event of new WatchMachine(transport, 'pods')) console.log(event.type)`,
  },
]
const blockBytes = 4096

const workspace = new Workspace()
const project = await workspace.install('sizes', await workspace.pack())

async function bundle(contents, options) {
  const stdin = { contents, resolveDir: project }
  const settings = { stdin, bundle: true, format: 'esm', write: false, logLevel: 'silent', ...options }
  return (await build(settings)).outputFiles[0]
}

async function report({ name, budgetKb, ceilingKb = budgetKb }, bytes) {
  const figure = `${name}: ${(bytes / 1000).toFixed(1)} KB, budget ${budgetKb} KB`
  const excess = bytes - ceilingKb * 1000
  if (bytes > budgetKb * 1000 && excess <= 0) console.log(`MISSED  ${figure}, ceiling ${ceilingKb} KB`)
  else await claim(figure, () => assert(excess <= 0, `It is ${excess} bytes over ${ceilingKb} KB.`))
}

/** Counted in whole blocks, as a disk stores it. */
function diskBytes(path) {
  const stats = lstatSync(path)
  if (!stats.isDirectory()) return Math.ceil(stats.size / blockBytes) * blockBytes
  return readdirSync(path).reduce((sum, name) => sum + diskBytes(join(path, name)), blockBytes)
}

for (const { platform, contents, ...row } of bundles) {
  await report(row, (await bundle(contents, { platform, minify: true })).contents.length)
}
const installed = join(project, 'node_modules')
await report({ name: 'installed', budgetKb: 5000 }, diskBytes(installed))
await claim('nothing is installed beside it', () => {
  assert.deepEqual(
    readdirSync(installed).filter(name => !name.startsWith('.')),
    ['kubevigil'],
  )
})

await claim('no other entry point holds any of kubevigil/controller', async () => {
  const holdsIt = async specifier => {
    const { text } = await bundle(`module.exports = require('${specifier}')`, { platform: 'node' })
    return /leaseTransitions|requeueAfterMs|addRateLimited/.test(text)
  }
  const holders = []
  for (const { specifier } of entries) if (await holdsIt(specifier)) holders.push(specifier)
  assert.deepEqual(holders, ['kubevigil/controller'])
})

const bothFormats = specifier => [`export * from '${specifier}'`, `module.exports = require('${specifier}')`]
for (const contents of ['kubevigil/core', 'kubevigil/controller'].flatMap(bothFormats)) {
  await claim(`${contents} reaches no Node module, Buffer or process`, async () => {
    // On the neutral platform, an import of one of Node's modules fails the build.
    const { text } = await bundle(contents, { platform: 'neutral', treeShaking: false, ignoreAnnotations: true })
    const names = ['Buffer', 'process', 'require', 'setImmediate', 'global']
    const rules = { 'no-restricted-globals': ['error', { globals: names, checkGlobalObject: true }] }
    const lines = text.split('\n')
    const uses = new Linter().verify(text, { rules }).map(({ line }) => lines[line - 1].trim())
    assert.deepEqual(uses, [])
    assert.doesNotMatch(text, /["'`]node:/)
  })
}
