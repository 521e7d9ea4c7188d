import type { Clock } from '../api/clock.js'
import { amend, VigilError } from '../api/errors.js'
import { jsonCopy } from '../api/json-body.js'
import { type AnyObject, type Delivered, isRecord } from '../api/objects.js'
import { aSignal } from '../api/options.js'
import { markPartial, partialMarkOf } from '../api/partial.js'
import { onAbort } from '../api/signals.js'
import type { Transport } from '../api/transport.js'
import type { Entry } from '../resource/catalogue.js'
import { apiVersionOf, parseResource, type Resource } from '../resource/reference.js'
import type { DoneWrite } from '../resource/write-listeners.js'
import type { CreateOptions, ObjectKey, ResourceClient } from '../resource/writes-types.js'
import { resourceClient } from '../resource/writes.js'
import { groupKindOf } from './helpers/owners.js'
import { isMadeBy, shapeOf } from './own-changes.js'
import type { Change } from './types.js'

// As the server makes them: no vowels, so no words.
const suffixChars = 'bcdfghjklmnpqrstvwxz2456789'
const suffixLength = 5
const longestPrefix = 58
const maxNameAttempts = 8
const signsOfOldCache = ['VIGIL_CONFLICT', 'VIGIL_ALREADY_EXISTS', 'VIGIL_NOT_FOUND']

/** What the caches must show before the next reconcile. */
export interface Expectation {
  readonly groupKind: string
  /** What `informer.seen` takes. */
  readonly written: { metadata: ObjectKey }
  /** For a write whose outcome is unknown, when it failed. */
  readonly unknownSince?: number
  readonly isCreate?: boolean
  /** For a write that succeeded: whether this change in a cache is its own. */
  readonly made?: (change: Change) => boolean
  /** Those that its body named. */
  readonly finalizers?: readonly string[]
}

/** The generated names of creates whose outcome is still unknown, each with the series that it belongs to. */
export type UnsettledNames = Map<string, string>

export interface WriteLogParts {
  readonly transport: Transport
  readonly closing: AbortSignal
  readonly clock: Clock
  readonly names: UnsettledNames
  /** The reconcile's signal, brought up to date with the clock. */
  signal(): AbortSignal
  /** May refuse an object that is about to be created or applied. */
  admit(groupKind: string, object: AnyObject): void
}

/** One write, as its caller gave it. */
interface Write<Options, Result> {
  readonly verb: 'create' | 'update' | 'apply' | 'patch' | 'delete'
  readonly key: Partial<ObjectKey> | undefined
  readonly body?: object
  readonly options: Options | undefined
  send(objects: ResourceClient, options: Options): Promise<Result>
}

/** The writes of one reconcile. */
export class WriteLog {
  readonly #parts: WriteLogParts
  readonly #expectations: Expectation[] = []
  readonly #calls = new Set<Promise<unknown>>()
  #ended = false

  constructor(parts: WriteLogParts) {
    this.#parts = parts
  }

