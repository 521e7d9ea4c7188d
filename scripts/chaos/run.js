// npm run chaos [-- --short | --rounds 3]
import { writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { until } from '../../spec/support/until.js'
import { startCluster } from '../cluster/cluster.js'
import { startBalancer } from './balancer.js'
import { boundMs, startRecord } from './record.js'
import { now } from './time.js'
import { nodes, startWorkload } from './workload.js'

// Longer than any bound, so that a late view is measured and not rescued by the end of its fault.
const patienceMs = 50_000

// `matches` is the witness's own reading of each selector.
const watchOf = (name, resource, options, matches, method = 'watch') => ({ name, method, resource, options, matches })
const watches = [
  watchOf('all pods', 'pods', {}, () => true),
  watchOf('informer of pods', 'pods', { namespace: 'default' }, () => true, 'informer'),
  watchOf('canary pods', 'pods', { labelSelector: 'track=canary' }, pod => pod.metadata.labels.track === 'canary'),
  watchOf('widgets', 'widgets.example.com', {}, () => true),
  ...Array.from({ length: nodes }, (_, index) => `node-${index}`).map(node =>
    watchOf(`pods of ${node}`, 'pods', { fieldSelector: `spec.nodeName=${node}` }, pod => pod.spec.nodeName === node),
  ),
]

const stages = {
  'delete half of the pods': ({ workload }) => workload.deleteHalf(),
  async 'SIGSTOP the replica in use'({ balancer, recovery }) {
    const replica = balancer.busiest()
    replica.pause()
    await recovery()
    replica.resume()
  },
  'evict the pods of a node': ({ workload }) => workload.evictNode(),
  async 'kill -9 the replica in use'({ balancer, recovery }) {
    const replica = balancer.busiest()
    await replica.kill()
    await recovery()
    await replica.start()
  },
  'compact etcd': ({ cluster }) => cluster.compact(),
  async 'rolling restart'({ cluster, balancer }) {
    for (const replica of cluster.replicas) {
      await replica.restart()
      await until(balancer.allHealthy)
    }
  },
  async 'delete and recreate the CRD'({ workload }) {
    await workload.deleteCrd()
    await delay(2000)
    await workload.createCrd()
  },
}

async function inflict(context, rounds) {
  const spans = []
  for (let round = 1; round <= rounds; round++) {
    for (const [name, stage] of Object.entries(stages)) {
      console.log(`Round ${round} of ${rounds}: ${name}`)
      const from = now()
      await stage(context)
      await until(context.balancer.allHealthy)
      await context.recovery()
      spans.push({ name, from, to: now() })
    }
  }
  return spans
}

function report(record, verdicts, spans) {
  const seconds = ms => Number((ms / 1000).toFixed(2))
  const worst = lags => seconds(lags.reduce((most, lag) => Math.max(most, lag.lagMs), 0))
  const lags = verdicts.flatMap(verdict => verdict.lags)
  const relists = record.logs.flatMap(log => log.events).filter(event => event.cause === 'relist')
  const rows = Object.keys(stages).map(name => {
    const isDuring = ({ at }) => spans.some(span => span.name === name && at >= span.from && at < span.to)
    const own = lags.filter(isDuring)
    const draining = own.filter(lag => lag.allowedMs > boundMs)
    const row = {
      changes: own.length,
      relists: relists.filter(isDuring).length,
      'worst lag s': worst(own.filter(lag => lag.allowedMs === boundMs)),
      'on a draining session': draining.length,
      'their worst lag s': worst(draining),
    }
    return [name, row]
  })
  console.table(Object.fromEntries(rows))
  const live = verdicts.reduce((sum, verdict) => sum + verdict.live, 0)
  const stalledMs = record.stalls.reduce((sum, stall) => sum + stall.to - stall.from, 0)
  console.log(`${watches.length} watches saw ${lags.length} changes: ${live} one by one, the rest through lists.`)
  console.log(`${record.dials} dials. The rig itself stood still for ${seconds(stalledMs)} s, which no bound counts.`)

  return verdicts.flatMap(({ name, faults, lags }) => {
    const late = lags.filter(lag => lag.late && lag.at >= spans[0].from)
    const lateness = late.length > 0 ? [`${late.length} changes came late, the worst after ${worst(late)} s`] : []
    return [...faults.slice(0, 5), ...lateness].map(fault => `${name}: ${fault}`)
  })
}

const { values } = parseArgs({ options: { short: { type: 'boolean' }, rounds: { type: 'string', default: '5' } } })
const rounds = values.short ? 1 : Number(values.rounds)
if (!(Number.isInteger(rounds) && rounds > 0)) {
  console.error('--rounds takes a whole number above 0.')
  process.exit(2)
}

const cluster = await startCluster({
  replicas: 2,
  flags: ['--goaway-chance=0.02', '--http2-max-streams-per-connection=5', '--storage-media-type=application/json'],
})
const record = await startRecord(cluster.etcd, watches)
const balancer = await startBalancer(cluster)
const workload = await startWorkload(cluster)
record.startSubject({ ...cluster.clientOptions, server: balancer.url })
await until(record.allSynced)

// Running out of patience is no verdict: the witness gives that.
const waitFor = condition => until(condition, 'recovery', patienceMs).catch(() => {})
async function recovery() {
  const revision = await cluster.etcd.revision()
  await waitFor(() => record.allPast(revision))
}

const spans = await inflict({ cluster, balancer, workload, recovery }, rounds)
await workload.stop()
await waitFor(() => delay(1000).then(() => record.verdicts().every(verdict => verdict.faults.length === 0)))
const failures = report(record, record.verdicts(), spans)
record.close()
balancer.close()
await cluster.close()

if (failures.length > 0) {
  const path = join(tmpdir(), `kubevigil-chaos-${process.pid}.json`)
  writeFileSync(path, JSON.stringify({ spans, watches, logs: record.logs }))
  console.error(`FAILED\n${failures.join('\n')}\nAll that the client reported is in ${path}`)
  process.exitCode = 1
} else {
  console.log('Passed: nothing was lost, repeated, out of order or late.')
}
