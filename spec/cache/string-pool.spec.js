import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import t from 'tap'
import { StringPool } from '../../lib/cache/string-pool.js'

setFlagsFromString('--expose-gc')
const gc = runInNewContext('gc')
const heapUsed = () => (gc(), process.memoryUsage().heapUsed)

const long = 'long enough to be shared'
const unchanged = [
  ['every kind of value', JSON.stringify({ a: long, b: [long, null, { c: long }, [1]], d: null, e: '', f: true })],
  ['a key called __proto__', `{"__proto__":"${long}","a":{"__proto__":{"b":"${long}"}}}`],
]
for (const [what, text] of unchanged) {
  const pool = new StringPool()
  const objects = [JSON.parse(text), JSON.parse(text)]
  for (const object of objects) pool.share(object)
  t.strictSame(
    objects.map(object => JSON.stringify(object)),
    [text, text],
    `sharing leaves ${what} as it was`,
  )
}

t.doesNotThrow(
  () => new StringPool().share(JSON.parse(`${'['.repeat(100_000)}${']'.repeat(100_000)}`)),
  'deep nesting does not overflow the stack',
)

t.test('repeated strings are held once, and others are let go', async t => {
  const pool = new StringPool()
  const before = heapUsed()
  const objects = Array.from({ length: 100_000 }, (_, index) => {
    const object = JSON.parse(`{"repeated":"${'x'.repeat(250)}"}`)
    pool.share(object)
    pool.share(JSON.parse(`{"unique":"${String(index).padEnd(250)}"}`))
    return object
  })
  t.ok((heapUsed() - before) / objects.length < 125, 'an object costs less than half of either string')
  pool.share(objects[0])
})

t.test('the pool of a small cache keeps few strings of objects that are gone', async t => {
  const pools = Array.from({ length: 50 }, () => new StringPool(() => 1))
  const before = heapUsed()
  for (const pool of pools) {
    for (let index = 0; index < 4000; index++) pool.share(JSON.parse(`{"uid":"${String(index).padEnd(250)}"}`))
  }
  t.ok((heapUsed() - before) / pools.length < 100_000, 'a tenth of what 4,000 strings take')
})
