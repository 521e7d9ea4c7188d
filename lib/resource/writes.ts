import { type Clock, systemClock } from '../api/clock.js'
import { amend, asNetworkError, invalidOption, type VigilError } from '../api/errors.js'
import { jsonBody } from '../api/json-body.js'
import { type AnyObject, type Delivered, isRecord, type StandardMeta } from '../api/objects.js'
import { aBoolean, aDuration, anObject, aSignal, aText, checkOptions, type Rule } from '../api/options.js'
import type { Query } from '../api/paths.js'
import { printable, withAdvice } from '../api/status.js'
import type { Transport } from '../api/transport.js'
import type { Entry } from './catalogue.js'
import { dryRuns } from './dry-runs.js'
import { apiVersionOf, parseResource, pathOf, type Resource } from './reference.js'
import { checkUpdate } from './trimmed.js'
import { announceWrite } from './write-listeners.js'
import { checkPatch, preconditionsIn, snapshot, withPreconditions } from './writes-body.js'
import { type Attempt, call } from './writes-call.js'
import { reach, replaced, type Subject, subjectOf, type Verb } from './writes-subject.js'
import type {
  ApplyOptions,
  DeleteOptions,
  Deletion,
  ObjectKey,
  PatchOptions,
  Preconditions,
  ResourceClient,
} from './writes-types.js'

const unvalidated: unique symbol = Symbol.for('kubevigil.unvalidated')

/** Among the options of the library's own writes, which then send no `fieldValidation`. */
export const ownWrite: object = { [unvalidated]: true }

type Options = Partial<ApplyOptions & DeleteOptions & PatchOptions> & { [unvalidated]?: true }
type Written = Delivered<AnyObject>

interface Content {
  readonly query?: Query
  readonly body?: object
  readonly type?: string
}

const oneOf = (...values: unknown[]): Rule => [`one of ${values.join(', ')}`, value => values.includes(value)]

const methods = { get: 'GET', create: 'POST', update: 'PUT', apply: 'PATCH', patch: 'PATCH', delete: 'DELETE' }
const patchTypes = { merge: 'merge', json: 'json', strategic: 'strategic-merge' }
const streamModules = { log: 'logs', exec: 'exec', attach: 'exec', portforward: 'port-forward' }

