import t from 'tap'
import { suggestDelayMs } from '../../lib/api/retry.js'
import { initial, next } from '../../lib/watch/transitions.js'

const attempt = (changes = {}) => ({ resourceVersion: '42', lasted: false, ...changes })
const listed = { type: 'listed', resourceVersion: '42' }
const woke = { type: 'woke' }
const asking = { type: 'asking', unattendedMs: 0 }
const opened = { type: 'opened' }
const settled = { type: 'settled' }
const probed = outcome => ({ type: 'probed', outcome, jitter: 0.5 })
const empty = { type: 'ended', cause: 'ended', attempt: attempt() }
const expired = { type: 'relist', cause: 'expired', attempt: attempt() }
const refused = { type: 'failed', cause: 'refused' }
const unreachable = { type: 'failed', cause: 'network' }
const poisoned = { ...refused, poisoned: true, attempt: attempt() }
const throttled = { ...refused, waitMs: 10_000 }
const synced = [listed, opened]
const doubting = [...synced, unreachable, woke, asking]
const times = (count, ...inputs) => Array(count).fill(inputs).flat()

function run(inputs, options = {}, saved = { version: null, everSynced: false }) {
  return inputs.reduce(({ state }, input) => next(state, input), { state: initial(options, saved) })
}

function describe(place) {
  if (place.phase === 'backoff') return `${place.kind} ${place.attempt}, then ${describe(place.resume)}`
  return place.phase === 'watching' ? `watching ${place.resourceVersion}` : place.phase
}

const rows = [
  ['a list leads to a watch from its version', [listed], 'watching 42'],
  ['a failed list is tried again', [refused], 'refusal 1, then listing'],
  ['an expired page restarts the list', [{ type: 'relist', cause: 'expired' }], 'refusal 1, then listing'],
  ['the last start attempt stops it', [...times(4, unreachable, woke), unreachable], 'stopped'],
  ['what cannot be fixed stops it at once', [{ ...refused, hopeless: true }], 'stopped'],
  ['being told to wait uses no start attempt', times(33, throttled, woke), 'listing'],
  ['until that has gone on for minutes', times(35, throttled, woke), 'stopped'],
  ['or the caller has set the attempts', times(2, throttled, woke), 'stopped', { startAttempts: 2 }],
  ['nothing stops a synced watch', [...synced, ...times(9, { ...refused, hopeless: true }, woke)], 'watching 42'],
  ['a healthy stream resumes at once', [...synced, { ...empty, attempt: attempt({ lasted: true }) }], 'watching 42'],
  ['so does one whose successor is open', [...synced, ...times(5, { ...empty, renewed: true })], 'watching 42'],
  ['progress is kept', [...synced, { ...unreachable, attempt: attempt({ resourceVersion: '7' }) }], 'watching 7'],
  ['GOAWAY never waits', [...synced, ...times(5, { ...empty, cause: 'goaway' })], 'watching 42'],
  ['the idle timer never relists', [...synced, ...times(5, { ...empty, cause: 'idle' })], 'watching 42'],
  ['a refusal keeps our place', [...synced, refused], 'refusal 1, then watching 42'],
  ['refusals never relist', [...synced, ...times(5, { ...refused, attempt: attempt() }, woke, opened)], 'watching 42'],
  [
    'an outage does not stretch the next refusal',
    [...synced, ...times(9, unreachable, woke), refused],
    'refusal 1, then watching 42',
  ],
  ['410 relists at once', [...synced, expired], 'relisting'],
  ['a second 410 waits', [...synced, expired, listed, expired], 'refusal 1, then relisting'],
  [
    'but not after a healthy stream',
    [...synced, expired, listed, { ...expired, attempt: attempt({ lasted: true }) }],
    'relisting',
  ],
  ['two empty watches only wait', [...synced, empty, woke, empty], 'refusal 2, then watching 42'],
  ['three strikes of any kind relist', [...synced, empty, woke, opened, poisoned, woke, empty], 'relisting'],
  [
    'a late bad frame is a strike too',
    [...synced, ...times(3, woke, opened, { ...poisoned, attempt: attempt({ lasted: true }) })],
    'relisting',
  ],
  ['HTTP 500 is no strike', [...synced, empty, woke, ...times(5, poisoned, woke)], 'watching 42'],
  ['a moved resource relists slowly', [...synced, { ...refused, relist: 'moved' }], 'refusal 1, then relisting'],
  ['a late input cannot end backoff', [...synced, refused, listed], 'refusal 1, then watching 42'],
  ['stopped is final', [{ type: 'closed' }, listed, woke], 'stopped'],
]
for (const [claim, inputs, want, options] of rows) {
  t.test(claim, async t => t.equal(describe(run(inputs, options).state.place), want))
}

