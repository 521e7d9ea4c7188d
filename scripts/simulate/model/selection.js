/** 64-bit FNV-1a of an ASCII uid. */
function hashOf(uid) {
  let hash = 0xcbf29ce484222325n
  for (let index = 0; index < uid.length; index++) {
    hash = BigInt.asUintN(64, (hash ^ BigInt(uid.charCodeAt(index))) * 0x100000001b3n)
  }
  return hash
}

const fields = { tier: 'tier', 'status.phase': 'phase', 'metadata.name': 'name' }

/** A test for records. `hashRange` is the start and end of a shard. */
export function selectionOf({ namespaces, selectors, hashRange }) {
  const terms = selectors
    .filter(Boolean)
    .flatMap(selector => selector.split(','))
    .map(term => /^(.+?)(!?)=(.*)$/.exec(term))
  return record =>
    record !== undefined &&
    !record.gone &&
    (!namespaces || namespaces.includes(record.namespace)) &&
    terms.every(([, field, not, value]) => (record[fields[field]] === value) !== Boolean(not)) &&
    (!hashRange || ((record.hash ??= hashOf(record.uid)) >= hashRange[0] && record.hash < hashRange[1]))
}
