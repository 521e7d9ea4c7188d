import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'
import { Sandbox } from '../../cluster/sandbox.js'
import { samplePods, startRealServer } from '../real-server.js'
import { replayFrames, sampleConfigMaps, startReplayServer, versionOf } from '../replay-server.js'
import { divide, fewRounds, peers, ratios, using, valuesOf, watchJob } from './shared.js'

async function liveWorkloads() {
  return [
    { size: '7.5 KB', kind: 'Pod', objects: await samplePods(), count: 1000, events: 20_000, atLeast: 1.3 },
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
    const { small, large } = await using(startReplayServer({ kind: 'Pod', objects, count: 15_000 }), smallServer =>
      using(startReplayServer({ kind: 'Pod', objects, count: 150_000 }), async largeServer => {
        const jobs = {
          '15,000 pods': watchJob({}, { count: 15_000, nodeFlags, kubeconfig: smallServer.kubeconfig }),
          '150,000 pods': watchJob({}, { count: 150_000, nodeFlags, kubeconfig: largeServer.kubeconfig }),
        }
        const results = await compare('watch in a 64 MB heap', undefined, jobs, fewRounds)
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
