import { invalidOption } from '../api/errors.js'
import type { Query } from '../api/paths.js'

/** client-node takes a path that has a query of its own, and lets the parameters given beside it win. */
export function targetOf(pathAndQuery: string, overrides: Query = {}): { path: string; query: Query } {
  if (typeof pathAndQuery !== 'string') throw invalidOption('The path must be a string such as "/api/v1/pods".')
  const [path = '', ...search] = pathAndQuery.split('?')
  const given = Object.entries(overrides).filter(([, value]) => value !== undefined)
  return {
    path: path.startsWith('/') ? path : `/${path}`,
    query: Object.fromEntries([...new URLSearchParams(search.join('?')), ...given]),
  }
}
