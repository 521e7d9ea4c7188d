import { closedError } from '../api/errors.js'
import type { AnyObject, Delivered, KubeObject } from '../api/objects.js'
import type { ClientTransport, TransportStatus } from '../api/transport.js'
import { SharedInformer } from '../cache/informer.js'
import { PartTable } from '../cache/sharing/table.js'
import type { Informer, InformerOptions, StoredWith } from '../cache/types.js'
import { type Condition, waitFor, type WaitOptions } from '../cache/wait-for.js'
import { ListAdmission } from './admission.js'
import { listObjects } from './list.js'
import { openWatch, type WatchOptions } from '../watch/open.js'
import { resolveResource } from '../resource/resolve.js'
import type { ResolvedResource, Resource } from '../resource/reference.js'
import { resourceClient } from '../resource/writes.js'
import type { ResourceClient } from '../resource/writes-types.js'
import type { Fields, InferredFields, Narrowed } from '../source/field-types.js'
import type { ListOptions, Owner, Watch } from '../watch/types.js'

/** What `createClient` takes whatever the transport. */
export interface CommonClientOptions {
  /** Overrides `client.namespace`. */
  namespace?: string
  /** Lists under way at once, over all of the client's watches. Defaults to 8. */
  maxConcurrentLists?: number
}

export interface Client {
  /** The namespace of the context or of the pod. Watches do not default to it. */
  readonly namespace: string
  readonly transport: ClientTransport
  readonly status: TransportStatus
  watch<T extends KubeObject = AnyObject, const F extends Fields<T> = never>(
    resource: Resource,
    options?: WatchOptions<T> & InferredFields<T, F>,
  ): Watch<Narrowed<T, F>>
  /** Give `Index`, the names of the indexes, to have them checked. */
  informer<
    T extends KubeObject = AnyObject,
    Stored = Delivered<T>,
    Index extends string = string,
    const F extends Fields<T> = never,
  >(
    resource: Resource,
    options?: InformerOptions<T, Stored, Index> & InferredFields<T, F>,
  ): Informer<StoredWith<T, Stored, F>, Index>
  list<T extends KubeObject = AnyObject, const F extends Fields<T> = never>(
    resource: Resource,
    options?: ListOptions<T> & InferredFields<T, F>,
  ): AsyncIterable<Delivered<Narrowed<T, F>>>
  /** Resolves to the first selected object for which the predicate holds. */
  waitFor<T extends KubeObject = AnyObject>(
    resource: Resource,
    options: WaitOptions<T>,
    predicate: (object: Delivered<T>) => unknown,
  ): Promise<Delivered<T>>
  /** Resolves when every object that is selected now has gone. */
  waitFor<T extends KubeObject = AnyObject>(
    resource: Resource,
    options: WaitOptions<T>,
    predicate: 'deleted',
  ): Promise<void>
  resolve(resource: Resource): Promise<ResolvedResource>
  /** Reads and writes single objects. It returns at once, and finds the resource on first use. */
  resource<T extends KubeObject = AnyObject>(resource: Resource): ResourceClient<T>
  /** Ends every watch, informer and list, and closes the transport. */
  close(): Promise<void>
  [Symbol.asyncDispose](): Promise<void>
}

/** Types are the caller's claim about the objects, so the one cast is here. */
export function clientOver(transport: ClientTransport, namespace: string, maxConcurrentLists?: number): Client {
  return new ClusterClient(transport, namespace, new ListAdmission(maxConcurrentLists)) as Client
}

class ClusterClient {
  readonly namespace: string
  readonly transport: ClientTransport
  readonly #closing = new AbortController()
  readonly #admission: ListAdmission
  readonly #parts = new PartTable()

  constructor(transport: ClientTransport, namespace: string, admission: ListAdmission) {
    this.#admission = admission
    this.transport = transport
    this.namespace = namespace
  }

  get status(): TransportStatus {
    return this.transport.status
  }

  watch(resource: Resource, options: WatchOptions = {}): Watch {
    return openWatch(this.transport, resource, options, this.#owner())
  }

  informer(resource: Resource, options: InformerOptions<AnyObject, unknown> = {}): Informer<unknown> {
    return new SharedInformer(this.transport, resource, options, this.#owner(), this.#parts)
  }

  list(resource: Resource, options: ListOptions = {}): AsyncIterable<unknown> {
    return listObjects(this.transport, resource, options, this.#owner())
  }

  waitFor(resource: Resource, options: WaitOptions, condition: Condition): Promise<unknown> {
    const open = (watchOptions: WatchOptions): Watch => this.watch(resource, watchOptions)
    return waitFor(open, resource, options, condition, this.#closing.signal)
  }

  async resolve(resource: Resource): Promise<ResolvedResource> {
    return resolveResource(this.transport, resource, this.#open())
  }

  resource(resource: Resource): ResourceClient {
    return resourceClient(this.transport, resource, this.#open())
  }

  close(): Promise<void> {
    this.#closing.abort(closedError())
    return this.transport.close()
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }

  #owner(): Owner {
    return { closing: this.#open(), admission: this.#admission }
  }

  /** The signal that ends everything started through this client. */
  #open(): AbortSignal {
    if (this.#closing.signal.aborted) throw closedError()
    return this.#closing.signal
  }
}
