// What the imports of the bundled packages lead to, and their licences. Their source is bundled as it is published.
import { readdirSync, readFileSync } from 'node:fs'
import { isBuiltin } from 'node:module'
import { join } from 'node:path'
import { root } from './entries.js'

const packagesFolder = join(root, 'node_modules')

export const packageImports = {
  name: 'package-imports',
  setup({ onResolve, onLoad }) {
    // An ES module has no require(), so a CommonJS package gets Node's modules through an import.
    onResolve({ filter: /^[\w:]+$/ }, ({ kind, path }) =>
      kind === 'require-call' && isBuiltin(path)
        ? { path: path.replace('node:', ''), namespace: 'builtin' }
        : undefined,
    )
    onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({
      contents: `import builtin from 'node:${path}'\nmodule.exports = builtin`,
    }))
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
