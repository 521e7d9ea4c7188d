import t from 'tap'
import { readDuration } from '../../lib/cli/duration.js'
import { Awaited } from '../../lib/cli/wait/awaited.js'
import { readGoal } from '../../lib/cli/wait/goal.js'
import { until } from '../support/until.js'
import { inWeb, setUp } from './run.js'

t.jobs = 3

const ready = (status, rest) => ({ status: { conditions: [{ type: 'Ready', status, ...rest }] } })
const event = (type, name, rest, metadata) => ({ type, object: inWeb(name, metadata, rest), initial: false })
const initial = (...args) => ({ ...event('ADDED', ...args), initial: true })
const synced = { type: 'SYNCED' }

t.test('durations', async t => {
  const texts = ['0', '1.5s', '1h2m3s', '20ms', '-1s']
  t.strictSame(
    texts.map(text => readDuration('--timeout', text)),
    [0, 1500, 3_723_000, 20, -1000],
  )
})

t.test('what is still awaited after these events', async t => {
  for (const [claim, goals, events, want] of [
    ['nothing is known before the list', 'create', [], ['pods: not listed yet']],
    ['once met is met', 'condition=ready', [initial('a', ready('True')), synced, event('MODIFIED', 'a')], []],
    ['a later object is not awaited', 'delete', [synced, event('ADDED', 'a')], []],
    ['nor is a successor', 'delete', [initial('a'), synced, event('DELETED', 'a'), event('ADDED', 'a')], []],
    [
      'a deleted object meets no condition',
      'jsonpath=a',
      [initial('a'), synced, event('DELETED', 'a', { a: 1 })],
      ['pod/a: deleted'],
    ],
    [
      'but its successor may',
      'jsonpath=a',
      [initial('a'), synced, event('DELETED', 'a'), event('ADDED', 'a', { a: 1 })],
      [],
    ],
    [
      'a finalizer is named',
      'delete',
      [initial('a', {}, { deletionTimestamp: 'now', finalizers: ['x/y'] }), synced],
      ['pod/a: being deleted, held by x/y'],
    ],
    [
      'a condition of an older generation does not count',
      'condition=Ready',
      [initial('a', ready('True', { observedGeneration: 1 }), { generation: 2 }), synced],
      ['pod/a: Ready=True, but for generation 1 of 2'],
    ],
    [
      'the conditions that there are are named',
      'condition=Redy',
      [initial('a', ready('True')), synced],
      ['pod/a: no condition Redy, only Ready'],
    ],
    [
      'what is created must meet the rest',
      'create jsonpath={.a}=x=y',
      [synced, event('ADDED', 'a', { a: 'x' })],
      ['pod/a: {.a} is x'],
    ],
    [
      "a Secret's value stays hidden",
      'jsonpath={.a}=x',
      [initial('a', { kind: 'Secret', a: 'y' }), synced],
      ['pod/a: {.a} is another value'],
    ],
  ]) {
    const awaited = new Awaited({ key: 'pods', prefix: 'pod', namespace: 'web' }, readGoal({ for: goals.split(' ') }))
    for (const each of events) awaited.take(each)
    t.strictSame(awaited.lastSeen, want, claim)
  }
})

t.test('it waits for creation and readiness, and then for a deletion that only a relist shows', async t => {
  const { server, start } = await setUp(t)
  const created = start('wait pod/a --for create --for condition=Ready -v -o json')
  await created.says('watching in web', 'stderr')
  server.create('pods', inWeb('a'))
  const { metadata } = server.update('pods', inWeb('a', {}, ready('True')))
  t.equal(await created.exit, 0)
  t.strictSame(
    created.events().map(object => object.metadata),
    [metadata],
  )

  const deleted = start('pod/a --for delete -v')
  await deleted.says('watching in web', 'stderr')
  server.faults.reset()
  server.delete('pods', 'a', 'web')
  server.compact()
  t.strictSame([await deleted.exit, deleted.stdout], [0, 'pod/a condition met\n'])
})

t.test('an object that stops matching is still waited for, and is not taken for deleted', async t => {
  const { server, start } = await setUp(t)
  for (const name of ['a', 'b']) server.create('pods', inWeb(name, { labels: { app: 'api' } }))
  const [readiness, deletion] = ['condition=Ready', 'delete'].map(goal => start(`pods -l app --for ${goal} -v`))
  for (const command of [readiness, deletion]) await command.says('watching in web', 'stderr')
  server.update('pods', inWeb('a'))
  await until(() => server.openWatches === 4)
  server.update('pods', inWeb('a', {}, ready('True')))
  server.update('pods', inWeb('b', { labels: { app: 'api' } }, ready('True')))
  t.equal(await readiness.exit, 0)
  server.delete('pods', 'b', 'web')
  await deletion.says('pod/b')
  t.equal(deletion.stdout, 'pod/b condition met\n')
  server.delete('pods', 'a', 'web')
  t.strictSame([await deletion.exit, deletion.stdout], [0, 'pod/b condition met\npod/a condition met\n'])
})

t.test('a user who may list but not watch can wait', async t => {
  const { server, start } = await setUp(t)
  server.faults.fail({ kind: 'watch', status: 403, times: Infinity })
  server.create('pods', inWeb('a', {}, ready('True')))
  for (const [line, printed] of [
    ['pod/a --for condition=Ready', 'pod/a condition met\n'],
    ['pods -n web,db --for condition=Ready --timeout 0', 'pod/a condition met\n'],
    ['pod/absent --for delete', ''],
  ]) {
    const command = start(line)
    t.strictSame([await command.exit, command.stdout, command.stderr], [0, printed, ''], line)
  }
  server.create('pods', inWeb('b'))
  const unmet = start('pods --for condition=Ready -v')
  await unmet.says(' in web, 2 objects', 'stderr')
  server.update('pods', inWeb('b', {}, ready('True')))
  t.strictSame([await unmet.exit, unmet.stdout], [0, 'pod/a condition met\npod/b condition met\n'])

  server.faults.fail({ kind: 'list', status: 403, times: Infinity })
  const refused = start('pod/a --for condition=Ready')
  t.equal(await refused.exit, 1)
  t.match(refused.stderr, /^kubevigil: Cannot list pod.*403.*\n$/)
})

t.test('a timeout says what was last seen, and an interruption is no success', async t => {
  const { server, start } = await setUp(t)
  server.create('pods', inWeb('a', {}, ready('False', { reason: 'Probe', message: 'failed' })))
  const looked = start('pods --for condition=Ready --timeout 0')
  t.equal(await looked.exit, 1)
  t.equal(
    looked.stderr,
    'kubevigil: Timed out after 0 waiting for condition=Ready. Last seen: pod/a: Ready=False (Probe: failed).\n',
  )
  const interrupted = start('pods --for condition=Ready -v')
  await interrupted.says('watching in web', 'stderr')
  t.equal(await interrupted.stop(), 130)

  server.faults.stall({ kind: 'discovery' })
  const unanswered = start('pods --for delete --timeout 100ms')
  t.equal(await unanswered.exit, 1)
  t.match(unanswered.stderr, /Timed out after 100ms waiting for delete\. The server has not answered/)
})
