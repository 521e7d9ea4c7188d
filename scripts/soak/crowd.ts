// Long informers, short waits and writes on one client, against a real server 40 ms away, with no fault.
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { setTimeout as delay } from 'node:timers/promises'
import { startRelay } from '../../lib/testing/relay.js'
import { startCluster } from '../cluster/cluster.js'
import { modernNode } from '../cluster/tools.js'
import type { Cluster } from '../cluster/types.js'
import { conclude, judgeMemory, showCensus } from './verdict.js'

const streamLimit = 100
const informers = 200
const waitsAtOnce = 90
const changesInBurst = 30
const burstPauseMs = 300
const jobsPath = '/api/v1/namespaces/jobs/configmaps'

export async function soakCrowd(waits: number): Promise<void> {
  console.log(`\n${informers} informers, ${waits} waitFor calls (${waitsAtOnce} at a time), and steady writes.`)
  const cluster = await startCluster({ flags: [`--http2-max-streams-per-connection=${streamLimit}`] })
  const relay = await startRelay({ port: cluster.port })
  relay.slow({ roundTripMs: 40 })
  const stopChurn = await startChurn(cluster)
  const child = fork(new URL('crowd-client.js', import.meta.url), { execPath: modernNode(), execArgv: ['--expose-gc'] })
  let mostConnections = 0
  const sampler = setInterval(() => (mostConnections = Math.max(mostConnections, relay.openConnections)), 10)
  try {
    const clientOptions = { ...cluster.clientOptions, server: `https://127.0.0.1:${relay.port}` }
    child.send({ clientOptions, informers, waits, waitsAtOnce })
    const [result] = await Promise.race([once(child, 'message'), once(child, 'exit').then(() => [])])
    if (!result) return conclude(["the client's process ended early"])
    const { node, rows, errors, writes, failedWrites, informersBehind } = result
    // The one beyond the informers and the waits is the writer's.
    const needed = Math.ceil((informers + waitsAtOnce + 1) / streamLimit)

    showCensus(rows)
    console.log(`Node ${node}. ${writes} writes, of which ${failedWrites} failed. Errors: ${JSON.stringify(errors)}`)
    console.log(`${relay.connections} dials. At most ${mostConnections} connections, where the streams need ${needed}.`)
    const [baseline, ...later] = Object.values(rows)
    const failures = judgeMemory(baseline, later)
    if (Object.keys(errors).length > 0) failures.push('there were errors')
    if (failedWrites > 0) failures.push('writes failed')
    if (informersBehind > 0) failures.push(`${informersBehind} informers never saw the last write`)
    if (mostConnections > 2 * needed) failures.push('more than twice the connections needed were open')
    conclude(failures)
  } finally {
    clearInterval(sampler)
    child.kill()
    await stopChurn()
    await relay.close()
    await cluster.close()
  }
}

/** Changes jobs in bursts, so that many waits end together with frames still on their way to them. */
async function startChurn({ admin }: Cluster): Promise<() => Promise<void>> {
  const names = Array.from({ length: changesInBurst }, (_, index) => `job-${index}`)
  await admin.createNamespace('jobs')
  for (const name of names) await admin.create(jobsPath, { metadata: { name }, data: { burst: '0' } })
  let isRunning = true
  const churn = async (): Promise<void> => {
    for (let burst = 1; isRunning; burst++) {
      await Promise.all(names.map(name => admin.patch(`${jobsPath}/${name}`, { data: { burst: String(burst) } })))
      await delay(burstPauseMs)
    }
  }
  const churning = churn()
  return () => {
    isRunning = false
    return churning
  }
}
