import { invalidOption } from '../api/errors.js'
import { isRecord } from '../api/objects.js'
import { aText, checkOptions } from '../api/options.js'
import { pathSegment } from '../api/paths.js'

/** What kubectl takes (`pods`, `deploy`, `certificates.cert-manager.io`), a collection's path, or its parts. */
export type Resource =
  string | { apiVersion: string; kind: string } | { group?: string; version: string; resource: string }

export interface PathParts {
  namespace?: string
  name?: string
  subresource?: string
}

export interface ResolvedResource {
  readonly apiVersion: string
  readonly kind: string
  readonly namespaced: boolean
  path(parts?: PathParts): string
}

/** Where a collection is served. The optional parts are known only through discovery. */
export interface Location {
  readonly group: string
  readonly version: string
  readonly plural: string
  readonly kind?: string
  readonly namespaced?: boolean
  readonly verbs?: readonly string[]
}

/** A checked `Resource`. */
export type ResourceRef = { readonly label: string; readonly namespace?: string } & (
  | { readonly by: 'name'; readonly name: string }
  | { readonly by: 'kind'; readonly group: string; readonly version: string; readonly kind: string }
  | ({ readonly by: 'location' } & Location)
)

const word = '[A-Za-z0-9][A-Za-z0-9.-]*'
const wordPattern = /^[A-Za-z0-9][A-Za-z0-9.-]*$/

export function parseResource(resource: Resource): ResourceRef {
  if (typeof resource === 'string') {
    if (resource.startsWith('/')) return parsePath(resource)
    if (wordPattern.test(resource)) return { by: 'name', label: resource, name: resource.toLowerCase() }
  } else if (isRecord(resource) && 'apiVersion' in resource) {
    const { apiVersion, kind } = resource
    const parts = typeof apiVersion === 'string' ? apiVersion.split('/') : []
    if ((parts.length === 1 || parts.length === 2) && [...parts, kind].every(isWord)) {
      // What `resolve()` made of a path keeps that path's namespace.
      const { path } = resource as Partial<ResolvedResource>
      const { namespace } = typeof path === 'function' ? parsePath(path()) : {}
      return {
        by: 'kind',
        namespace,
        label: `${apiVersion} ${kind}`,
        version: parts.pop()!,
        group: parts.pop() ?? '',
        kind,
      }
    }
  } else if (isRecord(resource)) {
    checkOptions('a resource', resource, { group: ['a string', isGroup], version: aText, resource: aText })
    const { group = '', version, resource: plural } = resource
    if (isWord(version) && isWord(plural)) {
      return { by: 'location', label: qualifiedName({ group, plural }), group, version, plural }
    }
  }
  throw invalidOption(
    `The resource${typeof resource === 'string' ? ` ${JSON.stringify(resource)}` : ''} is not valid. ` +
      'Give a name such as "pods", { apiVersion, kind }, { group, version, resource } or a path.',
  )
}

function isWord(value: unknown): boolean {
  return typeof value === 'string' && wordPattern.test(value)
}

function isGroup(value: unknown): boolean {
  return value === '' || isWord(value)
}

function parsePath(path: string): ResourceRef {
  const match = new RegExp(`^/(?:api|apis/(${word}))/(${word})(?:/namespaces/(${word}))?/(${word})/?$`).exec(path)
  if (!match) {
    throw invalidOption(
      `The path ${JSON.stringify(path)} is not a collection such as /api/v1/namespaces/web/pods. ` +
        'For one object use option "name", and for a query the selector options.',
    )
  }
  const [, group = '', version = '', namespace, plural = ''] = match
  return { by: 'location', label: path, group, version, namespace, plural }
}

/** The everyday namespaced types, for which a missing namespace is refused before discovery could tell. */
export function isKnownNamespaced(ref: ResourceRef): boolean {
  const name = ref.by === 'name' ? ref.name : ref.by === 'kind' ? ref.kind : ref.plural
  const builtIn = ref.by === 'name' || ['', 'apps', 'batch'].includes(ref.group)
  const pattern =
    /^(po|cm|svc|deploy|(pod|configmap|secret|service|deployment|(stateful|daemon|replica)set|(cron)?job)s?)$/i
  return builtIn && pattern.test(name)
}

/** Whether Kubernetes itself defines the group. A custom resource's has a dot, and may end in k8s.io too. */
export function isBuiltIn({ group }: Pick<Location, 'group'>): boolean {
  const dotted =
    /^(admissionregistration|api(extensions|registration)|auth(entication|orization)|certificates|coordination|discovery|events|(flowcontrol|internal)\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage(migration)?)\.k8s\.io$/
  return !group.includes('.') || dotted.test(group)
}

/** The namespace that a call means. One that the resource's path names is the only one that it reaches. */
export function namespaceWithin(ref: ResourceRef, namespace: string | undefined): string | undefined {
  if (ref.namespace === undefined || namespace === undefined || namespace === ref.namespace) {
    return namespace ?? ref.namespace
  }
  throw invalidOption(
    `The resource was given as a path in namespace "${ref.namespace}", so it cannot reach ${JSON.stringify(namespace)}. ` +
      'Name the resource without a namespace.',
  )
}

export function qualifiedName({ group, plural }: Pick<Location, 'group' | 'plural'>): string {
  return group ? `${plural}.${group}` : plural
}

export function apiVersionOf({ group, version }: Pick<Location, 'group' | 'version'>): string {
  return group ? `${group}/${version}` : version
}

export function groupVersionPath({ group, version }: Pick<Location, 'group' | 'version'>): string {
  return `${group ? `/apis/${pathSegment('group', group)}` : '/api'}/${pathSegment('version', version)}`
}

/** As in kubectl, a namespace means nothing to a cluster-scoped resource. */
export function pathOf(location: Location, parts: PathParts = {}): string {
  const { namespace, name, subresource } = parts
  if (subresource !== undefined && name === undefined) throw invalidOption('A path with a subresource needs a name.')
  if (name !== undefined && namespace === undefined && location.namespaced) {
    throw invalidOption(`A path to one of ${qualifiedName(location)} needs a namespace.`)
  }
  let path = groupVersionPath(location)
  if (namespace !== undefined && location.namespaced !== false)
    path += `/namespaces/${pathSegment('namespace', namespace)}`
  path += `/${pathSegment('resource', location.plural)}`
  if (name !== undefined) path += `/${pathSegment('name', name)}`
  if (subresource !== undefined) path += `/${pathSegment('subresource', subresource)}`
  return path
}
