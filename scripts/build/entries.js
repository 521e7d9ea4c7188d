import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const root = fileURLToPath(new URL('../..', import.meta.url))

/** Each entry point: the name users import, its file in dist/esm and dist/cjs, and its module in lib/. */
export const entries = [
  { specifier: 'kubevigil', name: 'index', module: 'index' },
  { specifier: 'kubevigil/core', name: 'core', module: 'core' },
  { specifier: 'kubevigil/transport', name: 'transport', module: 'transport/index' },
  { specifier: 'kubevigil/logs', name: 'logs', module: 'logs/index' },
  { specifier: 'kubevigil/exec', name: 'exec', module: 'exec/index' },
  { specifier: 'kubevigil/port-forward', name: 'port-forward', module: 'port-forward/index' },
  { specifier: 'kubevigil/controller', name: 'controller', module: 'controller/index' },
  { specifier: 'kubevigil/compat', name: 'compat', module: 'compat/index' },
  { specifier: 'kubevigil/testing', name: 'testing', module: 'testing/index' },
]

export const command = { name: 'cli', module: 'cli/main' }

export const sourceOf = module => join(root, 'lib', `${module}.ts`)
