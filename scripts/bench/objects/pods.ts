import { Dice, digest } from './dice.js'
import { type Workload, workloadsOf } from './workloads.js'

export interface PodPlan {
  readonly namespace: string
  /** It ends in the pod's number, by which a measurement checks that it has seen each once. */
  readonly name: string
  readonly manifest: object
  /** What a kubelet would report. */
  readonly status: object
}

const nodes = 250
const conditionTypes = ['PodReadyToStartContainers', 'Initialized', 'Ready', 'ContainersReady', 'PodScheduled']

export function planPods(count: number): PodPlan[] {
  const slots = workloadsOf(count).flatMap(workload => Array<Workload>(workload.replicas).fill(workload))
  return slots.map(planPod)
}

function planPod({ namespace, metadata, spec }: Workload, index: number): PodPlan {
  const dice = new Dice(`pod ${index}`)
  const name = `${metadata.generateName}${index}`
  const node = dice.below(nodes)
  const startedAt = Date.UTC(2025, 0, 1) + 1000 * dice.below(90 * 86_400)
  const time = (): string => new Date(startedAt + 1000 * dice.below(40)).toISOString().replace('.000', '')
  const podIP = `10.${128 + (index >> 16)}.${(index >> 8) & 255}.${index & 255}`
  const hostIP = `10.0.0.${1 + node}`
  return {
    namespace,
    name,
    manifest: { metadata: { ...metadata, name }, spec: { ...spec, nodeName: `node-${digest(hostIP).slice(0, 12)}` } },
    status: {
      phase: 'Running',
      conditions: conditionTypes.map(type => ({ type, status: 'True', lastTransitionTime: time() })),
      hostIP,
      hostIPs: [{ ip: hostIP }],
      podIP,
      podIPs: [{ ip: podIP }],
      startTime: time(),
      containerStatuses: spec.containers.map(({ name, image }) => ({
        name,
        image,
        imageID: `${image.split(':')[0]}@sha256:${digest(image)}`,
        containerID: `containerd://${dice.hex(64)}`,
        ready: true,
        started: true,
        restartCount: dice.chance(10) ? 1 + dice.below(20) : 0,
        state: { running: { startedAt: time() } },
      })),
    },
  }
}
