// With no fault and a busy server, any alarm is false and any move is needless.
import { setTimeout as delay } from 'node:timers/promises'
import { until } from '../../spec/support/until.js'
import { startWorkload } from '../chaos/workload.js'
import { startCluster } from '../cluster/cluster.js'
import { createScene } from '../cluster/scene.js'
import { clients, type Tally, Trial } from './trial.js'

const crowds = [
  { name: '150 busy watches', count: 150, options: {}, isBusy: true },
  { name: '150 quiet watches', count: 150, options: {}, isBusy: false },
  { name: '10 busy watches, maxLagMs 5,000', count: 10, options: { maxLagMs: 5000 }, isBusy: true },
  { name: '10 quiet watches, maxLagMs 5,000', count: 10, options: { maxLagMs: 5000 }, isBusy: false },
]
const changeEveryMs = 200
const listEveryMs = 1000

export async function measureHealthy(minutes: number): Promise<void> {
  const cluster = await startCluster()
  const trials: Trial[] = []
  const workload = await startWorkload(cluster)
  try {
    for (const { count, options } of crowds) {
      const watches = Array.from({ length: count }, () => options)
      const trial = new Trial(cluster, clients[0]!, await createScene(cluster), { watches })
      trials.push(trial)
      await trial.proveLive()
      await until(async () => (await trial.tally()).lists === count, 'every watch has listed')
    }

    const tallyAll = (): Promise<Tally[]> => Promise.all(trials.map(trial => trial.tally()))
    const before = await tallyAll()
    const revisionBefore = await cluster.etcd.revision()
    const endAt = performance.now() + minutes * 60_000
    const repeat = async (everyMs: number, act: () => Promise<unknown>): Promise<void> => {
      while (performance.now() < endAt) await Promise.all([act(), delay(everyMs)])
    }
    const busy = trials.filter((_, index) => crowds[index]!.isBusy)
    await Promise.all([
      repeat(listEveryMs, () => cluster.admin.list('/api/v1/pods')),
      ...busy.map(({ scene }) => repeat(changeEveryMs, () => scene.change('changed', performance.now()))),
    ])
    const after = await tallyAll()
    const writes = (await cluster.etcd.revision()) - revisionBefore

    const rows = crowds.map(({ name }, index) => {
      const count = (field: keyof Tally): number => after[index]![field] - before[index]![field]
      const row = {
        events: count('events'),
        'false alarms': count('alarms'),
        errors: count('errors'),
        moves: count('moves'),
        dials: count('dials'),
        relists: count('lists'),
      }
      return [name, row]
    })
    console.log(`\n${minutes} healthy minutes, with ${writes} writes and a list of all pods each second`)
    console.table(Object.fromEntries(rows))
  } finally {
    await workload.stop()
    await Promise.all(trials.map(trial => trial.close()))
    await cluster.close()
  }
}