function checkCall(verb: Verb, options: Options): void {
  const getRules = { subresource: aText, signal: aSignal, timeoutMs: aDuration }
  const fieldValidation = oneOf('Strict', 'Warn', 'Ignore')
  const createRules = { ...getRules, dryRun: aBoolean, fieldManager: aText, fieldValidation }
  const updateRules = { ...createRules, preconditions: anObject }
  const rules: Record<Verb, Record<string, Rule>> = {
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
  checkOptions(`${verb}()`, options, rules[verb])
}

export function resourceClient(
  transport: Transport,
  resource: Resource,
  closing: AbortSignal,
  clock: Clock = systemClock,
  onDiscovered?: (entry: Entry) => void,
): ResourceClient {
  const ref = parseResource(resource)

  /** `prepare` may refuse the call, now that the resource is known. What it gives makes each request's content. */
  function send(
    subject: Subject,
    options: Options,
    prepare: (attempt: Attempt) => Promise<(preconditions: Preconditions) => Content>,
  ): Promise<[AnyObject, Entry]> {
    const { verb, subresource = '' } = subject
    const { dryRun, fieldManager, force, fieldValidation = options[unvalidated] ? undefined : 'Strict' } = options
    const validates = verb !== 'get' && verb !== 'delete'
    const common = { dryRun: dryRun ? 'All' : undefined, fieldManager, force: force || undefined }
    return call({ transport, ref, closing, clock }, options, async attempt => {
      const { entry } = attempt
      if (!entry.group && Object.hasOwn(streamModules, subresource)) {
        const module = streamModules[subresource as keyof typeof streamModules]
        throw invalidOption(`The subresource "${subresource}" is a stream, not an object. Use kubevigil/${module}.`)
      }
      onDiscovered?.(entry)
      const contentOf = await prepare(attempt)
      return reach(subject, attempt, preconditions => {
        const { query, body, type = 'json' } = contentOf(preconditions)
        return attempt.exchange({
          method: methods[verb],
          path: pathOf(entry, subject),
          query: { ...common, ...(validates && { fieldValidation }), ...query },
          ...(body && { body: jsonBody(body), headers: { 'content-type': `application/${type}` } }),
        })
      })
    })
  }

  async function write(verb: 'create' | 'update' | 'apply', object: AnyObject, options: Options): Promise<Written> {
    checkCall(verb, options)
    const subject = subjectOf(verb, ref, object?.metadata, options)
    if (verb === 'apply' && !options.fieldManager) throw invalidOption('apply() needs the option "fieldManager".')
    const own = snapshot(verb, object)
    const { subresource = 'status' } = subject
    const [answer, entry] = await send(subject, options, async ({ entry }) => {
      if (verb === 'update' && subresource === 'status') checkUpdate(transport, entry, own)
      // Other subresources, such as `scale`, take a kind of their own.
      const typed = subresource === 'status' ? { apiVersion: apiVersionOf(entry), kind: entry.kind, ...own } : own
      const type = verb === 'apply' ? 'apply-patch+yaml' : 'json'
      return preconditions => ({ type, body: withPreconditions(typed, preconditions, subresource) })
    })
    if (!options.dryRun) announceWrite(transport, { entry, result: answer, body: verb === 'apply' ? own : undefined })
    return answer as Written
  }

  async function patch(key: ObjectKey, given: object, { ...options }: Options): Promise<Written> {
    const isList = Array.isArray(given)
    const subject = subjectOf('patch', ref, key, options, preconditionsIn(Object(given) as object))
    const { type = isList ? 'json' : 'merge' } = options
    if (type === 'json' ? !isList : !isRecord(given)) {
      throw invalidOption(`A ${type} patch must be ${type === 'json' ? 'a list of operations' : 'an object'}.`)
    }
    const own = snapshot('patch', given)
    const [answer, entry] = await send(subject, options, async attempt => {
      await checkPatch(own, options, attempt)
      return preconditions => ({ type: `${patchTypes[type]}-patch+json`, body: withPreconditions(own, preconditions) })
    })
    if (!options.dryRun) announceWrite(transport, { entry, result: answer, body: own })
    return answer as Written
  }

  async function remove(key: ObjectKey, options: Options): Promise<Deletion> {
    const subject = subjectOf('delete', ref, key, options)
    // Naming a policy would undo the one that an earlier delete has chosen.
    const hasPolicy = (key as StandardMeta).finalizers?.some(name => /^(orphan|foregroundDeletion)$/.test(name))
    const { propagationPolicy = hasPolicy ? undefined : 'Background', gracePeriodSeconds, dryRun } = options
    const query = { propagationPolicy, gracePeriodSeconds }
    const [answer, { namespaced }] = await send(subject, options, async () => preconditions => {
      // Only preconditions need a body, which Bun cannot send. Given one, the server ignores the whole query.
      if (!preconditions.uid && !preconditions.resourceVersion) return { query }
      return { query, body: { preconditions, ...query, dryRun: dryRun ? ['All'] : undefined } }
    })
    return deletionOf(answer, { ...(namespaced && { namespace: subject.namespace }), name: subject.name! })
  }

  return {
    async get(key, options = {}) {
      checkCall('get', options)
      try {
        return (await send(subjectOf('get', ref, key, options), options, async () => () => ({})))[0] as Written
      } catch (error) {
        const { code, status } = error as VigilError
        // This 404 says that the path is not served, and nothing of the object.
        const isAboutPath =
          !status?.details?.name && /could not find the requested resource/.test(status?.message ?? '')
        if (code === 'VIGIL_NOT_FOUND' && !isAboutPath) return undefined
        throw error
      }
    },
    create: (object, options = {}) => explained(options, () => write('create', object, options)),
    update: (object, options = {}) => explained(options, () => write('update', object, options)),
    apply: (object, options = {} as ApplyOptions) =>
      explained(options, () => write('apply', object as AnyObject, options)),
    patch: (key, body, options = {}) =>
      explained(options, () => (checkCall('patch', options), patch(key, body, options))),
    delete: (key, options = {}) => explained(options, () => (checkCall('delete', options), remove(key, options))),
  }
}

function deletionOf(answer: AnyObject, key: ObjectKey): Deletion {
  const { uid, resourceVersion, deletionTimestamp, deletionGracePeriodSeconds, finalizers } = answer.metadata ?? {}
  if (!uid) return { gone: true, metadata: { ...key, uid: (answer.details as Preconditions | undefined)?.uid } }
  const gone = !deletionTimestamp || (deletionGracePeriodSeconds === 0 && !finalizers?.length)
  return { gone, metadata: { ...key, uid, resourceVersion }, object: answer as Written }
}

/** Gives every error of a write `mayHaveApplied`, one code to each kind of conflict, and advice that fits a write. */
async function explained<T extends object>(options: Options, write: () => Promise<T>): Promise<T> {
  try {
    const result = await write()
    if (options.dryRun) dryRuns.add(result)
    return result
  } catch (thrown) {
    const error = asNetworkError(thrown)
    const { status, mayHaveApplied = false } = error
    let { code, message } = error
    const said = String(status?.message)
    // A patch that names the wrong uid is refused as an attempt to change it.
    const hasOtherUid =
      (status?.code === 422 && /\bmetadata\.uid: .*immutable/.test(said)) ||
      (status?.code === 409 && /UID in (the )?precondition|uid mismatch/.test(said))
    const unknownFields = said.match(/unknown field "[^"]{1,200}"/g)
    if (status?.reason === 'AlreadyExists') code = 'VIGIL_ALREADY_EXISTS'
    if (hasOtherUid) ({ code, message } = replaced('object'))
    else if (status?.details?.causes?.[0]?.reason === 'FieldManagerConflict') {
      message = withAdvice(error, 'Leave those fields out, or set force.')
    } else if (status?.code === 403 && /admission webhook|^webhook "|ValidatingAdmissionPolicy/.test(said)) {
      message = withAdvice(error, 'Change the object to suit that policy.')
    } else if (unknownFields && code === 'VIGIL_BAD_REQUEST') {
      // For a patch, the server quotes the whole object before it comes to the point.
      const named = printable(unknownFields.join(', '))
      message = `The server refused the write: ${named}. Correct the name, or set fieldValidation: 'Ignore' to have it dropped.`
    }
    throw amend(error, { code, message, mayHaveApplied })
  }
}
