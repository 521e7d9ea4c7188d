import { startCluster } from '../../cluster/cluster.js'
import type { Cluster } from '../../cluster/types.js'
import { divide, using, valuesOf } from './shared.js'

type Results = Record<string, Record<string, number>[]>
type Compare = (title: string, server: object, jobs: Record<string, object>) => Promise<Results>

const namespaces = Array.from({ length: 200 }, (_, index) => `team-${index}`)

async function addParents({ admin }: Cluster, from: number, to: number): Promise<void> {
  let next = from
  const addSome = async (): Promise<void> => {
    for (let index; (index = next++) < to;) {
      const [path, name] = [`/api/v1/namespaces/${namespaces[index % namespaces.length]}`, `app-${index}`]
      const parent = await admin.create(`${path}/configmaps`, { metadata: { name, labels: { parent: '' } } })
      const ownerReferences = [
        { apiVersion: 'v1', kind: 'ConfigMap', name, uid: parent.metadata.uid, controller: true },
      ]
      await admin.create(`${path}/secrets`, { metadata: { name, ownerReferences } })
    }
  }
  await Promise.all(Array.from({ length: 16 }, addSome))
}

export function controllerRow(compare: Compare): Promise<object[]> {
  return using(startCluster(), async (cluster: Cluster) => {
    for (const name of namespaces) await cluster.admin.createNamespace(name)
    const measure = (count: number): Promise<Results> =>
      compare(
        `A controller of ${count} objects`,
        { kubeconfig: cluster.kubeconfig },
        {
          all: { work: 'controller', count },
          '200 namespaces': { work: 'controller', count, namespace: namespaces },
        },
      )
    await addParents(cluster, 0, 1000)
    const few = await measure(1000)
    await addParents(cluster, 1000, 10_000)
    const many = await measure(10_000)
    return [
      {
        claim: 'controller CPU time over 200 namespaces ÷ over all',
        values: divide(valuesOf(many['200 namespaces'], 'cpuMs'), valuesOf(many.all, 'cpuMs')),
        atMost: 2,
      },
      {
        claim: 'controller time for 10,000 objects ÷ for 1,000',
        values: divide(valuesOf(many.all, 'wallMs'), valuesOf(few.all, 'wallMs')),
        atMost: 12,
      },
    ]
  })
}
