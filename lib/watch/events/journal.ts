import { type AnyObject, type Delivered, keyOf, splitKey } from '../../api/objects.js'
import type { ListItem } from '../../wire/list.js'
import type { CheckpointScope } from './checkpoint.js'
import { hasUid, Ledger, type Mark, markOf, splitMark } from './ledger.js'
import { named } from '../../source/named.js'
import type { Outbox } from './outbox.js'
import type { ObjectType } from '../../source/paged-list.js'
import { type Shard, shardFilter } from '../../source/shard.js'
import type { SyncedEvent, WatchEvent } from '../types.js'

const deletesPerBatch = 256

/** Turns what the server says into exact events, by comparing it with the ledger. */
export class Journal {
  readonly outbox: Outbox
  /** The type of the objects, for list items and stubs. */
  type: ObjectType | undefined
  /** The version that the ledger stands at; null from a list's start until its `SYNCED`. */
  version: string | null = null

  readonly #ledger = new Ledger()
  readonly #inShard: (uid: string) => boolean
  /** Whether a `SYNCED` was ever posted, here or before the checkpoint. */
  #synced = false

  constructor(outbox: Outbox, shard: Shard | undefined, saved: CheckpointScope | undefined) {
    this.outbox = outbox
    this.#inShard = shardFilter(shard)
    if (!saved) return
    this.version = saved.resourceVersion
    this.#synced = saved.synced
    for (const [key, uid, version] of saved.objects) this.#ledger.set(key, markOf(uid, version))
  }

  get size(): number {
    return this.#ledger.size
  }

  get everSynced(): boolean {
    return this.#synced
  }

  beginList(): void {
    this.version = null
    this.#ledger.beginList()
  }

  /** An item that the ledger already has at this version is never parsed. */
  listed(item: ListItem): void {
    const identity = this.#ledger.hasUnseen ? item.identity() : undefined
    if (identity) {
      const key = keyOf(identity.name, identity.namespace)
      const known = this.#ledger.get(key)
      if (known === markOf(identity.uid, identity.resourceVersion)) return this.#ledger.set(key, known)
    }
    this.present(item.parse())
  }

  /** Call only when the list has arrived whole. */
  async inferDeletes(signal: AbortSignal): Promise<void> {
    let count = 0
    for (const key of this.#ledger.unseenKeys()) {
      if (count++ % deletesPerBatch === 0) await this.outbox.emptied()
      if (signal.aborted) return
      this.#inferDelete(key, this.#ledger.get(key)!)
    }
  }

  present(raw: AnyObject): void {
    const object = named(raw, this.type)
    const { name, namespace, uid = '', resourceVersion = '' } = object.metadata
    if (!this.#inShard(uid)) return
    const key = keyOf(name, namespace)
    const mark = markOf(uid, resourceVersion)
    const known = this.#ledger.get(key)
    if (known === mark) return this.#ledger.set(key, known)
    if (known !== undefined && hasUid(known, uid)) return this.#post({ type: 'MODIFIED', object }, key, known, mark)
    if (known !== undefined) this.#inferDelete(key, known, object)
    this.#post({ type: 'ADDED', object, initial: !this.#synced }, key, undefined, mark)
  }

  absent(raw: AnyObject): void {
    const object = named(raw, this.type)
    const { name, namespace, uid = '' } = object.metadata
    const key = keyOf(name, namespace)
    const known = this.#ledger.get(key)
    if (known === undefined || !this.#inShard(uid)) return
    if (hasUid(known, uid)) this.#post({ type: 'DELETED', object, inferred: false }, key, known, undefined)
    else this.#inferDelete(key, known, object)
  }

  synced(cause: SyncedEvent['cause'], version: string): void {
    this.#post({ type: 'SYNCED', cause }, undefined, undefined, undefined)
    this.version = version
    this.#synced = true
  }

  has(key: string): boolean {
    const waiting = this.outbox.undelivered().find(posting => posting.key === key)
    return (waiting ? waiting.markBefore : this.#ledger.get(key)) !== undefined
  }

  /** The ledger and version as of the last event taken. */
  snapshot(handled: unknown): Omit<CheckpointScope, 'namespace'> {
    const untaken = this.outbox.untaken(handled)
    const undone = new Map<string, Mark | undefined>()
    for (const { key, markBefore } of untaken) if (key !== undefined && !undone.has(key)) undone.set(key, markBefore)

    const objects: CheckpointScope['objects'] = []
    for (const [key, mark] of this.#ledger.entries()) if (!undone.has(key)) objects.push([key, ...splitMark(mark)])
    for (const [key, mark] of undone) if (mark !== undefined) objects.push([key, ...splitMark(mark)])
    const [oldest] = untaken
    if (oldest) return { resourceVersion: oldest.versionBefore, synced: oldest.syncedBefore, objects }
    return { resourceVersion: this.version, synced: this.#synced, objects }
  }

  #inferDelete(key: string, known: Mark, sibling?: Delivered<AnyObject>): void {
    const { apiVersion = '', kind = '' } = sibling ?? this.type ?? {}
    const [uid, resourceVersion] = splitMark(known)
    const object = { apiVersion, kind, metadata: { ...splitKey(key), uid, resourceVersion } }
    this.#post({ type: 'DELETED', object, inferred: true }, key, known, undefined)
  }

  #post(event: WatchEvent, key: string | undefined, markBefore: Mark | undefined, mark: Mark | undefined): void {
    if (key !== undefined) this.#ledger.set(key, mark)
    this.outbox.post({ event, key, markBefore, versionBefore: this.version, syncedBefore: this.#synced })
  }
}
