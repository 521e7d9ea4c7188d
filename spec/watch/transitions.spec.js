import t from 'tap'
import { suggestDelayMs } from '../../lib/api/retry.js'
import { initial, next } from '../../lib/watch/transitions.js'

const spell = (changes = {}) => ({ resourceVersion: '42', opened: true, lasted: false, ...changes })
const listed = { type: 'listed', resourceVersion: '42' }
const woke = { type: 'woke' }
const empty = { type: 'ended', cause: 'ended', spell: spell() }
const expired = { type: 'relist', cause: 'expired', spell: spell() }
const refused = { type: 'failed', cause: 'refused' }
const unreachable = { type: 'failed', cause: 'network' }
const poisoned = { ...refused, poisoned: true, spell: spell() }
const synced = [listed, { type: 'synced' }]
const times = (count, ...inputs) => Array(count).fill(inputs).flat()

function describe(state) {
  if (state.phase === 'backoff') return `${state.kind} ${state.attempt}, then ${describe(state.resume)}`
  return state.phase === 'watching' ? `watching ${state.resourceVersion}` : state.phase
}

const rows = [
  ['a list leads to a watch from its version', [listed], 'watching 42'],
  ['a failed list is tried again', [refused], 'refusal 1, then listing'],
  ['an expired page restarts the list', [{ type: 'relist', cause: 'expired' }], 'refusal 1, then listing'],
  ['the last start attempt stops it', [...times(4, unreachable, woke), unreachable], 'stopped'],
  ['what cannot be fixed stops it at once', [{ ...refused, hopeless: true }], 'stopped'],
  ['nothing stops a synced watch', [...synced, ...times(9, { ...refused, hopeless: true }, woke)], 'watching 42'],
  ['a healthy stream resumes at once', [...synced, { ...empty, spell: spell({ lasted: true }) }], 'watching 42'],
  ['progress is kept', [...synced, { ...unreachable, spell: spell({ resourceVersion: '7' }) }], 'watching 7'],
  ['GOAWAY never waits', [...synced, ...times(5, { ...empty, cause: 'goaway' })], 'watching 42'],
  ['the idle timer never relists', [...synced, ...times(5, { ...empty, cause: 'idle' })], 'watching 42'],
  ['a refusal keeps our place', [...synced, refused], 'refusal 1, then watching 42'],
  ['refusals never relist', [...synced, ...times(5, { ...refused, spell: spell() }, woke)], 'watching 42'],
  [
    'an outage does not stretch the next refusal',
    [...synced, ...times(9, unreachable, woke), refused],
    'refusal 1, then watching 42',
  ],
  ['410 relists at once', [...synced, expired], 'relisting'],
  ['a second 410 waits', [...synced, expired, listed, expired], 'refusal 1, then relisting'],
  [
    'but not after a healthy spell',
    [...synced, expired, listed, { ...expired, spell: spell({ lasted: true }) }],
    'relisting',
  ],
  ['two empty watches only wait', [...synced, empty, woke, empty], 'refusal 2, then watching 42'],
  ['three strikes of any kind relist', [...synced, empty, woke, poisoned, woke, empty], 'relisting'],
  [
    'a late bad frame is a strike too',
    [...synced, ...times(3, woke, { ...poisoned, spell: spell({ lasted: true }) })],
    'relisting',
  ],
  [
    'HTTP 500 is no strike',
    [...synced, ...times(5, { ...poisoned, spell: spell({ opened: false }) }, woke)],
    'watching 42',
  ],
  ['a moved resource relists slowly', [...synced, { ...refused, relist: 'moved' }], 'refusal 1, then relisting'],
  ['a late input cannot end backoff', [...synced, refused, listed], 'refusal 1, then watching 42'],
  ['stopped is final', [{ type: 'closed' }, listed, woke], 'stopped'],
]
for (const [claim, inputs, want] of rows) {
  t.test(claim, async t => t.equal(describe(inputs.reduce(next, initial({ phase: 'listing' }, 5))), want))
}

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
