import { type Change, type Item, type Store, types } from './store.js'

export interface Request {
  method?: string
  path: string
  query?: Record<string, unknown>
  body?: unknown
}

export type Answer = [status: number, body: object]

export const refusal = (code: number, reason: string, details = {}): Answer => [
  code,
  { kind: 'Status', code, reason, details },
]

export function routeOf({ path }: Request): { plural?: string; name?: string } {
  const [, plural, name] = /^\/apis\/[^/]+\/v1\/(?:namespaces\/[^/]+\/)?([^/]+)(?:\/([^/]+))?/.exec(path) ?? []
  return { plural, name }
}

function selectorOf({ query = {} }: Request): (item: Item | undefined) => item is Item {
  const name = /^metadata\.name=(.*)/.exec(String(query.fieldSelector))?.[1]
  return (item): item is Item =>
    !!item &&
    item.metadata.name === (name ?? item.metadata.name) &&
    (!query.labelSelector || !!item.metadata.labels?.shown)
}

/** What a watch is told of a change. One that leaves the selector is deleted, with its old content and the new version. */
export function frameOf(
  store: Store,
  request: Request,
  { plural, revision, before, after }: Change,
): object | undefined {
  const selects = selectorOf(request)
  if (plural !== routeOf(request).plural) return undefined
  if (selects(after)) return { type: selects(before) ? 'MODIFIED' : 'ADDED', object: after }
  if (!selects(before)) return undefined
  const metadata = { ...before.metadata, resourceVersion: store.versionOf(revision) }
  return { type: 'DELETED', object: { ...before, metadata } }
}

function discovery(path: string): object {
  const resourcesOf = (group: string): object[] =>
    Object.entries(types).flatMap(([name, type]) =>
      type.group === group ? { name, kind: type.kind, namespaced: true, verbs: ['list', 'watch'] } : [],
    )
  if (path === '/api') return { versions: [] }
  if (path !== '/apis') return { resources: resourcesOf(path.split('/')[2]!) }
  const groups = [...new Set(Object.values(types).map(({ group }) => group))]
  return { groups: groups.map(name => ({ name, versions: [{ version: 'v1' }], preferredVersion: { version: 'v1' } })) }
}

/** Answers any request but a watch. */
export function answer(store: Store, request: Request): Answer {
  const { method = 'GET', query = {} } = request
  const { plural, name } = routeOf(request)
  if (!plural) return [200, discovery(request.path)]
  if (query.sendInitialEvents) return refusal(422, 'Invalid')
  const body = (typeof request.body === 'string' ? JSON.parse(request.body) : request.body) as Item
  if (method === 'POST') {
    const { generateName, name = `${generateName}${store.revision}` } = body.metadata
    if (store.get(plural, name)) return refusal(409, 'AlreadyExists')
    return [201, store.put(plural, { ...body, metadata: { ...body.metadata, name } })]
  }
  if (!name) {
    const { group, kind } = types[plural]!
    const metadata = { resourceVersion: store.versionOf(store.revision) }
    const items = store.list(plural).filter(selectorOf(request))
    return [200, { apiVersion: `${group}/v1`, kind: `${kind}List`, metadata, items }]
  }
  const stored = store.get(plural, name)
  if (!stored) return refusal(404, 'NotFound', { name })
  if (method === 'GET') return [200, stored]
  const { resourceVersion } = stored.metadata
  if ((body.metadata?.resourceVersion ?? resourceVersion) !== resourceVersion) return refusal(409, 'Conflict')
  // As for a custom resource, a status patch ignores the uid, and one that changes nothing stores nothing.
  if (method === 'PATCH' && JSON.stringify(body.status) === JSON.stringify(stored.status)) return [200, stored]
  return [200, store.put(plural, method === 'PUT' ? body : { ...stored, status: body.status })]
}
