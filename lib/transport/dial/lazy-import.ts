import { createRequire } from 'node:module'

/**
 * Runs an `import()` that reaches a CommonJS package. In a user's one-file ESM bundle, such a package finds Node's own
 * modules only through a global `require`. esbuild loads it in the microtask between these two, so nothing else sees ours.
 */
export function lazyImport<T>(load: () => Promise<T>): Promise<T> {
  const scope = globalThis as { require?: unknown }
  if ('require' in scope) return load()
  void Promise.resolve().then(() => Reflect.set(scope, 'require', createRequire(process.execPath)))
  const loading = load()
  void Promise.resolve().then(() => Reflect.deleteProperty(scope, 'require'))
  return loading
}
