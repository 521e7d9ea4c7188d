// How the packages that are bundled in are fitted to their one use here.
import { readdirSync, readFileSync } from 'node:fs'
import { isBuiltin } from 'node:module'
import { join } from 'node:path'
import { root, sourceOf } from './entries.js'

const packagesFolder = join(root, 'node_modules')

export const fitPackages = {
  name: 'fit-packages',
  setup({ onResolve, onLoad }) {
    // stream-chain's own modules need `process` and node:string_decoder, which the core may not use.
    onResolve({ filter: /^stream-chain\/(core|utils\/fixUtf8Stream\.js)$/ }, () => ({
      path: sourceOf('wire/stream-chain'),
    }))

    // The same parser as ES modules, so that what we never call is left out. Nor does it log tokens on LOG_TOKENS.
    onResolve({ filter: /^yaml$/ }, () => ({ path: join(packagesFolder, 'yaml/browser/index.js'), sideEffects: false }))

    // We only read YAML, but every node of its tree can also write itself.
    onLoad({ filter: /yaml[/\\]browser[/\\]dist[/\\]stringify[/\\]/ }, ({ path }) => {
      const names = /^export \{ (.*) \};$/m.exec(readFileSync(path, 'utf8'))[1].split(', ')
      const exported = names.map(name => `omitted as ${name}`).join(', ')
      return {
        contents: `const omitted = () => { throw new Error('This build cannot write YAML.') }\nexport { ${exported} }`,
      }
    })

    // Each request is given its session, so http2-wrapper's Agent is never used.
    onLoad({ filter: /http2-wrapper[/\\]source[/\\]agent\.js$/ }, () => ({ contents: 'module.exports = {}' }))

    // An ES module has no require(), so a CommonJS package gets Node's modules through an import.
    onResolve({ filter: /^[\w:]+$/ }, ({ kind, path }) =>
      kind === 'require-call' && isBuiltin(path)
        ? { path: path.replace('node:', ''), namespace: 'builtin' }
        : undefined,
    )
    onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({ contents: `export * from 'node:${path}'` }))
  },
}

export function licenceNotices(packages) {
  const notices = packages.map(name => {
    const read = file => readFileSync(join(packagesFolder, name, file), 'utf8')
    const licence = readdirSync(join(packagesFolder, name)).find(file => /^licen[cs]e/i.test(file))
    return `${name} ${JSON.parse(read('package.json')).version}\n\n${read(licence)}`
  })
  return ['The files in this folder include code from the packages below.\n', ...notices].join('\n---\n\n')
}
