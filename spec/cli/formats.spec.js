import { stripVTControlCharacters } from 'node:util'
import fc from 'fast-check'
import t from 'tap'
import { parse } from 'yaml'
import { NumberMarker } from '../../lib/cli/exact-numbers.js'
import { ageOf } from '../../lib/cli/formats/age.js'
import { chooseFormat } from '../../lib/cli/formats/choose.js'
import { toYaml } from '../../lib/cli/formats/yaml.js'
import { toJson } from '../../lib/cli/json.js'
import { Screen } from '../../lib/cli/output/text.js'
import { widthOf, wrap } from '../../lib/cli/output/width.js'

const pods = { key: 'pods', prefix: 'pod', namespaced: true, namespace: 'web' }
const event = (type, name, rest) => ({ type, object: { metadata: { name, namespace: 'web' }, ...rest } })
const linesOf = text =>
  stripVTControlCharacters(text)
    .replace(/\d\d:\d\d:\d\d/g, '00:00:00')
    .trimEnd()
    .split('\n')

/** A function that draws one batch of events. With `columns`, on a terminal of that width. */
function drawer(output, columns, targets = [pods]) {
  const format = chooseFormat(output)(new Screen({ isTTY: Boolean(columns), columns }, {}), targets)
  return (...events) => format.render(events.map(each => format.row(each, each.target ?? pods)).filter(Boolean))
}

function parseExactly(...chunks) {
  const marker = new NumberMarker()
  return JSON.parse(Buffer.concat(chunks.map(chunk => marker.push(Buffer.from(chunk)))))
}

t.test('numbers keep their digits wherever the stream is cut', async t => {
  const json = String.raw`{"a\\":[9007199254740993,-0,1.10,1e400,7,0.5,true],"b":"\"9007199254740993","c":"\\udfffnumber:1"}`
  const outputs = new Set([toJson(parseExactly(...[...json].flatMap(character => [character, ''])))])
  for (let cut = 0; cut < json.length; cut++) outputs.add(toJson(parseExactly(json.slice(0, cut), json.slice(cut))))
  t.strictSame([...outputs], [json])
  t.strictSame(parseExactly(`[0.${'0'.repeat(5000)}`, '10000000000000000', ',1]'), [0, 1], 'an endless one is not held')
  t.throws(() => parseExactly('[01]'), SyntaxError, 'and a bad one stays bad')
})

t.test('every format takes an object nested 9,000 deep, with a large integer inside', async t => {
  const spec = digit => `${'{"a":['.repeat(4500)}1,"b",900719925474099${digit}${']}'.repeat(4500)}`
  const events = [3, 5].map(digit => event('MODIFIED', 'deep', { spec: parseExactly(spec(digit)) }))
  for (const [output, want] of [
    ['json', spec(5)],
    ['yaml', '[1,"b",9007199254740995]'],
    ['table', 'a[2]: 9007199254740993 → 9007199254740995'],
    ['jsonpath={..a[?(@>9007199254740994)]}|', '|\n9007199254740995|'],
    ['custom-columns=SPEC:.spec', spec(5)],
    ['name', 'pod/deep'],
  ]) {
    t.ok(drawer(output)(...events).includes(want), output)
  }
})

t.test('YAML reads back as the same value', async t => {
  const pieces = [
    ...' \n\t:#-?"\'|>[{&*!%,.0e_~y\\\x85\ufeff',
    '---',
    '1',
    'null',
    '0x',
    '2026-01-01',
    'k'.repeat(1100),
  ]
  const text = fc.string({ unit: fc.constantFrom(...pieces), maxLength: 5 })
  const { value } = fc.letrec(tie => ({
    value: fc.oneof(
      { maxDepth: 3 },
      text,
      text,
      fc.constantFrom(null, true, -1.5),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(text, tie('value'), { maxKeys: 3, noNullPrototype: true }),
    ),
  }))
  const objects = fc.sample(value, { numRuns: 1500, seed: 1 }).map(spec => ({ spec }))
  for (const version of ['1.1', '1.2']) {
    t.strictSame(
      objects.map(object => parse(toYaml(object), { version })),
      objects,
    )
  }
})

