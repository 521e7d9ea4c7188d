// Each row measures some jobs and answers the targets that their figures are held to.
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'
import { Sandbox } from '../cluster/sandbox.js'
import { podCount, samplePods, startRealServer } from './real-server.js'
import { replayFrames, sampleConfigMaps, startReplayServer, versionOf } from './replay-server.js'
import { startSlowLink } from './slow-link.js'

const peers = ['client-node', 'fluent']

const syncJob = (client, more) => ({ work: 'sync', client, resource: 'pods', count: podCount, ...more })
const watchJob = (options, more) => syncJob('kubevigil', { options, ...more })
const informerJob = (options, more) => watchJob(options, { informer: true, ...more })
const peerJobs = more => Object.fromEntries(peers.map(peer => [peer, syncJob(peer, { informer: true, ...more })]))

const valuesOf = (rounds, figure) => rounds.map(figures => figures[figure])
const divide = (tops, bottoms) => tops.map((top, round) => top / bottoms[round])

/** One ratio a round, against whichever of `others` did best in that round. */
function ratios(results, figure, label, others, best = Math.min) {
  const bests = results[label].map((_, round) => best(...others.map(other => results[other][round][figure])))
  return divide(valuesOf(results[label], figure), bests)
}

async function using(starting, use) {
  const resource = await starting
  try {
    return await use(resource)
  } finally {
    await resource.close()
  }
}

async function liveWorkloads() {
  return [
    { size: '7.5 KB', kind: 'Pod', objects: await samplePods(), count: 1000, events: 20_000, atLeast: 1.3 },
    { size: '300 B', kind: 'ConfigMap', objects: sampleConfigMaps(), count: 1000, events: 300_000, atLeast: 2 },
  ]
}

/** These are given the real server. */
export const clusterRows = {
  async sync(compare, server) {
    const results = await compare('Sync of 10,000 pods', server, {
      ...peerJobs(),
      watch: watchJob(),
      informer: informerJob(),
      'informer, omitManagedFields': informerJob({ omitManagedFields: true }),
      'bare loop': syncJob('bare'),
      'bare loop, keeping objects': syncJob('bare', { keepObjects: true }),
      'drain only': syncJob('bare', { drainOnly: true }),
    })
    return [
      ['watch: CPU ÷ peer', 'cpuMs', 'watch', peers, 0.5],
      ['watch: peak ÷ peer', 'peakMiB', 'watch', peers, 0.2],
      ['watch: wall ÷ drain only', 'wallMs', 'watch', ['drain only'], 1.1],
      ['watch: CPU ÷ bare loop', 'cpuMs', 'watch', ['bare loop'], 1.15],
      ['watch: peak ÷ bare loop', 'peakMiB', 'watch', ['bare loop'], 1.15],
      ['watch: first event ÷ peer', 'firstMs', 'watch', peers, 0.1],
      ['informer: CPU ÷ peer', 'cpuMs', 'informer', peers, 0.8],
      ['informer: peak ÷ peer', 'peakMiB', 'informer', peers, 0.6],
      ['informer, omitManagedFields: peak ÷ peer', 'peakMiB', 'informer, omitManagedFields', peers, 0.4],
      ['informer: CPU ÷ bare loop', 'cpuMs', 'informer', ['bare loop, keeping objects'], 1.15],
      ['informer: peak ÷ bare loop', 'peakMiB', 'informer', ['bare loop, keeping objects'], 1.15],
    ].map(([claim, figure, label, others, atMost]) => ({
      claim,
      values: ratios(results, figure, label, others),
      atMost,
    }))
  },

  async loop(compare, server) {
    const sampleLoop = true
    const results = await compare('Event loop during a sync', server, {
      ...peerJobs({ sampleLoop }),
      watch: watchJob({}, { sampleLoop }),
      informer: informerJob({}, { sampleLoop }),
    })
    return ['watch', 'informer'].map(label => ({
      claim: `${label}: event loop delay, p99 ms`,
      values: valuesOf(results[label], 'loopP99Ms'),
      atMost: 20,
    }))
  },

  async relist(compare, server) {
    const job = { work: 'relist', count: podCount }
    const results = await compare('Relist with 1% changed', server, {
      watch: job,
      informer: { ...job, informer: true },
    })
    const own = (label, top, bottom) => divide(valuesOf(results[label], top), valuesOf(results[label], bottom))
    return [
      { claim: 'watch: relist CPU ÷ sync', values: own('watch', 'relistCpuMs', 'syncCpuMs'), atMost: 0.6 },
      { claim: 'informer: relist CPU ÷ sync', values: own('informer', 'relistCpuMs', 'syncCpuMs'), atMost: 0.6 },
      { claim: 'informer: relist peak ÷ steady', values: own('informer', 'relistPeakMiB', 'steadyMiB'), atMost: 1.15 },
    ]
  },

  async quiet(compare, server) {
    const job = { work: 'quiet', watches: 1000, nodeFlags: ['--expose-gc'] }
    const { watch } = await compare('1,000 quiet watches', server, { watch: job }, { maxRounds: 3 })
    return [
      ['connections', 'connections', 11],
      ['heap KB a watch', 'heapKB', 30],
      ['resident KB a watch', 'residentKB', 30],
      ['% of a core', 'corePercent', 1],
    ].map(([what, figure, atMost]) => ({ claim: `quiet watches: ${what}`, values: valuesOf(watch, figure), atMost }))
  },

  async options(compare, server) {
    await compare('Options on loopback', server, {
      defaults: watchJob(),
      ...Object.fromEntries([250, 2000, 10_000].map(pageSize => [`pageSize: ${pageSize}`, watchJob({ pageSize })])),
      omitManagedFields: watchJob({ omitManagedFields: true }),
      metadataOnly: watchJob({ metadataOnly: true }),
    })
  },

  async gzip(compare, server) {
    const jobs = {
      plain: watchJob(),
      gzip: watchJob({}, { gzip: true }),
    }
    await compare('Loopback', server, jobs, { maxRounds: 3 })
    for (const [megabitsPerSecond, roundTripMs] of [
      [1000, 2],
      [100, 30],
    ]) {
      await using(startSlowLink(server, { megabitsPerSecond, roundTripMs }), link =>
        compare(`${megabitsPerSecond} Mbit/s, ${roundTripMs} ms`, link, jobs, { maxRounds: 3 }),
      )
    }
  },
}

