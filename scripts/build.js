// Builds dist/. --no-types skips the declarations, which take most of the time. --clean leaves nothing of earlier builds.
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { bundleEsm, convertToCjs } from './build/bundle.js'
import { licenceNotices } from './build/bundled-packages.js'
import { entries, root } from './build/entries.js'
import { removeOlderFiles, writeFiles } from './build/write.js'

// A program that started from an earlier build may still load one of its lazy chunks.
const graceMs = 15 * 60_000

const { values: flags } = parseArgs({ options: { 'no-types': { type: 'boolean' }, clean: { type: 'boolean' } } })

// esbuild has already printed what is wrong.
const esm = await bundleEsm().catch(error => (error.errors ? process.exit(1) : Promise.reject(error)))
const files = new Map([...esm.files, ...(await convertToCjs(esm.files))])
files.set('THIRD-PARTY-LICENSES.txt', licenceNotices(esm.bundledPackages))

if (!flags['no-types']) {
  const { emitDeclarations } = await import('./build/declarations.js')
  // One copy serves both formats, since ESM may import CommonJS.
  for (const [module, text] of emitDeclarations()) files.set(`cjs/types/${module}.d.ts`, text)
  for (const { name, module } of entries) files.set(`esm/${name}.d.ts`, `export * from '../cjs/types/${module}.js'\n`)
}

const dist = join(root, 'dist')
const written = new Set([...files.keys()].map(path => join(dist, path)))
writeFiles(dist, files)
removeOlderFiles(
  dist,
  flags.clean ? Infinity : Date.now() - graceMs,
  path => written.has(path) || (flags['no-types'] && path.endsWith('.d.ts')),
)
