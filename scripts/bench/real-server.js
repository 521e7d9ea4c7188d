// A real kube-apiserver holding 10,000 running pods. Seeding takes minutes, so etcd's data is kept between runs.
import { createHash } from 'node:crypto'
import { cpSync, existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { startCluster } from '../cluster/cluster.js'
import { createPods, podManifest, podName, podStatus } from '../cluster/pods.js'
import { kubernetesBinaries } from '../cluster/tools.js'

export const podCount = 10_000
const namespaces = Array.from({ length: 10 }, (_, index) => `team-${index}`)
const podsPerNamespace = podCount / namespaces.length

async function seededFolder() {
  const recipe = JSON.stringify([podCount, podManifest(0), podStatus(0), kubernetesBinaries()])
  const name = `bench-${createHash('sha256').update(recipe).digest('hex').slice(0, 8)}`
  const folder = fileURLToPath(new URL(`../../.tools/${name}`, import.meta.url))
  if (existsSync(folder)) return folder

  console.error(`Creating ${podCount} pods, which takes a few minutes the first time`)
  const cluster = await startCluster()
  try {
    for (const [index, namespace] of namespaces.entries()) {
      await cluster.admin.createNamespace(namespace)
      await createPods(cluster.admin, { namespace, first: index * podsPerNamespace, count: podsPerNamespace })
    }
    const sample = await cluster.admin.list(`/api/v1/namespaces/${namespaces[0]}/pods`)
    await cluster.compact()
    const draft = `${folder}.draft`
    rmSync(draft, { recursive: true, force: true })
    mkdirSync(draft, { recursive: true })
    writeFileSync(join(draft, 'sample.json'), JSON.stringify(sample))
    cpSync(cluster.snapshot(), join(draft, 'etcd'), { recursive: true })
    renameSync(draft, folder)
    return folder
  } finally {
    await cluster.close()
  }
}

/** A thousand of the pods, as the server lists them. */
export async function samplePods() {
  return JSON.parse(readFileSync(join(await seededFolder(), 'sample.json'), 'utf8'))
}

export async function startRealServer(flags = []) {
  const folder = await seededFolder()
  const cluster = await startCluster({ flags })
  await cluster.restore(join(folder, 'etcd'))
  // The first list waits for the server's own cache to fill.
  await cluster.admin.get('/api/v1/pods?resourceVersion=0&labelSelector=none')

  async function changeOnePercent() {
    const patch = { metadata: { annotations: { changed: new Date().toISOString() } } }
    for (let index = 0; index < podCount; index += 100) {
      const namespace = namespaces[Math.floor(index / podsPerNamespace)]
      await cluster.admin.patch(`/api/v1/namespaces/${namespace}/pods/${podName(index)}`, patch)
    }
  }
  return Object.assign(cluster, { changeOnePercent })
}
