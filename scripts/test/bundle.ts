// Loading the library's hundreds of TypeScript modules costs a spec about two seconds, so each is bundled first.
import { readFile } from 'node:fs/promises'
import { SourceMap } from 'node:module'
import { dirname, join, relative, resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import { build, type BuildOptions, transform, type OnLoadArgs, type OnLoadResult } from 'esbuild'

// tap is 250 modules more. Under this scope, its frames stay out of a failure's stack.
const bundledTap = '@tapjs/bundled/tap.mjs'

export const bundleOf = (spec: string, folder: string): string => join(folder, relative('spec', spec))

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

function optionsFor(specs: string[], folder: string): BuildOptions {
  return {
    entryPoints: specs.map(spec => resolve(spec)),
    outbase: 'spec',
    outdir: folder,
    bundle: true,
    packages: 'external',
    alias: { tap: bundledTap },
    platform: 'node',
    format: 'esm',
    target: `node${process.versions.node}`,
    // Under "sideEffects": false, what a spec imports for its effect would be dropped.
    logOverride: { 'ignored-bare-import': 'error' },
    logLevel: 'silent',
    plugins: [{ name: 'keep-own-url', setup: ({ onLoad }) => onLoad({ filter: /\.[jt]s$/ }, keepOwnUrl) }],
  }
}

export async function bundleSpecs(specs: string[], folder: string): Promise<void> {
  await build({
    entryPoints: ['spec/support/tap.js'],
    outfile: join(folder, 'node_modules', bundledTap),
    bundle: true,
    platform: 'node',
    format: 'esm',
    minifyWhitespace: true,
    banner: { js: "const require = (await import('node:module')).createRequire(import.meta.url)" },
    logLevel: 'silent',
  })
  await build(optionsFor(specs, folder))
}

/** Turns the bundle's positions in `report` into the sources'. Maps are dear, so only a spec that fails gets one. */
export async function withSourcePositions(report: string, spec: string, folder: string): Promise<string> {
  const { outputFiles } = await build({ ...optionsFor([spec], folder), sourcemap: 'external', write: false })
  const map = new SourceMap(JSON.parse(outputFiles.find(({ path }) => path.endsWith('.map'))!.text))
  const bundle = bundleOf(spec, folder)
  return report.replace(/([^\s(]+):(\d+):(\d+)/g, (position, file: string, line: string, column: string) => {
    if (!file.endsWith(bundle)) return position
    const entry = map.findEntry(Number(line) - 1, Number(column) - 1)
    if (!('originalSource' in entry)) return position
    const { originalSource, originalLine, originalColumn } = entry
    return `${relative('.', resolve(dirname(bundle), originalSource))}:${originalLine + 1}:${originalColumn + 1}`
  })
}