  resource(resource: Resource): ResourceClient {
    const { transport, closing, clock } = this.#parts
    const { label } = parseResource(resource)
    const create: ResourceClient['create'] = (body, options) =>
      this.#write(resource, {
        verb: 'create',
        key: body?.metadata,
        body,
        options,
        send: (to, own) => to.create(body, own),
      })
    return {
      get: (key, options) =>
        this.#bounded(options, own => resourceClient(transport, resource, closing, clock).get(key, own)),
      create: this.#tracked((object, options) =>
        object?.metadata?.generateName && !object.metadata.name && !options?.dryRun
          ? this.#createNamed(label, object, named => create(named, options))
          : create(object, options),
      ),
      update: this.#tracked((body, options) =>
        this.#write(resource, {
          verb: 'update',
          key: body?.metadata,
          options,
          send: (to, own) => to.update(body, own),
        }),
      ),
      apply: this.#tracked((body, options) =>
        this.#write(resource, {
          verb: 'apply',
          key: body?.metadata,
          body,
          options,
          send: (to, own) => to.apply(body, own),
        }),
      ),
      patch: this.#tracked((key, body, options) =>
        this.#write(resource, { verb: 'patch', key, body, options, send: (to, own) => to.patch(key, body, own) }),
      ),
      delete: this.#tracked((key, options) =>
        this.#write(resource, { verb: 'delete', key, options, send: (to, own) => to.delete(key, own) }),
      ),
    }
  }

  /** Counts a write to the reconciled object as the reconcile's own, though it went through the client. */
  adopt(uid: string, { entry, result, body }: DoneWrite): void {
    // A subresource such as `scale` answers with the object's uid and version too.
    if (result.metadata?.uid !== uid) return
    const written = { metadata: copyOf(result.metadata) as ObjectKey }
    const shape = shapeOf(body)
    this.#expectations.push({
      groupKind: groupKindAt(entry),
      written,
      made: change => isMadeBy(written, shape, change),
    })
  }

  /** Refuses further writes, and waits for those that the reconcile left under way. */
  async end(): Promise<Expectation[]> {
    this.#ended = true
    await Promise.allSettled(this.#calls)
    return this.#expectations
  }

  #tracked<Args extends unknown[], Result>(
    write: (...args: Args) => Promise<Result>,
  ): (...args: Args) => Promise<Result> {
    return async (...args) => {
      const call = write(...args)
      this.#calls.add(call)
      return call.finally(() => this.#calls.delete(call))
    }
  }

  /** Runs a call under the caller's signal and the reconcile's. */
  async #bounded<Result, Options extends { signal?: AbortSignal }>(
    options: Options | undefined,
    send: (options: Options) => Promise<Result>,
  ): Promise<Result> {
    // The call itself says what is wrong with such options.
    const isUsable = isRecord(options) && (options.signal === undefined || aSignal[1](options.signal))
    if (options !== undefined && !isUsable) return send(options)
    const own = this.#parts.signal()
    const either = new AbortController()
    const unsubscribes = [own, options?.signal].map(signal => onAbort(signal, () => either.abort(signal!.reason)))
    try {
      return await send({ ...options!, signal: either.signal })
    } catch (thrown) {
      const { code, mayHaveApplied = false } = thrown as VigilError
      throw code === 'VIGIL_ABORTED' && own.aborted ? amend(own.reason as VigilError, { mayHaveApplied }) : thrown
    } finally {
      for (const unsubscribe of unsubscribes) unsubscribe()
    }
  }

  async #write<Result extends object, Options extends CreateOptions>(
    resource: Resource,
    { verb, key, body, options, send }: Write<Options, Result>,
  ): Promise<Result> {
    if (this.#ended) {
      const message = 'The reconcile has returned, so its context takes no more writes. Await each one.'
      throw new VigilError('VIGIL_CLOSED', message, { mayHaveApplied: false })
    }
    const { transport, closing, clock, admit } = this.#parts
    // Read now, since the caller may reuse its key, body and options for the next write.
    const { name, namespace: given } = { ...key }
    const { subresource, dryRun } = { ...options }
    const shape = shapeOf(body)
    const named = (shape as AnyObject | undefined)?.metadata
    const isCreate = verb === 'create' && !subresource
    let target: { groupKind: string; namespace: string | undefined } | undefined
    const objects = resourceClient(transport, resource, closing, clock, entry => {
      const groupKind = groupKindAt(entry)
      const namespace = entry.namespaced ? given || parseResource(resource).namespace : undefined
      const metadata = { ...named, namespace }
      if (isCreate || (verb === 'apply' && !subresource)) admit(groupKind, { metadata })
      target = { groupKind, namespace }
    })
    const expect = (result?: { gone?: boolean; metadata?: object }, doubt?: Partial<Expectation>): void => {
      if (!target || !name || dryRun) return
      const { groupKind, namespace } = target
      const written = { gone: result?.gone, metadata: { ...copyOf(result?.metadata), name, namespace } }
      const made = result && ((change: Change) => isMadeBy(written, isCreate ? undefined : shape, change))
      this.#expectations.push({ groupKind, written, made, finalizers: named?.finalizers ?? undefined, ...doubt })
    }
    try {
      const result = await this.#bounded(options, own => send(objects, own))
      // Other subresources answer with a kind of their own.
      expect((subresource ?? 'status') === 'status' ? result : undefined)
      return result
    } catch (thrown) {
      const { code, mayHaveApplied } = thrown as VigilError
      if (mayHaveApplied) expect(undefined, { unknownSince: clock.now(), isCreate })
      else if (signsOfOldCache.includes(code)) expect()
      throw thrown
    }
  }

  /**
   * Chooses the name here, since a lost answer would take the server's choice with it. A create of unknown outcome
   * leaves its name to the next of its series, so however late it lands, only one of the two makes an object.
   */
  async #createNamed(
    label: string,
    given: AnyObject,
    create: (named: AnyObject) => Promise<Delivered<AnyObject>>,
  ): Promise<Delivered<AnyObject>> {
    const { names, clock } = this.#parts
    let object: AnyObject
    try {
      // By the time of another attempt, the caller may have changed it.
      object = jsonCopy(given)
    } catch {
      // The call itself says what is wrong with it.
      return create(given)
    }
    const { generateName, namespace } = object.metadata!
    const prefix = String(generateName).slice(0, longestPrefix)
    const series = JSON.stringify([label, namespace, prefix])
    const randomChar = (): string => suffixChars[Math.floor(clock.random() * suffixChars.length)]!
    for (let attempt = 1; ; attempt++) {
      const inherited = [...names].find(([, each]) => each === series)?.[0]
      const name = inherited ?? prefix + Array.from({ length: suffixLength }, randomChar).join('')
      names.delete(name)
      try {
        return await create({ ...object, metadata: { ...object.metadata, name } })
      } catch (thrown) {
        const { code, mayHaveApplied } = thrown as VigilError
        const isTaken = code === 'VIGIL_ALREADY_EXISTS'
        if (mayHaveApplied || (inherited && !isTaken)) names.set(name, series)
        if (!isTaken || inherited || attempt === maxNameAttempts) throw thrown
      }
    }
  }
}

function groupKindAt(entry: Entry): string {
  return groupKindOf({ apiVersion: apiVersionOf(entry), kind: entry.kind })
}

/** Of what the server has sent. */
export function copyOf<T>(value: T): T {
  return value && markPartial(JSON.parse(JSON.stringify(value)) as T, partialMarkOf(value))
}
