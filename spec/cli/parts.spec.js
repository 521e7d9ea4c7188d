import { Writable } from 'node:stream'
import t from 'tap'
import { readArguments } from '../../lib/cli/arguments.js'
import { describeChanges, findChanges } from '../../lib/cli/formats/changes.js'
import { chooseFormat } from '../../lib/cli/formats/choose.js'
import { Follower } from '../../lib/cli/follower.js'
import { jsonFormat, nameFormat } from '../../lib/cli/formats/lines.js'
import { saveCheckpoints } from '../../lib/cli/checkpoint/saver.js'
import { Output } from '../../lib/cli/output/output.js'
import { Table } from '../../lib/cli/formats/table.js'
import { Screen } from '../../lib/cli/output/text.js'
import { readGoal } from '../../lib/cli/wait/goal.js'
import { FakeClock } from '../support/fake-clock.js'

const read = line => readArguments(line.split(' ').filter(Boolean))

t.test("kubectl's spellings of flags", async t => {
  for (const [line, flags] of [
    ...['-n web', '-nweb', '-n=web', '--namespace web', '--namespace=web', '-n db -n web'].map(line => [
      line,
      { namespace: 'web' },
    ]),
    ['--namespace=', { namespace: undefined }],
    ['--as a --as-group b --as-group=c', { as: 'a', 'as-group': ['b', 'c'] }],
    ['--for create --timeout -1s', { for: ['create'], timeout: '-1s' }],
    ['-lapp=api', { selector: 'app=api' }],
    ['-Aw -ojson', { 'all-namespaces': true, watch: true, output: 'json' }],
    ['--watch-only=true --all-namespaces=false', { 'watch-only': true, 'all-namespaces': false }],
  ]) {
    t.strictSame(read(`${line} pods`), { flags, resources: [{ type: 'pods' }] }, line)
  }
})

t.test("kubectl's spellings of resources", async t => {
  for (const [line, want] of [
    ['pods,deploy', 'pods deploy'],
    ['pod/a deployments.apps/b', 'pod/a deployments.apps/b'],
    ['get pods get', 'pods/get'],
    ['pods a b', 'pods/a pods/b'],
    ['pods,svc a', 'pods/a svc/a'],
  ]) {
    t.equal(
      read(line)
        .resources.map(resource => Object.values(resource).join('/'))
        .join(' '),
      want,
      line,
    )
  }
})

t.test('mistakes are named', async t => {
  for (const [line, message] of [
    ['', /Name a resource/],
    ['pods --al', /no flag --al;/],
    ['pods --constructor', /no flag --constructor/],
    ['pods -n', /-n needs a value/],
    ['pods -n -A', /-n needs a value/],
    ['pods --checkpoint=', /--checkpoint needs a value/],
    ['pods --watch-only=1', /true or false/],
    ['pods -o xml', /"xml" is not one of columns, wide, table, json, yaml, name/],
    ['pods -o constructor', /"constructor" is not one of/],
    ['pods -o jsonpath', /needs a template/],
    ['pods -o jsonpath={.a', /not closed/],
    ['pods -o jsonpath={end}', /has no {range}/],
    ['pods -o jsonpath={a}', /expected "\."/],
    ['pods -o jsonpath={.a[b]}', /expected an index/],
    ['pods -o jsonpath={.a[::0]}', /expected an index/],
    ['pods -o jsonpath={.a[?(@.b=1)]}', /"=" is not one of/],
    ['pods -o jsonpath={.a[?(@.b==c)]}', /text in quotes/],
    ['pods -o custom-columns=NAME', /"NAME" is not TITLE:PATH/],
    ['pods --as-group a', /needs --as/],
    ['get', /Name a resource/],
    ['wait pods', /what to wait for/],
    ['pods --timeout 1s', /needs --for/],
    ['pods --for create --timeout 5', /with units/],
    ['pods --for condition=', /--for takes create/],
    ['pods --for jsonpath={.a}=', /--for takes create/],
    ['pods --for delete --for create', /another --for/],
    ['pods --for create --checkpoint a', /does not go with --checkpoint/],
    ['pods --for create -o wide', /does not go with -o wide/],
    ['pods -n a/b', /namespace "a\/b"/],
    ['pods pod/a', /"pods" is not TYPE\/NAME/],
    ['pod/a/b', /not TYPE\/NAME/],
    ['pods,', /"" is not a resource type/],
    ['pod/..', /not the name of an object/],
  ]) {
    const readAll = () => {
      const { flags } = read(line)
      chooseFormat(flags.output ?? 'json')
      readGoal(flags)
    }
    t.throws(readAll, message, line || 'nothing')
  }
})

t.test('changed fields', async t => {
  const many = Object.fromEntries([...'abcdefghij'].map(name => [name, []]))
  for (const [before, after, want] of [
    [{ status: { phase: 'Pending' } }, { status: { phase: 'Running' } }, 'status.phase: Pending → Running'],
    [{ metadata: { resourceVersion: '1' } }, { metadata: { resourceVersion: '2', generation: 2 } }, ''],
    [{}, { labels: { app: '' } }, 'labels.app: ""'],
    [{ a: 1, b: null }, { b: {} }, 'a removed, b'],
    [{}, { empty: {} }, 'empty'],
    [{ list: [{ n: 1 }] }, { list: [{ n: 2 }, 3] }, 'list[0].n: 1 → 2, list[1]: 3'],
    [{ text: 'a' }, { text: 'x'.repeat(25) }, 'text'],
    [{}, JSON.parse('{"__proto__":1}'), '__proto__: 1'],
    [{ kind: 'Secret', data: { key: 'YQ==' } }, { kind: 'Secret', data: { key: 'Yg==' } }, 'data.key'],
    [{}, many, 'a, b, c, d, e, f, g, h, and 2 more'],
  ]) {
    t.equal(describeChanges(findChanges(before, after)), want, want || 'bookkeeping is left out')
  }
})

