// The one place that decides which object a call means, and holds the server to that.
import { acceptMetadata } from '../api/consistent-read.js'
import { invalidOption, VigilError } from '../api/errors.js'
import type { AnyObject, ObjectMeta, StandardMeta } from '../api/objects.js'
import { aText, checkOptions } from '../api/options.js'
import { pathSegment } from '../api/paths.js'
import { isBuiltIn, namespaceWithin, pathOf, type ResourceRef } from './reference.js'
import type { Attempt } from './writes-call.js'
import type { Preconditions, UpdateOptions } from './writes-types.js'

export type Verb = 'get' | 'create' | 'update' | 'apply' | 'patch' | 'delete'

export interface Subject {
  readonly verb: Verb
  readonly namespace: string | undefined
  /** Undefined for a create, which goes to the collection. */
  readonly name: string | undefined
  readonly subresource: string | undefined
  /** What the object must still be. */
  readonly required: Preconditions
  /** The version of a key. It is no precondition, but while it lasts it vouches for the uid. */
  readonly knownVersion: string | undefined
  /** Whether option `preconditions` asks for more than the key does. */
  readonly isExplicit: boolean
}

/** `key` is a key or the written object's metadata, and `stated` is what a patch itself requires. */
export function subjectOf(
  verb: Verb,
  ref: ResourceRef,
  key: StandardMeta | undefined,
  { subresource, preconditions = {} }: UpdateOptions,
  stated: Preconditions = {},
): Subject {
  checkOptions('preconditions', preconditions, { uid: aText, resourceVersion: aText })
  const { name, namespace, generateName, uid, resourceVersion } = Object(key) as StandardMeta
  const inCollection = verb === 'create' && !subresource
  // A TokenReview or an access review is only a question, and has no name.
  if (name) pathSegment('name', name)
  else if (!inCollection || !(generateName || /reviews?\b/i.test(ref.label))) {
    throw invalidOption(`${verb}() needs a name: { namespace, name } in a key, or in an object's metadata.`)
  }
  const isWhole = verb === 'update' || verb === 'apply'
  const required = {
    uid: preconditions.uid || uid || stated.uid || undefined,
    resourceVersion: preconditions.resourceVersion || (isWhole ? resourceVersion : stated.resourceVersion) || undefined,
  }
  return {
    verb,
    namespace: namespaceWithin(ref, namespace || undefined),
    name: inCollection ? undefined : name,
    subresource,
    required: inCollection || verb === 'get' ? {} : required,
    knownVersion: (required.uid === uid && resourceVersion) || undefined,
    isExplicit: Boolean(preconditions.uid || preconditions.resourceVersion),
  }
}

/** Calls `send` with preconditions that this server obeys, so that the write reaches its subject or nothing. */
export async function reach(
  subject: Subject,
  attempt: Attempt,
  send: (preconditions: Preconditions) => Promise<AnyObject>,
): Promise<AnyObject> {
  const { verb, namespace, subresource, required } = subject
  const { uid, resourceVersion } = required
  const { entry } = attempt
  if (entry.namespaced && !namespace) throw invalidOption(`A ${entry.kind} needs a namespace beside its name.`)

  // These make the object anew if it has gone, whatever version they name. Only a uid stops that.
  const mayCreate = !subresource && (verb === 'apply' || (verb === 'update' && isBuiltIn(entry)))
  if (mayCreate && resourceVersion && !uid) return send({ uid: (await lookUp(subject, attempt)).uid, resourceVersion })

  // A patch to a custom resource's status has its uid ignored. A version that was read with that uid is not.
  const ignoresUid = subresource && (verb === 'patch' || verb === 'apply') && !isBuiltIn(entry)
  if (ignoresUid && uid && !resourceVersion) return sendAtLatest(subject, attempt, send)

  return send(required).catch(async (error: VigilError) => {
    if (verb !== 'delete' || error?.code !== 'VIGIL_UNSUPPORTED_RUNTIME' || subject.isExplicit || !uid) throw error
    // Bun cannot send the body that holds a delete's preconditions.
    await lookUp(subject, attempt)
    return send({})
  })
}

async function sendAtLatest(
  subject: Subject,
  attempt: Attempt,
  send: (preconditions: Preconditions) => Promise<AnyObject>,
): Promise<AnyObject> {
  let resourceVersion = subject.knownVersion ?? (await lookUp(subject, attempt)).resourceVersion
  for (let conflicts = 0; ; conflicts++) {
    try {
      return await send({ ...subject.required, resourceVersion })
    } catch (error) {
      const { status } = error as VigilError
      if (status?.code !== 409 || status.details?.causes) throw error
      // The first conflict only shows that the key was old. Later ones are races with other writers.
      if (conflicts > 0) await attempt.pause(Math.min(10 * 2 ** conflicts, 1000))
      const latest = (await lookUp(subject, attempt)).resourceVersion
      if (latest === resourceVersion) throw error
      resourceVersion = latest
    }
  }
}

/** The metadata that the subject has now. It throws if that has gone or been replaced. */
async function lookUp(subject: Subject, attempt: Attempt): Promise<ObjectMeta> {
  const metadata = await readMetadata(subject, attempt)
  const what = `${attempt.entry.kind} ${JSON.stringify(subject.name)}`
  if (!metadata) throw new VigilError('VIGIL_NOT_FOUND', `The ${what} is not found. It may have been deleted.`)
  if (metadata.uid === (subject.required.uid ?? metadata.uid)) return metadata
  throw replaced(what)
}

export function replaced(what: string): VigilError {
  const advice = 'To reach whichever object has that name, give a key of just { namespace, name }.'
  return new VigilError('VIGIL_CONFLICT', `The ${what} that was meant has been deleted: its uid is gone. ${advice}`)
}

/** Any right to read it is enough. A controller has that to list, so that comes first. */
async function readMetadata(subject: Subject, { entry, exchange }: Attempt): Promise<ObjectMeta | undefined> {
  const { namespace, name, subresource } = subject
  const list = async (): Promise<AnyObject | undefined> => {
    const { items } = await exchange({
      method: 'GET',
      path: pathOf(entry, { namespace }),
      query: { fieldSelector: `metadata.name=${name!.replace(/[\\,=]/g, '\\$&')}` },
      headers: { accept: acceptMetadata('PartialObjectMetadataList') },
    })
    return (items as AnyObject[] | null)?.[0]
  }
  const orGet = (subresource?: string) => (error: VigilError) => {
    if (error?.status?.code !== 403 && error?.status?.code !== 405) throw error
    return exchange({ method: 'GET', path: pathOf(entry, { namespace, name, subresource }) })
  }
  const found = list().catch(orGet())
  return (await (subresource ? found.catch(orGet(subresource)) : found))?.metadata
}
