// What the recovery specs and benchmark share: a few objects, the changes made behind a client's back, and a verdict.
import { isDeepStrictEqual } from 'node:util'
import { startRelay } from '../../lib/testing/relay.js'

let scenes = 0

export const stateOf = ({ metadata }) => `${metadata.uid} ${metadata.resourceVersion}`

/** A namespace of its own with four ConfigMaps, and a relay to reach the cluster through. */
export async function createScene(cluster, { port = cluster.port } = {}) {
  const { admin } = cluster
  const namespace = `scene-${scenes++}`
  const path = `/api/v1/namespaces/${namespace}/configmaps`
  const create = name => admin.create(path, { metadata: { name } })
  const remove = name => admin.delete(`${path}/${name}`)
  const change = (name, step) => admin.patch(`${path}/${name}`, { data: { step: String(step) } })
  await admin.createNamespace(namespace)
  for (const name of ['changed', 'deleted', 'kept', 'recreated']) await create(name)
  const target = { port }
  const relay = await startRelay(target)

  return {
    namespace,
    relay,
    clientOptions: { ...cluster.clientOptions, server: `https://127.0.0.1:${relay.port}` },
    create,
    change,

    /** New connections go to this port, as when a balancer ejects a replica. Open ones stay where they are. */
    redirect(port) {
      target.port = port
    },

    async mutate() {
      await create('created')
      await change('changed', 1)
      await change('changed', 2)
      await remove('deleted')
      await remove('recreated')
      await create('recreated')
      await create('brief')
      await remove('brief')
    },

    /** Reads the server now, and returns a test of whether a Map from name to `stateOf` equals it. */
    async truth() {
      const expected = new Map((await admin.list(path)).map(item => [item.metadata.name, stateOf(item)]))
      return view => isDeepStrictEqual(view, expected)
    },
  }
}

/** Writes enough that a server restored to an earlier snapshot stays below this revision while it starts. */
export async function advanceRevision({ admin }) {
  const path = '/api/v1/namespaces/default/configmaps'
  const { metadata } = await admin.create(path, { metadata: { generateName: 'padding-' } })
  for (let step = 0; step < 100; step++) await admin.patch(`${path}/${metadata.name}`, { data: { step: String(step) } })
}
