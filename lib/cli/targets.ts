import type { Client } from '../index.js'
import type { Flags, ResourceArgument } from './arguments.js'
import { UsageError } from './usage.js'

/** What one watch follows. */
export interface Target extends ResourceArgument {
  /** The same however the type was spelt: `pods`, or `deployments.apps/web`. */
  key: string
  /** As kubectl writes it before a name: `pod`, or `deployment.apps`. */
  prefix: string
  namespaced: boolean
  namespace: string | string[] | undefined
}

/** Each object belongs to one target only, so no event is printed twice. */
export async function findTargets(client: Client, resources: ResourceArgument[], flags: Flags): Promise<Target[]> {
  const namespaces = flags['all-namespaces'] ? [] : [...new Set(flags.namespace?.split(',') ?? [client.namespace])]
  const targets = new Map<string, Target>()
  for (const { type, name } of resources) {
    const { apiVersion, kind, namespaced, path } = await client.resolve(type)
    if (name && namespaced && namespaces.length === 0) {
      throw new UsageError(
        `${type}/${name} needs a namespace: use -n, or -A with --field-selector metadata.name=${name}.`,
      )
    }
    const group = apiVersion.includes('/') ? `.${apiVersion.split('/')[0]}` : ''
    const key = `${path().split('/').at(-1)}${group}${name ? `/${name}` : ''}`
    const namespace = !namespaced ? undefined : namespaces.length > 1 ? namespaces : namespaces[0]
    targets.set(key, { type, name, key, prefix: kind.toLowerCase() + group, namespaced, namespace })
  }
  return [...targets.values()]
}
