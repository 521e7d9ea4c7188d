import { type Clock, systemClock } from '../api/clock.js'
import { acceptMetadata, nameSelector } from '../api/consistent-read.js'
import { amend, invalidOption, VigilError } from '../api/errors.js'
import { Guard, requestThrough } from '../api/guard.js'
import { defaultLimits, type Limits } from '../api/limits.js'
import type { WatchFrame } from '../api/objects.js'
import type { PartialMark } from '../api/partial.js'
import type { Query } from '../api/paths.js'
import {
  type ConnectionObserver,
  defaultIdleTimeoutMs,
  type Link,
  type ReadTarget,
  type Transport,
} from '../api/transport.js'
import { discover } from '../resource/discovery.js'
import { apiVersionOf, type Location, pathOf, type ResourceRef } from '../resource/reference.js'
import { noteTrimmed } from '../resource/trimmed.js'
import type { DecodeOptions } from '../wire/options.js'
import { isKept } from './field-paths.js'
import { parsedBy, parserOf } from './fields.js'
import type { ListBudget } from './list-budget.js'
import type { ObjectType } from './named.js'
import { shardSelector } from './shard.js'
import { tableRepresentation } from './table.js'
import type { Admission, Representation, SelectOptions } from './types.js'

export interface RequestDraft {
  path: string
  query: Query
  headers: Record<string, string | string[]>
}

export type RequestPurpose = 'list' | 'watch' | 'probe'

/** @internal What a collection shares with the others of its client, or of its watch. */
export interface Sharing {
  readonly admission?: Admission
  /** Present for one namespace among several. */
  readonly budget?: ListBudget
  readonly as?: Representation
  readonly decode?: DecodeOptions['decode']
  readonly onLocated?: (location: Location) => void
}

/** @internal Who listens in on a collection's traffic. */
export interface Listener {
  shape(draft: RequestDraft, purpose: RequestPurpose): RequestDraft
  /** A request is about to go. */
  asking(isWatch: boolean): ConnectionObserver
  answered(link: Link | undefined, isWatch: boolean): void
  /** A watch waits for its next chunk, which the machine cannot see behind a source that drops batches. */
  reading(): void
  received(frames: readonly WatchFrame[]): void
  heard(byteCount: number): void
}

type Options = SelectOptions & { namespace?: string; clock?: Clock }

const defaultPageSize = 500

/** @internal The objects of one resource in one scope, and the requests that read them. */
export class Collection {
  readonly transport: Transport
  readonly ref: ResourceRef
  readonly options: Options
  readonly sharing: Sharing
  readonly as: Representation | undefined
  readonly namespace: string | undefined
  readonly clock: Clock
  readonly limits: Readonly<Limits>
  readonly idleTimeoutMs: number
  readonly listener: Listener | undefined
  /** Undefined until discovery has answered, unless the resource needs none. */
  location: Location | undefined
  /** The type that built-in list items leave out. */
  type: ObjectType | undefined
  /** What each object carries, unless they are whole. */
  mark: PartialMark | undefined
  /** Where the latest watch went, as the hooks left it. */
  watchTarget: ReadTarget | undefined

  constructor(transport: Transport, ref: ResourceRef, options: Options, sharing: Sharing, listener?: Listener) {
    this.transport = transport
    this.ref = ref
    this.options = options
    this.sharing = sharing
    this.namespace = options.namespace ?? ref.namespace
    this.clock = options.clock ?? systemClock
    this.limits = transport.limits ?? defaultLimits
    this.idleTimeoutMs = options.idleTimeoutMs ?? defaultIdleTimeoutMs
    this.listener = listener
    if (ref.by === 'location') this.location = ref
    this.as = sharing.as ?? representationOf(options)
    const { fields, metadataOnly } = options
    const by = metadataOnly && !fields ? 'metadataOnly' : this.as?.partial
    this.mark =
      by && Object.freeze({ by, ...(fields && isKept(fields, 'metadata.finalizers') && { hasFinalizers: true }) })
  }

  /** For messages: `pods in namespace "web"`. */
  get description(): string {
    const scoped = this.options.namespace !== undefined && this.location?.namespaced !== false
    return scoped ? `${this.ref.label} in namespace ${JSON.stringify(this.namespace)}` : this.ref.label
  }

  get decodeOptions(): DecodeOptions {
    return { omitManagedFields: this.options.omitManagedFields, parser: this.as?.parser, decode: this.sharing.decode }
  }

  get selectors(): Query {
    const { name, labelSelector, fieldSelector, shard } = this.options
    return {
      labelSelector: labelSelector || undefined,
      fieldSelector: [name && nameSelector(name), fieldSelector].filter(Boolean).join(',') || undefined,
      shardSelector: shard && shardSelector(shard),
    }
  }

