// Each client has its own process, namespace and relay on one real server, and meets each fault at the same moment.
import { setTimeout as delay } from 'node:timers/promises'
import { startCluster } from '../cluster/cluster.js'
import { startGateway } from '../cluster/gateway.js'
import { createScene } from '../cluster/scene.js'
import type { Cluster } from '../cluster/types.js'
import type { Fault, Target } from './faults.js'
import { type Client, clients, patienceMs, peerCycleMs, Trial } from './trial.js'

const anonymous = 'system:anonymous'

interface Result {
  client: string
  ms: number
  relists: number
  sawRecreation: boolean
}

export async function measureRecovery(fault: Fault, runs: number): Promise<void> {
  const cluster = await startCluster(fault.route === 'second replica' ? { replicas: 2, relaysEtcd: true } : {})
  try {
    if (fault.isAnonymous) await openDiscovery(cluster)
    // Each run has its own phase, so that no client's timers are always met at their best or worst.
    const phases = Array.from({ length: runs }, (_, run) => (run + Math.random()) / runs)
    const results: Result[] = []
    if (!fault.hitsWholeCluster) results.push(...(await runTogether(cluster, fault, phases)))
    else for (const phase of phases) results.push(...(await runTogether(cluster, fault, [phase])))
    console.log(`\n${fault.title}\nSeconds until the view equals kube-apiserver 1.${cluster.minorVersion}'s:`)
    const rows = clients.map(({ name }) => [name, summarize(results.filter(result => result.client === name))])
    console.table(Object.fromEntries(rows))
  } finally {
    await cluster.close()
  }
}

async function runTogether(cluster: Cluster, fault: Fault, phases: number[]): Promise<Result[]> {
  // A replica fails for all runs at one moment, so those differ in when they start. Others differ in when they are struck.
  const isOneStrike = fault.hitsWholeCluster || fault.route === 'second replica'
  const parts: { close(): Promise<void> }[] = []

  async function prepare(phase: number): Promise<Target> {
    if (fault.route === 'second replica') await delay(phase * peerCycleMs)
    const gateway = fault.route === 'gateway' ? await startGateway(cluster, cluster.replicas[0]) : undefined
    if (gateway) parts.push(gateway)
    const start = async (client: Client): Promise<Trial> => {
      const scene = await createScene(cluster, gateway ?? cluster.replicas.at(-1))
      const { namespace } = scene
      if (fault.isAnonymous)
        await cluster.admin.grant({ user: anonymous, namespace, resourceNames: undefined, resources: ['configmaps'] })
      const trial = new Trial(cluster, client, scene, { ...fault, watches: [fault.options ?? {}] })
      parts.push(trial)
      await trial.proveLive()
      return trial
    }
    return { cluster, gateway, phase, trials: await Promise.all(clients.map(start)) }
  }

  async function strike(target: Target): Promise<Result[]> {
    await delay(2000 + (isOneStrike ? 0 : target.phase * peerCycleMs))
    return timeRecovery(target.trials, await fault.strike(target))
  }

  try {
    const targets = await Promise.all(phases.map(prepare))
    return (await Promise.all(targets.map(strike))).flat()
  } finally {
    await Promise.all(parts.map(part => part.close()))
  }
}

function openDiscovery({ admin }: Cluster): Promise<unknown> {
  return admin.create('/apis/rbac.authorization.k8s.io/v1/clusterrolebindings', {
    metadata: { name: 'anonymous-discovery' },
    roleRef: { kind: 'ClusterRole', name: 'system:discovery' },
    subjects: [{ kind: 'User', name: anonymous }],
  })
}

function timeRecovery(trials: Trial[], from: number): Promise<Result[]> {
  return Promise.all(
    trials.map(async trial => {
      const ms = Math.max(0, (await trial.caughtUpAt()) - from)
      // A list is counted at its end, which a live change follows.
      if (ms < Infinity) await trial.proveLive()
      return { client: trial.client.name, ms, relists: trial.lists - 1, sawRecreation: trial.sawRecreation }
    }),
  )
}

function summarize(results: Result[]): object {
  const times = results.map(result => result.ms).sort((a, b) => a - b)
  const seconds = (ms = NaN): unknown =>
    ms === Infinity ? `stale after ${patienceMs / 1000}` : Number((ms / 1000).toFixed(2))
  return {
    'median s': seconds(times[times.length >> 1]),
    'least s': seconds(times[0]),
    'most s': seconds(times.at(-1)),
    relists: results.map(result => result.relists).join(' '),
    'recreation seen': `${results.filter(result => result.sawRecreation).length} of ${results.length}`,
  }
}
