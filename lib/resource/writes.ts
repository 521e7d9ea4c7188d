import { type Clock, systemClock } from '../api/clock.js'
import { amend, asNetworkError, invalidOption, messageOf, VigilError } from '../api/errors.js'
import { type AnyObject, type Delivered, isRecord } from '../api/objects.js'
import { aBoolean, aDuration, anObject, aSignal, aText, checkOptions, type Rule } from '../api/options.js'
import { pathSegment } from '../api/paths.js'
import type { Transport } from '../api/transport.js'
import type { Entry } from './catalogue.js'
import { apiVersionOf, parseResource, pathOf, type Resource } from './reference.js'
import { call } from './writes-call.js'
import type { ApplyOptions, DeleteOptions, Deletion, ObjectKey, Preconditions, ResourceClient } from './writes-types.js'

type Options = Partial<ApplyOptions & DeleteOptions>
type Written = Delivered<AnyObject>

const oneOf = (...values: unknown[]): Rule => [`one of ${values.join(', ')}`, value => values.includes(value)]

const patchTypes = { merge: 'merge', json: 'json', strategic: 'strategic-merge' }
// A function, so that a bundler can drop the tables with it.
function optionRules(): Record<'get' | 'create' | 'update' | 'apply' | 'patch' | 'delete', Record<string, Rule>> {
  const getRules = { subresource: aText, signal: aSignal, timeoutMs: aDuration }
  const createRules = { ...getRules, dryRun: aBoolean, fieldManager: aText }
  const updateRules = { ...createRules, preconditions: anObject }
  return {
    get: getRules,
    create: createRules,
    update: updateRules,
    apply: { ...updateRules, force: aBoolean },
    patch: { ...updateRules, type: oneOf(...Object.keys(patchTypes)) },
    delete: {
      ...getRules,
      dryRun: aBoolean,
      preconditions: anObject,
      propagationPolicy: oneOf('Background', 'Foreground', 'Orphan'),
      gracePeriodSeconds: ['a whole number from 0', value => Number.isSafeInteger(value) && (value as number) >= 0],
    },
  }
}

export function resourceClient(
  transport: Transport,
  resource: Resource,
  closing: AbortSignal,
  clock: Clock = systemClock,
  onDiscovered?: (entry: Entry) => void,
): ResourceClient {
  const ref = parseResource(resource)

  /** Refuses a bad call before any request, discovery included. */
  function check(
    verb: keyof ReturnType<typeof optionRules>,
    key: AnyObject['metadata'] | ObjectKey,
    options: Options,
  ): Partial<ObjectKey> {
    checkOptions(`${verb}()`, options, optionRules()[verb])
    checkOptions('preconditions', options.preconditions ?? {}, { uid: aText, resourceVersion: aText })
    const { name, namespace, generateName } = Object(key) as Partial<ObjectKey> & { generateName?: string }
    const inCollection = verb === 'create' && !options.subresource
    // A TokenReview or an access review is only a question, and has no name.
    if (name) pathSegment('name', name)
    else if (!inCollection || !(generateName || /reviews?\b/i.test(ref.label))) {
      throw invalidOption(`${verb}() needs a name: { namespace, name } in a key, or in an object's metadata.`)
    }
    return { namespace: namespace || ref.namespace, name: inCollection ? undefined : name }
  }

  function send(
    method: string,
    key: Partial<ObjectKey>,
    options: Options,
    body?: (preconditions: Preconditions, entry: Entry) => unknown,
    contentType?: string,
  ): Promise<[AnyObject, Entry]> {
    const { subresource, dryRun, fieldManager, force, propagationPolicy, gracePeriodSeconds } = options
    return call({ transport, ref, closing, clock }, options, async (entry, read) => {
      if (entry.namespaced && !key.namespace) throw invalidOption(`A ${entry.kind} needs a namespace beside its name.`)
      onDiscovered?.(entry)
      let { preconditions = {} } = options
      // A patch to a custom resource's status has its uid ignored. A version that was read with that uid is not.
      if (method === 'PATCH' && subresource && preconditions.uid && !preconditions.resourceVersion) {
        const { uid, resourceVersion } = (await read(pathOf(entry, key))).metadata ?? {}
        if (uid !== preconditions.uid) {
          throw new VigilError('VIGIL_CONFLICT', `The ${entry.kind} now has another uid. Read the object again.`)
        }
        preconditions = { uid, resourceVersion }
      }
      return {
        method,
        path: pathOf(entry, { ...key, subresource }),
        query: {
          dryRun: dryRun ? 'All' : undefined,
          fieldManager,
          force: force || undefined,
          propagationPolicy,
          gracePeriodSeconds,
        },
        ...(body && {
          body: body(preconditions, entry),
          headers: { 'content-type': `application/${contentType ?? 'json'}` },
        }),
      }
    })
  }

  async function write(
    verb: 'create' | 'update' | 'apply',
    method: string,
    object: AnyObject,
    options: Options = {},
  ): Promise<Written> {
    const key = check(verb, object?.metadata, options)
    if (verb === 'apply' && !options.fieldManager) throw invalidOption('apply() needs the option "fieldManager".')
    const own = snapshot(object)
    // Other subresources, such as `scale`, take a kind of their own.
    const isOwnKind = (options.subresource ?? 'status') === 'status'
    const body = (preconditions: Preconditions, entry: Entry): AnyObject =>
      withPreconditions(isOwnKind ? { apiVersion: apiVersionOf(entry), kind: entry.kind, ...own } : own, preconditions)
    return (await send(method, key, options, body, verb === 'apply' ? 'apply-patch+yaml' : 'json'))[0] as Written
  }

  return {
    async get(key, options = {}) {
      try {
        return (await send('GET', check('get', key, options), options))[0] as Written
      } catch (error) {
        if ((error as VigilError).code === 'VIGIL_NOT_FOUND') return undefined
        throw error
      }
    },
    create: (object, options) => explained(() => write('create', 'POST', object, options)),
    update: (object, options) => explained(() => write('update', 'PUT', object, options)),
    apply: (object, options) => explained(() => write('apply', 'PATCH', object as AnyObject, options)),
    patch: (key, patch, options = {}) =>
      explained(async () => {
        const checked = check('patch', key, options)
        const isList = Array.isArray(patch)
        const { type = isList ? 'json' : 'merge' } = options
        if (type === 'json' ? !isList : !isRecord(patch)) {
          throw invalidOption(`A ${type} patch must be ${type === 'json' ? 'a list of operations' : 'an object'}.`)
        }
        const own = snapshot(patch)
        const body = (preconditions: Preconditions): object => withPreconditions(own, preconditions)
        return (await send('PATCH', checked, options, body, `${patchTypes[type]}-patch+json`))[0] as Written
      }),
    delete: (key, options = {}) =>
      explained(async () => {
        const checked = check('delete', key, options) as ObjectKey
        const { preconditions, propagationPolicy, gracePeriodSeconds, dryRun } = options
        // Only preconditions need a body, which Bun cannot send. Given one, the server ignores the whole query.
        const body = { preconditions, propagationPolicy, gracePeriodSeconds, dryRun: dryRun ? ['All'] : undefined }
        const [answer, { namespaced }] = await send('DELETE', checked, options, preconditions && (() => body))
        return deletionOf(answer, namespaced ? checked : { name: checked.name })
      }),
  }
}

