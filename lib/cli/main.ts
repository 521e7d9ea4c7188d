#!/usr/bin/env node
import { readFileSync } from 'node:fs'
import { runCommand } from './command.js'

const lastWordsMs = 200

function readVersion(): string {
  const manifest = readFileSync(new URL('../../package.json', import.meta.url), 'utf8')
  return (JSON.parse(manifest) as { version: string }).version
}

const stop = new AbortController()
// Not `once`: under npm, one Ctrl-C arrives twice.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => stop.abort(signal))
process.exitCode = await runCommand(process.argv.slice(2), readVersion, stop)
// Output that nobody reads would hold the process for ever.
if (stop.signal.aborted) setTimeout(() => process.exit(), lastWordsMs).unref()
