import type { startCluster } from './cluster.js'

export type Cluster = Awaited<ReturnType<typeof startCluster>>