/** A write is sent after discovery, or again after a 429, when the caller may have changed its object. */
function snapshot<Body>(body: Body): Body {
  try {
    return JSON.parse(JSON.stringify(body)) as Body
  } catch (error) {
    throw invalidOption(`The body must be a JSON value: ${messageOf(error)}`)
  }
}

/** The server takes the uid and version in a written object as preconditions. */
function withPreconditions<Body extends object>(body: Body, preconditions: Preconditions): Body {
  const given = Object.entries(preconditions).filter(([, value]) => value !== undefined)
  if (Array.isArray(body)) {
    // A `test` operation would fail as an invalid patch, and not as a conflict.
    return [...body, ...given.map(([field, value]) => ({ op: 'replace', path: `/metadata/${field}`, value }))] as Body
  }
  const { metadata } = body as AnyObject
  return given[0] ? { ...body, metadata: { ...metadata, ...Object.fromEntries(given) } } : body
}

function deletionOf(answer: AnyObject, key: ObjectKey): Deletion {
  const { uid, resourceVersion, deletionTimestamp, deletionGracePeriodSeconds, finalizers } = answer.metadata ?? {}
  if (!uid) return { gone: true, metadata: { ...key, uid: (answer.details as Preconditions | undefined)?.uid } }
  const gone = !deletionTimestamp || (deletionGracePeriodSeconds === 0 && !finalizers?.length)
  return { gone, metadata: { ...key, uid, resourceVersion }, object: answer as Written }
}

/** Gives every error of a write `mayHaveApplied`, and one code to each kind of conflict. */
async function explained<T>(write: () => Promise<T>): Promise<T> {
  try {
    return await write()
  } catch (thrown) {
    const error = asNetworkError(thrown)
    const { status, mayHaveApplied = false } = error
    let { code, message } = error
    if (status?.reason === 'AlreadyExists') code = 'VIGIL_ALREADY_EXISTS'
    // A patch that names the wrong uid is refused as an attempt to change it.
    if (status?.code === 422 && /\bmetadata\.uid: .*immutable/.test(status.message!)) code = 'VIGIL_CONFLICT'
    if (status?.details?.causes?.[0]?.reason === 'FieldManagerConflict') {
      message = message.replace(/[^.]*\.$/, ' Leave those fields out, or set force.')
    }
    throw amend(error, { code, message, mayHaveApplied })
  }
}
