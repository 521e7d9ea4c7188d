import t from 'tap'
import { changesOf, judge, lagsOf } from '../../scripts/chaos/witness.js'

const write = (revision, key, uid, labels = { shown: true }) => ({
  key,
  revision,
  at: revision * 10_000,
  object: uid && { metadata: { uid, labels, annotations: { mark: `m${revision}` } } },
})
const writes = [
  write(1, 'a', 'a1'),
  write(2, 'a', 'a1'),
  write(3, 'b', 'b1'),
  write(4, 'a'),
  write(5, 'a', 'a2'),
  write(6, 'b', 'b1', {}),
  write(7, 'c', 'c1'),
  write(8, 'c'),
]
const changes = changesOf(writes, object => object.metadata.labels.shown)
const [addA, changeA, addB, deleteA, addA2, hideB, addC, deleteC] = changes
const synced = at => ({ type: 'SYNCED', at })
const start = synced(0)
const rest = [deleteA, addA2, hideB, addC, deleteC]
const inferA = { ...deleteA, revision: 1, inferred: true }

t.test('writes become the events of a perfect watch', async t => {
  t.equal(changes.map(change => change.type[0] + change.key).join(' '), 'Aa Ma Ab Da Aa Db Ac Dc')
})

const sound = [
  ['every change in order', [start, ...changes]],
  ['a first list in any order', [addB, { ...changeA, type: 'ADDED' }, synced(30_000), ...rest]],
  ['a relist that gives the net change', [start, addA, inferA, addA2, addB, synced(50_000), hideB, addC, deleteC]],
  ['an object that lived and died inside a gap', [start, addA, inferA, addA2, synced(80_000)]],
]
for (const [claim, events] of sound) {
  t.test(`the witness accepts ${claim}`, async t => t.strictSame(judge(changes, events).faults, []))
}

const unsound = [
  ['a lost change that a later one hides', [start, addA, addB, ...rest], /in place of MODIFIED a at 2/],
  ['a lost last change', [start, ...changes.slice(0, -1)], /DELETED c at 8 never came/],
  ['a repeated change', [start, addA, changeA, changeA, addB, ...rest], /no newer/],
  ['a repeated add', [start, addA, addA, changeA, addB, ...rest], /there already/],
  ['a repeated delete', [start, ...changes, deleteC], /not there/],
  ['swapped events', [start, addA, addB, changeA, ...rest], /outside a list/],
  ['wrong content', [start, addA, { ...changeA, mark: 'm1' }, addB, ...rest], /outside a list/],
  ['an invented object', [start, ...changes, { ...addC, key: 'z' }], /in place of nothing/],
  ['a recreation shown as a change', [start, addA, { ...addA2, type: 'MODIFIED' }, synced(80_000)], /another uid/],
  ['a relist that misses a delete', [start, addA, changeA, addB, inferA, addA2, addC, synced(70_000)], /never had/],
  ['a relist that goes back in time', [start, ...changes, addB, synced(90_000)], /never had/],
  ['a brief object lost after a list', [start, addA, inferA, addA2, synced(60_000)], /ADDED c at 7 never came/],
  ['a watch that never syncs', changes, /SYNCED never came/],
]
for (const [claim, events, fault] of unsound) {
  t.test(`the witness catches ${claim}`, async t => t.match(judge(changes, events).faults.join('\n'), fault))
}

t.test('changes that a relist covers are seen at its SYNCED', async t => {
  const { seenAt } = judge(changes, [start, addA, inferA, addA2, synced(90_000)])
  t.strictSame(seenAt, [10_000, ...Array(7).fill(90_000)])
})

const weak = (from, to) => ({ spans: [{ from, to, boundMs: 15_000 }] })
const timings = [
  ['a change inside the bound is on time', 6000, {}, false],
  ['a change past the bound is late', 6001, {}, true],
  ['the weaker bound of a stage applies', 15_000, weak(11_000, 20_000), false],
  ['a weaker bound is still a bound', 15_001, weak(0, 30_000), true],
  ['a weaker bound that had ended is no excuse', 7000, weak(0, 9000), true],
  ['a stall of the rig is not counted', 7000, { stalls: [{ from: 11_000, to: 12_000 }] }, false],
  ['a stall at another time is no excuse', 7000, { stalls: [{ from: 0, to: 10_500 }] }, true],
]
for (const [claim, lagMs, context, late] of timings) {
  t.test(claim, async t => t.match(lagsOf([addA], [addA.at + lagMs], { boundMs: 6000, ...context }), [{ late, lagMs }]))
}
