import assert from 'node:assert/strict'
import fc from 'fast-check'
import t from 'tap'
import { SharingDecoder } from '../../lib/cache/sharing/decoder.js'
import { deepFreeze } from '../../lib/cache/sharing/freeze.js'
import { PartTable } from '../../lib/cache/sharing/table.js'
import { FakeClock } from '../support/fake-clock.js'
import { branchesOf } from '../support/branches.js'
import {
  anyChunker,
  anyDamage,
  anyObject,
  anyWriter,
  bytesOf,
  check,
  decodeFrames,
  decodeList,
} from '../wire/support.js'

function decoderOf({ table: settings = [], shares = 'parts' } = {}) {
  const table = new PartTable(...settings)
  table.join(new FakeClock())
  const decoder = new SharingDecoder(table, 'things', shares)
  return (json, isFrame = false) => decoder.decode(json, isFrame)
}

// The default table, tables in which most hashes or all are equal, and one that is full after a few parts.
const anySetup = fc.record({
  table: fc.constantFrom([], [undefined, 3], [undefined, 0], [2000, 15]),
  shares: fc.constantFrom('parts', 'parts', 'strings'),
})

// Texts, since JSON.stringify never writes repeated keys, nor most ways to spell a number.
const anyScalar = fc.oneof(
  fc.constantFrom('-0', '1e400', '1.50', '-1', 'null', 'true', '"\\ud800 half a pair"', '{}', '[ ]'),
  fc.constantFrom('"a string that repeats"', '"a string that repeatz"', '"a string that\\u0020repeats"'),
  fc.string({ unit: 'binary', maxLength: 12 }).map(JSON.stringify),
  fc.integer().map(String),
)
const longNumbers = fc.constantFrom('999999999', '1000000000', '4294967297', '9007199254740993', '123456789.5')
// An odd key leaves its whole document to JSON.parse, so they are the rarer.
const anyKey = fc.oneof(
  { weight: 12, arbitrary: fc.constantFrom('"a"', '"b"', '"\\u0061"', '""', '"é"', '"1a"', '"-1"', '"a long key"') },
  fc.constantFrom('"__proto__"', '"\\u005f_proto__"', '"2"', '"1"', '"toString"'),
)
const anySpace = fc.constantFrom('', '', '', ' ', '\n\t')
function treesOf(leaf) {
  return fc.letrec(tie => ({
    tree: fc.oneof(
      { maxDepth: 3, depthSize: 'xlarge' },
      leaf,
      fc.tuple(fc.array(tie('tree'), { maxLength: 3 }), anySpace).map(([all, gap]) => `[${all.join(`,${gap}`)}${gap}]`),
      fc
        .array(fc.tuple(anySpace, anyKey, fc.constant(':'), anySpace, tie('tree')), { maxLength: 4 })
        .map(members => `{${members.map(member => member.join('')).join(',')}}`),
    ),
  })).tree
}
/** Documents that are made of the same few parts. */
const anyMixtures = fc
  .array(treesOf(fc.oneof({ weight: 20, arbitrary: anyScalar }, longNumbers)), { minLength: 1, maxLength: 4 })
  .chain(parts => fc.array(treesOf(fc.constantFrom(...parts)), { minLength: 2, maxLength: 6 }))

/** Documents of one shape, each with some members left out and some values changed. */
const anyShape = fc.letrec(tie => ({
  shape: fc.oneof(
    { maxDepth: 3, depthSize: 'xlarge' },
    fc.tuple(anyScalar, fc.oneof(treesOf(anyScalar), longNumbers, fc.constantFrom('1', '12', '1.5'))),
    fc.record({
      keyed: fc.boolean(),
      gap: anySpace,
      members: fc.array(fc.tuple(anyKey, tie('shape')), { maxLength: 4 }),
    }),
  ),
})).shape
function variantOf(shape, isRare) {
  if (Array.isArray(shape)) return shape[Number(isRare())]
  const keyed = shape.keyed !== isRare()
  const gap = isRare() ? '' : shape.gap
  const members = shape.members
    .filter(() => !isRare())
    .map(([key, inner]) => (keyed ? `${key}:${gap}` : '') + variantOf(inner, isRare))
  return keyed ? `{${gap}${members.join(`${gap},`)}}` : `[${members.join(`,${gap}`)}${gap}]`
}
const anyDocumentShape = fc
  .array(fc.tuple(anyKey, anyShape), { minLength: 2, maxLength: 4 })
  .map(members => ({ keyed: true, gap: '', members }))
const anyVariants = fc
  .tuple(anyDocumentShape, fc.array(fc.nat(7), { minLength: 97, maxLength: 97 }))
  .map(([shape, dice]) => {
    let turn = 0
    return Array.from({ length: 5 }, () => variantOf(shape, () => dice[turn++ % dice.length] === 3))
  })
const anyTexts = fc.oneof(anyMixtures, anyVariants)

function assertSame(actual, expected) {
  assert.deepEqual(actual, expected)
  assert.equal(JSON.stringify(actual), JSON.stringify(expected), 'the order of keys')
}

