import t from 'tap'
import { systemClock } from '../../lib/api/clock.js'
import { WatchMachine } from '../../lib/index.js'
import { rig, take } from '../support/rig.js'

async function textOf(chunks) {
  let text = ''
  for await (const chunk of chunks) text += chunk
  return text
}

/** Format 1's checksum, straight from its description. */
function checksumOf({ cluster, resource, selection, scopes }) {
  const { name, labelSelector, fieldSelector, shard } = selection
  const content = [
    cluster && [cluster.servers, cluster.authorities],
    resource,
    [name, labelSelector, fieldSelector, shard],
    scopes.map(scope => [scope.namespace, scope.resourceVersion, scope.synced, scope.objects]),
  ]
  let hash = 0xcbf29ce484222325n
  for (const byte of Buffer.from(JSON.stringify(content)))
    hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n)
  return hash.toString(16).padStart(16, '0')
}

for (const namespace of [undefined, ['default', 'empty', 'web']]) {
  t.test(`${namespace ?? 'all'}: the chunks are the JSON of checkpoint(), at every step`, async t => {
    const { client } = await rig(t, { pods: ['a', 'b', 'web/c'] })
    const watch = client.watch('pods', { namespace })
    let event
    do {
      for (const handled of [undefined, event]) {
        const [chunks, checkpoint] = [watch.checkpointChunks(handled), watch.checkpoint(handled)]
        t.equal(await textOf(chunks), JSON.stringify(checkpoint))
        t.equal(checkpoint.checksum, checksumOf(checkpoint))
      }
    } while ((event = (await watch.next()).value).type !== 'SYNCED')
  })
}

/** More objects than stay on the heap, from no server. */
class Many extends WatchMachine {
  round = 1

  createSource() {
    const objectOf = index => ({ metadata: { name: `é"${index}`, uid: `u${index}`, resourceVersion: `${this.round}` } })
    const objects = () => Array.from({ length: 12_000 / this.round }, (_, index) => objectOf(index * this.round))
    return {
      async *list() {
        yield { items: objects(), resourceVersion: '1' }
      },
      watch: async () => ({ [Symbol.asyncIterator]: () => ({ next: () => new Promise(() => {}) }) }),
    }
  }
}

t.test('the place is that of the call, and reading gives way to timers', async t => {
  let [now, step, pauses] = [0, 0, 0]
  const setTimer = (callback, ms) => ((pauses += Number(ms === 0)), systemClock.setTimer(callback, ms))
  const watch = new Many({}, 'pods', { clock: { ...systemClock, now: () => (now += step), setTimer } })
  t.teardown(() => watch.close())
  await take(watch, 12_001)
  const [chunks, checkpoint] = [watch.checkpointChunks(), watch.checkpoint()]
  t.equal(checkpoint.scopes[0].objects.length, 12_000)
  t.equal(checkpoint.checksum, checksumOf(checkpoint))

  watch.round = 2
  watch.relist()
  t.equal((await take(watch, 12_001)).at(-1), 'SYNCED relist')
  ;[step, pauses] = [5, 0]
  t.ok((await textOf(chunks)) === JSON.stringify(checkpoint))
  t.ok(pauses >= 10, `${pauses} pauses`)
  await t.rejects(textOf(chunks), { code: 'VIGIL_ALREADY_CONSUMED' })
})

t.test('a refusal comes at the call', async t => {
  const { client } = await rig(t, { pods: ['a', 'b', 'c', 'd'] })
  const watch = client.watch('pods')
  const { value: old } = await watch.next()
  await take(watch, 2)
  t.throws(() => watch.checkpointChunks(old), { code: 'VIGIL_CHECKPOINT' })
})
