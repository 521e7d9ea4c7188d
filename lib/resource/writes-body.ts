// What a write may hold, so that it stores all that it names and erases nothing else.
import { invalidOption } from '../api/errors.js'
import { jsonCopy } from '../api/json-body.js'
import { type AnyObject, isRecord } from '../api/objects.js'
import { partialMarkOf } from '../api/partial.js'
import { isBuiltIn } from './reference.js'
import type { Attempt } from './writes-call.js'
import type { Verb } from './writes-subject.js'
import type { PatchOptions, Preconditions } from './writes-types.js'

type Operation = { op?: unknown; path?: unknown; value?: unknown } | null

/** A write is sent after discovery, or again after a 429, when the caller may have changed its object. */
export function snapshot<Body>(verb: Verb, body: Body): Body {
  return jsonCopy(body, object => {
    const by = partialMarkOf(object)?.by
    // A create has nothing to erase.
    if (!by || verb === 'create') return undefined
    return (
      `comes from option "${by}", so it is only a part of the object, and ${verb}() could erase the rest. ` +
      'Use patch(object.metadata, changes), or get() the whole object first'
    )
  })
}

/** The uid and version that a patch itself sets, which the server takes as preconditions. */
export function preconditionsIn(patch: object): Preconditions {
  if (!Array.isArray(patch)) return Object((patch as AnyObject).metadata) as Preconditions
  const setAt = (field: string): string | undefined =>
    (patch as Operation[]).findLast(each => each?.path === `/metadata/${field}` && each.op !== 'test')?.value as string
  return { uid: setAt('uid'), resourceVersion: setAt('resourceVersion') }
}

export function withPreconditions(body: object, preconditions: Preconditions, subresource?: string): object {
  const given = Object.entries(preconditions).filter(([, value]) => value !== undefined)
  if (!given[0]) return body
  if (Array.isArray(body)) {
    // A `test` operation would fail as an invalid patch, and not as a conflict.
    return [...body, ...given.map(([field, value]) => ({ op: 'replace', path: `/metadata/${field}`, value }))]
  }
  const { metadata, deleteOptions } = body as AnyObject & { deleteOptions?: { preconditions?: object } }
  const required = Object.fromEntries(given)
  if (subresource !== 'eviction') return { ...body, metadata: { ...metadata, ...required } }
  return {
    ...body,
    deleteOptions: { ...deleteOptions, preconditions: { ...required, ...deleteOptions?.preconditions } },
  }
}

/** Refuses a patch that would erase what it does not name, or that the server would ignore a part of. */
export async function checkPatch(patch: object, { type, subresource }: PatchOptions, attempt: Attempt): Promise<void> {
  const { entry } = attempt
  const list = !type && !Array.isArray(patch) && isBuiltIn(entry) && listOfObjectsIn(patch)
  if (list) {
    throw invalidOption(
      `This patch holds a list of objects, at ${list}, so it needs option "type". With type: 'strategic', elements ` +
        "are merged as by kubectl, such as containers by name. With type: 'merge', the list replaces the server's whole.",
    )
  }
  const parts = partsChangedBy(patch)
  if (subresource === 'status' && parts.includes('spec')) {
    throw invalidOption('The server ignores "spec" in a patch to the status. Patch it in a call with no subresource.')
  }
  // Metadata with a name has come along with the object.
  const { name, labels, annotations, finalizers, ownerReferences } = (patch as AnyObject).metadata ?? {}
  const hasMetadata = parts.includes('metadata') && !name && (labels ?? annotations ?? finalizers ?? ownerReferences)
  if (subresource === 'status' && hasMetadata && !isBuiltIn(entry)) {
    throw invalidOption(
      'The server ignores "metadata" in a patch to the status. Patch it in a call with no subresource.',
    )
  }
  if (subresource || !parts.includes('status') || !entry.subresources.includes('status')) return
  if (isBuiltIn(entry) || (await attempt.currentEntry()).subresources.includes('status')) {
    throw invalidOption(`The server ignores "status" in a patch to a ${entry.kind}. Add option subresource: 'status'.`)
  }
}

function listOfObjectsIn(value: unknown, path = ''): string | undefined {
  if (Array.isArray(value)) return value.some(isRecord) ? path : undefined
  for (const [key, member] of isRecord(value) ? Object.entries(value) : []) {
    const found = listOfObjectsIn(member, `${path}.${key}`)
    if (found) return found
  }
  return undefined
}

/** None for a whole object, whose other parts just come along. */
function partsChangedBy(patch: object): unknown[] {
  if (!Array.isArray(patch)) return 'kind' in patch ? [] : Object.keys(patch)
  return (patch as Operation[]).map(each => each?.op !== 'test' && String(each?.path).split('/')[1])
}
