import { readFileSync } from 'node:fs'
import { isBuiltin } from 'node:module'
import { basename, dirname, join } from 'node:path'
import { build, transform } from 'esbuild'
import { command, entries, root, sourceOf } from './entries.js'

const target = 'node20'
const shells = ['logs', 'exec', 'port-forward', 'controller', 'compat']

/**
 * esbuild makes a chunk for each set of entries and lazy modules that share code: twenty files to load on import.
 * When the lazy modules and the outer shells name all of the entry beneath them, a handful remain.
 */
const fewChunks = {
  name: 'few-chunks',
  setup({ onResolve, onLoad }) {
    const outer = new Set([...shells.map(room => `${room}/index`), command.module].map(sourceOf))
    onResolve({ filter: /^\./ }, ({ kind, resolveDir, path }) => {
      if (kind === 'dynamic-import') outer.add(join(resolveDir, path).replace(/\.js$/, '.ts'))
    })
    onLoad({ filter: /\.ts$/ }, ({ path }) => {
      if (!outer.has(path)) return
      const isIn = room => path.startsWith(dirname(sourceOf(`${room}/index`)))
      const beneath = sourceOf(
        isIn('transport') ? 'transport/index' : isIn('controller') || isIn('logs') ? 'core' : 'index',
      )
      return { contents: `${readFileSync(path, 'utf8')}\nimport ${JSON.stringify(beneath)}\n`, loader: 'ts' }
    })
  },
}

/** `ws` is CommonJS, and an ES module has no `require` for the modules of Node's that it asks for. */
const requireByImport = {
  name: 'require-by-import',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^[a-z]/ }, ({ kind, path }) =>
      kind === 'require-call' && isBuiltin(path) ? { path, namespace: 'builtin' } : undefined,
    )
    onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({
      contents: `import builtin from 'node:${path}'\nmodule.exports = builtin\n`,
    }))
  },
}

/** The ESM build as a map of paths in dist/ to text, and the names of the packages bundled into it. */
export async function bundleEsm() {
  const { outputFiles, metafile } = await build({
    absWorkingDir: root,
    entryPoints: [...entries, command].map(({ name, module }) => ({ in: sourceOf(module), out: name })),
    outdir: 'dist/esm',
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    target,
    plugins: [fewChunks, requireByImport],
    // Or `ws` would look for native addons beside the user's program.
    define: { 'process.env.WS_NO_BUFFER_UTIL': 'true', 'process.env.WS_NO_UTF_8_VALIDATE': 'true' },
    sourcemap: true,
    logOverride: { 'ignored-bare-import': 'silent' },
    metafile: true,
    write: false,
  })
  const packages = Object.keys(metafile.inputs).flatMap(path => /node_modules\/([^/]+)/.exec(path)?.[1] ?? [])
  return {
    files: new Map(outputFiles.map(({ path, text }) => [`esm/${basename(path)}`, text])),
    bundledPackages: [...new Set(packages)].sort(),
  }
}

/** Converts chunk by chunk, since esbuild splits only ESM, and the entries must share one copy of each class. */
export async function convertToCjs(esmFiles) {
  const files = new Map([['cjs/package.json', '{ "type": "commonjs", "sideEffects": false }\n']])
  for (const [path, text] of esmFiles) {
    const name = basename(path)
    if (!name.endsWith('.js') || name === `${command.name}.js`) continue
    const inlineMap = `data:application/json;base64,${Buffer.from(esmFiles.get(`${path}.map`)).toString('base64')}`
    const { code, map } = await transform(text.replace(/(?<=sourceMappingURL=).*\n$/, inlineMap), {
      sourcefile: name,
      format: 'cjs',
      platform: 'node',
      target,
      // Jest refuses import() by default. It becomes a require() that is just as lazy.
      supported: { 'dynamic-import': false },
      banner: '"use strict";',
      sourcemap: true,
      // The ESM maps carry the sources, and a second copy would add half a megabyte.
      sourcesContent: false,
    })
    files.set(`cjs/${name}`, `${code}//# sourceMappingURL=${name}.map\n`)
    files.set(`cjs/${name}.map`, map)
  }
  return files
}
