import { readJson } from '../api/body.js'
import type { Clock } from '../api/clock.js'
import { acceptMetadata } from '../api/consistent-read.js'
import { Guard, requestThrough } from '../api/guard.js'
import { defaultLimits, type Limits } from '../api/limits.js'
import type { KubeObject, ObjectMeta } from '../api/objects.js'
import type { Query } from '../api/paths.js'
import type { RawResponse, Transport } from '../api/transport.js'
import { discover } from '../resource/discovery.js'
import { pathOf, type ResourceRef } from '../resource/reference.js'
import { shardFilter } from '../source/shard.js'
import type { WatchOptions } from '../watch/open.js'
import { FrameReader } from '../wire/frame-reader.js'
import { compileSelector } from './selector.js'

const idleTimeoutMs = 5000

/** With a version, that state. With only a uid, that object's deletion. With neither, whatever the server has now. */
export interface Target {
  readonly name: string
  readonly namespace?: string
  readonly uid?: string
  readonly resourceVersion?: string
}

type Scope = Pick<WatchOptions, 'namespace' | 'name' | 'labelSelector' | 'fieldSelector' | 'shard'>

export function isEventOf(target: Target, uid: unknown, version: unknown, deleted: unknown): boolean {
  if (!target.uid || target.uid !== uid) return false
  return target.resourceVersion ? target.resourceVersion === version : deleted === true
}

/** Asks the server about one name in an informer's scope, with no right but those to list and watch. */
export class NameLookup {
  readonly selectsAll: boolean
  readonly limits: Readonly<Limits>
  readonly #transport: Transport
  readonly #ref: ResourceRef
  readonly #scope: Scope
  readonly #clock: Clock
  readonly #namespaces: string[]

  constructor(transport: Transport, ref: ResourceRef, scope: Scope, clock: Clock) {
    this.#transport = transport
    this.limits = transport.limits ?? defaultLimits
    this.#ref = ref
    this.#scope = scope
    this.#clock = clock
    this.#namespaces = [...new Set([scope.namespace ?? ref.namespace ?? []].flat())]
    this.selectsAll = !(scope.labelSelector || scope.fieldSelector)
  }

  namespaceOf({ namespace }: Target): string | undefined {
    return namespace ?? (this.#namespaces.length === 1 ? this.#namespaces[0] : undefined)
  }

  /** Whether no change to this object could bring it into the scope. */
  excludes({ name, namespace, uid }: Target): boolean {
    if (name !== (this.#scope.name ?? name) || (uid && !shardFilter(this.#scope.shard)(uid))) return true
    return !!namespace && this.#namespaces.length > 0 && !this.#namespaces.includes(namespace)
  }

  /** A consistent read. There is no `metadata` if the object is missing or not selected. */
  read(target: Target, signal: AbortSignal): Promise<{ metadata?: ObjectMeta; listVersion?: string }> {
    const { labelSelector, fieldSelector, shard } = this.#scope
    const query = { labelSelector: labelSelector || undefined, fieldSelector }
    return this.#request(target, query, 'List', signal, async (body, response) => {
      const list = await readJson<KubeObject & { items?: KubeObject[] | null }>(response, body, this.limits)
      const metadata = list.items?.find(item => shardFilter(shard)(item.metadata?.uid ?? ''))?.metadata
      return { metadata, listVersion: list.metadata?.resourceVersion }
    })
  }

  /** Whether the write lies after version `from`, and no change up to it brought the name into the selectors. */
  staysOutside(target: Target, from: string, signal: AbortSignal): Promise<boolean> {
    const { labelSelector = '', fieldSelector } = this.#scope
    const matches = compileSelector(labelSelector)
    const query = { watch: true, resourceVersion: from, timeoutSeconds: 1 }
    return this.#request(target, query, '', signal, async body => {
      for await (const frames of new FrameReader(() => body.read(), this.limits)) {
        for (const { type, object } of frames) {
          const { uid, resourceVersion, labels } = (object as KubeObject).metadata ?? {}
          // Only the server can judge a field selector. It has judged the present state; earlier ones may match.
          if (isEventOf(target, uid, resourceVersion, type === 'DELETED')) return !!fieldSelector || !matches(labels)
          if (type === 'ERROR' || matches(labels)) return false
        }
      }
      return false
    })
  }

  async #request<T>(
    target: Target,
    query: Query,
    kindSuffix: string,
    signal: AbortSignal,
    read: (body: Guard<Uint8Array>, response: RawResponse) => Promise<T>,
  ): Promise<T> {
    const [ref, clock] = [this.#ref, this.#clock]
    const location =
      ref.by === 'location' ? ref : await discover(this.#transport, ref, { clock, signal, idleTimeoutMs })
    const byName = `metadata.name=${target.name.replace(/[\\,=]/g, '\\$&')}`
    const body = new Guard<Uint8Array>(idleTimeoutMs, clock, signal)
    try {
      const response = await requestThrough(body, this.#transport, {
        path: pathOf(location, { namespace: this.namespaceOf(target) }),
        query: { ...query, fieldSelector: [byName, query.fieldSelector].filter(Boolean).join(',') },
        headers: { accept: acceptMetadata(`PartialObjectMetadata${kindSuffix}`) },
        stream: query.watch ? 'watch' : undefined,
      })
      return await read(body, response)
    } finally {
      body.close()
    }
  }
}