export const otherRows = {
  async streaming(compare) {
    // With this etcd, only a server without its watch cache streams lists.
    await using(startRealServer(['--watch-cache=false']), server =>
      compare('Without the watch cache', server, {
        pages: watchJob({ streamingList: false }),
        streamingList: watchJob({ streamingList: true }),
      }),
    )
  },

  async events(compare) {
    const targets = []
    for (const { size, atLeast, ...workload } of await liveWorkloads()) {
      const { kind, count, events } = workload
      const job = { work: 'events', resource: `${kind.toLowerCase()}s`, count, events, listVersion: versionOf(count) }
      const results = await using(startReplayServer(workload), server =>
        compare(`Live events of ${size}`, server, {
          'client-node': { ...job, client: 'client-node' },
          'client-node informer': { ...job, client: 'client-node', informer: true },
          fluent: { ...job, client: 'fluent' },
          watch: { ...job, client: 'kubevigil' },
          informer: { ...job, client: 'kubevigil', informer: true },
          'bare loop': { ...job, client: 'bare' },
        }),
      )
      const values = ratios(results, 'perCpuSecond', 'watch', peers, Math.max)
      targets.push({ claim: `events of ${size} per CPU second ÷ peer`, values, atLeast })
    }
    return targets
  },

  decoder: compare =>
    using(new Sandbox(), async ({ folder }) => {
      // The package does not export its decoder, so this row builds it alone.
      const decoderFile = join(folder, 'decoder.mjs')
      const contents = "export * from './wire/frames.ts'; export * from './api/limits.ts'"
      const resolveDir = fileURLToPath(new URL('../../lib', import.meta.url))
      await build({
        stdin: { contents, resolveDir },
        bundle: true,
        format: 'esm',
        platform: 'node',
        outfile: decoderFile,
      })
      const jobs = {}
      for (const { size, events, ...workload } of await liveWorkloads()) {
        const framesFile = join(folder, workload.kind)
        writeFileSync(framesFile, Buffer.concat([...replayFrames({ ...workload, events: events / 25 })]))
        jobs[size] = { work: 'decoder', framesFile, decoderFile }
      }
      return Object.entries(await compare('Decoding alone', undefined, jobs)).map(([size, rounds]) => ({
        claim: `decoder ÷ JSON.parse, ${size}`,
        values: divide(valuesOf(rounds, 'decodeMBps'), valuesOf(rounds, 'parseMBps')),
        atLeast: 0.85,
      }))
    }),

  async large(compare) {
    const objects = await samplePods()
    const nodeFlags = ['--max-old-space-size=64']
    const { small, large } = await using(startReplayServer({ kind: 'Pod', objects, count: 15_000 }), smallServer =>
      using(startReplayServer({ kind: 'Pod', objects, count: 150_000 }), async largeServer => {
        const jobs = {
          '15,000 pods': watchJob({}, { count: 15_000, nodeFlags, kubeconfig: smallServer.kubeconfig }),
          '150,000 pods': watchJob({}, { count: 150_000, nodeFlags, kubeconfig: largeServer.kubeconfig }),
        }
        const results = await compare('watch in a 64 MB heap', undefined, jobs, { maxRounds: 3 })
        return { small: results['15,000 pods'], large: results['150,000 pods'] }
      }),
    )
    const values = divide(valuesOf(large, 'wallMs'), valuesOf(small, 'wallMs')).map(ratio => ratio / 10)
    return [{ claim: 'time a pod at 150,000 ÷ at 15,000', values, atMost: 1.2 }]
  },

  async import(compare) {
    const ours = ['kubevigil', 'kubevigil/transport', 'kubevigil/core']
    const results = await compare('Import', undefined, {
      'client-node': { work: 'import', name: '@kubernetes/client-node', peer: true },
      ...Object.fromEntries(ours.map(name => [name, { work: 'import', name }])),
    })
    return Object.entries({ time: 'wallMs', memory: 'addedMiB' }).map(([what, figure]) => ({
      claim: `import ${what} ÷ client-node`,
      values: ratios(results, figure, 'kubevigil', ['client-node']),
      atMost: 0.15,
    }))
  },
}
