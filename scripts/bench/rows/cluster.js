import { podCount } from '../real-server.js'
import { startSlowLink } from '../slow-link.js'
import {
  divide,
  fewRounds,
  informerJob,
  peerJobs,
  peers,
  ratios,
  syncJob,
  using,
  valuesOf,
  watchJob,
} from './shared.js'

/** Rows that share the real server. */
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
    const results = await compare(
      'Event loop during a sync',
      server,
      {
        ...peerJobs({ sampleLoop }),
        watch: watchJob({}, { sampleLoop }),
        informer: informerJob({}, { sampleLoop }),
      },
      fewRounds,
    )
    return ['watch', 'informer'].map(label => ({
      claim: `${label}: event loop delay, p99 ms`,
      values: valuesOf(results[label], 'loopP99Ms'),
      atMost: 20,
    }))
  },

  async relist(compare, server) {
    const job = { work: 'relist', count: podCount }
    const results = await compare(
      'Relist with 1% changed',
      server,
      {
        watch: job,
        informer: { ...job, informer: true },
      },
      fewRounds,
    )
    const own = (label, top, bottom) => divide(valuesOf(results[label], top), valuesOf(results[label], bottom))
    return [
      { claim: 'watch: relist CPU ÷ sync', values: own('watch', 'relistCpuMs', 'syncCpuMs'), atMost: 0.6 },
      { claim: 'informer: relist CPU ÷ sync', values: own('informer', 'relistCpuMs', 'syncCpuMs'), atMost: 0.6 },
      { claim: 'informer: relist peak ÷ steady', values: own('informer', 'relistPeakMiB', 'steadyMiB'), atMost: 1.15 },
    ]
  },

  async quiet(compare, server) {
    const job = { work: 'quiet', watches: 1000, nodeFlags: ['--expose-gc'] }
    const { watch } = await compare('1,000 quiet watches', server, { watch: job }, fewRounds)
    return [
      ['connections', 'connections', 11],
      ['heap KB a watch', 'heapKB', 30],
      ['resident KB a watch', 'residentKB', 30],
      ['% of a core', 'corePercent', 1],
    ].map(([what, figure, atMost]) => ({ claim: `quiet watches: ${what}`, values: valuesOf(watch, figure), atMost }))
  },

  async options(compare, server) {
    await compare(
      'Options on loopback',
      server,
      {
        defaults: watchJob(),
        ...Object.fromEntries([250, 2000, 10_000].map(pageSize => [`pageSize: ${pageSize}`, watchJob({ pageSize })])),
        omitManagedFields: watchJob({ omitManagedFields: true }),
        metadataOnly: watchJob({ metadataOnly: true }),
      },
      fewRounds,
    )
  },

  async gzip(compare, server) {
    const jobs = {
      plain: watchJob(),
      gzip: watchJob({}, { gzip: true }),
    }
    await compare('Loopback', server, jobs, fewRounds)
    for (const [megabitsPerSecond, roundTripMs] of [
      [1000, 2],
      [100, 30],
    ]) {
      await using(startSlowLink(server, { megabitsPerSecond, roundTripMs }), link =>
        compare(`${megabitsPerSecond} Mbit/s, ${roundTripMs} ms`, link, jobs, fewRounds),
      )
    }
  },
}
