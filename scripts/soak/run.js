// npm run soak [-- --only reconnects|watches|crowd] [--waits 20000]
import { fork } from 'node:child_process'
import { parseArgs } from 'node:util'
import { once } from 'node:events'
import { soakCrowd } from './crowd.js'
import { trials } from './trials.js'

const names = [...Object.keys(trials), 'crowd']
const options = { only: { type: 'string', multiple: true }, waits: { type: 'string', default: '20000' } }
const { only = names, waits } = parseArgs({ options }).values
if (!only.every(name => names.includes(name)) || !/^[1-9]\d*$/.test(waits)) {
  console.error(`--waits takes a whole number above 0, and --only one of: ${names.join(', ')}.`)
  process.exit(2)
}

// A process each, so that one trial's memory cannot hide another's growth.
async function soakFaults(name) {
  const [code] = await once(fork(new URL('trial.js', import.meta.url), [name], { execArgv: ['--expose-gc'] }), 'exit')
  if (code !== 0) process.exitCode = 1
}

for (const name of only) await (name === 'crowd' ? soakCrowd(Number(waits)) : soakFaults(name))
