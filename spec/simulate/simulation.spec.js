import { execFile } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import t from 'tap'
import { bundleLibrary } from '../../scripts/simulate/library.js'

const script = fileURLToPath(new URL('../../scripts/simulate/run.js', import.meta.url))

const run = (...args) =>
  new Promise(resolve => {
    execFile(process.execPath, [script, ...args], (error, stdout, stderr) => {
      resolve({ code: error?.code ?? 0, stdout, stderr })
    })
  })

t.test('a seed gives the same trace each time, and another seed gives another', async t => {
  const [first, again, other] = await Promise.all([run('--seed', '7'), run('--seed', '7'), run('--seed', '8')])
  t.match(first, { code: 0, stdout: /START[^]*SYNCED[^]*STOP[^]*Seed 7 passed/ })
  t.equal(again.stdout, first.stdout)
  t.not(other.stdout.split('\n')[0], first.stdout.split('\n')[0])
})

t.test('a count that is no number is refused', async t => {
  t.match(await run('--seeds', 'many'), { code: 2, stderr: /--seeds takes a whole number/ })
})

for (const [claim, find] of [
  ['a bug whose anchor has gone is not planted in silence', 'no such text'],
  ['nor is one whose anchor is ambiguous', 'export'],
]) {
  t.test(claim, t => t.rejects(bundleLibrary([{ file: 'watch/policy.ts', find, put: '' }]), /exactly once/))
}