  async locate(verb: 'list' | 'watch', signal: AbortSignal): Promise<Location> {
    const { ref, clock, idleTimeoutMs, options } = this
    const location: Location =
      ref.by === 'location' ? ref : await discover(this.transport, ref, { clock, signal, idleTimeoutMs })
    if (location.verbs?.includes('list') === false) {
      throw new VigilError('VIGIL_NOT_WATCHABLE', 'The server offers no "list" for it. Use client.transport instead.')
    }
    if (location.verbs?.includes(verb) === false) throw notWatchable(`The server offers no "${verb}" for it`)
    if (location.namespaced && options.name !== undefined && this.namespace === undefined) {
      throw needsNamespace(ref.label)
    }
    if (location.namespaced === false && this.sharing.budget) {
      throw invalidOption(`Option "namespace" cannot be a list, since ${ref.label} do not live in namespaces.`)
    }
    if (options.fields) noteTrimmed(this.transport, location)
    this.sharing.onLocated?.(location)
    return this.#settleAt(location)
  }

  #settleAt(location: Location): Location {
    if (location.kind) {
      const type = (this.type = { apiVersion: apiVersionOf(location), kind: location.kind })
      if (this.options.metadataOnly || this.options.table) this.mark = Object.freeze({ ...this.mark!, type })
    }
    return (this.location = location)
  }

  /**
   * After a 404: asks discovery whether the resource has gone, or is now served at another version.
   * A bare name stays with the group that it first meant, and a pinned version stays pinned.
   */
  async lookAgain(signal: AbortSignal): Promise<'same' | 'gone' | 'elsewhere'> {
    const { ref, clock, idleTimeoutMs, location: before } = this
    if (!before || ref.by === 'location') return 'same'
    const pinned = ref.by === 'kind' || ref.name.endsWith(`.${before.version}.${before.group}`)
    const same = pinned ? ref : { ...ref, name: `${before.plural}.${before.group}` }
    try {
      const now = await discover(this.transport, same, { clock, signal, idleTimeoutMs, fresh: true, exact: true })
      return this.#settleAt(now).version === before.version ? 'same' : 'elsewhere'
    } catch (error) {
      return (error as VigilError).code === 'VIGIL_UNKNOWN_RESOURCE' ? 'gone' : 'same'
    }
  }

  openPage(continueToken: string | undefined, signal: AbortSignal): Promise<Guard<Uint8Array>> {
    const query = { ...this.selectors, limit: this.options.pageSize ?? defaultPageSize, continue: continueToken }
    return this.open('list', query, signal, this.idleTimeoutMs)
  }

  watchQuery(timeoutSeconds: number): Query {
    return { ...this.selectors, watch: true, allowWatchBookmarks: true, timeoutSeconds }
  }

  /** Resolves to the body of a success; any other answer is thrown as its error. */
  async open(
    purpose: RequestPurpose,
    query: Query,
    signal: AbortSignal,
    idleTimeoutMs: number,
    namespace = this.namespace,
  ): Promise<Guard<Uint8Array>> {
    const { listener, transport, clock } = this
    const metadataOnly = purpose === 'probe' || this.options.metadataOnly
    const accept = metadataOnly
      ? acceptMetadata(`PartialObjectMetadata${query.watch ? '' : 'List'}`)
      : (this.as?.accept ?? 'application/json')
    const standard = { path: pathOf(this.location!, { namespace }), query, headers: { accept } }
    const shaped = listener?.shape(standard, purpose) ?? standard
    const stream = purpose === 'list' ? ('list' as const) : ('watch' as const)
    const draft = query.watch ? { ...shaped, stream } : shaped
    const isWatch = purpose === 'watch'
    const namespaced = this.location!.namespaced ?? this.watchTarget?.namespaced
    if (isWatch) this.watchTarget = { path: draft.path, query: draft.query, headers: draft.headers, namespaced }
    const observer = listener?.asking(isWatch)
    const body = new Guard<Uint8Array>(idleTimeoutMs, clock, signal)
    try {
      await requestThrough(
        body,
        transport,
        observer && transport.checkClock ? { ...draft, observer } : draft,
        answer => {
          if (purpose !== 'probe') listener?.answered(answer.link, isWatch)
        },
      )
      return body
    } catch (thrown) {
      const { status } = thrown as VigilError
      if (status?.code === 405) throw amend(notWatchable('The server answered 405 Method Not Allowed'), { status })
      if (purpose === 'list') this.sharing.admission?.failed(this, thrown as VigilError)
      throw thrown
    }
  }

  /** The next chunk of a body, which `status` counts. */
  read(body: Guard<Uint8Array>): Promise<Uint8Array | undefined> {
    return body.read().then(chunk => {
      if (chunk) this.listener?.heard(chunk.length)
      return chunk
    })
  }
}

/** @internal */
export function representationOf(options: SelectOptions): Representation | undefined {
  if (options.fields) return parsedBy(parserOf(options.fields), true)
  return options.table ? tableRepresentation(options) : undefined
}

export function notWatchable(why: string): VigilError {
  return new VigilError('VIGIL_NOT_WATCHABLE', `${why}. Poll it with option pollIntervalMs instead.`)
}

export function needsNamespace(resource: string): VigilError {
  return invalidOption(`Option "name" needs "namespace" too, since ${resource} live in namespaces.`)
}
