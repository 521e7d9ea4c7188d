import { inspect } from 'node:util'
import t from 'tap'
import { defaultLimits } from '../../lib/api/limits.js'
import { ListDecoder } from '../../lib/wire/list.js'
import { bytesOf, decodeList, everyChunking } from './support.js'

function underEveryChunking(t, claim, text, pick, want, options) {
  const outcomes = everyChunking(text).map(chunks => pick(decodeList(chunks, options)))
  const distinct = new Map(outcomes.map(outcome => [JSON.stringify(outcome), outcome]))
  t.strictSame([...distinct.values()], [want], claim)
}

const pod = { metadata: { name: 'a' }, note: 'é€😀 "},{"metadata":{ \\' }
const metadata = { resourceVersion: '18446744073709551617', continue: 'next', remainingItemCount: 3 }
const lists = [
  ['a built-in list', { kind: 'PodList', apiVersion: 'v1', metadata, items: [pod, pod] }],
  ['metadata after the items', { apiVersion: 'a.b/v1', items: [pod], kind: 'Things', metadata }],
  ['an empty page with a token', { metadata, items: [] }],
  ['null items are none', { metadata: {}, items: null }],
  ['__proto__ is plain data', { items: [JSON.parse('{"__proto__":{"admin":true}}')] }],
]
for (const [claim, list] of lists) {
  const { items, ...head } = list
  const pick = ({ head, objects }) => [head, objects]
  underEveryChunking(t, claim, `${JSON.stringify(list)}\n`, pick, [head, items ?? []])
  underEveryChunking(t, `${claim}, pretty-printed`, JSON.stringify(list, null, 2), pick, [head, items ?? []])
}

const refused = [
  ['an empty body', '', 'VIGIL_CONNECTION_LOST'],
  ['a list without its last brace', '{"items":[{}]', 'VIGIL_CONNECTION_LOST'],
  ['a page of HTML', '<html>hunter2'],
  ['an array', '[{}]'],
  ['an empty object', '{}'],
  ['a Status', '{"kind":"Status","metadata":{},"code":500}'],
  ['a Status with items', '{"kind":"Status","items":[]}'],
  ['a single object', '{"kind":"Secret","metadata":{"name":"a"},"data":{"items":[]}}'],
  ['a single object with a field called items', '{"items":[],"kind":"Cart","metadata":{"name":"a"}}'],
  ['items that are no array', '{"items":"hunter2"}'],
  ['items given twice', '{"items":[{}],"items":[]}'],
  ['an item that is no object', '{"items":[{},"hunter2"]}'],
  ['an item that is not JSON', '{"items":[{"key":hunter2}]}'],
  ['a member that is not JSON', '{"other":hunter2,"items":[]}'],
  ['a missing comma', '{"items":[{}{}]}'],
  ['a spare comma', '{"items":[{},]}'],
  ['a token that is no string', '{"metadata":{"continue":7},"items":[]}'],
  ['a version that is no string', '{"metadata":{"resourceVersion":7},"items":[]}'],
  ['more after the end', '{"items":[]}{"items":[]}'],
]
for (const [what, text, code = 'VIGIL_BAD_RESPONSE'] of refused) {
  const pick = ({ error }) => [error?.code, inspect(error).includes('hunter2')]
  underEveryChunking(t, `${what} is refused unquoted`, text, pick, [code, false])
}

const limited = [
  ['an item may be as large as the limit', { maxFrameBytes: 12 }, undefined],
  ['but no larger', { maxFrameBytes: 11 }, 'VIGIL_LIMIT'],
  ['an item may be as deep as the limit', { maxDepth: 3 }, undefined],
  ['but no deeper', { maxDepth: 2 }, 'VIGIL_LIMIT'],
]
for (const [claim, limits, code] of limited) {
  underEveryChunking(t, claim, '{"items":[{"a":[[12]]},{"a":[[1]]}]}', ({ error }) => error?.code, code, { limits })
}

const clusterScoped = { name: 'a', uid: 'u', resourceVersion: '7' }
const namespaced = { ...clusterScoped, namespace: 'n' }
const rest = '"uid":"u","resourceVersion":"7"'
const identities = [
  ['a namespaced object has an identity', `{"metadata":{"name":"a","namespace":"n",${rest}}}`, namespaced],
  ['so has a cluster-scoped one', `{"metadata":{"name":"a",${rest},"generation":1}}`, clusterScoped],
  ['a late namespace is found', `{"metadata":{"name":"a",${rest},"labels":{},"namespace":"n"}}`, namespaced],
  ['an owner is not the object', `{"metadata":{"ownerReferences":[{"uid":"x"}],"name":"a",${rest}}}`, clusterScoped],
  ['nor is a template', `{"spec":{"metadata":{"name":"x"}},"metadata":{"name":"a",${rest}}}`, clusterScoped],
  ['no uid, no identity', '{"metadata":{"name":"a","resourceVersion":"7"}}'],
  ['an escaped value is left to the parser', `{"metadata":{"name":"\\u0061",${rest}}}`],
  ['so is an escaped key', `{"metadata":{"name":"a","\\u006eamespace":"n",${rest}}}`],
  ['so is a repeated key', `{"metadata":{"name":"x","name":"a",${rest}}}`],
  ['so is a name that is no string', `{"metadata":{"name":123,${rest}}}`],
]
for (const [claim, item, want] of identities) {
  underEveryChunking(t, claim, `{"items":[${item}]}`, ({ items }) => items[0].identity(), want)
}

t.test('the head and each item come out with their last byte', async t => {
  const decoder = new ListDecoder(defaultLimits)
  t.strictSame(decoder.push(bytesOf('{"metadata":{"continue":"next"}')), [])
  t.strictSame(decoder.head, { metadata: { continue: 'next' } })
  t.strictSame(decoder.push(bytesOf(',"items":[{"a":"é"')), [])
  const [item] = decoder.push(bytesOf('}'))
  t.strictSame([item.byteLength, item.parse()], [10, { a: 'é' }])
})

t.test('omitted managedFields never reach the parser', async t => {
  const chunk = bytesOf('{"items":[{"metadata":{"name":"a","managedFields":[unparsable]}}]}')
  t.strictSame(decodeList([chunk], { omitManagedFields: true }).objects, [{ metadata: { name: 'a' } }])
})
