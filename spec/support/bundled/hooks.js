// Module hooks that start a spec from its bundle.
import { join, relative } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'

export const specFolder = fileURLToPath(new URL('../..', import.meta.url))
export const bundleFolder = join(specFolder, '../.tap/bundles')
export const bundleOf = (spec, folder = bundleFolder) => join(folder, relative(specFolder, spec))

export function resolve(specifier, context, next) {
  if (!specifier.startsWith('file:') || !specifier.endsWith('.spec.js')) return next(specifier, context)
  return { url: pathToFileURL(bundleOf(fileURLToPath(specifier))).href, shortCircuit: true }
}
