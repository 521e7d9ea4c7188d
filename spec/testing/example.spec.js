import t from 'tap'
import { run } from '../cli/run.js'

t.jobs = 2

for (const name of ['testing.js', 'testing-controller.js', 'testing-streams.js']) {
  t.test(`the manual's example ${name} passes`, async t => {
    const example = run(t, [], { script: `docs/examples/${name}`, node: ['--test-reporter=tap'] })
    t.equal(await example.exit, 0)
    t.match(example.stdout, '# pass 1')
  })
}
