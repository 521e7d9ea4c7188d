// npm run chaos [-- --short | --rounds 3] [--only etcd] [--usual-sessions] [--reads-from-etcd]
import { writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { until } from '../../spec/support/until.js'
import { startCluster } from '../cluster/cluster.js'
import { startGateway } from '../cluster/gateway.js'
import { startBalancer } from './balancer.js'
import { startRecord } from './record.js'
import { stages } from './stages.js'
import { now } from './time.js'
import { nodes, startWorkload } from './workload.js'

// Longer than any bound, so that a late view is measured and not rescued by the end of its fault.
const patienceMs = 50_000

// `matches` is the witness's own reading of each selector.
const watchOf = (name, resource, options, matches, method = 'watch') => ({ name, method, resource, options, matches })
const podsOf = (node, options) =>
  watchOf(
    `pods of ${node}`,
    'pods',
    { fieldSelector: `spec.nodeName=${node}`, ...options },
    pod => pod.spec.nodeName === node,
  )
const onBothRoutes = [
  watchOf('all pods', 'pods', {}, () => true),
  watchOf('informer of pods', 'pods', { namespace: 'default' }, () => true, 'informer'),
  watchOf('pods within 5 s', 'pods', { maxLagMs: 5000 }, () => true),
  { ...podsOf('node-0', { maxLagMs: 8000 }), name: 'pods of node-0 within 8 s' },
]
const direct = [
  ...onBothRoutes,
  watchOf('canary pods', 'pods', { labelSelector: 'track=canary' }, pod => pod.metadata.labels.track === 'canary'),
  watchOf('widgets', 'widgets.example.com', {}, () => true),
  ...Array.from({ length: nodes }, (_, index) => podsOf(`node-${index}`)),
]
const watches = [
  ...direct.map(watch => ({ ...watch, route: 'direct' })),
  ...onBothRoutes.map(watch => ({ ...watch, name: `${watch.name}, by gateway`, route: 'gateway' })),
]

async function inflict(context, chosen, rounds) {
  const spans = []
  for (let round = 1; round <= rounds; round++) {
    for (const stage of chosen) {
      console.log(`Round ${round} of ${rounds}: ${stage.name}`)
      const from = now()
      await stage.inflict(context)
      await until(() => Object.values(context.balancers).every(balancer => balancer.allHealthy()))
      await context.workload.warmCaches()
      await context.recovery()
      spans.push({ stage, from, to: now() })
    }
  }
  return spans
}

function report(record, verdicts, spans) {
  const seconds = ms => Number((ms / 1000).toFixed(2))
  const worst = lags => seconds(lags.reduce((most, lag) => Math.max(most, lag.lagMs), 0))
  const stageAt = at => spans.findLast(span => at >= span.from)?.stage
  const all = (field, route) => verdicts.filter(each => !route || each.route === route).flatMap(each => each[field])
  const relists = record.logs.flatMap(log => log.events).filter(event => event.cause === 'relist')
  const rows = [...new Set(spans.map(span => span.stage))].map(stage => {
    const during = entries => entries.filter(entry => stageAt(entry.at ?? entry) === stage)
    const row = {
      changes: during(all('lags')).length,
      relists: during(relists).length,
      'worst lag s': worst(during(all('lags', 'direct'))),
      'by gateway': worst(during(all('lags', 'gateway'))),
      'stale samples': during(all('samples')).filter(sample => sample.staleSince !== null).length,
      'falsely fresh': during(all('falselyFresh')).length,
      'false alarms': during(all('falseAlarms')).length,
    }
    return [stage.name, row]
  })
  console.table(Object.fromEntries(rows))
  const stalledMs = record.stalls.reduce((sum, stall) => sum + stall.to - stall.from, 0)
  console.log(
    `${watches.length} watches saw ${all('lags').length} changes, and ${all('samples').length} samples of status were judged.`,
  )
  console.log(`${record.dials.direct} dials, and ${record.dials.gateway} by gateway.`)
  console.log(`The rig itself stood still for ${seconds(stalledMs)} s, which no bound counts.`)

  const count = (times, what) =>
    times.length > 0 ? [`${times.length} ${what}, first under "${stageAt(times[0])?.name}"`] : []
  return verdicts.flatMap(({ name, faults, lags, falselyFresh, falseAlarms }) => {
    const late = lags.filter(lag => lag.late)
    return [
      ...faults.slice(0, 5),
      ...count(
        late.map(lag => lag.at),
        `changes came late, by up to ${worst(late)} s`,
      ),
      ...count(falselyFresh, 'samples of status hid or understated staleness'),
      ...count(falseAlarms, 'false alarms'),
    ].map(fault => `${name}: ${fault}`)
  })
}

const { values } = parseArgs({
  options: {
    short: { type: 'boolean' },
    rounds: { type: 'string', default: '5' },
    only: { type: 'string', multiple: true },
    'usual-sessions': { type: 'boolean' },
    'reads-from-etcd': { type: 'boolean' },
  },
})
const rounds = values.short ? 1 : Number(values.rounds)
const hasUsualSessions = values['usual-sessions']
const sessionFlags = hasUsualSessions ? [] : ['--goaway-chance=0.02', '--http2-max-streams-per-connection=5']
// A session that is draining or full cannot carry a check, which may then reach another replica than its watches'.
const isPromised = stage => hasUsualSessions || !stage.isBehindLiveConnection
const chosen = stages.filter(stage => values.only?.some(word => stage.name.includes(word)) ?? isPromised(stage))
if (!values.only && !hasUsualSessions) console.log('A replica cut from etcd and a lagging cache need --usual-sessions.')
if (!(Number.isInteger(rounds) && rounds > 0) || chosen.length === 0) {
  console.error("--rounds takes a whole number above 0, and --only a part of a stage's name.")
  process.exit(2)
}

const cluster = await startCluster({
  replicas: 2,
  relaysEtcd: true,
  readsFromCache: !values['reads-from-etcd'],
  flags: [...sessionFlags, '--storage-media-type=application/json'],
})
const record = await startRecord(cluster.etcd, watches)
const gateways = await Promise.all(
  cluster.replicas.map(replica => startGateway(cluster, replica, { reusesUpstream: true })),
)
const balancers = {
  direct: await startBalancer(cluster),
  gateway: await startBalancer({ replicas: gateways, admin: cluster.admin }),
}
const workload = await startWorkload(cluster)
await workload.warmCaches()
for (const [route, { url }] of Object.entries(balancers))
  record.startSubject(route, { ...cluster.clientOptions, server: url })
await until(() => record.allSynced() && record.allFresh()).catch(() => {
  const states = record.logs.map(({ statuses, errors }, index) => [watches[index].name, statuses.at(-1), errors.at(-1)])
  throw new Error(`Not every watch became fresh:\n${states.map(state => JSON.stringify(state)).join('\n')}`)
})

// Running out of patience is no verdict: the witness gives that.
const waitFor = condition => until(condition, 'recovery', patienceMs).catch(() => {})
async function recovery() {
  const revision = await cluster.etcd.revision()
  await waitFor(() => record.allPast(revision) && record.allFresh())
}

const spans = await inflict({ cluster, gateways, balancers, workload, recovery }, chosen, rounds)
await workload.stop()
const verdicts = () =>
  record.verdicts(
    spans,
    Object.values(balancers).flatMap(balancer => balancer.failedChecks),
  )
await waitFor(() => delay(1000).then(() => verdicts().every(verdict => verdict.faults.length === 0)))
const failures = report(record, verdicts(), spans)
record.close()
for (const part of [...Object.values(balancers), ...gateways]) await part.close()
await cluster.close()

if (failures.length > 0) {
  const path = join(tmpdir(), `kubevigil-chaos-${process.pid}.json`)
  writeFileSync(path, JSON.stringify({ spans, watches, logs: record.logs }))
  console.error(`FAILED\n${failures.join('\n')}\nAll that the client reported is in ${path}`)
  process.exitCode = 1
} else {
  console.log('Passed: nothing was lost, repeated, out of order or late, and status told the truth.')
}
