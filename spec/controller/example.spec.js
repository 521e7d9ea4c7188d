import t from 'tap'
import { runProgram } from '../cluster/run-program.js'

t.test('operator.test.js passes', async t => {
  const tests = runProgram(t, new URL('../../docs/examples/operator.test.js', import.meta.url))
  t.equal(await tests.exit, 0, 'it exits by itself', { output: tests.lines.join('\n') })
  t.match(tests.lines.join('\n'), /\bpass 5\b/)
})
