import { setTimeout as delay } from 'node:timers/promises'
import { until } from '../../spec/support/until.js'
import type { Gateway } from '../cluster/gateway.js'
import type { Cluster } from '../cluster/types.js'
import type { startBalancer } from './balancer.js'
import type { startWorkload } from './workload.js'

type Balancer = Awaited<ReturnType<typeof startBalancer>>

interface Context {
  cluster: Cluster
  gateways: Gateway[]
  balancers: { direct: Balancer; gateway: Balancer }
  workload: Awaited<ReturnType<typeof startWorkload>>
  /** Resolves once every watch has seen a change made after the call. */
  recovery(): Promise<void>
}

interface Watch {
  route: 'direct' | 'gateway'
  resource: string
}

export interface Stage {
  name: string
  inflict(context: Context): Promise<unknown>
  /** The watches that have reason to raise an alarm. */
  troubles?(watch: Watch): boolean
  /** The fault hides behind a connection that still answers PING, as any fault behind a gateway does. */
  isBehindLiveConnection?: boolean
}

const everyWatch = (): boolean => true
// Longer than the bound on healing, so that only a move can meet it.
const cacheLagMs = 25_000
// Two checks of each connection.
const calmMs = 11_000

export const stages: Stage[] = [
  { name: 'no fault', inflict: () => delay(calmMs) },
  { name: 'delete half of the pods', inflict: ({ workload }) => workload.deleteHalf() },
  { name: 'evict the pods of a node', inflict: ({ workload }) => workload.evictNode() },
  { name: 'compact etcd', inflict: ({ cluster }) => cluster.compact() },
  {
    name: 'delete and recreate the CRD',
    troubles: ({ resource }) => resource !== 'pods',
    async inflict({ workload }) {
      await workload.deleteCrd()
      await delay(2000)
      await workload.createCrd()
    },
  },
  {
    name: "freeze a gateway's upstream",
    troubles: ({ route }) => route === 'gateway',
    async inflict({ balancers, recovery }) {
      const gateway: Gateway = balancers.gateway.busiest()
      gateway.freeze()
      await recovery()
      await gateway.thaw()
    },
  },
  {
    name: 'SIGSTOP the replica in use',
    troubles: everyWatch,
    async inflict({ balancers, recovery }) {
      const replica = balancers.direct.busiest()
      replica.pause()
      await recovery()
      replica.resume()
    },
  },
  {
    name: 'cut the replica in use from etcd',
    troubles: everyWatch,
    isBehindLiveConnection: true,
    async inflict({ balancers, recovery }) {
      const { etcdRelay } = balancers.direct.busiest()
      etcdRelay.cut()
      await recovery()
      etcdRelay.restore()
    },
  },
  {
    name: 'delay the cache of the replica in use',
    troubles: everyWatch,
    isBehindLiveConnection: true,
    async inflict({ cluster, gateways, balancers, recovery }) {
      const replica = balancers.direct.busiest()
      // /readyz does not show lag, and the bound holds only if the next dial finds a healthy replica.
      const readmit = [
        balancers.direct.eject(replica),
        balancers.gateway.eject(gateways[cluster.replicas.indexOf(replica)]),
      ]
      await replica.etcdRelay.delayCache(cacheLagMs)
      await recovery()
      await replica.etcdRelay.delayCache(0)
      for (const undo of readmit) undo()
    },
  },
  {
    name: 'kill -9 the replica in use',
    troubles: everyWatch,
    async inflict({ balancers, recovery }) {
      const replica = balancers.direct.busiest()
      await replica.kill()
      await Promise.all([recovery(), replica.start()])
    },
  },
  {
    name: 'rolling restart',
    troubles: everyWatch,
    async inflict({ cluster, balancers, recovery }) {
      for (const replica of cluster.replicas) {
        await replica.restart()
        await until(() => balancers.direct.allHealthy() && balancers.gateway.allHealthy())
        await recovery()
      }
    },
  },
]