let sharedBranches = 0
check(t, 'any JSON is what JSON.parse makes of it', anySetup, anyTexts, anyChunker, (setup, texts, cut) => {
  const decode = decoderOf(setup)
  // A part is seen, then entered, then found.
  const thrice = [...texts, ...texts, ...texts]
  const values = thrice.map((text, index) => decode(index % 2 ? text : cut(bytesOf(text))))
  assertSame(
    values,
    thrice.map(text => JSON.parse(text)),
  )

  const branches = values.flatMap(branchesOf)
  const repeated = branches.filter((branch, index) => branches.indexOf(branch) < index)
  sharedBranches += repeated.length
  assert.ok(repeated.every(Object.isFrozen), 'what is shared is frozen')
  if (setup.shares === 'strings') assert.ok(branches.every(Object.isExtensible), 'with strings alone, nothing is')
  for (const value of values.filter(value => branchesOf(value).length > 0)) {
    assert.ok(Object.isExtensible(value), 'the root is left open')
    assert.equal(new Set(branchesOf(value)).size, branchesOf(value).length, 'it is a tree')
    assert.ok(branchesOf(deepFreeze(value)).every(Object.isFrozen))
  }
})
t.ok(sharedBranches > 1000, `and enough was shared for that to mean something: ${sharedBranches}`)

check(t, 'damage is refused where JSON.parse refuses it', anySetup, anyTexts, anyDamage, (setup, texts, damage) => {
  const decode = decoderOf(setup)
  const outcomeOf = parse => {
    try {
      return { value: parse() }
    } catch (error) {
      return { error: error.name }
    }
  }
  for (const bytes of texts.map(bytesOf).flatMap(whole => [whole, whole, damage(whole), damage(whole), whole])) {
    assertSame(
      outcomeOf(() => decode([bytes])),
      outcomeOf(() => JSON.parse(Buffer.from(bytes).toString())),
    )
  }
})

const anyReplicas = fc
  .array(anyObject, { minLength: 1, maxLength: 2 })
  .map(objects => [...objects, ...objects, ...objects])
const maybeDamage = fc.oneof(fc.constant(Uint8Array.from.bind(Uint8Array)), anyDamage)
const anyWay = fc.record({ write: anyWriter, damage: maybeDamage, cut: anyChunker, omitManagedFields: fc.boolean() })

check(
  t,
  'streams and lists, whole or damaged, are as without it',
  anySetup,
  anyReplicas,
  anyWay,
  (setup, objects, way) => {
    const { write, damage, cut, omitManagedFields } = way
    const stream = objects.map(object => `${write({ type: 'ADDED', object })}\n`).join('')
    for (const [read, text] of [
      [decodeFrames, stream],
      [decodeList, write({ kind: 'PodList', items: objects })],
    ]) {
      const chunks = cut(damage(bytesOf(text)))
      const [shared, plain] = [decoderOf(setup), undefined].map(decode => {
        const { items, error, ...rest } = read(chunks, { omitManagedFields, decode })
        return { ...rest, error: error?.message }
      })
      assertSame(shared, plain)
    }
  },
)

t.test('what follows a part is still checked', async t => {
  const decode = decoderOf()
  const part = '"a string that repeats"'
  for (const text of [`${part}1`, `[${part}1]`, `[${part}.5]`, `[1e${part}]`, `{"a":${part}e0}`, `{${part}}`]) {
    t.strictSame(decode(`[${part}]`), ['a string that repeats'])
    t.throws(() => decode(text), SyntaxError, text)
  }
})

t.test('parts that differ in any one byte are told apart', async t => {
  const decode = decoderOf({ table: [undefined, 0] })
  for (let length = 1; length <= 40; length++) {
    const known = 'a'.repeat(length)
    const texts = [...known].flatMap((_, at) => [known, known, `${known.slice(0, at)}b${known.slice(at + 1)}`])
    const values = texts.map(text => ({ key: text, [text]: [text] }))
    assertSame(
      values.map(value => decode(JSON.stringify(value))),
      values,
    )
  }
  t.pass()
})

t.test('an object may have any number of members', async t => {
  const decode = decoderOf()
  for (const length of [9, 10, 11, 20, 21, 200, 2000]) {
    const text = JSON.stringify({
      data: Object.fromEntries(Array.from({ length }, (_, index) => [`key${index}`, index])),
    })
    for (let sight = 0; sight < 3; sight++) t.equal(JSON.stringify(decode(text)), text)
  }
})

t.test('nesting as deep as the server allows is decoded and frozen', async t => {
  const decode = decoderOf()
  for (const depth of [63, 64, 65, 10_000]) {
    const text = `${'{"a":['.repeat(depth)}"a string that repeats"${']}'.repeat(depth)}`
    let value = deepFreeze((decode(text), decode(text), decode(text)))
    let frozen = 0
    for (; typeof value === 'object'; value = value.a[0]) frozen += Object.isFrozen(value) && Object.isFrozen(value.a)
    t.strictSame([frozen, value], [depth, 'a string that repeats'])
  }
})

t.test('documents and parts of any size are decoded', async t => {
  const decode = decoderOf()
  for (const size of [50_000, 200_000, 300_000, 5_000_000]) {
    const value = { small: { name: 'a string that repeats' }, large: ['é'.repeat(size / 2)] }
    const text = JSON.stringify(value)
    for (const json of [text, [bytesOf(text)]]) t.ok(JSON.stringify(decode(json)) === text, `${size} bytes`)
  }
})
