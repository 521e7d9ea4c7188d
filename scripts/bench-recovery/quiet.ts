// What 1,000 watches cost while nothing changes. Requests are counted in the server's audit log.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { until } from '../../spec/support/until.js'
import { startCluster } from '../cluster/cluster.js'
import { Sandbox } from '../cluster/sandbox.js'
import { createScene } from '../cluster/scene.js'
import { clients, Trial } from './trial.js'

const watchCount = 1000
const settleMs = 10_000
// Longer than kubevigil's default bound on lag, so that every watch's renewal is paid for.
const windowMs = 120_000

const auditPolicy = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['ResponseStarted', 'ResponseComplete'],
  rules: [{ level: 'Metadata', users: ['admin'] }],
}

export async function measureQuiet(): Promise<void> {
  const audit = new Sandbox()
  const log = join(audit.folder, 'audit.log')
  const flags = [`--audit-policy-file=${audit.write('policy', JSON.stringify(auditPolicy))}`, `--audit-log-path=${log}`]
  const cluster = await startCluster({ flags })
  const trials: Trial[] = []
  try {
    const watches = Array.from({ length: watchCount }, () => ({}))
    for (const client of clients.filter(({ restartDelayMs }) => restartDelayMs !== 100)) {
      trials.push(new Trial(cluster, client, await createScene(cluster), { watches }))
    }
    for (const trial of trials) await trial.proveLive()
    const allListed = async (): Promise<boolean> => {
      await delay(1000)
      return (await Promise.all(trials.map(trial => trial.tally()))).every(({ lists }) => lists >= watchCount)
    }
    await until(allListed, 'every watch has listed', 300_000)
    await delay(settleMs)

    const loggedBefore = readFileSync(log).length
    const tallies = await Promise.all(
      trials.map(async trial => [await trial.tally(), await delay(windowMs).then(() => trial.tally())] as const),
    )
    const requests = readFileSync(log).subarray(loggedBefore).toString().split('\n')
    const perSecond = (lines: string[]): number => Number((lines.length / (windowMs / 1000)).toFixed(2))
    const isCheck = (line: string): boolean => line.includes('kubevigil=check')
    const rows = trials.map(({ client, scene }, index) => {
      const [before, after] = tallies[index]!
      const row = {
        '% of a core': Number(((100 * (after.cpuMs - before.cpuMs)) / (after.at - before.at)).toFixed(2)),
        'checks a second': client.library === 'kubevigil' ? perSecond(requests.filter(isCheck)) : 0,
        'other requests a second': perSecond(
          requests.filter(line => line.includes(`/${scene.namespace}/`) && !isCheck(line)),
        ),
        connections: scene.relay.openConnections,
        errors: after.errors - before.errors,
      }
      return [client.name, row]
    })
    console.log(`\n${watchCount} quiet watches, over ${windowMs / 1000} s`)
    console.table(Object.fromEntries(rows))
  } finally {
    await Promise.all(trials.map(trial => trial.close()))
    await cluster.close()
    await audit.close()
  }
}
