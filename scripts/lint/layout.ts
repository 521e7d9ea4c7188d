import { isBuiltin } from 'node:module'
import { relative, sep } from 'node:path'
import { fileURLToPath } from 'node:url'
import { importRule } from './imports.js'

const lib = fileURLToPath(new URL('../../lib', import.meta.url))

/** The parts of lib/. Imports point only at earlier ones. */
const order = [
  'api',
  'wire',
  'config',
  'auth',
  'transport/portable',
  'transport/checks',
  'transport',
  'resource',
  'source',
  'watch',
  'cache',
  'client',
  'core.ts',
  'index.ts',
  'logs',
  'exec',
  'port-forward',
  'controller',
  'compat',
  'cli',
  'testing',
]
const needNode = ['config', 'auth', 'transport', 'index.ts', 'exec', 'port-forward', 'compat', 'cli', 'testing']
const portable = order.filter(part => !needNode.includes(part))

export const portableFiles = portable.map(part => (part.endsWith('.ts') ? `lib/${part}` : `lib/${part}/**`))

function partOf(file: string): string | undefined {
  const path = `${relative(lib, file).replaceAll(sep, '/')}/`
  return order.find(part => path.startsWith(`${part}/`))
}

export const layout = importRule((importer, { specifier, file }) => {
  const from = partOf(importer)
  if (!from) return 'This file is in no part of the layout. See scripts/lint/layout.ts.'
  const isPortable = portable.includes(from)
  if (!file || specifier.includes('/node_modules/')) {
    return isPortable && isBuiltin(specifier) ? `${from} must run without Node.` : undefined
  }
  const to = partOf(file)
  if (!to) return `${specifier} is in no part of the layout.`
  if (to === from) return undefined
  // So one bug cannot hide in both.
  if (from === 'testing') return 'The embedded server shares no code with the client.'
  if (isPortable && !portable.includes(to)) return `${from} must run without Node, which ${to} needs.`
  return order.indexOf(to) > order.indexOf(from) ? `${from} may not import ${to}, which comes later.` : undefined
})
