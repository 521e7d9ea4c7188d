import t from 'tap'
import { runProgram, typeScript } from '../cluster/run-program.js'

t.test('operator.test.js passes, on operator.ts and operator-metrics.ts', async t => {
  const tests = runProgram(t, new URL('../../docs/examples/operator.test.js', import.meta.url), { env: typeScript })
  t.equal(await tests.exit, 0, 'it exits by itself', { output: tests.lines.join('\n') })
  t.match(tests.lines.join('\n'), /\bpass 6\b/)
})
