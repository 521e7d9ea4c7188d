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
  /** With `namespaceSelector`: whether each namespace matches, since when, and whether it has ever ceased to. */
  #namespaces

  constructor({ plan, store, timeline }) {
    const { namespace, name, labelSelector, fieldSelector, shard, namespaceSelector } = plan.options
    const matches = selectionOf({ selectors: [namespaceSelector] })
    this.#namespaces = namespaceSelector && new Map()
    this.selects = selectionOf({
      namespaces: namespace && [namespace].flat(),
      selectors: [labelSelector, fieldSelector, name && `metadata.name=${name}`],
      hashRange: shard && [0, 1].map(edge => (2n ** 64n * BigInt(shard.index + edge)) / BigInt(shard.count)),
    })
    store.onChange = (key, before, after) => {
      const { namespace, name } = before ?? after
      if (!namespace) {
        if (matches(before) !== matches(after)) this.#setPresent(name, matches(after), timeline.now)
        return
      }
      const stays = this.selects(before) && this.selects(after) && before.uid === after.uid
      if (before) this.#replacedAt.set(before, timeline.now)
      if (this.selects(before) && !stays) this.#leftAfter.set(before.uid, store.records.size)
      if (!stays) this.#selectedSince.set(key, timeline.now)
      if (this.selects(after)) this.records.set(key, after)
      else this.records.delete(key)
    }
  }

  hasLeftSince(record) {
    return this.#leftAfter.get(record.uid) > record.serial || this.#namespaces?.get(record.namespace)?.hasLeft
  }

  /** The oldest change that a view lacks, as `{ key, since }`, or undefined if it lacks none. */
  lag(records, namespace) {
    let oldest
    const consider = (record, since) => {
      if (namespace && record.namespace !== namespace) return
      if (!oldest || since < oldest.since) oldest = { key: record.key, since }
    }
    for (const record of records.values()) {
      const { isPresent, since } = this.#presenceOf(record)
      if (!isPresent) consider(record, since)
      else if (this.records.get(record.key) !== record) consider(record, Math.max(since, this.#replacedAt.get(record)))
    }
    for (const record of this.records.values()) {
      const { isPresent, since } = this.#presenceOf(record)
      if (isPresent && !records.has(record.key)) consider(record, Math.max(since, this.#selectedSince.get(record.key)))
    }
    return oldest
  }

  #presenceOf({ namespace }) {
    return this.#namespaces?.get(namespace) ?? { isPresent: !this.#namespaces, since: 0 }
  }

  #setPresent(name, isPresent, since) {
    this.#namespaces.set(name, { isPresent, since, hasLeft: this.#namespaces.has(name) })
  }
}
