import { Entry, quote } from './entry.js'
import type { Found } from './find.js'
import { configError } from './text.js'

const maxListedNames = 30

export interface Context {
  name: string
  cluster: Entry | undefined
  user: Entry
  namespace: string | undefined
}

export function listNames(kind: string, entries: { name: string }[]): string {
  if (entries.length === 0) return `No ${kind} is defined.`
  const names = entries.slice(0, maxListedNames).map(({ name }) => quote(name))
  const rest = entries.length - names.length
  return `Choose one of these ${kind}s: ${names.join(', ')}${rest > 0 ? ` and ${rest} more` : ''}.`
}

/** The entries that a context names. With no context wanted or current, there is no cluster and no user. */
export function selectContext({ config, where }: Found, wanted: string | undefined): Context {
  const name = wanted ?? config['current-context']
  const fields = config.contexts.find(each => each.name === name)?.context
  if (name && !fields) {
    throw configError(`There is no context ${quote(name)} in ${where}. ${listNames('context', config.contexts)}`)
  }
  const context = new Entry('context', name, fields ?? {})
  const clusterName = context.text('cluster') ?? ''
  const cluster = config.clusters.find(each => each.name === clusterName)?.cluster
  if (clusterName && !cluster) {
    const problem = `names ${quote(clusterName)}, which does not exist. ${listNames('cluster', config.clusters)}`
    throw context.error('cluster', problem)
  }
  // As in kubectl, a user that does not exist means no credentials.
  const userName = context.text('user') ?? ''
  const user = config.users.find(each => each.name === userName)?.user ?? {}
  return {
    name,
    cluster: cluster && new Entry('cluster', clusterName, cluster),
    user: new Entry('user', userName, user),
    namespace: context.text('namespace'),
  }
}
