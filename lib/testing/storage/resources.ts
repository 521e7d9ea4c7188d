import type { ResourceDefinition } from '../types.js'
import { builtInResources, type Traits } from './built-in.js'

export interface Resource extends Required<ResourceDefinition>, Traits {
  apiVersion: string
  custom: boolean
}

export function describeResource(definition: ResourceDefinition & Traits): Resource {
  const { group, version, namespaced = true, watchable = true, shortNames = [], selectableFields = [] } = definition
  const apiVersion = group ? `${group}/${version}` : version
  const custom = !builtInResources.includes(definition)
  const traits = custom && { hasStatus: true, countsGenerations: true }
  return { ...traits, ...definition, namespaced, watchable, shortNames, selectableFields, apiVersion, custom }
}
