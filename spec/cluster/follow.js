// Follows a scene with a real watch, and keeps a log of what it delivered.
import { createClient } from '../../lib/index.js'
import { createScene, stateOf } from '../../scripts/cluster/scene.js'
import { until } from '../support/until.js'

// Shorter than a watch's idle timeout, which would otherwise mend what the spec means to test.
const patienceMs = 75_000

/** What `scene.mutate()` does. */
export const everyStep = [
  'ADDED created',
  'MODIFIED changed',
  'MODIFIED changed',
  'DELETED deleted',
  'DELETED recreated',
  'ADDED recreated',
  'ADDED brief',
  'DELETED brief',
]

/** Runs a watch until its first SYNCED. `log` holds what came after that. */
export async function follow(t, clientOptions, resource, options, connect = createClient) {
  const client = await connect(clientOptions)
  t.teardown(() => client.close())
  const errors = []
  const watch = client.watch(resource, { ...options, onError: error => errors.push(error) })
  const view = new Map()
  const all = []
  const consume = async () => {
    for await (const { type, object, cause, inferred } of watch) {
      all.push(object ? `${type} ${object.metadata.name}${inferred ? ' (inferred)' : ''}` : `SYNCED ${cause}`)
      if (type === 'DELETED') view.delete(object.metadata.name)
      else if (object) view.set(object.metadata.name, stateOf(object))
    }
  }
  consume().catch(t.threw)
  const start = await until(() => all.findIndex(line => line.startsWith('SYNCED')) + 1, 'the first SYNCED')
  const isLive = () => watch.status.phase === 'watching' && watch.status.staleSince === null
  await until(isLive)
  const log = () => all.slice(start)
  const hears = line => until(() => log().includes(line), line, patienceMs)
  return { client, watch, view, errors, all, log, hears, isLive }
}

/** `port` is where the scene's relay leads, `connect` makes the client, and the rest are the watch's options. */
export async function followScene(t, cluster, { port, connect, ...options } = {}) {
  const scene = await createScene(cluster, { port })
  t.teardown(() => scene.relay.close())
  const follower = await follow(
    t,
    scene.clientOptions,
    'configmaps',
    { namespace: scene.namespace, ...options },
    connect,
  )
  return { scene, ...follower, ...(await proveLive(scene, follower)) }
}

/** A fault must find the stream open, and only an event shows that it is. */
async function proveLive(scene, follower) {
  await scene.change('kept', 'before')
  await follower.hears('MODIFIED kept')
  return { log: () => follower.log().slice(1) }
}

/** A last change marks the end, so that nothing which comes late goes unseen. */
export async function finish(t, { scene, hears, view, log }) {
  await scene.create('last')
  await hears('ADDED last')
  t.ok((await scene.truth())(view), 'the view equals the server')
  return log().slice(0, -1)
}
