import { reportCount, reportType } from '../objects/reports.js'
import { podCount } from '../real-server.js'
import { startSlowLink } from '../slow-link.js'
import {
  againstBaseline,
  divide,
  fewRounds,
  informerJob,
  packedJob,
  peerJobs,
  peers,
  ratios,
  sixFields,
  syncJob,
  using,
  valuesOf,
  watchJob,
  withBaseline,
} from './shared.js'

/** Rows that share the real server. */
export const clusterRows = {
  async sync(compare, server) {
    const results = await compare('Sync of 10,000 pods', server, {
      ...peerJobs(),
      ...withBaseline({
        watch: watchJob(),
        informer: informerJob(),
        'informer, six fields': informerJob({ fields: sixFields }),
        packed: packedJob(),
      }),
      'informer, omitManagedFields': informerJob({ omitManagedFields: true }),
      'packed, omitManagedFields': packedJob({ omitManagedFields: true }),
      'packed, reading every object': informerJob({ packed: true }),
      'bare loop': syncJob('bare'),
      'bare loop, keeping objects': syncJob('bare', { keeps: 'objects' }),
      'drain only': syncJob('bare', { drainOnly: true }),
    })
    const targets = [
      ['watch: CPU ÷ peer', 'cpuMs', 'watch', peers, 0.55],
      ['watch: peak ÷ peer', 'peakMiB', 'watch', peers, 0.2],
      ['watch: wall ÷ drain only', 'wallMs', 'watch', ['drain only'], 1.1],
      ['watch: CPU ÷ bare loop', 'cpuMs', 'watch', ['bare loop'], 1.15],
      ['watch: peak ÷ bare loop', 'peakMiB', 'watch', ['bare loop'], 1.15],
      ['watch: first event ÷ peer', 'firstMs', 'watch', peers, 0.1],
      ['informer: CPU ÷ peer', 'cpuMs', 'informer', peers, 0.7],
      ['informer: peak ÷ peer', 'peakMiB', 'informer', peers, 0.35],
      ['informer, omitManagedFields: peak ÷ peer', 'peakMiB', 'informer, omitManagedFields', peers, 0.4],
      ['informer: CPU ÷ bare loop', 'cpuMs', 'informer', ['bare loop, keeping objects'], 1.15],
      ['informer: peak ÷ bare loop', 'peakMiB', 'informer', ['bare loop, keeping objects'], 1.15],
      ['six fields: CPU ÷ peer', 'cpuMs', 'informer, six fields', peers, 0.4],
      ['six fields: peak ÷ peer', 'peakMiB', 'informer, six fields', peers, 0.22],
      ['packed: CPU ÷ peer', 'cpuMs', 'packed', peers, 0.4],
      ['packed: peak ÷ peer', 'peakMiB', 'packed', peers, 0.3],
      ['packed, omitManagedFields: peak ÷ peer', 'peakMiB', 'packed, omitManagedFields', peers, 0.25],
      ['packed, reading every object: CPU ÷ peer', 'cpuMs', 'packed, reading every object', peers, 0.75],
    ].map(([claim, figure, label, others, atMost]) => ({
      claim,
      values: ratios(results, figure, label, others),
      atMost,
    }))
    return [...targets, ...againstBaseline(results, 'sync CPU', 'cpuMs', { atMost: 1.05 })]
  },

  async custom(compare, server) {
    const reports = { resource: reportType.plural, count: reportCount, customType: reportType }
    const jobs = {
      ...peerJobs(reports),
      informer: informerJob({}, reports),
      'informer, fields': informerJob({ fields: ['metadata.labels', 'summary'] }, reports),
      packed: packedJob({}, reports),
    }
    await compare(`Sync of ${reportCount} large custom objects`, server, jobs, fewRounds)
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
        'informer, six fields': informerJob({ fields: sixFields }, { sampleLoop }),
        packed: packedJob({}, { sampleLoop }),
      },
      fewRounds,
    )
    return ['watch', 'informer, six fields', 'packed'].map(label => ({
      claim: `${label}: event loop delay, p99 ms`,
      values: valuesOf(results[label], 'loopP99Ms'),
      atMost: 20,
    }))
  },

  async relist(compare, server) {
    const job = { work: 'relist', count: podCount }
    const results = await compare(
      'Relist after a 410, with 1% changed',
      server,
      {
        watch: job,
        informer: { ...job, informer: true },
        packed: { ...job, informer: true, options: { packed: true } },
        'informer, by relist()': { ...job, informer: true, requested: true },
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
    const jobs = { watch: job, ...withBaseline({ informer: { ...job, informer: true } }) }
    const results = await compare('1,000 quiet watches', server, jobs, fewRounds)
    const { watch } = results
    const targets = [
      ['connections', 'connections', 11],
      ['heap KB a watch', 'heapKB', 30],
      ['resident KB a watch', 'residentKB', 30],
      ['% of a core', 'corePercent', 1],
    ].map(([what, figure, atMost]) => ({ claim: `quiet watches: ${what}`, values: valuesOf(watch, figure), atMost }))
    return [...targets, ...againstBaseline(results, 'quiet heap', 'heapKB', { atMost: 1 })]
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
      gzip: watchJob(),
      disableCompression: watchJob({}, { disableCompression: true }),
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
