// tap's runner hooks the module loader, which makes each import a round trip to another thread. For the library's
// hundreds of modules that costs every spec about two seconds, so each spec is bundled with what it imports.
import { readFile, rm } from 'node:fs/promises'
import { join, resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import { build, transform, type OnLoadArgs, type OnLoadResult } from 'esbuild'
import { bundleFolder, specFolder } from '../../spec/support/bundled/hooks.js'

/** Lets a module find its neighbours on disk from inside a bundle. */
async function keepOwnUrl({ path }: OnLoadArgs): Promise<OnLoadResult | undefined> {
  const source = await readFile(path, 'utf8')
  if (!source.includes('import.meta.url')) return undefined
  const { code } = await transform(source, {
    define: { 'import.meta.url': JSON.stringify(pathToFileURL(path)) },
    loader: path.endsWith('.ts') ? 'ts' : 'js',
    sourcefile: path,
    sourcemap: 'inline',
  })
  return { contents: code }
}

export async function bundleSpecs(specs: string[], folder: string = bundleFolder): Promise<void> {
  await rm(folder, { recursive: true, force: true })
  await build({
    entryPoints: specs.map(spec => resolve(spec)),
    outbase: specFolder,
    outdir: folder,
    bundle: true,
    packages: 'external',
    alias: {
      tap: join(specFolder, 'support/bundled/tap.js'),
      '@tapjs/asserts': join(specFolder, 'support/bundled/asserts.js'),
    },
    platform: 'node',
    format: 'esm',
    target: `node${process.versions.node}`,
    keepNames: true,
    // Otherwise "sideEffects": false drops what a spec imports for its effect.
    ignoreAnnotations: true,
    sourcemap: true,
    sourcesContent: false,
    logLevel: 'silent',
    plugins: [{ name: 'keep-own-url', setup: ({ onLoad }) => onLoad({ filter: /\.[jt]s$/ }, keepOwnUrl) }],
  })
}
