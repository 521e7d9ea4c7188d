import { fork } from 'node:child_process'
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'

const childPath = fileURLToPath(new URL('child.js', import.meta.url))
const deadlineMs = 180_000

async function measureOnce(node, server, label, { nodeFlags = [], ...job }) {
  const whole = { ...server?.clientOptions, kubeconfig: server?.kubeconfig, ...job }
  const child = fork(childPath, [JSON.stringify(whole)], {
    execPath: node,
    execArgv: nodeFlags,
    timeout: deadlineMs,
    // The servers are on loopback, and no proxy or option of the user's may come between.
    env: {},
  })
  let figures
  child.on('message', async message => {
    if (message !== 'change') return (figures = message)
    await server.changeOnePercent()
    child.send('changed')
  })
  const [code, signal] = await once(child, 'close')
  if (!figures) throw new Error(`"${label}" ended with ${signal ?? `exit code ${code}`} before it had finished.`)
  return figures
}

/** Runs each job once a round, each round starting one job later. Answers `{ label: [figures of each round] }`. */
export async function measure({ node, rounds, server, jobs }) {
  const entries = Object.entries(jobs)
  const results = Object.fromEntries(entries.map(([label]) => [label, []]))
  for (let round = 0; round < rounds; round++) {
    for (let turn = 0; turn < entries.length; turn++) {
      const [label, job] = entries[(round + turn) % entries.length]
      results[label].push(await measureOnce(node, server, label, job))
    }
  }
  return results
}