const pods = { key: 'pods', prefix: 'pod', namespaced: true }
const event = (type, name, rest) => ({ type, object: { metadata: { name, namespace: 'web' }, ...rest } })
const draw = (format, ...events) => format.render(events.map(each => format.row(each, pods)))
const timeless = text => text.replace(/\d\d:\d\d:\d\d/g, '00:00:00').split('\n')

t.test('columns line up, and a wider one brings a new heading', async t => {
  const table = new Table(new Screen({}, {}), [pods])
  const text =
    draw(table, event('ADDED', 'a', { n: 1 }), event('MODIFIED', 'b')) +
    draw(table, event('MODIFIED', 'a', { n: 2 }), { ...event('DELETED', 'a'), inferred: true }) +
    draw(table, event('ADDED', 'a-longer-name'), event('ADDED', 'a'))
  t.strictSame(timeless(text), [
    'TIME      EVENT     NAMESPACE         NAME      CHANGES',
    '00:00:00  ADDED     web               a',
    '00:00:00  MODIFIED  web               b         (earlier state unknown)',
    '00:00:00  MODIFIED  web               a         n: 1 → 2',
    '00:00:00  DELETED   web               a         (found missing)',
    'TIME      EVENT     NAMESPACE         NAME              CHANGES',
    '00:00:00  ADDED     web               a-longer-name',
    '00:00:00  ADDED     web               a',
    '',
  ])
})

t.test('colour needs a capable terminal and no NO_COLOR', async t => {
  for (const [isTTY, env, coloured] of [
    [true, {}, true],
    [true, { NO_COLOR: '' }, true],
    [true, { NO_COLOR: '1' }, false],
    [true, { TERM: 'dumb' }, false],
    [false, {}, false],
  ]) {
    t.equal(
      draw(new Table(new Screen({ isTTY }, env), [pods]), event('ADDED', 'a')).includes('\x1b[32mADDED'),
      coloured,
    )
  }
})

t.test('no format lets a control character through, and JSON keeps its value', async t => {
  const nasty = '\x1b[2J\r\n\x7f\x9b\u202e\u2028'
  const events = [event('ADDED', nasty), event('MODIFIED', nasty, { [nasty]: nasty })]
  for (const format of [new Table(new Screen({}, {}), [pods]), jsonFormat, nameFormat]) {
    const lines = draw(format, ...events)
      .trimEnd()
      .split('\n')
      .filter(line => !line.startsWith('TIME'))
    t.equal(lines.length, 2)
    t.match(lines.join(''), /^[ -~]+$/)
  }
  t.strictSame(JSON.parse(draw(jsonFormat, events[1])), events[1])
})

t.test('output holds its caller back, and remembers a failed write', async t => {
  const callbacks = []
  const stream = new Writable({ write: (_chunk, _encoding, done) => callbacks.push(done) }).on('error', () => {})
  const output = new Output(stream, nameFormat, () => {})
  t.equal(output.add(['short']), undefined)
  const room = output.add(['x'.repeat(100_000)])
  t.equal(await Promise.race([room, new Promise(resolve => setImmediate(resolve, 'held'))]), 'held')
  callbacks.shift()()
  t.equal(await room, true)
  output.add(['lost'])
  const flushed = output.flush()
  callbacks.shift()(new Error('EPIPE'))
  t.strictSame([await flushed, await output.flush()], [false, false])
})

t.test('a follower takes no further event until the output has room', async t => {
  const watch = Object.assign([event('ADDED', 'a'), event('ADDED', 'b')], { onStatus() {} })
  const waits = []
  void new Follower({ watch: () => watch }, pods, {}).run(() => new Promise(resolve => waits.push(resolve)))
  await new Promise(setImmediate)
  t.equal(waits.length, 1)
  waits[0]()
  await new Promise(setImmediate)
  t.equal(waits.length, 2)
})

function saver() {
  const [clock, stop] = [new FakeClock(), new AbortController()]
  const state = { clock, stop, printed: 0, saves: [], flush: async () => true }
  const saving = {
    progress: () => String(state.printed),
    checkpoints: () => state.printed,
    flush: () => state.flush(),
    save: async place => state.saves.push([clock.now(), place]),
  }
  return Object.assign(state, { done: saveCheckpoints(saving, clock, stop.signal) })
}

t.test('the place is saved once a second, after the last event, not in silence, and at the end', async t => {
  const state = saver()
  while (state.printed < 15) {
    state.printed++
    await state.clock.advance(100)
  }
  await state.clock.advance(5000)
  state.printed++
  state.stop.abort()
  await state.done
  t.strictSame(state.saves, [
    [1000, 10],
    [2000, 15],
    [6500, 16],
  ])
})

for (const [claim, taken, want] of [
  ['a save waits for stdout, and covers only what was printed before the wait', true, [[5000, 1]]],
  ['nothing is saved once stdout has failed', false, []],
]) {
  t.test(claim, async t => {
    const state = saver()
    let finishWrite
    state.flush = () => new Promise(resolve => (finishWrite = resolve))
    state.printed = 1
    await state.clock.advance(5000)
    state.printed = 2
    finishWrite(taken)
    await state.clock.advance()
    t.strictSame(state.saves, want)
  })
}
