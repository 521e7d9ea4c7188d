// npm run soak [-- --only reconnects|watches]
import { fork } from 'node:child_process'
import { parseArgs } from 'node:util'
import { once } from 'node:events'
import { trials } from './trials.js'

const { only = Object.keys(trials) } = parseArgs({ options: { only: { type: 'string', multiple: true } } }).values
if (!only.every(name => Object.hasOwn(trials, name))) {
  console.error(`--only takes one of: ${Object.keys(trials).join(', ')}.`)
  process.exit(2)
}

// A process each, so that one trial's memory cannot hide another's growth.
for (const name of only) {
  const [code] = await once(fork(new URL('trial.js', import.meta.url), [name], { execArgv: ['--expose-gc'] }), 'exit')
  if (code !== 0) process.exitCode = 1
}
