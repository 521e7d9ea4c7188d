import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { build } from 'esbuild'
import { root } from '../build/entries.js'

const lib = join(root, 'lib')
const entry = `export { createClient, VigilError, WatchMachine } from './core.js'
export { checkedTransport } from '../scripts/simulate/model/checked-transport.js'
export { defaultLimits } from './api/limits.js'
export { thresholds } from './api/thresholds.js'`

/** The source in lib/ as one ES module. Each bug, as `{ file, find, put }`, is planted in memory only. */
export async function bundleLibrary(bugs = [], moreExports = '') {
  const patched = new Map()
  for (const { file, find, put } of bugs) {
    const path = join(lib, file)
    const parts = (patched.get(path) ?? readFileSync(path, 'utf8')).split(find)
    if (parts.length !== 2) {
      throw new Error(`lib/${file} no longer holds ${JSON.stringify(find)} exactly once. Update scripts/simulate/.`)
    }
    patched.set(path, parts.join(put))
  }
  const load = ({ path }) => (patched.has(path) ? { contents: patched.get(path), loader: 'ts' } : undefined)
  const { outputFiles } = await build({
    stdin: { contents: `${entry}\n${moreExports}`, resolveDir: lib },
    absWorkingDir: root,
    bundle: true,
    format: 'esm',
    platform: 'node',
    target: 'node20',
    logLevel: 'error',
    plugins: [{ name: 'patch', setup: ({ onLoad }) => onLoad({ filter: /\.ts$/ }, load) }],
    write: false,
  })
  return outputFiles[0].text
}

export async function importLibrary(source) {
  // Without a name of its own, each line of a stack trace would quote the whole module.
  const named = `${source}\n//# sourceURL=kubevigil.js`
  const library = await import(`data:text/javascript;base64,${Buffer.from(named).toString('base64')}`)
  // So that a few objects reach both sides of each.
  Object.assign(library.thresholds, { maxOnHeap: 8, leadBytes: 1000, deletesPerBatch: 3 })
  return library
}
