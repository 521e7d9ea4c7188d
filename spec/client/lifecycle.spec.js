import { execFile } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import t from 'tap'
import { pod, record, rig, take } from '../support/rig.js'
import { until } from '../support/until.js'

const endings = {
  'return()': ({ iterator }) => iterator.return(),
  'close()': ({ watch }) => watch.close(),
  'await using': ({ watch }) => watch[Symbol.asyncDispose](),
  'the signal': ({ controller }) => controller.abort(),
  'client.close()': ({ client }) => client.close(),
}
for (const namespace of ['default', ['default', 'web']]) {
  for (const [how, end] of Object.entries(endings)) {
    for (const waiting of [false, true]) {
      t.test(
        `${how} ends a watch of ${namespace} ${waiting ? 'with events undelivered' : 'that is waiting'}`,
        async t => {
          const { server, client } = await rig(t, { pods: ['a', 'web/b', 'c'] })
          const controller = new AbortController()
          const watch = client.watch('pods', { namespace, signal: controller.signal, onError: t.fail })
          const iterator = watch[Symbol.asyncIterator]()
          await take(iterator, waiting ? 1 : [namespace].flat().length + 2)
          const pending = waiting ? undefined : iterator.next()
          end({ iterator, watch, controller, client })
          t.strictSame(await (pending ?? iterator.next()), { done: true, value: undefined })
          t.equal(watch.status.phase, 'stopped')
          t.throws(() => watch[Symbol.asyncIterator](), { code: 'VIGIL_ALREADY_CONSUMED' })
          await until(() => server.openWatches === 0)
        },
      )
    }
  }
}

t.test('a signal that has already aborted means no request', async t => {
  const { server, client } = await rig(t)
  const seen = record(client.watch('pods', { signal: AbortSignal.abort() }))
  await seen.finished
  t.strictSame([seen.events, seen.error, server.counts.connections], [[], undefined, 0])
})

t.test('closing the transport under a watch is not a silent end', async t => {
  const { server, client } = await rig(t)
  const seen = record(client.watch('pods'))
  server.create('pods', pod('a'))
  await seen.drain(2)
  await client.transport.close()
  await seen.finished
  t.match(seen.error, { code: 'VIGIL_CLOSED', fatal: true })
})

const program = fileURLToPath(new URL('close-in-phase.js', import.meta.url))
const phases = {
  dialling: faults => faults.blackHole({ newConnections: true }),
  discovering: faults => faults.stall({ kind: 'discovery', times: Infinity }),
  listing: faults => faults.stall({ kind: 'list', times: Infinity }),
  backoff: faults => faults.fail({ kind: 'list', status: 429, retryAfterSeconds: 60, times: Infinity }),
  watching() {},
  relisting() {},
}
for (const [phase, prepare] of Object.entries(phases)) {
  for (const closes of ['client', 'watch']) {
    t.test(`the process exits by itself after the ${closes} is closed while ${phase}`, async t => {
      const { server } = await rig(t)
      prepare(server.faults)
      const args = [program, JSON.stringify({ options: server.clientOptions, phase, closes })]
      const { stdout, stderr } = await promisify(execFile)(process.execPath, args, { timeout: 50_000, env: {} })
      t.strictSame([stdout, stderr], ['ended\n', ''])
    })
  }
}
