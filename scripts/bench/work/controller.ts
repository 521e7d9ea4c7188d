import { createClient } from 'kubevigil'
import { controller } from 'kubevigil/controller'
import { peakMiB, startMeter } from '../meter.js'

/** From the start of a controller until it has reconciled every object, and found the child of each. */
export default async function reconcileAll(job: {
  kubeconfig: string
  count: number
  namespace?: string[]
}): Promise<object> {
  const client = await createClient({ kubeconfig: job.kubeconfig })
  const stop = startMeter()
  const reconciled = new Set<string>()
  await new Promise<void>((resolve, reject) =>
    controller(client, 'configmaps', {
      namespace: job.namespace,
      labelSelector: 'parent',
      owns: ['secrets'],
      onError: reject,
      reconcile({ metadata }, context) {
        if (context.owned('secrets').length !== 1) throw new Error(`${metadata.name} lacks its child.`)
        if (reconciled.add(metadata.uid).size === job.count) resolve()
      },
    }),
  )
  return { ...stop(), peakMiB: peakMiB() }
}
