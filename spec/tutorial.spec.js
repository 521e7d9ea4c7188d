import { readFileSync } from 'node:fs'
import t from 'tap'
import { fromRoot, run } from './cli/run.js'

const page = readFileSync(fromRoot('docs/tutorial.md'), 'utf8')

for (const name of ['tutorial-watch.js', 'tutorial-outage.js', 'tutorial-controller.js']) {
  t.test(`${name} prints what the tutorial says, and exits by itself`, async t => {
    const [, printed] = /```text\n([^]*?)```/.exec(page.split(`example: ${name}`)[1])
    const program = run(t, [], { script: `docs/examples/${name}` })
    t.strictSame([await program.exit, program.stdout, program.stderr], [0, printed, ''])
  })
}
