import { randomUUID } from 'node:crypto'
import { isDeepStrictEqual } from 'node:util'
import { copy } from '../json.js'
import { Refusal } from '../refusal.js'
import type { Collection, Item } from '../storage/collection.js'
import type { Ownership } from '../storage/ownership.js'
import { admit, type Store, timestamp } from '../storage/store.js'
import { checkPreconditions, dropEmptyMetadata, finalizersOf, generationOf, systemFields, validate } from './rules.js'

/** One write over HTTP. It follows a real server's rules, which the test server's own methods skip. */
export class Write {
  constructor(
    readonly store: Store,
    readonly collection: Collection,
    readonly dryRun: boolean,
  ) {}

  create(wanted: Item, ownership?: Ownership): Item {
    const { resource } = this.collection
    const item = this.#admit(wanted)
    if (item.metadata.resourceVersion) throw new Refusal(500, 'resourceVersion should not be set on a new object')
    // A kubelet registers its node together with its status.
    if (resource.hasStatus && (resource.custom || resource.kind !== 'Node')) delete item.status
    for (const field of systemFields) delete item.metadata[field]
    const generation = generationOf(resource, item)
    Object.assign(item.metadata, { uid: randomUUID(), creationTimestamp: timestamp(), generation })
    this.store.checkNameIsFree(this.collection, item)
    return this.#commit(undefined, copy(item), ownership)
  }

  /** The status subresource writes the status alone, and the object's own path everything else. */
  replace(before: Item, wanted: Item, onlyStatus: boolean, ownership?: Ownership): Item {
    const { resource } = this.collection
    checkPreconditions(before, wanted.metadata, ['resourceVersion'])
    const { status } = onlyStatus || !resource.hasStatus ? wanted : before
    // A custom resource's status is written with no look at the uid.
    const { uid } = (onlyStatus && resource.custom ? before : wanted).metadata
    const kept = onlyStatus ? before : wanted
    const item = this.#admit({ ...kept, metadata: { ...kept.metadata, uid }, status }, before)
    for (const field of systemFields) item.metadata[field] = before.metadata[field]
    item.metadata.generation = generationOf(resource, item, before)
    const after = copy(item)
    if (after.metadata.deletionTimestamp && finalizersOf(after).length === 0) {
      // This change is never stored: the answer keeps the old version, and watches see the old content go.
      this.#commit(before, undefined)
      return after
    }
    const keepsOwners = !ownership || isDeepStrictEqual(ownership, this.store.ownershipOf(before))
    return keepsOwners && isDeepStrictEqual(after, before) ? before : this.#commit(before, after, ownership)
  }

  /** Finalizers turn a delete into a mark on the object. */
  delete(before: Item): { item: Item; gone: boolean } {
    if (finalizersOf(before).length > 0) {
      return { item: before.metadata.deletionTimestamp ? before : this.#commit(before, marked(before)), gone: false }
    }
    const item = this.#commit(before, undefined)
    // A real server marks a pod even when it removes it at once.
    return { item: this.collection.resource.kind === 'Pod' ? marked(item) : item, gone: true }
  }

  #admit(wanted: Item, before?: Item): Item {
    const item = admit(this.collection, wanted)
    dropEmptyMetadata(item)
    validate(this.collection.resource, item, before)
    return item
  }

  #commit(before: Item | undefined, after: Item | undefined, ownership?: Ownership): Item {
    return this.dryRun ? (after ?? before)! : this.store.commit(this.collection, before, after, ownership)
  }
}

function marked(item: Item): Item {
  const metadata: Item['metadata'] = { ...item.metadata, deletionTimestamp: timestamp(), deletionGracePeriodSeconds: 0 }
  if (metadata.generation) metadata.generation = Number(metadata.generation) + 1
  return { ...item, metadata }
}
