import t from 'tap'
import {
  initialStanding,
  nextCheck,
  nextRoutine,
  nextStanding,
  questionOf,
  readAgainInMs,
} from '../../lib/transport/checks/rules.js'

const usual = { hasReadyz: true, resources: 1, queuedMsAgo: Infinity }

/** Plays one check. Each slow answer takes its whole deadline, and any other no time. */
function play(is, answers, changes) {
  const situation = { ...usual, ...changes }
  const asked = []
  let [check, tookMs] = [{ is }, 0]
  for (const answer of answers.split(' ')) {
    const { asks, timeoutMs } = questionOf(check, situation)
    asked.push(check.is === 'over' ? 'nothing more' : asks)
    if (answer === 'slow') tookMs += timeoutMs
    check = nextCheck(check, answer, situation)
  }
  return [asked.join(' '), check.finding, tookMs]
}

const several = { resources: 2 }
const noReadyz = { hasReadyz: false }
const lag = 'read readyz cachedRead read cachedRead'

// prettier-ignore
const checks = [
  // What is amiss, the first state, the answers, the situation; then what is asked, the finding and the time taken.
  ['nothing', 'reading', 'pass', {}, 'read', 'nothing', 0],
  ['nothing, by /readyz', 'askingReadyz', 'pass', {}, 'readyz', 'nothing', 0],
  ['a refused read', 'reading', 'refused', {}, 'read', 'nothing', 0],
  ['a shutdown', 'askingReadyz', 'shutdown', {}, 'readyz', 'nothing', 0],
  ['one lost read', 'reading', 'error pass pass', {}, 'read readyz read', 'nothing', 0],
  ['a lost etcd or upstream', 'reading', 'slow slow', {}, 'read readyz', 'serverFails', 5800],
  ['the same, met by /readyz', 'askingReadyz', 'slow slow', {}, 'readyz read', 'serverFails', 5800],
  ['the same, with several resources', 'reading', 'slow slow slow', several, 'read readyz otherRead', 'serverFails', 6800],
  ['the same, with none', 'askingReadyz', 'slow slow', { resources: 0 }, 'readyz readyz', 'serverFails', 5800],
  ['/readyz names etcd', 'askingReadyz', 'error slow', several, 'readyz read', 'serverFails', 2900],
  ['a gateway that answers 502', 'reading', 'error error', several, 'read readyz', 'serverFails', 0],
  ['a gateway that fails only /readyz', 'askingReadyz', 'error pass', {}, 'readyz read', 'falseAlarm', 0],
  ['the lost etcd of one resource', 'reading', 'slow slow pass slow', several, 'read readyz otherRead cachedRead', 'queued', 6300],
  ['a lagging cache', 'reading', 'slow pass pass slow pass', {}, lag, 'resourceFails', 4400],
  ['a dead aggregated API', 'reading', 'error pass error', {}, 'read readyz read', 'resourceFails', 0],
  ['a queue', 'reading', 'slow pass slow', {}, 'read readyz cachedRead', 'queued', 3400],
  ['a queue that has emptied', 'reading', 'slow pass pass pass', {}, 'read readyz cachedRead read', 'nothing', 2900],
  ['a queue that fills again', 'reading', 'slow pass pass slow slow', {}, lag, 'queued', 4900],
  ['a queue of 15 s ago', 'reading', 'slow pass pass', { queuedMsAgo: 15_000 }, 'read readyz cachedRead', 'nothing', 2900],
  ['a 429', 'reading', 'busy', {}, 'read', 'queued', 0],
  ['a queue, then a 429', 'reading', 'slow pass busy', {}, 'read readyz cachedRead', 'queued', 2900],
  ['a queue, with no /readyz', 'reading', 'slow busy', noReadyz, 'read cachedRead', 'queued', 2900],
  ['silence, with no /readyz', 'reading', 'slow slow', noReadyz, 'read cachedRead', 'serverFails', 18_900],
  ['the same, of one resource among several', 'reading', 'slow slow', { ...noReadyz, ...several }, 'read cachedRead', 'resourceFails', 18_900],
  ['a server that is known to fail', 'reading', 'slow', { failing: 'server' }, 'read', 'nothing', 2900],
  ['a resource that is known to fail', 'reading', 'slow pass', { failing: 'resource' }, 'read readyz', 'nothing', 2900],
  ['a wider fault behind that', 'reading', 'slow slow', { failing: 'resource' }, 'read readyz', 'serverFails', 5800],
]
for (const [what, first, answers, situation, ...expected] of checks) {
  t.test(`a check meets ${what}`, async t => t.strictSame(play(first, answers, situation), expected))
}

const failure = new Error('Not current.')
const found = finding => ({ type: 'found', finding, failure })
const answered = (asks, answer, changes) => ({ type: 'answered', asks, answer, canRead: true, ...changes })
const fails = found('serverFails')
const dialled = answered('read', 'pass', { costDial: true })

