// Judges one watch's events against the writes that etcd recorded. It imports nothing, least of all the client.
//
// A write is  { key, revision, at, object }, with no object for a deletion.
// An event is { type, key, uid, revision, mark, inferred, at }, or { type: 'SYNCED', at }.
// `mark` stands for the content, and `at` is in milliseconds on one clock.

// etcd's report of a write can reach us a little after a list that includes it.
const reportingSlackMs = 1000

export const markOf = object => object.metadata.annotations?.mark

/** The events that a perfect watch would deliver. Leaving the selector is a deletion. */
export function changesOf(writes, matches) {
  const present = new Map()
  const changes = []
  for (const { key, revision, at, object } of writes) {
    const uidBefore = present.get(key)
    if (object && matches(object)) {
      const { uid } = object.metadata
      changes.push({ type: uidBefore ? 'MODIFIED' : 'ADDED', key, uid, revision, mark: markOf(object), at })
      present.set(key, uid)
    } else if (present.delete(key)) {
      changes.push({ type: 'DELETED', key, uid: uidBefore, revision, at })
    }
  }
  return changes
}

/**
 * Outside a list, each event must be the very next change. A list may skip changes, but it must end in SYNCED
 * with a view that the server really had, no older than the view before it.
 * Returns the `faults`, and when each change was `seenAt`.
 */
export function judge(changes, events) {
  const faults = []
  const seenAt = []
  const view = new Map()
  // How many changes the view may reflect. After a list there can be several answers, until an event decides.
  let positions = [0]
  let listedAt = -Infinity
  let stray
  const reach = (position, at) => {
    while (seenAt.length < position) seenAt.push(at)
  }

  for (const event of events) {
    if (event.type === 'SYNCED') {
      const matching = positionsMatching(view, changes, positions[0], event.at + reportingSlackMs)
      if (matching.length === 0) faults.push('a list ended with a view that the server never had')
      else positions = matching
      listedAt = event.at
      reach(positions[0], listedAt)
      stray = undefined
      continue
    }
    const disorder = disorderOf(view.get(event.key), event)
    if (disorder) faults.push(`${describe(event)} ${disorder}`)
    apply(view, event)
    const position = stray ? undefined : positions.find(each => isSame(changes[each], event))
    if (position === undefined) {
      stray ??= event
    } else {
      reach(position, listedAt)
      reach(position + 1, event.at)
      positions = [position + 1]
    }
  }

  reach(positions.at(-1), listedAt)
  const next = changes[seenAt.length]
  if (stray) faults.push(`${describe(stray)} came outside a list, in place of ${next ? describe(next) : 'nothing'}`)
  else if (next) faults.push(`${describe(next)} never came`)
  if (listedAt === -Infinity) faults.push('SYNCED never came')
  return { faults, seenAt }
}

/**
 * How far behind the view was for each change, and the bound that applied: `boundMs`, or that of any of the `spans`
 * in which it was missing. `stalls` are spans in which the test rig itself stood still.
 */
export function lagsOf(changes, seenAt, { boundMs, spans = [], stalls = [] }) {
  return seenAt.map((to, index) => {
    const from = changes[index].at
    const inForce = spans.filter(span => span.from <= to && span.to >= from)
    const allowedMs = Math.max(boundMs, ...inForce.map(span => span.boundMs))
    const overlaps = stalls.map(stall => Math.max(0, Math.min(to, stall.to) - Math.max(from, stall.from)))
    const stalledMs = overlaps.reduce((sum, ms) => sum + ms, 0)
    const lagMs = Math.max(0, to - from)
    return { at: from, lagMs, allowedMs, stalledMs, late: lagMs - stalledMs > allowedMs }
  })
}

const describe = ({ type, key, revision }) => `${type} ${key} at ${revision}`
const stateOf = entry => entry && `${entry.uid} ${entry.revision} ${entry.mark}`

function isSame(change, event) {
  if (!change || event.inferred || change.type !== event.type || change.key !== event.key) return false
  return stateOf(change) === stateOf(event.type === 'DELETED' ? { ...event, mark: undefined } : event)
}

function apply(state, change) {
  if (change.type === 'DELETED') state.delete(change.key)
  else state.set(change.key, change)
}

function disorderOf(known, event) {
  if (event.type === 'ADDED') return known && 'adds an object that is there already'
  if (!known) return 'is for an object that is not there'
  if (known.uid !== event.uid) return 'has another uid'
  if (event.type === 'MODIFIED' && event.revision <= known.revision) return 'is no newer than the version before it'
}

function positionsMatching(view, changes, earliest, latestAt) {
  const state = new Map()
  const differing = new Set(view.keys())
  const found = []
  for (let position = 0; ; position++) {
    if (position >= earliest && differing.size === 0) found.push(position)
    const change = changes[position]
    if (!change || (position >= earliest && change.at > latestAt && found.length > 0)) return found
    apply(state, change)
    differing[stateOf(state.get(change.key)) === stateOf(view.get(change.key)) ? 'delete' : 'add'](change.key)
  }
}
