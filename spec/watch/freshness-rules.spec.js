import t from 'tap'
import {
  initialFreshness,
  nextFreshness,
  proofDueAt,
  provenAt,
  readDueAt,
  stalenessOf,
} from '../../lib/watch/freshness/rules.js'

const readings = (now, changes) => ({ now, synced: true, deliveredVersion: '10', heldSince: Infinity, ...changes })

/** Listed at 0 and accepted, and then given each `[time, fact]`. */
function after(facts, options = {}, hasChecks = true) {
  const all = [[0, { type: 'listed', asOf: 0 }], [0, { type: 'accepted' }], ...facts]
  const start = initialFreshness(options, hasChecks, 0)
  return all.reduce((state, [now, fact]) => nextFreshness(state, fact, readings(now)), start)
}

const read = (at, resourceVersion) => [at, { type: 'read', sample: { sentAt: at, resourceVersion } }]
const verdict = (at, verdict) => [at, { type: 'verdict', verdict }]
const backlog = (at, since) => [at, { type: 'backlog', since }]
const interrupted = (at, how) => [at, { type: 'interrupted', ...how }]
const accepted = at => [at, { type: 'accepted' }]
const matched = (at, asOf) => [at, { type: 'matched', asOf }]
const unmatched = (at, retryAfterMs) => [at, { type: 'unmatched', triedAt: at, retryAfterMs }]
const routine = { handshakeMs: 0 }

for (const [what, options, boundMs] of [
  ['by default', {}, 120_000],
  ['with a short idleTimeoutMs', { idleTimeoutMs: 20_000 }, 120_000],
  ['with a long one', { idleTimeoutMs: 200_000 }, 230_000],
  ['with maxLagMs', { maxLagMs: 5000 }, 5000],
  ['with pollIntervalMs', { pollIntervalMs: 10_000 }, 35_000],
  ['with both', { pollIntervalMs: 10_000, maxLagMs: 12_000 }, 12_000],
]) {
  t.test(`the bound is ${boundMs} ms ${what}`, async t => {
    const [within, past] = [boundMs - 1, boundMs].map(now => stalenessOf(after([], options), readings(now)))
    t.strictSame([within, past], [undefined, { reason: 'unproven', since: 0 }])
  })
}

// prettier-ignore
const verdicts = [
  // The claim, the facts, when it is asked and with what readings; then the reason and its date.
  ['before the first SYNCED', [], 10, { synced: false }, 'syncing', 0],
  ['a routine reconnect has a second', [interrupted(5000, routine)], 5999, {}],
  ['and is then dated from its start', [interrupted(5000, routine)], 6000, {}, 'disconnected', 5000],
  ['it also has the time that the last took', [interrupted(5000, { handshakeMs: 900 })], 6899, {}],
  ['but at most 2 s of that', [interrupted(5000, { handshakeMs: 9000 })], 8000, {}, 'disconnected', 5000],
  ['a failure has no grace', [interrupted(5000)], 5000, {}, 'disconnected', 5000],
  ['a second failure keeps the date', [interrupted(5000), interrupted(9000)], 9000, {}, 'disconnected', 5000],
  ['a dead connection is dated from its silence', [interrupted(9000, { silence: { since: 4000 } })], 9000, {}, 'disconnected', 4000],
  ['a silent stream on a live one, from the last proof', [read(2000, '10'), interrupted(9000, { silence: { since: 4000, wasAlive: true } })], 9000, {}, 'disconnected', 2000],
  ['an accepted stream ends the gap', [interrupted(5000), accepted(6000)], 6000, {}],
  ['a failing check is dated from the last proof', [read(2000, '10'), verdict(9000, 'failing')], 9000, {}, 'server', 2000],
  ['and keeps that date into a reconnect', [verdict(9000, 'failing'), interrupted(9500), verdict(9600, 'passing')], 9600, {}, 'disconnected', 0],
  ['a check that passes again lifts it', [verdict(9000, 'failing'), verdict(15_000, 'passing')], 15_000, {}],
  ['a burst on the link has 5 s', [backlog(3000, 1000)], 5999, {}],
  ['a backlog does not', [backlog(3000, 1000)], 6000, {}, 'link', 1000],
  ['it outlasts its stream', [backlog(6000, 1000), interrupted(10_000, routine), accepted(10_100), backlog(12_000, 10_100)], 12_000, {}, 'link', 1000],
  ['until one has caught up', [backlog(6000, 1000), backlog(20_000, null)], 20_000, {}],
  ['a consumer has a second', [], 5999, { heldSince: 5000 }],
  ['and no more', [], 6000, { heldSince: 5000 }, 'consumer', 5000],
  ['the first reason wins, with the earliest date', [backlog(8000, 3000), verdict(9000, 'failing')], 9000, { heldSince: 2000 }, 'server', 0],
  ['a known cause wins over a late proof', [], 130_000, { heldSince: 125_000 }, 'consumer', 0],
  ['a read that the stream has reached is proof', [read(100_000, '10')], 219_999, {}],
  ['one that it has not reached is none', [read(100_000, '11')], 120_000, {}, 'unproven', 0],
  ['until it does', [read(100_000, '11')], 120_000, { deliveredVersion: '11' }],
  ['nor is one whose version has no order', [read(100_000, 'a')], 120_000, { deliveredVersion: 'a' }, 'unproven', 0],
  ['nor one from before a list', [read(100_000, '11'), [101_000, { type: 'listing' }]], 120_000, { deliveredVersion: '11' }, 'unproven', 0],
  ['a short watch is proof, as of its read', [matched(100_000, 80_000)], 200_000, {}, 'unproven', 80_000],
  ['a proof never moves back', [matched(100_000, 80_000), matched(101_000, 70_000)], 199_999, {}],
  ['a refused check raises no alarm', [verdict(5000, 'off')], 999_000, {}],
]
for (const [claim, facts, now, changes, reason, since] of verdicts) {
  t.test(claim, async t => t.strictSame(stalenessOf(after(facts), readings(now, changes)), reason && { reason, since }))
}

