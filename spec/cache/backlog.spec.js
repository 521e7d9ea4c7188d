import t from 'tap'
import { Backlog } from '../../lib/cache/backlog.js'

const object = resourceVersion => ({ metadata: { resourceVersion } })
const types = { A: 'ADDED', M: 'MODIFIED', D: 'DELETED' }

/** Steps are `<type><key><version>`, `S` for a SYNCED and `.` for taking one event. */
function play(steps) {
  const backlog = new Backlog()
  const taken = []
  const take = () => {
    const event = backlog.take()
    if (event) taken.push(event.type[0] + (event.key ?? '') + (event.object?.metadata.resourceVersion ?? ''))
    return event
  }
  for (const [type, key, version] of steps.split(' ')) {
    if (type === '.') take()
    else if (type === 'S') backlog.addSync({ type: 'SYNCED', cause: 'relist' })
    else backlog.add(key, { type: types[type], key, object: object(version), previous: object('0') })
  }
  while (take());
  return taken.join(' ')
}

const rows = [
  ['an add takes the newest object', 'Aa1 Ma2 Ma3', 'Aa3'],
  ['changes merge, keeping their place', 'Ma1 Mb2 Ma3', 'Ma3 Mb2'],
  ['an add and its delete vanish together', 'Aa1 Ab2 Ma3 Da4', 'Ab2'],
  ['a delete replaces changes', 'Ma1 Da2', 'Da2'],
  ['uids are never crossed', 'Ma1 Da2 Aa3 Ma4', 'Da2 Aa4'],
  ['short lives in between are dropped', 'Da1 Aa2 Da3 Aa4 Da5', 'Da1'],
  ['a half-delivered pair still merges', 'Da1 Aa2 Ab3 . Ma4', 'Da1 Aa4 Ab3'],
  ['and can vanish', 'Da1 Aa2 Ab3 . Da4 Aa5', 'Da1 Ab3 Aa5'],
  ['a delivered add is not merged into', 'Aa1 Ab2 . Da3', 'Aa1 Ab2 Da3'],
  ['a change back to the version last seen is none', 'Ma1 Ma0', ''],
  ['SYNCED stays behind its list', 'Aa1 S Ab2 S', 'Aa1 Ab2 S'],
  ['it can be emptied and refilled', 'Aa1 . . Ab2 . Ac3', 'Aa1 Ab2 Ac3'],
]
for (const [claim, steps, want] of rows) t.test(claim, async t => t.equal(play(steps), want))
