import { type Clock, systemClock } from '../api/clock.js'
import { amend, invalidOption, VigilError } from '../api/errors.js'
import { Guard, requestThrough } from '../api/guard.js'
import { defaultLimits, type Limits } from '../api/limits.js'
import type { Query } from '../api/paths.js'
import { defaultIdleTimeoutMs, type Link, type RawResponse, type Transport } from '../api/transport.js'
import { discover } from '../resource/discovery.js'
import { needsNamespace, oneOfSeveral } from '../watch/options.js'
import { type Location, pathOf, type ResourceRef } from '../resource/reference.js'
import { shardSelector } from './shard.js'
import type { MachineOptions } from '../watch/types.js'

export interface RequestDraft {
  path: string
  query: Query
  headers: Record<string, string | string[]>
}

export type RequestPurpose = 'list' | 'watch' | 'probe'

export interface OpenStream {
  readonly response: RawResponse
  readonly body: Guard<Uint8Array>
}

/** Who listens in on a collection's traffic. */
export interface Observer {
  shape(draft: RequestDraft, purpose: RequestPurpose): RequestDraft
  answered(link: Link | undefined): void
  heard(byteCount: number): void
}

const defaultPageSize = 500
const shortestWatchSeconds = 300

const acceptMetadata = (kind: string): string => `application/json;as=${kind};g=meta.k8s.io;v=v1,application/json`

/** The objects of one resource in one scope, and the requests that read them. */
export class Collection {
  readonly transport: Transport
  readonly ref: ResourceRef
  readonly options: MachineOptions
  readonly namespace: string | undefined
  readonly clock: Clock
  readonly limits: Readonly<Limits>
  readonly idleTimeoutMs: number
  readonly observer: Observer
  #location: Location | undefined

  constructor(transport: Transport, ref: ResourceRef, options: MachineOptions, observer?: Observer) {
    this.transport = transport
    this.ref = ref
    this.options = options
    this.namespace = options.namespace ?? ref.namespace
    this.clock = options.clock ?? systemClock
    this.limits = transport.limits ?? defaultLimits
    this.idleTimeoutMs = options.idleTimeoutMs ?? defaultIdleTimeoutMs
    this.observer = observer ?? { shape: draft => draft, answered() {}, heard() {} }
  }

  /** Undefined until `locate()` has succeeded. */
  get location(): Location | undefined {
    return this.#location
  }

  /** For messages: `pods in namespace "web"`. */
  get description(): string {
    const scoped = this.options.namespace !== undefined && this.#location?.namespaced !== false
    return scoped ? `${this.ref.label} in namespace ${JSON.stringify(this.namespace)}` : this.ref.label
  }

  async locate(verb: 'list' | 'watch', signal: AbortSignal): Promise<Location> {
    const { ref, clock, idleTimeoutMs, options } = this
    const location = ref.by === 'location' ? ref : await discover(this.transport, ref, { clock, signal, idleTimeoutMs })
    if (location.verbs?.includes('list') === false) {
      throw new VigilError('VIGIL_NOT_WATCHABLE', 'The server offers no "list" for it. Use client.transport instead.')
    }
    if (location.verbs?.includes(verb) === false) throw notWatchable(`The server offers no "${verb}" for it`)
    if (location.namespaced && options.name !== undefined && this.namespace === undefined)
      throw needsNamespace(ref.label)
    if (location.namespaced === false && oneOfSeveral in options) {
      throw invalidOption(`Option "namespace" cannot be a list, since ${ref.label} do not live in namespaces.`)
    }
    return (this.#location = location)
  }

  /** Asks discovery again. A bare name stays with the group that it first meant, and a pinned version stays pinned. */
  async relocate(signal: AbortSignal): Promise<Location> {
    const { ref, clock, idleTimeoutMs } = this
    const before = this.#location!
    if (ref.by === 'location') return before
    const pinned = ref.by === 'kind' || ref.name.endsWith(`.${before.version}.${before.group}`)
    const same = pinned ? ref : { ...ref, name: `${before.plural}.${before.group}` }
    return (this.#location = await discover(this.transport, same, {
      clock,
      signal,
      idleTimeoutMs,
      fresh: true,
      exact: true,
    }))
  }

  openPage(continueToken: string | undefined, signal: AbortSignal): Promise<OpenStream> {
    const query = { ...this.#selectors(), limit: this.options.pageSize ?? defaultPageSize, continue: continueToken }
    return this.#open('list', query, this.#accept('PartialObjectMetadataList'), signal)
  }

  openWatch(resourceVersion: string, signal: AbortSignal): Promise<OpenStream> {
    return this.#open(
      'watch',
      { ...this.#watchQuery(), resourceVersion },
      this.#accept('PartialObjectMetadata'),
      signal,
    )
  }

  openStreamingList(signal: AbortSignal, idleTimeoutMs: number): Promise<OpenStream> {
    const query = { ...this.#watchQuery(), sendInitialEvents: true, resourceVersionMatch: 'NotOlderThan' }
    return this.#open('list', query, this.#accept('PartialObjectMetadata'), signal, idleTimeoutMs)
  }

  /** With no selector, `limit=1` costs the server one object. */
  openProbe(resourceVersion: string, match: string, signal: AbortSignal, idleTimeoutMs: number): Promise<OpenStream> {
    const query = { limit: 1, resourceVersion, resourceVersionMatch: match }
    return this.#open('probe', query, acceptMetadata('PartialObjectMetadataList'), signal, idleTimeoutMs)
  }

  #accept(metadataKind: string): string {
    return this.options.metadataOnly ? acceptMetadata(metadataKind) : 'application/json'
  }

  #selectors(): Query {
    const { name, labelSelector, fieldSelector, shard } = this.options
    const byName = name && `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`
    return {
      labelSelector: labelSelector || undefined,
      fieldSelector: [byName, fieldSelector].filter(Boolean).join(',') || undefined,
      shardSelector: shard && shardSelector(shard),
    }
  }

  #watchQuery(): Query {
    const timeoutSeconds = Math.floor(shortestWatchSeconds * (1 + this.clock.random()))
    return { ...this.#selectors(), watch: true, allowWatchBookmarks: true, timeoutSeconds }
  }

  /** Resolves only for a success; any other answer is thrown as its error. */
  async #open(
    purpose: RequestPurpose,
    query: Query,
    accept: string,
    signal: AbortSignal,
    idleTimeoutMs = this.idleTimeoutMs,
  ): Promise<OpenStream> {
    const path = pathOf(this.#location!, { namespace: this.namespace })
    const draft = this.observer.shape({ path, query, headers: { accept } }, purpose)
    const body = new Guard<Uint8Array>(idleTimeoutMs, this.clock, signal)
    const response = await requestThrough(body, this.transport, draft, ({ link }) => {
      if (purpose !== 'probe') this.observer.answered(link)
    }).catch((error: VigilError) => {
      if (error.status?.code !== 405) throw error
      throw amend(notWatchable('The server answered 405 Method Not Allowed'), { status: error.status })
    })
    return { response, body }
  }
}

export function notWatchable(why: string): VigilError {
  return new VigilError('VIGIL_NOT_WATCHABLE', `${why}. Poll it with client.list() or client.transport instead.`)
}
