import { readJson } from '../api/body.js'
import { type Clock, sleep } from '../api/clock.js'
import { VigilError } from '../api/errors.js'
import { Guard, requestThrough } from '../api/guard.js'
import { defaultLimits } from '../api/limits.js'
import { isRecord } from '../api/objects.js'
import type { Transport } from '../api/transport.js'
import {
  type Catalogue,
  type Entry,
  type GroupVersion,
  hasFullName,
  qualifies,
  readCatalogue,
  splitName,
} from './catalogue.js'
import { apiVersionOf, groupVersionPath, type ResourceRef } from './reference.js'
import { sharedBy, SharedWork } from '../api/shared-work.js'

const accept = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json'
const maxSilenceMs = 30_000
const parallelRequests = 16
// Discovery lags behind a CRD that has become Established, so a miss is asked again after each of these pauses.
const gracePausesMs = [100, 400, 1500]

export interface Lookup {
  readonly clock: Clock
  readonly signal: AbortSignal
  readonly idleTimeoutMs: number
  /** Ask the server again instead of trusting the cache. */
  readonly fresh?: boolean
  /** The name is known to be right: never take the start of a group's name for the group, and believe a miss. */
  readonly exact?: boolean
}

interface Search extends Lookup {
  readonly byPrefix?: boolean
  usedCache: boolean
  readonly unavailable: GroupVersion[]
}

const discoveries = new WeakMap<Transport, Discovery>()

export function discover(transport: Transport, ref: ResourceRef, lookup: Lookup): Promise<Entry> {
  return sharedBy(discoveries, transport, () => new Discovery(transport)).find(ref, lookup)
}

class Discovery {
  readonly #transport: Transport
  readonly #cache = new Map<string, Catalogue>()
  readonly #requests = new SharedWork<Catalogue>()

  constructor(transport: Transport) {
    this.#transport = transport
  }

  async find(ref: ResourceRef, lookup: Lookup, misses = 0): Promise<Entry> {
    const search: Search = { ...lookup, usedCache: false, unavailable: [] }
    const entry = await (ref.by === 'name' ? this.#byName(ref.name, search) : this.#inGroupVersion(ref, search))
    if (entry) return entry
    // The cache may be older than the resource.
    if (search.usedCache) return this.find(ref, { ...lookup, fresh: true })

    const qualified = ref.by === 'name' && ref.name.includes('.')
    if (qualified && !lookup.exact && search.unavailable.length === 0) {
      const abbreviated = await this.#byGroupPrefix(ref.name, { ...search, fresh: false })
      if (abbreviated) return abbreviated
    }
    const silent = search.unavailable.map(apiVersionOf).join(', ')
    if (qualified && silent) {
      throw new VigilError('VIGIL_SERVER', `The API ${silent} is not answering. Check its APIService.`)
    }
    const pauseMs = gracePausesMs[misses]
    if (pauseMs && !lookup.exact) {
      await sleep(lookup.clock, pauseMs, lookup.signal)
      return this.find(ref, { ...lookup, fresh: true }, misses + 1)
    }
    throw new VigilError(
      'VIGIL_UNKNOWN_RESOURCE',
      `The server has no resource "${ref.label}"${silent && ` (${silent} did not answer)`}. ` +
        'See "kubectl api-resources" for those it has.',
    )
  }

  async #inGroupVersion(ref: Exclude<ResourceRef, { by: 'name' }>, search: Search): Promise<Entry | undefined> {
    try {
      const { entries } = await this.#document(groupVersionPath(ref), search, ref)
      return entries.find(entry => (ref.by === 'kind' ? entry.kind === ref.kind : entry.plural === ref.plural))
    } catch (error) {
      if ((error as VigilError).code === 'VIGIL_NOT_FOUND') return undefined
      throw error
    }
  }

  async #byName(name: string, search: Search): Promise<Entry | undefined> {
    const { short, qualifier } = splitName(name)
    const entries: Entry[] = []
    // The core group wins every tie, so the everyday names never need the large /apis document.
    for (const root of ['/api', '/apis']) {
      entries.push(...(await this.#entriesUnder(root, qualifier, search)))
      const entry = entries.find(each => hasFullName(each, short))
      if (entry) return entry
    }
    return entries.find(entry => entry.shortNames.includes(short))
  }

  /** As in kubectl, `storageclasses.stor` is enough for storage.k8s.io. Leaving a core name takes a whole word. */
  async #byGroupPrefix(name: string, search: Search): Promise<Entry | undefined> {
    const inCore = await this.#byName(`${splitName(name).short}.`, search)
    return this.#byName(inCore ? `${name}.` : name, { ...search, byPrefix: true })
  }

  async #entriesUnder(root: string, qualifier: string | undefined, search: Search): Promise<Entry[]> {
    const wanted = (at: GroupVersion): boolean => qualifies(at, qualifier, search.byPrefix ?? false)
    const catalogue = await this.#document(root, search)
    search.unavailable.push(...catalogue.unavailable.filter(wanted))
    const entries = catalogue.entries.filter(wanted)
    const unlisted = catalogue.unlisted.filter(wanted)
    while (unlisted.length > 0) {
      const batch = unlisted.splice(0, parallelRequests).map(at => this.#entriesOf(at, search))
      entries.push(...(await Promise.all(batch)).flat())
    }
    return entries
  }

  async #entriesOf(at: GroupVersion, search: Search): Promise<Entry[]> {
    try {
      return (await this.#document(groupVersionPath(at), search, at)).entries
    } catch (thrown) {
      // One broken extension server must not hide the other groups.
      const { code, status } = thrown as VigilError
      if (!at.group || !status || code === 'VIGIL_THROTTLED') throw thrown
      if (code !== 'VIGIL_NOT_FOUND') search.unavailable.push(at)
      return []
    }
  }

  async #document(path: string, search: Search, own?: GroupVersion): Promise<Catalogue> {
    const cached = search.fresh ? undefined : this.#cache.get(path)
    if (cached) {
      search.usedCache = true
      return cached
    }
    return this.#requests.join(path, search.signal, async signal => {
      this.#cache.delete(path)
      const transport = this.#transport
      const body = new Guard<Uint8Array>(Math.min(search.idleTimeoutMs, maxSilenceMs), search.clock, signal)
      const headers = { accept: own ? 'application/json' : accept }
      const response = await requestThrough(body, transport, {
        path,
        headers,
        // Or a gateway that has lost its upstream would get every attempt.
        ...(transport.checkClock && { observer: {} }),
      })
      const document = await readJson(response, body, transport.limits ?? defaultLimits)
      const catalogue = readCatalogue(isRecord(document) ? document : {}, own)
      this.#cache.set(path, catalogue)
      return catalogue
    })
  }
}
