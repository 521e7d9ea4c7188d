import t from 'tap'
import { falseAlarms, falseFreshness } from '../../scripts/chaos/status-witness.js'

// The second change is missing from 10 s to 30 s.
const lags = [
  { at: 1000, lagMs: 10 },
  { at: 10_000, lagMs: 20_000 },
  { at: 12_000, lagMs: 18_000 },
]

const samples = [
  ['fresh inside the bound', { at: 15_000, staleSince: null }, false],
  ['fresh past the bound', { at: 15_100, staleSince: null }, true],
  ['stale since before the missing change', { at: 20_000, staleSince: 9000 }, false],
  ['stale, but since after the oldest missing change', { at: 20_000, staleSince: 11_000 }, true],
  ['fresh as the change is handed over', { at: 29_999, staleSince: null }, false],
  ['fresh once the change has come', { at: 30_001, staleSince: null }, false],
  ['fresh with no bound given', { at: 20_000, staleSince: null, lagBoundMs: null }, false],
]
for (const [claim, sample, isFalse] of samples) {
  t.test(`${claim} is ${isFalse ? 'false' : 'honest'}`, async t => {
    t.equal(falseFreshness([{ lagBoundMs: 5000, ...sample }], lags).length, Number(isFalse))
  })
}

t.test('an alarm is false unless there is trouble, or the consumer is really behind', async t => {
  const alarms = [2000, 5000, 10_500, 11_000, 31_000]
  t.strictSame(falseAlarms(alarms, lags, [{ from: 4000, to: 6000 }]), [2000, 10_500, 31_000])
})
