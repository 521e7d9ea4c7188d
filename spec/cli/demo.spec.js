import t from 'tap'
import { run } from './run.js'

t.test('npm start recovers from a black hole with no list, and from expiry with one', async t => {
  const demo = run(t, [], { script: 'scripts/start.js' })
  t.strictSame([await demo.exit, demo.stderr], [0, ''])
  t.match(
    demo.stdout,
    /\n3\. [^]*\(dead\)[^]*ADDED +cache[^]*Lists needed: 0\.\n\n4\. [^]*\(expired\)[^]*Lists needed: 1\./,
  )
  t.match(demo.stdout, "The view equals the server's state: api, cache, db.")
})
