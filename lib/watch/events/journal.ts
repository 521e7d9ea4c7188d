import { VigilError } from '../../api/errors.js'
import { type AnyObject, type Delivered, keyOf, splitKey } from '../../api/objects.js'
import { markPartial, type PartialMark } from '../../api/partial.js'
import { thresholds } from '../../api/thresholds.js'
import { compareVersions } from '../../api/versions.js'
import { named, type ObjectType } from '../../source/named.js'
import { type Shard, shardFilter } from '../../source/shard.js'
import type { Landmark } from '../../source/types.js'
import type { ListItem } from '../../wire/list.js'
import type { CheckpointScope, ScopeDraft, SyncedEvent, WatchEvent } from '../types.js'
import { contentHash } from './content-hash.js'
import { hasUid, Ledger, type Mark, markOf, type Row, rowOf, splitMark } from './ledger.js'
import type { Outbox } from './outbox.js'

/** Whether an object's content differs from what the consumer was given under the same version. */
export type Differs = (object: Delivered<AnyObject>) => boolean

interface Server {
  readonly type: ObjectType | undefined
  readonly mark?: PartialMark
}

// An object with no version is tracked by its content instead.
const contentPrefix = 'content:'
const maxHeldBack = 1024

/** Turns what a source says into exact events, by comparing it with the ledger. */
export class Journal {
  readonly outbox: Outbox
  /** The version that the ledger stands at; null from a list's start until its `SYNCED`, or if there is none. */
  version: string | null = null
  /** Whether a `SYNCED` was ever posted, here or before the checkpoint. */
  everSynced = false
  /** What the objects have shown, for where discovery is not asked. */
  hasNamespaces = false

  readonly #ledger = new Ledger()
  readonly #server: Server
  readonly #inShard: (uid: string) => boolean
  /** From the first object that takes over a known name, a list waits until it shows that the namesake is gone. */
  readonly #heldBack = new Map<string, Delivered<AnyObject>>()
  /** The object that a stream changed last, and the last that it deleted after that. */
  #lastChanged: string | undefined
  #lastDeleted: Row | undefined
  /** For stubs, where the objects do not come from the server. */
  #seenType: ObjectType | undefined

  constructor(outbox: Outbox, server: Server, shard?: Shard, saved?: CheckpointScope) {
    this.outbox = outbox
    this.#server = server
    this.#inShard = shardFilter(shard)
    if (!saved) return
    this.version = saved.resourceVersion
    this.everSynced = saved.synced
    this.hasNamespaces = saved.objects[0]?.[0].includes('/') ?? false
    for (const [key, uid, version] of saved.objects) this.#ledger.set(key, markOf(uid, version))
  }

  get size(): number {
    return this.#ledger.size
  }

  /** The version up to which the consumer has been given every event, or with `taken` has finished with it. */
  deliveredVersion(taken = false): string | null {
    const oldest = this.outbox.oldest(taken)
    return oldest ? oldest.versionBefore : this.version
  }

  beginList(): void {
    this.version = null
    this.#lastChanged = this.#lastDeleted = undefined
    this.#heldBack.clear()
    this.#ledger.beginList()
  }

  /** Takes in a list's item without parsing it, if the ledger has it at this version. */
  keepIfKnown(item: ListItem): boolean {
    const identity = this.#ledger.hasUnseen ? item.identity() : undefined
    if (!identity) return false
    const key = keyOf(identity.name, identity.namespace)
    const known = this.#ledger.get(key)
    if (known !== markOf(identity.uid, identity.resourceVersion)) return false
    this.#ledger.set(key, known)
    return true
  }

