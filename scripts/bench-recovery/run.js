// npm run bench:recovery [-- --runs 5 --only reset]
// Each client has its own process, namespace and relay on one real server, and meets each fault at the same moment.
import { fork } from 'node:child_process'
import { setTimeout as delay } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { until } from '../../spec/support/until.js'
import { startCluster } from '../cluster/cluster.js'
import { advanceRevision, createScene, stateOf } from '../cluster/scene.js'
import { installPeers, modernNode } from '../cluster/tools.js'

// client-node renews a watch after 30 s of silence, and that is how it leaves a dead connection.
const peerCycleMs = 30_000
const peerRestartMs = 5000
const patienceMs = peerCycleMs + 10_000

// Its informer halts on an error. Its example starts it again after 5 s; an impatient user might wait 0.1 s.
const clients = {
  kubevigil: ['kubevigil'],
  'client-node 2.0.2, restart after 5 s': ['client-node', String(peerRestartMs)],
  'client-node 2.0.2, restart after 0.1 s': ['client-node', '100'],
}

const each = (trials, act) => Promise.all(trials.map(trial => act(trial.scene, trial)))

/** `strike` resolves to the moment from which recovery is timed. */
const faults = {
  'black-hole': {
    title: 'The relay silently drops all bytes (from the fault)',
    strike: trials => strikeAndMutate(trials, relay => relay.blackHole()),
  },
  reset: {
    title: 'The connection is reset (from the fault)',
    strike: trials => strikeAndMutate(trials, relay => relay.reset()),
  },
  refused: {
    title: '20 to 25 s of refused connections (from the return)',
    async strike(trials, _cluster, phase) {
      await Promise.all([strikeAndMutate(trials, relay => relay.refuse()), delay(20_000 + phase * peerRestartMs)])
      await each(trials, scene => scene.relay.restore())
      return performance.now()
    },
  },
  expired: {
    title: 'The server restarts and history expires (from the return)',
    hitsWholeCluster: true,
    async strike(trials, cluster, phase) {
      await strikeAndMutate(trials, relay => relay.refuse())
      await cluster.expireHistory()
      await delay(phase * peerRestartMs)
      await each(trials, scene => scene.relay.restore())
      return performance.now()
    },
  },
  restore: {
    title: 'etcd is restored from a snapshot (from /readyz)',
    hitsWholeCluster: true,
    async strike(trials, cluster) {
      const snapshot = cluster.snapshot()
      await advanceRevision(cluster)
      await each(trials, scene => scene.mutate())
      await each(trials, (_, trial) => caughtUpAt(trial))
      await cluster.restore(snapshot)
      return performance.now()
    },
  },
}

async function strikeAndMutate(trials, act) {
  const struckAt = performance.now()
  for (const { scene } of trials) act(scene.relay)
  await each(trials, scene => scene.mutate())
  return struckAt
}

async function startTrial(cluster, child) {
  const scene = await createScene(cluster)
  const { namespace, clientOptions } = scene
  const trial = { scene, view: new Map(), changedAt: 0, lists: 0, sawRecreation: false }
  const record = ({ namespace: from, type, metadata }) => {
    if (from !== namespace) return
    if (type === 'SYNCED') return void trial.lists++
    if (type === 'DELETED') trial.view.delete(metadata.name)
    else trial.view.set(metadata.name, stateOf({ metadata }))
    trial.sawRecreation ||= type === 'DELETED' && metadata.name === 'recreated'
    trial.changedAt = performance.now()
  }
  child.on('message', record).send({ namespace, clientOptions })
  trial.close = () => {
    child.off('message', record).send({ namespace })
    return scene.relay.close()
  }
  await until(() => trial.lists > 0, 'the first list')
  await proveLive(trial)
  return trial
}

async function proveLive(trial) {
  await trial.scene.change('kept', performance.now())
  if ((await caughtUpAt(trial)) === Infinity) throw new Error('A client never saw a change with no fault in its way.')
}

async function caughtUpAt(trial) {
  const equalsServer = await trial.scene.truth()
  const hasCaughtUp = await until(() => equalsServer(trial.view), 'catching up', patienceMs).catch(() => false)
  return hasCaughtUp ? trial.changedAt : Infinity
}

async function runOnce(cluster, children, fault, phase) {
  const trials = await Promise.all(children.map(child => startTrial(cluster, child)))
  await delay(fault.hitsWholeCluster ? 2000 : phase * peerCycleMs)
  const from = await fault.strike(trials, cluster, phase)
  return each(trials, async (_, trial) => {
    const ms = Math.max(0, (await caughtUpAt(trial)) - from)
    // A list is counted at its end, which a live change follows.
    if (ms < Infinity) await proveLive(trial)
    await trial.close()
    return { ms, relists: trial.lists - 1, sawRecreation: trial.sawRecreation }
  })
}

async function measure(cluster, children, fault, runs) {
  const rounds = []
  for (let run = 0; run < runs; run++) {
    // Each run has its own phase, from 0 to 1, so that no client's timers are always met at their best or worst.
    const round = runOnce(cluster, children, fault, (run + Math.random()) / runs)
    // Faults on a relay run side by side.
    rounds.push(fault.hitsWholeCluster ? await round : round)
  }
  return Promise.all(rounds)
}

function summarize(results) {
  const times = results.map(result => result.ms).sort((a, b) => a - b)
  const seconds = ms => (ms === Infinity ? `stale after ${patienceMs / 1000}` : Number((ms / 1000).toFixed(2)))
  return {
    'median s': seconds(times[times.length >> 1]),
    'least s': seconds(times[0]),
    'most s': seconds(times.at(-1)),
    relists: results.map(result => result.relists).join(' '),
    'recreation seen': `${results.filter(result => result.sawRecreation).length} of ${results.length}`,
  }
}

const { values } = parseArgs({
  options: { runs: { type: 'string', default: '5' }, only: { type: 'string', multiple: true } },
})
const runs = Number(values.runs)
const chosen = values.only ?? Object.keys(faults)
if (!(Number.isInteger(runs) && runs > 0) || !chosen.every(name => Object.hasOwn(faults, name))) {
  console.error(`--runs takes a whole number above 0, and --only one of: ${Object.keys(faults).join(', ')}.`)
  process.exit(2)
}

installPeers()
const childOptions = { execPath: modernNode(), execArgv: [] }
const cluster = await startCluster()
const children = Object.values(clients).map(args =>
  fork(new URL('follower.js', import.meta.url), args, childOptions).setMaxListeners(0),
)
try {
  console.log(`Seconds until the view equals kube-apiserver 1.${cluster.minorVersion}'s; runs of each fault: ${runs}`)
  for (const name of chosen) {
    const rounds = await measure(cluster, children, faults[name], runs)
    const rows = Object.keys(clients).map((client, index) => [client, summarize(rounds.map(round => round[index]))])
    console.log(`\n${faults[name].title}`)
    console.table(Object.fromEntries(rows))
  }
} finally {
  for (const child of children) child.kill()
  await cluster.close()
}
