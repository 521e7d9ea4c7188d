// Three controllers of 30 caches each on one server: one with no fault, one in a full queue, one that keeps being cut off.
import { setTimeout as delay } from 'node:timers/promises'
import { controller } from '../../lib/controller/index.js'
import { createClient, createTransport, type Informer, wrapTransport } from '../../lib/index.js'
import { startRelay } from '../../lib/testing/relay.js'
import { until } from '../../spec/support/until.js'
import { startCluster } from '../cluster/cluster.js'
import { fillQueue } from '../cluster/full-queue.js'
import type { Cluster } from '../cluster/types.js'

const group = 'harm.example.com'
const plurals = Array.from({ length: 30 }, (_, index) => `thing${index}s`)
const changing = plurals.slice(0, 10)
const key = { namespace: 'default', name: 'only' }
const replaceEveryMs = 45_000
const longestPauseMs = 2000

/** Resolves once it runs, to a function that starts the count. */
async function startSubject(cluster: Cluster, token: string) {
  const relay = await startRelay({ port: cluster.port })
  const transport = createTransport({ ...cluster.clientOptions, token, server: `https://127.0.0.1:${relay.port}` })
  const zero = { checks: 0, 'short watches': 0, others: 0, errors: 0, pauseMs: 0, delayMs: 0, unprovenMs: 0 }
  const tally = { ...zero }
  const counted = wrapTransport(transport, (request, next) => {
    tally[!request.query?.kubevigil ? 'others' : request.stream ? 'short watches' : 'checks']++
    return next(request)
  })
  const client = await createClient({ transport: counted })
  const informers: Informer[] = []
  const open = client.informer.bind(client)
  const informer = (resource: string, options: object): Informer =>
    informers[informers.push(open(resource, options)) - 1]!
  const running = controller(Object.assign(client, { informer }), `${plurals[0]}.${group}`, {
    namespace: key.namespace,
    onError: () => tally.errors++,
    reconcile() {},
    watches: plurals.map(plural => ({ resource: `${plural}.${group}`, map: () => key })),
  })
  await until(() => running.status.phase === 'running')
  for (const each of informers) {
    each.on(
      'MODIFIED',
      ({ object }) => (tally.delayMs = Math.max(tally.delayMs, Date.now() - (object.spec as { at: number }).at)),
    )
  }

  Object.assign(tally, zero)
  let [lookedAt, ranAt] = [performance.now(), performance.now()]
  const looking = setInterval(() => {
    const now = performance.now()
    if (running.status.pausedBy) tally.pauseMs = Math.max(tally.pauseMs, now - ranAt)
    else ranAt = now
    if (informers.some(({ status }) => status.staleReason === 'unproven')) tally.unprovenMs += now - lookedAt
    lookedAt = now
  }, 100)

  const total = (count: (status: Informer['status']) => number): number =>
    informers.reduce((sum, { status }) => sum + count(status), 0)
  return {
    relay,
    row: (minutes: number) => ({
      'longest pause, ms': Math.round(tally.pauseMs),
      'latest change, ms': tally.delayMs,
      'unproven, s': Math.round(tally.unprovenMs / 1000),
      relists: total(({ relists }) => Object.values(relists).reduce((a, b) => a + b)),
      moves: total(({ reconnects }) => reconnects.dead + reconnects.goaway),
      dials: transport.status.dials,
      errors: tally.errors,
      'checks/min': Math.round(tally.checks / minutes),
      'short watches/min': Math.round(tally['short watches'] / minutes),
      'others/min': Math.round(tally.others / minutes),
    }),
    async close() {
      clearInterval(looking)
      await running.close()
      await client.close()
      await transport.close()
      await relay.close()
    },
  }
}

export async function measureHarm(minutes: number): Promise<void> {
  const cluster = await startCluster()
  const { admin, tokens } = cluster
  const pathOf = (plural: string): string => `/apis/${group}/v1/namespaces/${key.namespace}/${plural}`
  const cleanUps: (() => Promise<unknown>)[] = [cluster.close]
  try {
    const define = async (plural: string, index: number): Promise<void> => {
      const kind = `Thing${index}`
      await admin.createCrd({ group, kind })
      await admin.create(pathOf(plural), { apiVersion: `${group}/v1`, kind, metadata: key })
    }
    await Promise.all(plurals.map(define))
    await admin.grant({
      user: 'user',
      namespace: key.namespace,
      apiGroups: [group],
      resources: plurals,
      resourceNames: undefined,
    })
    const subjects = {
      'no fault': await startSubject(cluster, tokens.admin),
      'a full priority level': await startSubject(cluster, tokens.user),
      'a connection replaced every 45 s': await startSubject(cluster, tokens.admin),
    }
    cleanUps.push(...Object.values(subjects).map(({ close }) => close))
    const queue = await fillQueue(cluster)
    cleanUps.push(queue.stop)

    let cuts = 0
    const cutting = setInterval(
      () => (cuts++, subjects['a connection replaced every 45 s'].relay.reset()),
      replaceEveryMs,
    )
    cleanUps.push(async () => clearInterval(cutting))
    const endAt = performance.now() + minutes * 60_000
    for (let turn = 0; performance.now() < endAt; turn++) {
      await admin.patch(`${pathOf(changing[turn % changing.length]!)}/${key.name}`, { spec: { at: Date.now() } })
      await delay(500)
    }

    const rows = Object.entries(subjects).map(([name, subject]) => [name, subject.row(minutes)] as const)
    const [least, most] = [Math.min(...queue.waitsMs), Math.max(...queue.waitsMs)].map(ms => (ms / 1000).toFixed(1))
    console.log(`\n${minutes} minutes, reading from ${cluster.readsFromCache ? 'the watch cache' : 'etcd'}.`)
    console.log(`Queued requests waited ${least} to ${most} s, and the connection was cut ${cuts} times.`)
    console.table(Object.fromEntries(rows))
    for (const [name, row] of rows) {
      const dials = name.includes('replaced') ? 1 + cuts : 1
      if (row['longest pause, ms'] <= longestPauseMs && row.relists + row.moves === 0 && row.dials <= dials) continue
      console.error(`With ${name}, the checks did harm.`)
      process.exitCode = 1
    }
  } finally {
    for (const cleanUp of cleanUps.reverse()) await cleanUp()
  }
}
