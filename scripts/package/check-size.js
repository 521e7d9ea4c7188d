// npm run check:size: what the installed package adds to a user's bundle and disk, against their ceilings.
import assert from 'node:assert/strict'
import { lstatSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { build } from 'esbuild'
import { Linter } from 'eslint'
import { entries } from '../build/entries.js'
import { claim } from './run.js'
import { Workspace } from './workspace.js'

const bundles = [
  { name: 'all of kubevigil', ceilingKb: 395, platform: 'node', contents: `export * from 'kubevigil'` },
  {
    name: 'all of kubevigil/core',
    ceilingKb: 180,
    platform: 'neutral',
    contents: `export * from 'kubevigil/core'`,
  },
  {
    name: 'a watch by WatchMachine over fetch',
    ceilingKb: 118,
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

async function report({ name, ceilingKb }, bytes) {
  const excess = bytes - ceilingKb * 1000
  const figure = `${name}: ${(bytes / 1000).toFixed(1)} KB, at most ${ceilingKb} KB`
  await claim(figure, () => assert(excess <= 0, `It is ${excess} bytes over.`))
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
await report({ name: 'installed', ceilingKb: 8000 }, diskBytes(installed))
await claim('nothing is installed beside it', () => {
  assert.deepEqual(
    readdirSync(installed).filter(name => !name.startsWith('.')),
    ['kubevigil'],
  )
})

// Text that only this part has, and the entry points that may hold it.
const parts = [
  ['the controller', /leaseTransitions|requeueAfterMs|addRateLimited/, ['controller']],
  ['logs', /maxLineLength|checkedTo/, ['logs']],
  ['exec', /closeStdin|stderrDropped/, ['exec']],
  ['port-forward', /portForward\(\)/, ['port-forward']],
  ['ws', /Sec-WebSocket-Key/, ['exec', 'port-forward', 'testing']],
]
const texts = {}
for (const { specifier, name } of entries) {
  texts[name] = (await bundle(`module.exports = require('${specifier}')`, { platform: 'node' })).text
}
for (const [part, pattern, holders] of parts) {
  await claim(`${part}: in no entry point but ${holders.join(', ')}`, () => {
    assert.deepEqual(
      Object.keys(texts).filter(name => pattern.test(texts[name])),
      holders,
    )
  })
}

const bothFormats = specifier => [`export * from '${specifier}'`, `module.exports = require('${specifier}')`]
for (const contents of ['kubevigil/core', 'kubevigil/controller', 'kubevigil/logs'].flatMap(bothFormats)) {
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
