import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import t from 'tap'
import { plainForm, transformedForm } from '../../lib/cache/forms.js'
import { shareParts, shareStrings } from '../../lib/cache/sharing.js'

setFlagsFromString('--expose-gc')
const gc = runInNewContext('gc')
const heapUsed = () => (gc(), process.memoryUsage().heapUsed)

const long = 'long enough to be shared'
const texts = [
  JSON.stringify({ a: long, b: [long, null, { c: long }, [1]], d: null, e: '', f: true }),
  JSON.stringify({ a: { b: long }, b: { 2: { c: `${long}!` } }, d: [{}], e: long }),
  '{"a":[],"b":{"0":1},"d":{"x":1,"y":2}}',
  '{"a":{},"b":[1],"d":{"x":1}}',
  `{"__proto__":"${long}","a":{"__proto__":{"b":"${long}"}}}`,
]
for (const text of texts) {
  for (const model of [...texts, 'null', '"text"']) {
    for (const share of [shareStrings, shareParts]) {
      const object = JSON.parse(text)
      share(object, JSON.parse(model))
      t.equal(JSON.stringify(object), text, 'sharing leaves a value as it was, whatever the model')
    }
  }
}

const deep = () => JSON.parse(`${'['.repeat(100_000)}${']'.repeat(100_000)}`)
for (const share of [shareStrings, shareParts]) {
  t.doesNotThrow(() => share(deep(), deep()), 'deep nesting does not overflow the stack')
}

t.test('equal parts are shared only with fields, and never where a transform might change them', async t => {
  const sharesSpec = form => {
    const [first, second] = ['a', 'b'].map(name => form.hold({ metadata: { name }, spec: { ports: [80] } }))
    return first.spec === second.spec
  }
  const forms = [plainForm(true), plainForm(false), transformedForm(object => object)]
  t.strictSame(forms.map(sharesSpec), [true, false, false])
})

t.test('a string that neighbours repeat is held once', async t => {
  const form = plainForm()
  const before = heapUsed()
  const objects = Array.from({ length: 100_000 }, () => form.hold(JSON.parse(`{"repeated":"${'x'.repeat(250)}"}`)))
  t.ok((heapUsed() - before) / objects.length < 125, 'an object costs less than half of the string')
  t.equal(objects[0].repeated.length, 250)
})
