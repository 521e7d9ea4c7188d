// Pods for the specs and benchmarks that run on the real node.
import { until } from '../../spec/support/until.js'
import { image } from './image.js'
import type { RealNode } from './node.js'

export const podsPath = '/api/v1/namespaces/default/pods'

export const shell = (name: string, script: string, more?: object): object => ({
  name,
  image,
  command: ['sh', '-c', script],
  ...more,
})

/** A pod whose container `main` runs a script, unless `spec` has containers of its own. */
export function createPod({ admin }: RealNode, name: string, script: string, spec?: object): Promise<unknown> {
  const usual = { restartPolicy: 'Never', terminationGracePeriodSeconds: 1, containers: [shell('main', script)] }
  return admin.create(podsPath, { metadata: { name, labels: { pod: name } }, spec: { ...usual, ...spec } })
}

export async function runPod(node: RealNode, name: string, script: string, spec?: object): Promise<void> {
  await createPod(node, name, script, spec)
  const isRunning = async (): Promise<boolean> => {
    await new Promise(resolve => setTimeout(resolve, 200))
    const { containerStatuses } = (await node.admin.get(`${podsPath}/${name}`)).status
    return containerStatuses?.every(({ state }: { state: object }) => !('waiting' in state))
  }
  await until(isRunning, `pod ${name} runs`, 180_000)
}

/** Prints 1, 2, 3 and so on, twenty a second, until the file /tmp/stop appears. Then it prints "last" and the count. */
export const counter = 'i=0; until [ -e /tmp/stop ]; do echo $((i=i+1)); sleep 0.05; done; echo last $i; sleep 1'
