import type { Clock } from '../api/clock.js'
import { amend, asNetworkError, VigilError } from '../api/errors.js'
import type { AnyObject, Delivered } from '../api/objects.js'
import { aSignal } from '../api/options.js'
import { onAbort, orAbort } from '../api/signals.js'
import type { Transport } from '../api/transport.js'
import type { Client } from '../client/client.js'
import { parseResource, type Resource } from '../resource/reference.js'
import type { CreateOptions, ObjectKey, ResourceClient } from '../resource/writes-types.js'
import { resourceClient } from '../resource/writes.js'
import { groupKindOf } from './helpers/owners.js'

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
}

/** The generated names of creates whose outcome is still unknown, each with the series that it belongs to. */
export type UnsettledNames = Map<string, string>

export interface WriteLogParts {
  readonly client: Client
  readonly transport: Transport
  readonly closing: AbortSignal
  readonly clock: Clock
  readonly names: UnsettledNames
  /** The reconcile's signal, brought up to date with the clock. */
  signal(): AbortSignal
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
    const inner = resourceClient(transport, resource, closing, clock)
    const create: ResourceClient['create'] = (object, options) =>
      this.#write(resource, object?.metadata, options, own => inner.create(object, own), !options?.subresource)
    return {
      get: (key, options) => this.#bounded(options, own => inner.get(key, own)),
      create: this.#tracked((object, options) =>
        object?.metadata?.generateName && !object.metadata.name && !options?.dryRun
          ? this.#createNamed(parseResource(resource).label, object, named => create(named, options))
          : create(object, options),
      ),
      update: this.#tracked((object, options) =>
        this.#write(resource, object?.metadata, options, own => inner.update(object, own)),
      ),
      apply: this.#tracked((object, options) =>
        this.#write(resource, object?.metadata, options, own => inner.apply(object, own)),
      ),
      patch: this.#tracked((key, patch, options) =>
        this.#write(resource, key, options, own => inner.patch(key, patch, own)),
      ),
      delete: this.#tracked((key, options) => this.#write(resource, key, options, own => inner.delete(key, own))),
    }
  }

  /** Refuses further writes, and waits for those that the reconcile left under way. */
  async end(): Promise<Expectation[]> {
    this.#ended = true
    await Promise.allSettled(this.#calls)
    return this.#expectations
  }

  /** The object or key is copied, since the caller may reuse it before the write is sent. */
  #tracked<Args extends unknown[], Result>(
    write: (...args: Args) => Promise<Result>,
  ): (...args: Args) => Promise<Result> {
    return async (...[subject, ...rest]) => {
      const call = write(...([copyOf(subject), ...rest] as Args))
      this.#calls.add(call)
      return call.finally(() => this.#calls.delete(call))
    }
  }

  /** Runs a call under the caller's signal and the reconcile's. */
  async #bounded<Result, Options extends { signal?: AbortSignal }>(
    options: Options | undefined,
    send: (options: Options) => Promise<Result>,
  ): Promise<Result> {
    // The call itself says what is wrong with such a signal.
    if (options?.signal !== undefined && !aSignal[1](options.signal)) return send(options)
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

  async #write<Result, Options extends CreateOptions>(
    resource: Resource,
    key: Partial<ObjectKey> | undefined,
    options: Options | undefined,
    send: (options: Options) => Promise<Result>,
    isCreate = false,
  ): Promise<Result> {
    if (this.#ended) {
      const message = 'The reconcile has returned, so its context takes no more writes. Await each one.'
      throw new VigilError('VIGIL_CLOSED', message, { mayHaveApplied: false })
    }
    if (!key?.name || options?.dryRun) return this.#bounded(options, send)
    const { client, clock } = this.#parts
    const resolved = await this.#bounded(options, ({ signal }) => orAbort(client.resolve(resource), signal)).catch(
      (thrown: unknown) => Promise.reject(amend(asNetworkError(thrown), { mayHaveApplied: false })),
    )
    const groupKind = groupKindOf(resolved)
    const namespace = resolved.namespaced ? key.namespace || parseResource(resource).namespace : undefined
    const byName = { metadata: { name: key.name, namespace } }
    try {
      const result = await this.#bounded(options, send)
      // Other subresources answer with a kind of their own. The caller may change the result, hence the copy.
      const { gone, metadata } = result as { gone?: boolean; metadata?: object }
      const isOwnKind = (options?.subresource ?? 'status') === 'status'
      const written = isOwnKind ? { gone, metadata: { ...copyOf(metadata), ...byName.metadata } } : byName
      this.#expectations.push({ groupKind, written })
      return result
    } catch (thrown) {
      const { code, mayHaveApplied } = thrown as VigilError
      if (mayHaveApplied) this.#expectations.push({ groupKind, written: byName, unknownSince: clock.now(), isCreate })
      else if (signsOfOldCache.includes(code)) this.#expectations.push({ groupKind, written: byName })
      throw thrown
    }
  }

  /**
   * Chooses the name here, since a lost answer would take the server's choice with it. A create of unknown outcome
   * leaves its name to the next of its series, so however late it lands, only one of the two makes an object.
   */
  async #createNamed(
    label: string,
    object: AnyObject,
    create: (named: AnyObject) => Promise<Delivered<AnyObject>>,
  ): Promise<Delivered<AnyObject>> {
    const { names, clock } = this.#parts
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

export function copyOf<T>(value: T): T {
  return value && (JSON.parse(JSON.stringify(value)) as T)
}
