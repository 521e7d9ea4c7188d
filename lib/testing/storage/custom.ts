import { isObject } from '../json.js'
import type { ResourceDefinition } from '../types.js'
import type { Traits } from './built-in.js'

/** The parts of a CustomResourceDefinition's spec that need no schema. */
interface Spec {
  group?: string
  scope?: string
  names?: { kind?: string; plural?: string; shortNames?: string[] }
  versions?: {
    name: string
    served?: boolean
    storage?: boolean
    subresources?: { status?: object | null }
    selectableFields?: { jsonPath: string }[]
  }[]
}

export function isCrd(value: unknown): value is { spec?: Spec } {
  return isObject(value) && value.kind === 'CustomResourceDefinition' && !('resource' in value)
}

/** With no conversion, just one version is served: the stored one, if it is served at all. */
export function definitionIn({ spec = {} }: { spec?: Spec }): ResourceDefinition & Traits {
  const { group, scope, names: { kind, plural, shortNames } = {}, versions } = spec
  const served = Array.isArray(versions) ? versions.filter(each => each.served) : []
  const version = served.find(each => each.storage) ?? served[0]
  if (!group || !kind || !plural || !version?.name || (scope !== 'Namespaced' && scope !== 'Cluster')) {
    throw new TypeError(
      'A CustomResourceDefinition needs spec.group, scope, names.kind, names.plural and a served version.',
    )
  }
  return {
    group,
    version: version.name,
    resource: plural,
    kind,
    namespaced: scope === 'Namespaced',
    shortNames,
    selectableFields: version.selectableFields?.map(({ jsonPath }) => jsonPath.replace(/^\./, '')),
    hasStatus: Boolean(version.subresources?.status),
  }
}
