import { stripVTControlCharacters } from 'node:util'
import fc from 'fast-check'
import t from 'tap'
import { parse } from 'yaml'
import { parseExactly } from '../../lib/cli/exact-parser.js'
import { ageOf } from '../../lib/cli/formats/age.js'
import { chooseFormat } from '../../lib/cli/formats/choose.js'
import { toYaml } from '../../lib/cli/formats/yaml.js'
import { toJson } from '../../lib/cli/json.js'
import { Screen } from '../../lib/cli/output/text.js'
import { shorten, widthOf, wrap } from '../../lib/cli/output/width.js'

const pods = { key: 'pods', prefix: 'pod', namespaced: true, namespace: 'web' }
const event = (type, name, rest) => ({ type, object: { metadata: { name, namespace: 'web' }, ...rest } })
const linesOf = text =>
  stripVTControlCharacters(text)
    .replace(/\d\d:\d\d:\d\d/g, '00:00:00')
    .trimEnd()
    .split('\n')

/** A function that draws one batch of events. With `columns`, on a terminal of that width. */
async function drawer(output, columns, targets = [pods], env = {}) {
  const format = await chooseFormat(output)(new Screen({ isTTY: Boolean(columns), columns }, env), targets)
  return (...events) => format.render(events.map(each => format.row(each, each.target ?? pods)).filter(Boolean))
}

t.test('numbers keep their digits', async t => {
  const json = String.raw`{"a\\":[9007199254740993,-0,1.10,1e400,7,0.5,true],"b":"\"9007199254740993","c":"\\udfffnumber:1"}`
  t.equal(toJson(parseExactly(json)), json)
  for (const digits of ['9007199254740993', '-0', '1.0', '1E2', `0.${'0'.repeat(70_000)}1`]) {
    t.equal(toJson(parseExactly(`{ "__proto__" :\n${digits}\n}`)), `{"__proto__":${digits}}`, digits.slice(0, 20))
  }
  const long = `["${'東😀'.repeat(100_000)}",1.0]`
  t.ok(toJson(parseExactly(long)) === long, 'beside a long string')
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
    t.ok((await drawer(output))(...events).includes(want), output)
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

t.test('YAML quotes what kubectl would read as a number', async t => {
  for (const text of ['12e3_4', '1e_3', '0_x1f', '+_1', '1_.e1', '0b1_0', '0b-1', '0x_', '1:20']) {
    t.equal(toYaml({ a: text }), `a: "${text}"\n`)
  }
})

t.test("an object's control characters reach no terminal, and a template's own do", async t => {
  const nasty = '\x1b[2J\r\x7f\x9b\u202e\u2028'
  const hostile = event('ADDED', nasty, { [nasty]: `a\n${nasty}`, columns: [{ name: nasty }], cells: [nasty] })
  for (const output of ['columns', 'wide', 'yaml', 'jsonpath={.*}', 'custom-columns=A:.*']) {
    t.match((await drawer(output, 500, [pods], { NO_COLOR: '1' }))(hostile), /^[ -~\n]+$/, output)
  }
  const draw = await drawer(String.raw`jsonpath={.metadata.name}{"\t"}{.absent[3]}.`, 80)
  t.equal(draw(event('ADDED', 'a\nb')), 'a\\u000ab\t.\n')
})

t.test('a template gives a pipe the value itself', async t => {
  const pem = '-----BEGIN CERTIFICATE-----\r\nMIIB\n-----END CERTIFICATE-----\n'
  t.equal((await drawer('jsonpath={.pem}'))(event('ADDED', 'a', { pem })), pem)
})

t.test('paths select what they do in kubectl', async t => {
  const containers = ['a', 'b'].map(name => ({ name, image: `${name}:1`, args: [`${name}0`, `${name}1`] }))
  const object = event('ADDED', 'n', { data: { colour: 'red', 'a.b/c': 'web', 'x y': 'z' }, spec: { containers } })
  for (const [path, want] of [
    ['.spec.containers[].name', 'a'],
    ['.spec.containers[,1].name', 'a b'],
    ["['metadata.name','data.colour']", 'n red'],
    [".spec.containers[*]['name', 'image']", 'a b a:1 b:1'],
    ['.spec.containers[*].args[1,0]', 'a1 b1 a0 b0'],
    [String.raw`.data['a\.b/c']`, 'web'],
    // kubectl finds nothing for these two.
    [".data['a.b/c']", 'web'],
    [".data['x y']", 'z'],
  ]) {
    t.equal((await drawer(`jsonpath={${path}}`))(object), `${want}\n`, path)
  }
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
  const draw = await drawer('columns', 150)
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
    'TIME      EVENT     NAME  STATUS                 RESTARTS        AGE',
    '00:00:00  ADDED     web   Running                1 (5s ago)      5s',
    '00:00:00  MODIFIED  web   Error                  1 (9s ago)      9s',
    '00:00:00  DELETED   web   Error                  1 (9s ago)      9s',
    'TIME      EVENT     NAME',
    '00:00:00  DELETED   unseen',
  ])
})

