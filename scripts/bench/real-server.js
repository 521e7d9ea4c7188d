// A real kube-apiserver holding 10,000 running pods. Seeding takes minutes, so etcd's data is kept between runs.
import { cpSync, existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { startCluster } from '../cluster/cluster.js'
import { kubernetesBinaries } from '../cluster/tools.js'
import { digest } from './objects/dice.js'
import { planPods } from './objects/pods.js'
import { reportCount, reportOf, reportType } from './objects/reports.js'
import { namespaces } from './objects/workloads.js'

export const podCount = 10_000

const pods = planPods(podCount)
const podsPath = ({ namespace }) => `/api/v1/namespaces/${namespace}/pods`
const reportsPath = `/apis/${reportType.group}/${reportType.version}/namespaces/default/${reportType.plural}`

async function seed(admin) {
  for (const namespace of namespaces) {
    await admin.createNamespace(namespace)
    await admin.create(`/api/v1/namespaces/${namespace}/serviceaccounts`, { metadata: { name: 'default' } })
  }
  const waiting = pods.values()
  const createPods = async () => {
    for (const pod of waiting) {
      // Two writes, as in a real cluster: the server drops the status of a new pod.
      await admin.create(`${podsPath(pod)}?fieldManager=kube-controller-manager`, pod.manifest)
      await admin.patch(`${podsPath(pod)}/${pod.name}/status?fieldManager=kubelet`, { status: pod.status })
    }
  }
  await Promise.all(Array.from({ length: 16 }, createPods))
  await admin.createCrd(reportType)
  for (let index = 0; index < reportCount; index++) await admin.create(reportsPath, reportOf(index))
}

async function seededFolder() {
  const name = `bench-${digest(JSON.stringify([pods, reportOf(0), kubernetesBinaries()])).slice(0, 8)}`
  const folder = fileURLToPath(new URL(`../../.tools/${name}`, import.meta.url))
  if (existsSync(folder)) return folder

  console.error(`Creating ${podCount} pods, which takes a few minutes the first time`)
  const cluster = await startCluster({ admitsServiceAccounts: true })
  try {
    await seed(cluster.admin)
    const served = await cluster.admin.list('/api/v1/pods')
    await cluster.compact()
    const draft = `${folder}.draft`
    rmSync(draft, { recursive: true, force: true })
    mkdirSync(draft, { recursive: true })
    writeFileSync(join(draft, 'pods.json'), JSON.stringify(served))
    cpSync(cluster.snapshot(), join(draft, 'etcd'), { recursive: true })
    renameSync(draft, folder)
    return folder
  } finally {
    await cluster.close()
  }
}

/** One in `every` of the pods, as the server lists them. */
export async function samplePods(every = 1) {
  const served = JSON.parse(readFileSync(join(await seededFolder(), 'pods.json'), 'utf8'))
  return served.filter((_, index) => index % every === 0)
}

export async function startRealServer(flags = []) {
  const folder = await seededFolder()
  const cluster = await startCluster({ flags })
  await cluster.restore(join(folder, 'etcd'))
  // The first list waits for the server's own cache to fill.
  await cluster.admin.get('/api/v1/pods?resourceVersion=0&labelSelector=none')

  async function changeOnePercent() {
    const patch = { metadata: { annotations: { changed: new Date().toISOString() } } }
    for (const pod of pods.filter((_, index) => index % 100 === 0)) {
      await cluster.admin.patch(`${podsPath(pod)}/${pod.name}`, patch)
    }
  }
  return Object.assign(cluster, { changeOnePercent })
}
