// npm run check:size: what the installed package adds to a user's bundle and disk, against the budgets.
import assert from 'node:assert/strict'
import { lstatSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { build } from 'esbuild'
import { Linter } from 'eslint'
import { claim } from './run.js'
import { Workspace } from './workspace.js'

// A bundle with a ceiling is known to miss its budget (docs/runtimes.md says why), and fails only when it outgrows that.
const bundles = [
  {
    name: 'kubevigil/transport, without the proxy packages',
    budgetKb: 45,
    ceilingKb: 68,
    contents: `export * from 'kubevigil/transport'`,
    // The second is the lazy chunk that holds http2-wrapper.
    options: { platform: 'node', external: ['socks', './client-request-*'] },
  },
  {
    name: 'a watch from kubevigil/core, by WatchMachine',
    budgetKb: 55,
    ceilingKb: 82,
    contents: `
      import { createFetchTransport, WatchMachine } from 'kubevigil/core'
      const transport = createFetchTransport({ server: 'https://cluster.example', token: 'token' })
      for await (const event of new WatchMachine(transport, 'pods')) console.log(event.type)`,
    options: { platform: 'neutral' },
  },
  {
    name: 'a watch from kubevigil/core, by createClient',
    budgetKb: 55,
    ceilingKb: 96,
    contents: `
      import { createClient } from 'kubevigil/core'
      const client = await createClient({ server: 'https://cluster.example', token: 'token' })
      for await (const event of client.watch('pods')) console.log(event.type)`,
    options: { platform: 'neutral' },
  },
  {
    name: 'all of kubevigil in one file',
    budgetKb: 330,
    contents: `export * from 'kubevigil'`,
    options: { platform: 'node' },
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

for (const row of bundles) {
  await report(row, (await bundle(row.contents, { ...row.options, minify: true })).contents.length)
}
await report({ name: 'installed with its dependencies', budgetKb: 5000 }, diskBytes(join(project, 'node_modules')))

for (const contents of [`export * from 'kubevigil/core'`, `module.exports = require('kubevigil/core')`]) {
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
