import { inspect, isDeepStrictEqual } from 'node:util'
import t from 'tap'
import { grammarCheck } from '../../lib/wire/grammar-check.js'
import { decodeFrames, everyChunking } from './support.js'

const added = { type: 'ADDED', object: { metadata: { name: 'a' }, note: 'é€😀 "}\n{" \\' } }
const expired = { type: 'ERROR', object: { kind: 'Status', code: 410 } }
const line = JSON.stringify(added)
const pretty = JSON.stringify(added, null, 2)
const framed = object => `{"type":"ADDED","object":${object}}`

function underEveryChunking(t, claim, text, options, want) {
  const outcomes = everyChunking(text).map(chunks => {
    const { frames, pending, error } = decodeFrames(chunks, options)
    return error ? { frames, code: error.code, leaks: inspect(error).includes('hunter2') } : { frames, pending }
  })
  t.strictSame(outcomes.find(outcome => !isDeepStrictEqual(outcome, want)) ?? want, want, claim)
}

const sound = [
  ['one frame a line', `${line}\n${JSON.stringify(expired)}\n`, [added, expired]],
  ['a frame needs no newline', line, [added]],
  ['CRLF and blank lines', `\r\n${line}\r\n\r\n${line}\r\n`, [added, added]],
  ['no newlines at all', line + line + line, [added, added, added]],
  ['two frames on a line', `${line} ${line}\n${line}\n`, [added, added, added]],
  ['pretty-printed frames', `${pretty}\n${pretty}`, [added, added]],
  ['half a frame is held back', `${line}\n${line.slice(0, -1)}`, [added], true],
  ['the start of a frame does not hold back the one before', `${line}{"ty`, [added], true],
]
for (const [claim, text, frames, pending = false] of sound) underEveryChunking(t, claim, text, {}, { frames, pending })

const bad = [
  ['text', 'hunter2\n'],
  ['an array', '["hunter2"]\n'],
  ['null', 'null\n'],
  ['broken JSON', `${framed('{"key":hunter2}')}\n`],
  ['mismatched brackets', `${framed('{"key":["hunter2"}]')}\n`],
  ['a frame that lost its end', `{"type":"ADDED","object":{"key":"hunter2"\n${line}\n`],
  ['a frame cut inside a string', `{"type":"ADDED","object":{"key":"hunter2\n${line}\n`],
  ['an unknown type', '{"type":"hunter2","object":{}}\n'],
  ['no type', '{"object":{}}\n'],
  ['no object', '{"type":"ADDED"}\n'],
  ['an object that is null', `${framed('null')}\n`],
  ['an object that is an array', `${framed('["hunter2"]')}\n`],
]
for (const [what, text] of bad) {
  const want = { frames: [added], code: 'VIGIL_BAD_RESPONSE', leaks: false }
  underEveryChunking(t, `${what} is refused unquoted, after the good frame`, `${line}\n${text}`, {}, want)
  underEveryChunking(t, `${what} is refused among pretty frames too`, `${pretty}\n${text}`, {}, want)
}

const omitted = [
  ['first', '{"metadata":{"managedFields":[{"a":"]"}],"name":"a"}}', { metadata: { name: 'a' } }],
  ['last', '{"metadata":{"name":"a" , "managedFields" : [] }}', { metadata: { name: 'a' } }],
  ['alone', '{"metadata":{"managedFields":[]}}', { metadata: {} }],
  ['when null', '{"metadata":{"managedFields":null}}', { metadata: {} }],
  ['when repeated', '{"metadata":{"managedFields":[1],"managedFields":[2]}}', { metadata: {} }],
  ['when escaped', '{"metadata":{"\\u006danagedFields":[1]}}', { metadata: {} }],
  ['but not from a template', '{"spec":{"metadata":{"managedFields":[1]}},"metadata":{}}'],
  ['but not from deeper in metadata', '{"metadata":{"labels":{"managedFields":[1]}}}'],
  ['but not from beside metadata', '{"metadata":{},"managedFields":[1]}'],
  ['but not from a string', '{"metadata":{"note":",\\"managedFields\\":[1]"}}'],
]
for (const [where, text, object = JSON.parse(text)] of omitted) {
  const want = { frames: [{ type: 'ADDED', object }], pending: false }
  underEveryChunking(t, `managedFields is omitted ${where}`, `${framed(text)}\n`, { omitManagedFields: true }, want)
}

t.test('omitted managedFields never reach the parser', async t => {
  const chunk = Buffer.from(`${framed('{"metadata":{"managedFields":[unparsable]}}')}\n`)
  t.strictSame(decodeFrames([chunk], { omitManagedFields: true }).frames, [{ type: 'ADDED', object: { metadata: {} } }])
})

for (const [layout, space] of Object.entries({ 'a line': '', 'several lines': '\n' })) {
  t.test(`__proto__ is plain data on ${layout}`, async t => {
    const [{ object }] = decodeFrames([Buffer.from(framed(`{${space}"__proto__":{"admin":true}}`))]).frames
    t.equal(Object.getPrototypeOf(object), Object.prototype)
    t.strictSame(Object.entries(object), [['__proto__', { admin: true }]])
  })
}

t.test('an unfinished frame is refused at the first token that is out of order, and never before', async t => {
  const refusedAt = text => {
    const check = grammarCheck()
    return [...Buffer.from(text)].findIndex(byte => {
      try {
        return check(Uint8Array.of(byte))
      } catch {
        return true
      }
    })
  }
  t.equal(refusedAt('{ "a\\"\\\\" : [ -1.5e+3, true, {}, [], "é}" ],\n"b": {"c": null} }'), -1)
  for (const text of [
    '{"a":1{',
    '{"a"{',
    '{{',
    '{"a":1,}',
    '{"a":[1}',
    '{"a":[,',
    '{"a":1 2',
    '{"a":"b\n',
    '{"a":"b":',
    '{"a":<',
  ]) {
    t.equal(refusedAt(text), text.length - 1, text)
  }
})
