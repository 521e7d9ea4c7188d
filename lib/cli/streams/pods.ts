import type { Client } from '../../index.js'
import type { ResourceArgument } from '../arguments.js'
import { UsageError } from '../usage.js'

interface Selector {
  matchLabels?: Record<string, string>
  matchExpressions?: { key: string; operator: string; values?: string[] }[]
}

export interface Pods {
  /** Of what was named, with its group: `Pod`, `Service` or `Job.batch`. */
  readonly kind: string
  readonly selection: { name: string } | { labelSelector: string }
}

/** The pod that is named, or the pods that the named object selects. */
export async function podsOf(client: Client, { type, name = '' }: ResourceArgument, namespace: string): Promise<Pods> {
  const resource = await client.resolve(type)
  const kind = [resource.kind, ...resource.apiVersion.split('/').slice(0, -1)].join('.')
  if (kind === 'Pod') return { kind, selection: { name } }
  const object = await client.resource(resource).get(resource.namespaced ? { name, namespace } : { name })
  if (!object) throw new Error(`There is no ${type}/${name} in ${namespace}. Check its name and namespace.`)
  const labelSelector = textOf((object.spec as { selector?: Selector } | undefined)?.selector ?? {})
  if (!labelSelector) throw new UsageError(`${type}/${name} selects no pods. Name a pod, or use -l.`)
  return { kind, selection: { labelSelector } }
}

/** A Service has a bare map of labels. */
function textOf(selector: Selector): string {
  const { matchLabels = {}, matchExpressions = [] } =
    selector.matchLabels || selector.matchExpressions ? selector : { matchLabels: selector as Record<string, string> }
  const terms = matchExpressions.map(({ key, operator, values = [] }) => {
    if (operator === 'Exists') return key
    return operator === 'DoesNotExist' ? `!${key}` : `${key} ${operator.toLowerCase()} (${values.join(',')})`
  })
  return [...Object.entries(matchLabels).map(pair => pair.join('=')), ...terms].join(',')
}
