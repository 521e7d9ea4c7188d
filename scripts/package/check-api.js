// npm run check:api [-- --update]: compares the built package's public API with the committed report, or rewrites that.
import { spawnSync } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { root } from '../build/entries.js'
import { apiReport } from './api-report.js'
import { claim } from './run.js'

const page = 'docs/api.md'
const { values: flags } = parseArgs({ options: { update: { type: 'boolean' } } })
const report = await apiReport()

if (flags.update) writeFileSync(join(root, page), report)
await claim(`the public API is as ${page} has it`, () => {
  if (readFileSync(join(root, page), 'utf8').replaceAll('\r\n', '\n') === report) return
  const { stdout } = spawnSync('git', ['diff', '--no-index', '--', page, '-'], { cwd: root, input: report })
  throw new Error(`${stdout ?? ''}\nIf this change is meant, run: npm run check:api -- --update`)
})
