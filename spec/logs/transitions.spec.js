import t from 'tap'
import { VigilError } from '../../lib/api/errors.js'
import { initialState, next } from '../../lib/logs/transitions.js'
import { outline } from './support.js'

const at = second => `2030-01-01T00:00:${String(second).padStart(2, '0')}.000000000Z`
const line = (second, text = `at ${second}`) => ({ time: at(second), text })
const running = { id: 'first', restartCount: 0, startedAt: at(0) }
const exited = { ...running, exit: { code: 3, finishedAt: at(30), isLast: true } }
const settings = { source: { namespace: 'default', pod: 'web', container: 'main' }, follow: true }
const context = { now: Date.parse(at(40)), jitter: 0.5, hasWorked: false, maxRetryAfterMs: 60_000 }

const pod = (lives, phase = 'live') => ({ type: 'pod', lives: { ...lives, pod: phase } })
const lines = (...given) => ({ type: 'lines', lines: given })
const peeked = second => ({ type: 'peeked', line: line(second) })
const ended = tail => ({ type: 'ended', bytes: 100, tail })
const failed = code => ({ type: 'failed', error: new VigilError(code, 'No.'), of: 'stream' })
const [opened, podChecked, timer] = [{ type: 'opened', guarded: true }, { type: 'podChecked' }, { type: 'timer' }]
const reading = [pod({ current: running }), opened, peeked(0), podChecked, lines(line(0), line(20))]
const readAgain = tail => [opened, peeked(0), lines(line(20)), ended(tail)]

function freeze(value) {
  if (value && typeof value === 'object') Object.values(Object.freeze(value)).forEach(freeze)
  return value
}

// Each row has the inputs after `reading`, the events that they cause, and the step that they lead to.
for (const [claim, inputs, events, step] of [
  ['a clean end is no exit', [ended(line(21, 'half'))], [], 'backoff'],
  [
    'a resume skips what was delivered',
    [ended(), timer, opened, peeked(0), lines(line(20), line(20))],
    ['at 20'],
    'reading',
  ],
  ['an earlier time is no reason to skip', [lines(line(19))], ['at 19'], 'reading'],
  ['one read after the exit proves nothing', [pod({ current: exited }, 'finished'), ended()], [], 'opening'],
  [
    'two that end alike do, and free the last piece',
    [pod({ current: exited }, 'finished'), ended(line(21)), ...readAgain(line(21))],
    ['at 21', 'ENDED 3'],
    'done',
  ],
  ['the same first line is no gap', [timer, peeked(0)], [], 'reading'],
  ['a new one is', [timer, peeked(15), podChecked], ['GAP rotated'], 'reading'],
  [
    'unless it is of the next life',
    [timer, peeked(35), pod({ previous: exited, current: { id: 'second', restartCount: 1 } }), podChecked],
    [],
    'reading',
  ],
  ['a deletion is a gap', [pod({ current: running }, 'deleted'), ended()], ['GAP deleted', 'ENDED null'], 'done'],
  ['a failing node is tried again', [failed('VIGIL_SERVER')], [], 'backoff'],
]) {
  t.test(claim, async t => {
    let state = initialState(settings, { pod: 'live' })
    const delivered = []
    for (const input of [...reading, ...inputs]) {
      const outcome = next(freeze(state), input, freeze(context))
      delivered.push(...outcome.deliveries.map(({ event }) => event))
      state = outcome.state
    }
    t.strictSame([outline(delivered), state.step.is], [['STARTED', 'at 0', 'at 20', ...events], step])
  })
}
