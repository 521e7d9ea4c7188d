import t from 'tap'
import { transformedForm } from '../../lib/cache/forms.js'
import { packedForm } from '../../lib/cache/packed/form.js'
import { jsonKey } from '../../lib/cache/packed/parser.js'

const item = { metadata: { name: 'a', resourceVersion: '5' }, spec: { size: 1 } }
const pieces = [Buffer.from(JSON.stringify(item))]
const servedAt = version => ({
  ...item,
  apiVersion: `example.com/${version}`,
  kind: 'Widget',
  [jsonKey]: { pieces, isFrame: false },
})
const asTheyAre = value => value

for (const [name, form] of [
  ['transformed', transformedForm(({ spec }) => spec, asTheyAre)],
  ['packed', packedForm(false, asTheyAre)],
]) {
  t.test(`a ${name} object has changed when it is served at another version`, async t => {
    const held = form.hold(servedAt('v1'))
    t.strictSame([form.isSame(held, servedAt('v1')), form.isSame(held, servedAt('v2'))], [true, false])
  })
}
