import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'
import { Sandbox } from '../../cluster/sandbox.js'
import { unlikeObjects } from '../objects/unlike.js'
import { samplePods, startRealServer } from '../real-server.js'
import { replayFrames, sampleConfigMaps, turnoverMark, startReplayServer, versionOf } from '../replay-server.js'
import { controllerRow } from './controller.js'
import {
  againstBaseline,
  baseline,
  divide,
  fewRounds,
  informerJob,
  peers,
  ratios,
  sixFields,
  syncJob,
  using,
  valuesOf,
  watchJob,
  withBaseline,
} from './shared.js'

async function liveWorkloads() {
  return [
    {
      size: '8 KB',
      kind: 'Pod',
      objects: await samplePods(10),
      fields: sixFields,
      count: 1000,
      events: 20_000,
      atLeast: 1.3,
    },
    { size: '300 B', kind: 'ConfigMap', objects: sampleConfigMaps(), count: 1000, events: 300_000, atLeast: 2 },
  ]
}

/** Rows that start whatever server they need. */
export const standaloneRows = {
  async streaming(compare) {
    // With this etcd, only a server without its watch cache streams lists.
    await using(startRealServer(['--watch-cache=false']), server =>
      compare(
        'Without the watch cache',
        server,
        {
          pages: watchJob({ streamingList: false }),
          streamingList: watchJob({ streamingList: true }),
        },
        fewRounds,
      ),
    )
  },

  async events(compare) {
    const targets = []
    for (const { size, atLeast, fields, ...workload } of await liveWorkloads()) {
      const { kind, count, events } = workload
      const job = { work: 'events', resource: `${kind.toLowerCase()}s`, count, events, listVersion: versionOf(count) }
      const results = await using(startReplayServer(workload), server =>
        compare(`Live events of ${size}`, server, {
          'client-node': { ...job, client: 'client-node' },
          'client-node informer': { ...job, client: 'client-node', informer: true },
          fluent: { ...job, client: 'fluent' },
          ...withBaseline({
            watch: watchJob({}, job),
            informer: informerJob({}, job),
            ...(fields && {
              'watch, six fields': watchJob({ fields }, job),
              'informer, six fields': informerJob({ fields }, job),
              'packed, reading every object': informerJob({ packed: true }, job),
            }),
          }),
          'bare loop': { ...job, client: 'bare' },
        }),
      )
      const values = ratios(results, 'perCpuSecond', 'watch', peers, Math.max)
      targets.push({ claim: `events of ${size} per CPU second ÷ peer`, values, atLeast })
      targets.push(...againstBaseline(results, `events of ${size} per CPU second`, 'perCpuSecond', { atLeast: 0.95 }))
      if (!fields) continue
      const cached = ratios(results, 'perCpuSecond', 'informer', ['client-node informer'])
      targets.push({
        claim: `informer: events of ${size} per CPU second ÷ client-node's`,
        values: cached,
        atLeast: 1.15,
      })
      const selected = ratios(results, 'perCpuSecond', 'watch, six fields', peers, Math.max)
      targets.push({ claim: `events of ${size} with fields per CPU second ÷ peer`, values: selected, atLeast: 2.5 })
    }
    return targets
  },

  async unlike(compare) {
    const workload = { kind: 'Widget', objects: unlikeObjects(10_000), count: 10_000 }
    const job = { resource: 'widgets', count: workload.count }
    const results = await using(startReplayServer(workload), server =>
      compare('Sync of 10,000 objects with nothing in common', server, {
        ...withBaseline({ informer: informerJob({}, job) }),
        'bare loop, keeping objects': syncJob('bare', { ...job, keeps: 'objects' }),
      }),
    )
    return againstBaseline(results, 'CPU with nothing in common', 'cpuMs', { atMost: 1.1 })
  },

  decoder: compare =>
    using(new Sandbox(), async ({ folder }) => {
      // The package does not export its decoder, so this row builds it alone.
      const decoderFile = join(folder, 'decoder.mjs')
      const contents = "export * from './wire/frames.ts'; export * from './api/limits.ts'"
      const resolveDir = fileURLToPath(new URL('../../../lib', import.meta.url))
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
    const ways = {
      'watch in a 64 MB heap': more => watchJob({}, { nodeFlags, ...more }),
      'bare loop in a 64 MB heap': more => syncJob('bare', { nodeFlags, ...more }),
      'bare loop that keeps nothing, in a 64 MB heap': more =>
        syncJob('bare', { keeps: 'nothing', nodeFlags, ...more }),
      'watch in a 64 MB heap, with a 16 MB semi-space': more =>
        watchJob({}, { nodeFlags: [...nodeFlags, '--max-semi-space-size=16'], ...more }),
      'informer with six fields in a 256 MB heap': more =>
        informerJob({ fields: sixFields }, { nodeFlags: ['--max-old-space-size=256'], ...more }),
    }
    return using(startReplayServer({ kind: 'Pod', objects, count: 15_000 }), small =>
      using(startReplayServer({ kind: 'Pod', objects, count: 150_000 }), async large => {
        const targets = []
        for (const [title, jobOf] of Object.entries(ways)) {
          const jobs = {
            '15,000 pods': jobOf({ count: 15_000, kubeconfig: small.kubeconfig, ...small.clientOptions }),
            '150,000 pods': jobOf({ count: 150_000, kubeconfig: large.kubeconfig, ...large.clientOptions }),
          }
          const [few, many] = Object.values(await compare(title, undefined, jobs, fewRounds))
          if (title.startsWith('bare')) continue
          const values = divide(valuesOf(many, 'cpuMs'), valuesOf(few, 'cpuMs')).map(ratio => ratio / 10)
          targets.push({ claim: `${title}: CPU a pod at 150,000 ÷ at 15,000`, values, atMost: 1.2 })
        }
        return targets
      }),
    )
  },

  async turnover(compare) {
    // Each turnover is a rollout, with new images and containers.
    const text = JSON.stringify(await samplePods()).replace(/"image":"|containerd:\/\//g, `$&${turnoverMark}`)
    const workload = { kind: 'Pod', objects: JSON.parse(text), count: 10_000, events: 100_000 }
    const job = { work: 'turnover', count: workload.count, events: workload.events, nodeFlags: ['--expose-gc'] }
    const { informer, packed } = await using(startReplayServer(workload), server =>
      compare('Ten turnovers of 10,000 pods', server, { informer: job, packed: { ...job, packed: true } }, fewRounds),
    )
    const own = (rounds, top, bottom) => divide(valuesOf(rounds, top), valuesOf(rounds, bottom))
    return [
      {
        claim: 'informer: heap after ten turnovers ÷ after one',
        values: own(informer, 'lastHeapMiB', 'firstHeapMiB'),
        atMost: 1.05,
      },
      { claim: 'packed: store ÷ live bytes', values: own(packed, 'storeMiB', 'liveMiB'), atMost: 1.5 },
    ]
  },

  async checkpoint(compare) {
    const job = { work: 'checkpoint', count: 150_000 }
    const results = await compare('Checkpoint of 150,000 objects', undefined, {
      ...(baseline && { baseline: { ...job, library: baseline } }),
      'checkpoint()': job,
      'checkpointChunks(), to a file': { ...job, inChunks: true },
    })
    const values = valuesOf(results['checkpointChunks(), to a file'], 'loopMaxMs')
    const targets = [{ claim: 'checkpointChunks(): longest delay ms', values, atMost: 20 }]
    if (!baseline) return targets
    const speed = ratios(results, 'wallMs', 'checkpoint()', ['baseline'])
    return [...targets, { claim: 'checkpoint(): time ÷ baseline', values: speed, atMost: 0.25 }]
  },

  controller: controllerRow,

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
