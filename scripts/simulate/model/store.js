import { mix } from '../random.js'

// Far more than any run writes, so a restored server never reaches the versions that it lost.
const revisionsLostInRestore = 1_000_000

/**
 * The model's etcd. Each write appends a record, which holds the object's whole state and points to the one before.
 * A delete's record is marked `gone`.
 */
export class Store {
  revision = 100
  compacted = 0
  log = []
  /** The current record of each key. */
  objects = new Map()
  /** Every record ever written, by its version as the client sees it. */
  records = new Map()
  /** The revision that a restore went back to. */
  restoredTo = -1
  /** Called with the key, its record before and its record after; either may be undefined. */
  onChange = () => {}
  onRecord = () => {}

  #form
  #revisions = new Map()

  constructor(form) {
    this.#form = form
  }

  versionOf(revision) {
    const version = versionForms[this.#form](revision)
    this.#revisions.set(version, revision)
    return version
  }

  /** Undefined for a version that was never given out. */
  revisionOf(version) {
    return this.#revisions.get(version)
  }

  write(fields) {
    const key = `${fields.namespace}/${fields.name}`
    const previous = this.objects.get(key)
    const revision = ++this.revision
    const { namespace, name, uid, tier, phase, note, gone = false, poisoned = false } = fields
    const record = { key, namespace, name, uid, tier, phase, note, gone, poisoned, previous, revision }
    record.serial = this.records.size
    record.version = this.versionOf(revision)
    this.records.set(record.version, record)
    this.log.push(record)
    this.#set(key, gone ? undefined : record)
    this.onRecord(record)
  }

  delete(record) {
    this.write({ ...record, gone: true, poisoned: false })
  }

  /** Other resources share the revision counter. */
  writeElsewhere(count) {
    this.revision += count
  }

  compact() {
    this.compacted = ++this.revision
  }

  objectsAt(revision) {
    if (revision === this.revision) return this.objects
    const objects = new Map()
    for (const record of this.log) {
      if (record.revision > revision) break
      if (record.gone) objects.delete(record.key)
      else objects.set(record.key, record)
    }
    return objects
  }

  /** Returns a function that restores the backup. */
  backUp() {
    const { revision, compacted } = this
    const { length } = this.log
    const objects = new Map(this.objects)
    this.writeElsewhere(revisionsLostInRestore)
    return () => {
      Object.assign(this, { revision, compacted, restoredTo: revision })
      this.log.length = length
      for (const key of new Set([...this.objects.keys(), ...objects.keys()])) this.#set(key, objects.get(key))
    }
  }

  #set(key, record) {
    const before = this.objects.get(key)
    if (record) this.objects.set(key, record)
    else this.objects.delete(key)
    if (before !== record) this.onChange(key, before, record)
  }
}

const versionForms = {
  numeric: String,
  huge: revision => String(2n ** 60n + BigInt(revision)),
  opaque: revision => `v.${mix(revision).toString(36)}`,
}
