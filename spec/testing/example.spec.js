import t from 'tap'
import { run } from '../cli/run.js'

t.test("the manual's example passes", async t => {
  const example = run(t, [], { script: 'docs/examples/testing.js', node: ['--test-reporter=tap'] })
  t.equal(await example.exit, 0)
  t.match(example.stdout, '# pass 1')
})
