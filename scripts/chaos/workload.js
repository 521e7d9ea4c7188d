// What happens to the objects. Failed writes do not matter: the witness learns from etcd what was written.
import { randomInt } from 'node:crypto'
import { until } from '../../spec/support/until.js'
import { createPod, createPods, podName } from '../cluster/pods.js'

export const nodes = 10
const pods = 200
const widgets = 5
const tickMs = 50
// On a starved machine, writes that pile up would starve the server further.
const maxPendingWrites = 8
const podsPath = '/api/v1/namespaces/default/pods'
const widgetsPath = '/apis/example.com/v1/namespaces/default/widgets'
const widgetDefinition = { group: 'example.com', kind: 'Widget' }

export async function startWorkload({ admin, minorVersion, replicas }) {
  const pending = new Set()
  let marks = 0
  const nextMark = () => ({ mark: String(marks++) })
  const podOptions = index => ({ nodes, labels: { half: index < pods / 2 ? '0' : '1' } })
  const orCreate = create => error => (error.statusCode === 404 ? create() : undefined)

  function touchPod() {
    const index = randomInt(pods)
    const path = `${podsPath}/${podName(index)}`
    const metadata = { annotations: nextMark(), labels: { track: randomInt(2) ? 'canary' : 'stable' } }
    const write = randomInt(8) === 0 ? admin.delete(path) : admin.patch(path, { metadata })
    return write.catch(orCreate(() => createPod(admin, index, podOptions(index))))
  }

  function touchWidget() {
    const name = `widget-${randomInt(widgets)}`
    const widget = { apiVersion: 'example.com/v1', kind: 'Widget', metadata: { name, annotations: nextMark() } }
    return admin.patch(`${widgetsPath}/${name}`, widget).catch(orCreate(() => admin.create(widgetsPath, widget)))
  }

  await admin.createCrd(widgetDefinition)
  for (const first of [0, pods / 2]) {
    await createPods(admin, { first, count: pods / 2, ...podOptions(first) })
  }
  const timer = setInterval(() => {
    if (pending.size >= maxPendingWrites) return
    const write = (randomInt(5) === 0 ? touchWidget() : touchPod()).catch(() => {}).then(() => pending.delete(write))
    pending.add(write)
  }, tickMs)

  return {
    deleteHalf: () => admin.delete(`${podsPath}?labelSelector=half%3D${randomInt(2)}`),

    async evictNode() {
      const apiVersion = minorVersion >= 22 ? 'policy/v1' : 'policy/v1beta1'
      const evict = ({ metadata: { name } }) => {
        const eviction = { apiVersion, kind: 'Eviction', metadata: { name }, deleteOptions: { gracePeriodSeconds: 0 } }
        // The churn may have deleted or changed the pod first.
        return admin.create(`${podsPath}/${name}/eviction`, eviction).catch(error => {
          if (error.statusCode !== 404 && error.statusCode !== 409) throw error
        })
      }
      await Promise.all(
        (await admin.list(`${podsPath}?fieldSelector=spec.nodeName%3Dnode-${randomInt(nodes)}`)).map(evict),
      )
    },

    deleteCrd: () => admin.deleteCrd('widgets.example.com'),
    createCrd: () => admin.createCrd(widgetDefinition),

    /** A replica builds a custom resource's cache on first use, and meanwhile rightly alarms a watch with a 429. */
    async warmCaches() {
      for (const { url } of replicas) {
        const read = () => admin.request('GET', `${widgetsPath}?resourceVersion=0`, undefined, { url })
        await until(() => read().then(Boolean, () => false), `${url} serves widgets from its cache`)
      }
    },

    async stop() {
      clearInterval(timer)
      await Promise.all(pending)
    },
  }
}
