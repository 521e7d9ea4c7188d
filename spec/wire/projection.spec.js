import assert from 'node:assert/strict'
import fc from 'fast-check'
import t from 'tap'
import { isRecord } from '../../lib/api/objects.js'
import { packedForm } from '../../lib/cache/packed/form.js'
import { packingParser } from '../../lib/cache/packed/parser.js'
import { parserOf } from '../../lib/source/fields.js'
import { project, selectionOf } from '../../lib/wire/projection.js'
import { parseBy } from '../../lib/wire/refusals.js'
import { select, selectFields } from '../support/select.js'
import { anyChunker, anyDamage, bytesOf, check, decodeFrames, decodeList } from './support.js'

// The JSON is drawn as text, since no value can hold a repeated key or say how a key was escaped.
const names = ['a', 'b', 'ab', 'a.b', '', 'é', '"', '__proto__', 'metadata', 'managedFields', 'name', 'labels']
const escaped = name => name.replace(/[^]/g, char => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`)
const anyName = fc.constantFrom(...names)
const anyKey = fc.oneof(
  { weight: 3, arbitrary: anyName.map(JSON.stringify) },
  anyName.map(name => `"${escaped(name)}"`),
)
const anySpace = fc.constantFrom('', '', '', '', ' ', '\t\r ')
const spaced = text => fc.tuple(anySpace, text, anySpace).map(parts => parts.join(''))
const anyScalar = fc.oneof(
  fc.constantFrom('null', 'true', 'false', '0', '-0', '12', '-1.50', '1e400', '2E-7', '0.1e+2', '"\\/\\b\\ud800\x7f"'),
  fc.string({ unit: fc.constantFrom(...'"\\{}[],: !#aé€😀\n\0') }).map(JSON.stringify),
)
const anyMembers = value =>
  fc.array(
    fc.tuple(spaced(anyKey), spaced(value)).map(pair => pair.join(':')),
    { maxLength: 4 },
  )
const { anyJson } = fc.letrec(tie => ({
  anyJson: fc.oneof(
    { maxDepth: 4 },
    anyScalar,
    fc.tuple(fc.array(spaced(tie('anyJson')), { maxLength: 3 }), anySpace).map(([all, space]) => `[${all}${space}]`),
    { weight: 2, arbitrary: fc.tuple(anyMembers(tie('anyJson')), anySpace).map(([all, space]) => `{${all}${space}}`) },
  ),
}))
const anyObject = fc
  .tuple(anyMembers(anyJson), anyMembers(anyJson), anyMembers(anyJson), fc.constantFrom('"7"', '"7"', '""'))
  .map(([before, inside, after, version]) => {
    const metadata = [...inside, '"name":"x"', `"resourceVersion":${version}`]
    return `{${[...before, `"metadata":{${metadata}}`, ...after.filter(member => !/metadata|u006d\\u0065/.test(member))]}}`
  })
const anyPaths = fc.array(fc.array(anyName, { minLength: 1, maxLength: 3 }), { minLength: 1, maxLength: 8 })

const textOf = bytes => Buffer.from(bytes).toString()
function outcomeOf(run) {
  try {
    return { value: run() }
  } catch (error) {
    return { code: error instanceof SyntaxError ? 'VIGIL_BAD_RESPONSE' : error.code }
  }
}
const agree = (bytes, paths, cut) =>
  assert.deepStrictEqual(
    outcomeOf(() => {
      const parser = { project: pieces => project(pieces, selectionOf(paths)), build: text => text }
      const kept = parseBy({ parser }, 'It', cut(bytes), false)
      // The projection must refuse damage itself, and not leave it to the parser.
      return outcomeOf(() => JSON.parse(kept))
    }),
    outcomeOf(() => ({ value: select(JSON.parse(textOf(bytes)), paths) })),
  )

check(t, 'a projection is the selection of what JSON.parse gives', anyJson, anyPaths, anyChunker, (text, paths, cut) =>
  agree(bytesOf(text), paths, cut),
)

check(
  t,
  'it refuses exactly what JSON.parse refuses',
  anyObject,
  anyDamage,
  anyPaths,
  anyChunker,
  (text, damage, paths, cut) => agree(damage(bytesOf(text)), paths, cut),
)

t.test('any one byte, changed to any other, is judged as JSON.parse judges it', async t => {
  const sound = bytesOf(
    '{"a":[{"b":-10.5e+3,"c":true},[null]],"c":{"d":["x\\u00e9\\n\\"yz é!",false,0,{}]}, "\\u0061b":[]}',
  )
  let refused = 0
  for (const at of sound.keys()) {
    for (let byte = 0; byte < 256; byte++) {
      const bytes = sound.with(at, byte)
      agree(bytes, [['a', 'b'], ['ab']], whole => [whole])
      if (outcomeOf(() => JSON.parse(textOf(bytes))).code) refused++
    }
  }
  t.ok(refused > 10_000 && refused < sound.length * 250, `${refused} were refused`)
})

t.test('depth costs no stack, inside or outside the selection', async t => {
  const deep = `${'['.repeat(100_000)}{"b":1,"c":2}${']'.repeat(100_000)}`
  const kept = project([bytesOf(`{"a":${deep},"z":${deep}}`)], selectionOf([['a', 'b']])).text
  t.ok(kept === `{"a":${deep.replace(',"c":2', '')}}`)
})

const anyObjects = fc.array(anyObject, { minLength: 1, maxLength: 3 })
const listOf = objects => bytesOf(`{"kind":"List","items":[${objects}]}`)
const streamOf = objects => bytesOf(objects.map(object => `{"type":"ADDED","object":${object}}\n`).join(''))
const anySettings = fc.record({ fields: fc.option(anyPaths, { nil: undefined }), omitManagedFields: fc.boolean() })

function expected(object, { fields, omitManagedFields }) {
  if (omitManagedFields && isRecord(object.metadata)) delete object.metadata.managedFields
  return fields ? selectFields(object, fields) : object
}

/** The decoder's options, and the way from what it gives to what a program reads. */
const ways = {
  fields: ({ fields = [], omitManagedFields }) => ({
    settings: { fields, omitManagedFields },
    parser: parserOf(fields),
    read: object => object,
  }),
  packed(settings) {
    const form = packedForm(false, labels => labels, settings.omitManagedFields)
    const parser = packingParser(['metadata.labels'], settings.fields, settings.omitManagedFields)
    return { settings, parser, read: object => form.read(form.hold(object)) }
  },
}

for (const [name, prepare] of Object.entries(ways)) {
  check(
    t,
    `${name}: lists and frames agree with JSON.parse`,
    anyObjects,
    anySettings,
    anyChunker,
    (texts, drawn, cut) => {
      const { settings, parser, read } = prepare(drawn)
      const options = { parser, omitManagedFields: settings.omitManagedFields }
      const wanted = texts.map(text => expected(JSON.parse(text), settings))
      assert.deepStrictEqual(decodeList(cut(listOf(texts)), options).objects.map(read), wanted)
      const { frames } = decodeFrames(cut(streamOf(texts)), options)
      assert.deepStrictEqual(
        frames.map(frame => read(frame.object)),
        wanted,
      )
    },
  )

  check(
    t,
    `${name}: damage ends as it does with JSON.parse`,
    anyObjects,
    anyPaths,
    anyDamage,
    anyChunker,
    (texts, fields, damage, cut) => {
      const { parser } = prepare({ fields: name === 'fields' ? fields : undefined })
      const summary = ({ error, pending, frames, objects = frames?.map(frame => frame.object) }) => [
        error?.code,
        pending,
        objects?.map(object => selectFields(object, name === 'fields' ? fields : ['metadata.labels'])),
      ]
      for (const [decode, bytes] of [
        [decodeList, listOf(texts)],
        [decodeFrames, streamOf(texts)],
      ]) {
        const chunks = cut(damage(bytes))
        assert.deepStrictEqual(summary(decode(chunks, { parser })), summary(decode(chunks)))
      }
    },
  )
}

t.test('errors and bookmarks come whole', async t => {
  const frames = [
    { object: { code: 410, reason: 'Expired' }, type: 'ERROR' },
    { type: 'BOOKMARK', object: { metadata: { resourceVersion: '1', annotations: { end: 'true' } } } },
  ]
  const parser = parserOf([])
  t.strictSame(
    decodeFrames([bytesOf(frames.map(frame => JSON.stringify(frame)).join('\n'))], { parser }).frames,
    frames,
  )
})