// prettier-ignore
const standings = [
  // The claim, the facts, all at 1,000 ms; then a field of the standing and its value.
  ['a failure stands through a miss', [fails, answered('read', 'slow')], 'failure', failure],
  ['and a cached read', [fails, answered('cachedRead', 'pass')], 'failure', failure],
  ['and a refusal', [fails, answered('readyz', 'refused')], 'failure', failure],
  ['unless nothing is left to ask', [fails, answered('readyz', 'refused', { canRead: false })], 'failure', undefined],
  ['a pass lifts it', [fails, answered('read', 'pass')], 'failure', undefined],
  ['one resource is no failure of the server', [found('resourceFails')], 'failure', undefined],
  ['a queue is strain, whatever /readyz says', [found('queued'), answered('readyz', 'pass')], 'isStrained', true],
  ['until a read passes', [found('queued'), answered('read', 'pass')], 'isStrained', false],
  ['Retry-After is waited out', [{ type: 'throttled', waitMs: 8000 }], 'quietUntil', 9000],
  ['a shutdown stands while reads pass', [answered('readyz', 'shutdown'), answered('read', 'pass')], 'isShuttingDown', true],
  ['false alarms count in a row', [found('falseAlarm'), answered('readyz', 'pass'), found('falseAlarm')], 'falseAlarms', 1],
  ['a refused /readyz is given up', [answered('readyz', 'refused')], 'falseAlarms', Infinity],
  ['dials count in a row', [dialled, answered('read', 'pass'), dialled, dialled], 'dialsInARow', 2],
]
for (const [claim, facts, field, value] of standings) {
  const standing = facts.reduce((before, fact) => nextStanding(before, fact, 1000), initialStanding(0))
  t.test(claim, async t => t.equal(standing[field], value))
}

/** Ten minutes of routine requests that all pass at once, for resources that are first due at these times. */
function routine(dueAts, changes) {
  let standing = { ...initialStanding(0), ...changes }
  const [all, readyz, reads] = [[], [], dueAts.map(() => [])]
  for (;;) {
    const index = dueAts.indexOf(Math.min(...dueAts))
    const next = nextRoutine(standing, dueAts[index])
    const at = Math.max(next.at, all.at(-1) ?? 0)
    if (at > 600_000) return { all, readyz, reads }
    const isRead = next.check.is === 'reading'
    for (const times of [all, isRead ? reads[index] : readyz]) times.push(at)
    if (isRead) dueAts[index] = at + readAgainInMs('pass', true, false)
    standing = nextStanding(standing, { type: 'opened', check: next.check }, at)
  }
}

const longestGap = times => Math.max(...times.map((at, index) => at - (times[index - 1] ?? at)))
const spread = count => Array.from({ length: count }, (_, index) => (30_000 * (index + 1)) / count)

for (const count of [1, 2, 3, 5, 30, 100]) {
  for (const [how, dueAts] of Object.entries({ together: Array(count).fill(30_000), apart: spread(count) })) {
    t.test(`${count} resources that start ${how} keep the budget and the bounds`, async t => {
      const { all, readyz, reads } = routine(dueAts)
      t.ok(all.length <= 10 * (12 + 2 * count), '12 checks a minute, and 2 for each resource')
      t.ok(longestGap(all) <= 5000, 'a check in every 5 s')
      t.ok(
        longestGap(readyz) <= 10_000 && longestGap(reads.flat().sort((a, b) => a - b)) <= 10_000,
        'each kind in 10 s',
      )
      t.ok(Math.max(...reads.map(longestGap)) <= 30_000 + 100 * count, 'each resource in 30 s, and its turn')
    })
  }
}

for (const [what, dueAts, changes, first] of [
  ['one resource', [30_000], {}, [5000, 10_000, 15_000]],
  ['none', [], {}, [5000, 10_000, 15_000]],
  ['no /readyz', [30_000], { falseAlarms: 2 }, [5000, 10_000, 15_000]],
  ['watches with no proof, at 10 a second', [0, 0, 0], {}, [0, 100, 200]],
  ['the same under strain', [0, 0, 0], { isStrained: true }, [0, 10_000, 10_000]],
  ['a Retry-After', [0], { quietUntil: 8000 }, [8000, 10_000, 15_000]],
  ['checks that each cost a dial', [30_000], { dialsInARow: 2 }, [15_000, 30_000, 45_000]],
]) {
  t.test(`the first checks, for ${what}`, async t => t.strictSame(routine(dueAts, changes).all.slice(0, 3), first))
}

t.test('100 resources with no proof are all read within 10 s', async t => {
  t.equal(Math.max(...routine(Array(100).fill(0)).reads.map(([at]) => at)), 9900)
})

for (const [what, waitMs, answers, situation, boundMs] of [
  ['a lost etcd or upstream', 5000, 'slow slow slow', several, 12_000],
  ['a replica whose caches lag', 10_000, 'slow pass pass slow pass', several, 15_000],
  ['one lagging cache among many', 30_000, 'slow pass pass slow pass', several, 35_000],
  ['a silent gateway that serves no /readyz', 5000, 'slow slow', noReadyz, 24_000],
]) {
  t.test(`${what} is marked within ${boundMs} ms`, async t => {
    const [, finding, tookMs] = play('reading', answers, situation)
    t.ok(finding.endsWith('Fails') && waitMs + tookMs <= boundMs)
  })
}