const streams = [
  ['a watch that has only been asked for is not accepted', [listed, asking], 'asking'],
  ['with no doubt, a 200 accepts it', [listed, asking, opened], 'accepted'],
  ['in doubt, a 200 does not', [...doubting, opened, settled], 'settled'],
  ['nor does a probe before a 410 could have come', [...doubting, opened, probed('passed')], 'open'],
  ['the two together do', [...doubting, opened, probed('passed'), settled], 'accepted'],
  ['so does any frame', [...doubting, opened, { type: 'heard' }], 'accepted'],
  ['a refused probe does not hold it back', [...doubting, opened, settled, probed('refused')], 'accepted'],
  ['an unanswered one does', [...doubting, opened, settled, probed('silent')], 'settled'],
]
for (const [claim, inputs, want] of streams) {
  t.test(claim, async t => t.equal(run(inputs).state.place.stream, want))
}

const forbidden = { ...refused, unwatchable: true }
const draining = guarded => ({ type: 'draining', guarded, now: 0, jitter: 1 })
const moves = guarded => [...synced, ...times(2, draining(guarded), { ...empty, cause: 'goaway' }), draining(guarded)]
const effects = [
  ['SYNCED waits for the watch', [listed], 'sync', undefined],
  ['and comes with its answer', [listed, opened], 'sync', 'initial'],
  ['or when that takes too long', [listed, { type: 'syncDue' }], 'sync', 'initial'],
  ['or fails', [listed, refused], 'sync', 'initial'],
  ['but not if there can be no watch', [listed, forbidden], 'sync', undefined],
  ['a poll has no watch to wait for', [listed], 'sync', 'initial', { pollIntervalMs: 1 }],
  ['a later poll is no transition', [listed, { type: 'polled' }], 'cause', undefined, { pollIntervalMs: 1 }],
  ['doubt sends a probe', [...doubting, opened], 'probe', 0],
  ['a failed one goes again', [...doubting, opened, probed('failed'), probed('failed')], 'probe', 2],
  ['unless a frame has come', [...doubting, opened, { type: 'heard' }, probed('failed')], 'probe', undefined],
  ['a long inattention is a cause for doubt', [listed, { ...asking, unattendedMs: 2001 }, opened], 'probe', 0],
  ['a strike gives its cause', [...synced, ...times(2, empty, woke), empty], 'cause', 'stuck'],
  [
    'a relist that was wanted during a list comes after it',
    [{ type: 'wanted', cause: 'interval' }, listed, asking],
    'later',
    { delayMs: 0, ending: { type: 'relist', cause: 'interval' } },
  ],
  ['a watch that has moved often stays on a guarded connection', moves(true), 'later', undefined],
  [
    'and leaves an unguarded one after 30 s',
    moves(false),
    'later',
    { delayMs: 30_000, ending: { type: 'ended', cause: 'goaway' } },
  ],
]
for (const [claim, inputs, field, want, options] of effects) {
  t.test(claim, async t => t.strictSame(run(inputs, options)[field], want))
}

t.test('a relist compares content where a version may have come to mean something else', async t => {
  const moved = { ...refused, relist: 'moved' }
  const compares = (...inputs) => run([...synced, ...inputs]).state.comparesContent
  t.equal(compares(expired), false)
  t.equal(compares({ ...expired, cause: 'future' }), true)
  t.equal(compares(moved), true)
  t.equal(compares(expired, moved), true, 'also when the list itself finds the move')
  t.equal(compares(moved, woke, listed), false)
})

t.test('streaming is given up if refused, and tried again ever later if it stalls', async t => {
  const relisted = [listed, { type: 'relist', cause: 'requested' }]
  const isStreamed = inputs => run(inputs, { streamingList: true }).state.pagedLists === 0
  const stall = { type: 'unstreamable', stalled: true }
  const after = (...inputs) => [0, 1, 2].map(lists => isStreamed([...inputs, ...times(lists, ...relisted)]))
  t.strictSame(after(), [true, true, true])
  t.strictSame(after({ ...stall, stalled: false }), [false, false, false])
  t.strictSame(after(stall), [false, true, true])
  t.strictSame(after(stall, ...relisted, stall), [false, false, true])
})

t.test('delays stay in their ranges', async t => {
  const range = (kind, attempt, retryAfterMs) =>
    [0, 1].map(jitter => suggestDelayMs({ kind, attempt }, retryAfterMs, 60_000, jitter))
  t.strictSame(range('refusal', 1), [250, 500])
  t.strictSame(range('refusal', 5000), [15_000, 30_000])
  t.strictSame(range('network', 5000), [750, 1500])
  t.strictSame(range('refusal', 20, 1000), [1000, 1200], 'Retry-After wins')
  t.strictSame(range('refusal', 1, 0), [250, 300], 'but cannot make a hot loop')
  t.strictSame(range('refusal', 1, 1e12), [60_000, 60_000], 'and is capped')
})
