import t from 'tap'
import { createClient } from '../../lib/index.js'
import { startRelay } from '../../lib/testing/relay.js'
import { startCluster } from '../../scripts/cluster/cluster.js'
import { until } from '../support/until.js'

const streamLimit = 100
const goawayChance = 0.02
const cluster = await startCluster({
  flags: [`--goaway-chance=${goawayChance}`, `--http2-max-streams-per-connection=${streamLimit}`],
})
t.teardown(cluster.close)

/** Opens the watches, then keeps changing an object until all have seen it and GOAWAYs have stopped moving them. */
async function countDials(t, { namespace, token, count, leastDraining = 0 }) {
  const path = `/api/v1/namespaces/${namespace}/configmaps`
  const relay = await startRelay({ port: cluster.port })
  const client = await createClient({ server: `https://127.0.0.1:${relay.port}`, ca: cluster.ca, token })
  t.teardown(() => client.close().then(relay.close))
  await cluster.admin.create(path, { metadata: { name: 'shared' } })
  const seen = Array(count).fill(null)
  const watches = seen.map(() => client.watch({ group: '', version: 'v1', resource: 'configmaps' }, { namespace }))
  for (const [index, watch] of watches.entries()) {
    const consume = async () => {
      for await (const { object } of watch) if (object) seen[index] = object.metadata.resourceVersion
    }
    consume().catch(t.threw)
  }
  await until(() => watches.every(watch => watch.status.staleSince === null), 'every watch has synced', 240_000)

  const countDraining = () =>
    client.transport.status.sessions.reduce((sum, session) => sum + (session.draining ? session.streams : 0), 0)
  let changes = 0
  const isAtRest = async () => {
    const dialsBefore = relay.connections
    const { metadata } = await cluster.admin.patch(`${path}/shared`, { data: { change: String(changes++) } })
    await until(() => seen.every(version => version === metadata.resourceVersion))
    const staying = watches.filter(({ status }) => status.reconnects.goaway >= 2).length
    // A watch is on no draining session while it moves, or while its GOAWAY is on the way.
    const draining = countDraining()
    return relay.connections === dialsBefore && draining >= leastDraining && draining <= staying
  }
  await until(isAtRest, 'no watch is about to move', 120_000)
  const weak = watches.filter(watch => watch.status.staleBoundMs > 6000).length
  t.comment(`${count} watches: ${relay.connections} dials, ${countDraining()} left on a draining session`)
  t.equal(weak, 0, 'a draining session keeps the 5 s bound')
  return { dials: relay.connections, draining: countDraining() }
}

t.test('a thousand watches under random GOAWAYs come to rest after a bounded number of dials', async t => {
  const count = 1000
  const { dials } = await countDials(t, { namespace: 'default', token: cluster.tokens.admin, count })
  // A list, a watch and two moves each. Twice the expected GOAWAYs is more than eight standard deviations.
  const requests = 4 * count
  t.ok(dials <= requests / streamLimit + 2 * goawayChance * requests, `${dials} dials`)
})

t.test('an anonymous watch, whose every request may draw a GOAWAY, comes to rest and keeps its bound', async t => {
  await cluster.admin.createNamespace('public')
  await cluster.admin.grant({ user: 'system:anonymous', namespace: 'public', resources: ['configmaps'] })
  // Servers send GOAWAY to anonymous clients since 1.29; before that, only by chance.
  const leastDraining = cluster.minorVersion >= 29 ? 1 : 0
  const { dials, draining } = await countDials(t, { namespace: 'public', count: 1, leastDraining })
  if (leastDraining) t.equal(draining, 1)
  t.ok(dials <= 8, `${dials} dials`)
})