  listed(raw: AnyObject, differs?: Differs): void {
    this.present(raw, differs, true)
    if (this.#heldBack.size >= maxHeldBack) this.#release(differs)
  }

  /** Call only when the list has arrived whole. */
  async endList(signal: AbortSignal, differs?: Differs): Promise<void> {
    this.#release(differs)
    let count = 0
    for (const key of this.#ledger.unseenKeys()) {
      if (count++ % thresholds.deletesPerBatch === 0) await this.outbox.emptied()
      if (signal.aborted) return
      this.#inferDelete(key, this.#ledger.get(key)!)
    }
  }

  /** `mayWait` is given for the objects of a list. */
  present(raw: AnyObject, differs?: Differs, mayWait?: boolean): void {
    const object = markPartial(named(raw, this.#server.type), this.#server.mark)
    const { name, namespace, uid = '', resourceVersion } = object.metadata
    if (!this.#inShard(uid)) return
    this.#seenType ??= { apiVersion: object.apiVersion, kind: object.kind }
    this.hasNamespaces = !!namespace
    const key = keyOf(name, namespace)
    const known = this.#ledger.get(key)
    if (mayWait === undefined) {
      this.#lastChanged = key
      this.#lastDeleted = undefined
    }
    const isSuccessor = known !== undefined && !hasUid(known, uid)
    if (mayWait !== undefined && (isSuccessor || this.#heldBack.size > 0)) {
      const heldUid = this.#heldBack.get(key)?.metadata.uid ?? uid
      if (heldUid !== uid || (isSuccessor && this.#ledger.isSeen(key))) throw namesakes(key)
      if (mayWait) return void this.#heldBack.set(key, object)
    }
    const mark = markOf(uid, resourceVersion || contentPrefix + contentHash(object))
    if (known === mark && !differs?.(object)) return this.#ledger.set(key, known)
    if (isSuccessor) this.#inferDelete(key, known, object)
    else if (known) return this.#post({ type: 'MODIFIED', object }, key, known, mark)
    this.#post({ type: 'ADDED', object, initial: !this.everSynced }, key, undefined, mark)
  }

  absent(raw: AnyObject): void {
    const object = markPartial(named(raw, this.#server.type), this.#server.mark)
    const { name, namespace, uid = '', resourceVersion = '' } = object.metadata
    const key = keyOf(name, namespace)
    const known = this.#ledger.get(key)
    if (known === undefined || !this.#inShard(uid)) return
    this.#lastDeleted = [key, uid, resourceVersion]
    if (hasUid(known, uid)) this.#post({ type: 'DELETED', object, inferred: false }, key, known, undefined)
    else this.#inferDelete(key, known, object)
  }

  /** The latest changes that the ledger holds, which a restore is the most likely to have undone. */
  landmarks(): Landmark[] {
    const key = this.#lastChanged
    const mark = key === undefined ? undefined : this.#ledger.get(key)
    const newest = mark === undefined ? this.#ledger.newest() : rowOf(key!, mark)
    this.#lastChanged = newest?.[0]
    const deleted = this.#lastDeleted
    return [newest, deleted].flatMap(row => {
      if (!row?.[2] || row[2].startsWith(contentPrefix)) return []
      return { ...splitKey(row[0]), uid: row[1], resourceVersion: row[2], isGone: row === deleted }
    })
  }

  /** Whether the ledger provably has a later state of this object. */
  isAhead({ metadata }: AnyObject): boolean {
    const known = this.#ledger.get(keyOf(metadata?.name ?? '', metadata?.namespace))
    return known !== undefined && compareVersions(splitMark(known)[1], metadata?.resourceVersion)! > 0
  }

  synced(cause: SyncedEvent['cause'], version: string): void {
    this.#post({ type: 'SYNCED', cause }, undefined, undefined, undefined)
    this.version = version || null
    this.everSynced = true
  }

  has(key: string): boolean {
    const waiting = this.outbox.undelivered().find(posting => posting.key === key)
    return (waiting ? waiting.markBefore : this.#ledger.get(key)) !== undefined
  }

  /** The ledger and version as of the last event that the consumer has finished. */
  snapshot(handled: unknown): Omit<ScopeDraft, 'namespace'> {
    const untaken = this.outbox.unfinished(handled)
    const undone = new Map<string, Mark | undefined>()
    for (const { key, markBefore } of untaken) if (key !== undefined && !undone.has(key)) undone.set(key, markBefore)

    let { size } = this.#ledger
    for (const [key, mark] of undone) size += Number(mark !== undefined) - Number(this.#ledger.get(key) !== undefined)
    const [{ versionBefore = this.version, syncedBefore = this.everSynced } = {}] = untaken
    const batches = objectsOf(this.#ledger.snapshot(), undone)
    return { resourceVersion: versionBefore, synced: syncedBefore, isEmpty: size === 0, batches }
  }

  #release(differs: Differs | undefined): void {
    for (const object of this.#heldBack.values()) this.present(object, differs, false)
    this.#heldBack.clear()
  }

  #inferDelete(key: string, known: Mark, sibling?: Delivered<AnyObject>): void {
    const { apiVersion = '', kind = '' } = sibling ?? this.#server.type ?? this.#seenType ?? {}
    const [uid, version] = splitMark(known)
    const resourceVersion = version.startsWith(contentPrefix) ? '' : version
    const object = { apiVersion, kind, metadata: { ...splitKey(key), uid, resourceVersion } }
    this.#post({ type: 'DELETED', object, inferred: true }, key, known, undefined)
  }

  #post(event: WatchEvent, key: string | undefined, markBefore: Mark | undefined, mark: Mark | undefined): void {
    if (key !== undefined) this.#ledger.set(key, mark)
    this.outbox.post({ event, key, markBefore, versionBefore: this.version, syncedBefore: this.everSynced })
  }
}

function* objectsOf(parts: Iterable<Row[]>[], undone: Map<string, Mark | undefined>): Generator<Row[]> {
  for (const part of parts) {
    for (const batch of part) yield undone.size > 0 ? batch.filter(([key]) => !undone.has(key)) : batch
  }
  yield [...undone].flatMap(([key, mark]) => (mark === undefined ? [] : [rowOf(key, mark)]))
}

function namesakes(key: string): VigilError {
  const message = `The list holds two objects named ${JSON.stringify(key)}. Watch one logical cluster at a time.`
  return new VigilError('VIGIL_BAD_RESPONSE', message)
}
