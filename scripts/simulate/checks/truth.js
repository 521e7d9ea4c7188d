import { selectionOf } from '../model/selection.js'

/** What a perfect view would hold, worked out from the store and the options alone. */
export class Truth {
  /** The selected records by key. */
  records = new Map()
  selects

  #selectedSince = new Map()
  #replacedAt = new Map()
  /** For each uid, how many records had been written when it last left the selection. */
  #leftAfter = new Map()

  constructor({ plan, store, timeline }) {
    const { namespace, name, labelSelector, fieldSelector, shard } = plan.options
    this.selects = selectionOf({
      namespaces: namespace && [namespace].flat(),
      selectors: [labelSelector, fieldSelector, name && `metadata.name=${name}`],
      hashRange: shard && [0, 1].map(edge => (2n ** 64n * BigInt(shard.index + edge)) / BigInt(shard.count)),
    })
    store.onChange = (key, before, after) => {
      const stays = this.selects(before) && this.selects(after) && before.uid === after.uid
      if (before) this.#replacedAt.set(before, timeline.now)
      if (this.selects(before) && !stays) this.#leftAfter.set(before.uid, store.records.size)
      if (!stays) this.#selectedSince.set(key, timeline.now)
      if (this.selects(after)) this.records.set(key, after)
      else this.records.delete(key)
    }
  }

  hasLeftSince(record) {
    return this.#leftAfter.get(record.uid) > record.serial
  }

  /** The oldest change that a view lacks, as `{ key, since }`, or undefined if it lacks none. */
  lag(records, namespace) {
    let oldest
    const consider = (record, since) => {
      if (namespace && record.namespace !== namespace) return
      if (!oldest || since < oldest.since) oldest = { key: record.key, since }
    }
    for (const record of records.values()) {
      if (this.records.get(record.key) !== record) consider(record, this.#replacedAt.get(record))
    }
    for (const record of this.records.values()) {
      if (!records.has(record.key)) consider(record, this.#selectedSince.get(record.key))
    }
    return oldest
  }
}