t.test("an object's control characters reach no terminal, and a template's own do", async t => {
  const nasty = '\x1b[2J\r\x7f\x9b\u202e\u2028'
  const hostile = event('ADDED', nasty, { [nasty]: `a\n${nasty}`, columns: [{ name: nasty }], cells: [nasty] })
  for (const output of ['columns', 'wide', 'yaml', 'jsonpath={.*}', 'custom-columns=A:.*']) {
    t.match(drawer(output)(hostile), /^[ -~\n]+$/, output)
  }
  t.equal(drawer(String.raw`jsonpath={.metadata.name}{"\t"}{.absent[3]}.`)(event('ADDED', 'a')), 'a\t.\n')
})

const columns = [
  { name: 'Name', format: 'name' },
  { name: 'Status' },
  { name: 'Restarts' },
  { name: 'Age' },
  { name: 'Node', priority: 1 },
]
const pod = (type, ...cells) => event(type, cells[0], { columns, cells })

t.test('changed cells are highlighted, but not those that only time has changed', async t => {
  const draw = drawer('columns', 150)
  const text =
    draw(pod('ADDED', 'web', 'Running', '1 (5s ago)', '5s')) +
    draw(pod('MODIFIED', 'web', 'Error', '1 (9s ago)', '9s'), event('DELETED', 'web'), event('DELETED', 'unseen'))
  t.strictSame(
    text
      .split('\x1b[1;7m')
      .slice(1)
      .map(rest => rest.split('\x1b')[0]),
    ['Error'],
  )
  t.strictSame(linesOf(text), [
    'TIME      EVENT     NAME  STATUS    RESTARTS      AGE',
    '00:00:00  ADDED     web   Running   1 (5s ago)    5s',
    '00:00:00  MODIFIED  web   Error     1 (9s ago)    9s',
    '00:00:00  DELETED   web   Error     1 (9s ago)    9s',
    'TIME      EVENT     NAME',
    '00:00:00  DELETED   unseen',
  ])
})

t.test('each resource has its own heading', async t => {
  const nodes = { prefix: 'node', namespaced: false }
  const node = { ...event('ADDED', 'n', { columns: columns.slice(0, 1), cells: ['n'] }), target: nodes }
  const draw = drawer('columns', 0, [pods, nodes])
  const lines = linesOf(draw(pod('ADDED', 'a'), node, pod('ADDED', 'b')) + draw(pod('ADDED', 'c')))
  t.strictSame(
    lines.map(line => line.split(/ +/)[2]),
    ['NAME', 'pod/a', 'pod/b', 'NAME', 'node/n', 'NAME', 'pod/c'],
  )
})

t.test('the table fits any width', async t => {
  const name = 'checkout-service-7d9f8b6c5d-x2k4p'
  const row = pod('MODIFIED', name, 'CrashLoopBackOff', '4 (10s ago)', '5m', '東京の node with a long name, in words')
  t.strictSame(linesOf(drawer('columns', 64)(row)), [
    '   NAME                       STATUS            RESTARTS     AGE',
    '~  checkout-ser…8b6c5d-x2k4p  CrashLoopBackOff  4 (10s ago)  5m',
  ])
  t.match(drawer('wide', 64)(row), '(no room for NODE)')
  const changed = ['1', '2'].map(tag =>
    event('MODIFIED', name, { [`${name}.${name}.image`]: `${name}/${name}:${tag}` }),
  )
  const tooWide = []
  for (let width = 48; width <= 160; width++) {
    const lines = linesOf(drawer('wide', width)(row) + drawer('table', width)(...changed))
    tooWide.push(...lines.filter(line => widthOf(line) > width))
    if (width % 70 === 10) t.match(lines.at(-1), /….*\.image: ….*:1 → ….*:2$/, `the ends show at ${width}`)
  }
  t.strictSame(tooWide, [])
  t.strictSame(wrap('a word is_far_too_long so it ends', 8, 4), ['a word i', 's_far_to', 'o_long', 'so it e…'])
  t.equal(widthOf('東京 e\u0301'), 6)
})

t.test('ages', async t => {
  const seconds = [-1, 119, 120, 599, 600, 10_860, 28_800, 176_400, 691_200, 63_158_400, NaN]
  t.equal(seconds.map(each => ageOf(each * 1000)).join(' '), '0s 119s 2m 9m59s 10m 3h1m 8h 2d1h 8d 2y1d <unknown>')
})