t.test('each resource has its own heading', async t => {
  const nodes = { prefix: 'node', namespaced: false }
  const node = { ...event('ADDED', 'n', { columns: columns.slice(0, 1), cells: ['n'] }), target: nodes }
  const draw = await drawer('columns', 0, [pods, nodes])
  const lines = linesOf(draw(pod('ADDED', 'a'), node, pod('ADDED', 'b')) + draw(pod('ADDED', 'c')))
  t.strictSame(
    lines.map(line => line.split(/ +/)[2]),
    ['NAME', 'pod/a', 'pod/b', 'NAME', 'node/n', 'NAME', 'pod/c'],
  )
})

t.test('the table fits any width', async t => {
  const name = 'checkout-service-7d9f8b6c5d-x2k4p'
  const row = pod('MODIFIED', name, 'CrashLoopBackOff', '4 (10s ago)', '5m', '東京の node with a long name, in words')
  t.strictSame(linesOf((await drawer('columns', 64))(row)), [
    '   NAME                       STATUS            RESTARTS     AGE',
    '~  checkout-ser…8b6c5d-x2k4p  CrashLoopBackOff  4 (10s ago)  5m',
  ])
  t.match((await drawer('wide', 64))(row), '(no room for NODE)')
  const changed = ['1', '2'].map(tag =>
    event('MODIFIED', name, { [`${name}.${name}.image`]: `${name}/${name}:${tag}` }),
  )
  const tooWide = []
  for (let width = 48; width <= 160; width++) {
    const lines = linesOf((await drawer('wide', width))(row) + (await drawer('table', width))(...changed))
    tooWide.push(...lines.filter(line => widthOf(line) > width))
    if (width % 70 === 10) t.match(lines.at(-1), /….*\.image: ….*:1 → ….*:2$/, `the ends show at ${width}`)
  }
  t.strictSame(tooWide, [])
  t.strictSame(wrap('a word is_far_too_long so it ends', 8, 4), ['a word i', 's_far_to', 'o_long', 'so it e…'])
  t.equal(widthOf('東京 e\u0301 👩‍👩‍👧 ❤️'), 12)
  t.equal(shorten('👩‍👩‍👧👩‍👩‍👧👩‍👩‍👧', 5), '👩‍👩‍👧👩‍👩‍👧…')
})

t.test('the layout settles while a status grows, and keeps its columns', async t => {
  const life = [
    ['Pending', '0', '0s'],
    ['Init:0/1', '0', '2s'],
    ['PodInitializing', '0', '9s'],
    ['ContainerCreating', '0', '11s'],
    ['CrashLoopBackOff', '4 (10s ago)', '2m5s'],
    ['Init:CrashLoopBackOff', '12 (4m5s ago)', '9m59s'],
  ]
  const drawn = async (width, name) => {
    const draw = await drawer('columns', width)
    return linesOf(life.map(cells => draw(pod('MODIFIED', name, ...cells))).join(''))
  }
  const headingsIn = lines => lines.filter(line => line.includes('STATUS'))
  const name = 'checkout-service-7d9f8b6c5d-x2k4p'
  t.equal(headingsIn(await drawn(110, name)).length, 1)
  const unsettled = []
  for (let width = 100; width <= 130; width++) {
    const lines = await drawn(width, `production-eu-west-1-${name}`)
    const hasTime = lines.every(line => /^(TIME|00:00:00) /.test(line))
    if (headingsIn(lines).length > 2 || !hasTime) unsettled.push(lines)
  }
  t.strictSame(unsettled, [])
})

t.test('ages', async t => {
  const seconds = [-1, 119, 120, 599, 600, 10_860, 28_800, 176_400, 691_200, 63_158_400, NaN]
  t.equal(seconds.map(each => ageOf(each * 1000)).join(' '), '0s 119s 2m 9m59s 10m 3h1m 8h 2d1h 8d 2y1d <unknown>')
})