for (const [what, state, proof] of [
  ['over a transport with no checks', after([], {}, false), undefined],
  ['there, with maxLagMs', after([], { maxLagMs: 5000 }, false), 0],
  ['after a refusal', after([verdict(5000, 'off'), verdict(6000, 'passing')]), undefined],
  ['after a read from before that', after([verdict(5000, 'off'), read(4000, '10')]), undefined],
  ['after a later read', after([verdict(5000, 'off'), read(7000, '10')]), 7000],
]) {
  t.test(`${what}, there is ${proof === undefined ? 'no' : 'a'} bound`, async t => {
    t.equal(provenAt(state, readings(8000)), proof)
  })
}

for (const [options, reason] of [
  [{}, undefined],
  [{ maxLagMs: 5000 }, 'unproven'],
]) {
  t.test(
    `a resumed watch with ${JSON.stringify(options)} is ${reason ?? 'current'}, and seeks proof at once`,
    async t => {
      const state = nextFreshness(initialFreshness(options, true, 0), { type: 'accepted' }, readings(0))
      t.strictSame([stalenessOf(state, readings(0))?.reason, proofDueAt(state, readings(0), 0)], [reason, -Infinity])
    },
  )
}

for (const [what, facts, options, jitter, dueAt] of [
  ['20 s before the bound', [], {}, 0, 100_000],
  ['or up to 5 s sooner, which still leaves time for a bookmark', [], {}, 1, 95_000],
  ['later, once a version has given proof', [read(30_000, '10')], {}, 0, 130_000],
  ['a second after a failure', [unmatched(100_000)], {}, 0, 101_000],
  ['30 s after the fourth', Array(4).fill(unmatched(100_000)), {}, 0, 130_000],
  ['not before Retry-After', [unmatched(100_000, 8000)], {}, 0, 108_000],
  ['at once after an outage', [...Array(4).fill(unmatched(100_000)), interrupted(101_000)], {}, 0, 100_000],
  ['never, while reads are refused', [verdict(5000, 'off')], {}, 0, Infinity],
  ['every 2 s for maxLagMs 5,000', [], { maxLagMs: 5000 }, 1, 2000],
  ['every 4 s for 10,000', [], { maxLagMs: 10_000 }, 1, 4000],
  ['every 12 s for 30,000', [], { maxLagMs: 30_000 }, 1, 12_000],
  ['every 30 s from 75,000', [], { maxLagMs: 600_000 }, 1, 30_000],
]) {
  t.test(`a short watch is due ${what}`, async t => {
    t.equal(proofDueAt(after(facts, options), readings(0), jitter), dueAt)
  })
}

for (const [what, facts, hasSample, dueAt] of [
  ['30 s after a list', [], false, 30_000],
  ['30 s after the last, on whichever connection', [read(20_000, '11')], false, 50_000],
  ['sooner, if a short watch will need one on this connection', [read(80_000, '11')], false, 90_000],
  ['no sooner, if it has one', [read(80_000, '11')], true, 110_000],
  ['at no set time, after a refusal', [verdict(5000, 'off')], false, Infinity],
]) {
  t.test(`a read is due ${what}`, async t => t.equal(readDueAt(after(facts), readings(0), hasSample), dueAt))
}
