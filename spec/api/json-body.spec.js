import fc from 'fast-check'
import t from 'tap'
import { parse } from 'yaml'
import { jsonBody } from '../../lib/api/json-body.js'

t.test('what the server would store as something else is refused, by its path', async t => {
  const circular = { list: [] }
  circular.list.push(circular)
  for (const [value, message] of [
    [NaN, /is NaN/],
    [-Infinity, /is -Infinity/],
    [2 ** 53, /Give a BigInt/],
    [-1234567890123456800, /Give a BigInt/],
    [2n ** 63n, /64-bit/],
    ['\ud83d', /surrogate/],
    [{ '\ude00': 1 }, /surrogate/],
    [() => {}, /is a function/],
    [Symbol(), /is a symbol/],
    [[undefined], /\[0\] is undefined/],
    [Array(1), /\[0\] is undefined/],
    [new Map([['a', 1]]), /type Map/],
    [new Set(), /type Set/],
    [Promise.resolve(), /type Promise/],
    [new Error('x'), /type Error/],
    [Buffer.from('x'), /base64/],
    [new Date(NaN), /invalid Date/],
    [circular, /\.list\[0\] holds itself/],
  ]) {
    const refused = {
      code: 'VIGIL_INVALID_OPTION',
      message: new RegExp(`at \\.spec\\.items\\[1\\].*${message.source}`),
    }
    t.throws(() => jsonBody({ spec: { items: [0, value] } }), refused, message.source)
  }
})

t.test('the rest is written as JSON.stringify writes it, and a BigInt exactly', async t => {
  class Model {
    size = 1
    unset = undefined
  }
  const shared = { n: 1 }
  const body = { at: new Date(0), none: undefined, model: new Model(), url: new URL('https://a.example'), toJSON: 1 }
  for (const value of [body, [shared, shared], [2 ** 53 - 1, 1e21, 0.1, -0], JSON.parse('{"__proto__":{"a":1}}')]) {
    t.equal(jsonBody(value), JSON.stringify(value))
  }
  t.equal(jsonBody([1234567890123456789n, -(2n ** 63n)]), '[1234567890123456789,-9223372036854775808]')
})

t.test('text means the same as JSON and as YAML', async t => {
  const awkward = fc.constantFrom('\u0085', '\u2028', '\u2029', '\u007f', '\ufeff', '\uffff', ' ', '😀')
  const text = fc.string({ unit: fc.oneof(awkward, fc.string({ unit: 'binary', maxLength: 1 })) })
  const isSame = value => JSON.parse(jsonBody([value]))[0] === value && parse(jsonBody([value]))[0] === value
  t.equal(fc.check(fc.property(text, isSame), { seed: 18 }).counterexample, null)
  t.equal(jsonBody('\u0085\u2028\u007f'), '"\\u0085\\u2028\\u007f"')
})
