// What a pod's status says of the lives of its containers.
import { timeAt } from './lines.js'

interface Terminated {
  containerID?: string
  exitCode: number
  startedAt?: string | null
  finishedAt?: string | null
}

interface ContainerStatus {
  name: string
  containerID?: string
  restartCount?: number
  state?: { waiting?: { reason?: string }; running?: { startedAt?: string }; terminated?: Terminated }
  lastState?: { terminated?: Terminated }
}

type ContainerSpec = { name: string; restartPolicy?: string }

export interface Pod {
  metadata: { name: string; namespace: string; uid: string; deletionTimestamp?: string }
  spec?: {
    restartPolicy?: string
    initContainers?: ContainerSpec[]
    containers?: ContainerSpec[]
    ephemeralContainers?: ContainerSpec[]
  }
  status?: {
    phase?: string
    initContainerStatuses?: ContainerStatus[]
    containerStatuses?: ContainerStatus[]
    ephemeralContainerStatuses?: ContainerStatus[]
  }
}

/** One run of a container, from a start to an exit. */
export interface Life {
  readonly id: string
  readonly restartCount: number
  /** In whole seconds, rounded down, as is `finishedAt`. */
  readonly startedAt: string
  readonly exit?: { readonly code: number; readonly finishedAt: string; readonly isLast: boolean }
}

/** The lives that the kubelet serves: one by default, and one with `previous=true`. */
export interface Lives {
  readonly current?: Life
  readonly previous?: Life
  /** A pod has `vanished` if it went while nobody watched, so that its last status is not known. */
  readonly pod: 'live' | 'finished' | 'deleted' | 'vanished'
}

export const podFields = [
  'metadata.deletionTimestamp',
  'spec.restartPolicy',
  'status.phase',
  ...['initContainer', 'container', 'ephemeralContainer'].flatMap(kind => [
    `spec.${kind}s.name`,
    `spec.${kind}s.restartPolicy`,
    `status.${kind}Statuses`,
  ]),
]

export function containersOf({ spec = {} }: Pod): string[] {
  return [spec.initContainers, spec.containers, spec.ephemeralContainers]
    .flatMap(list => list ?? [])
    .map(({ name }) => name)
}

export function hasFinished({ status }: Pod): boolean {
  return status?.phase === 'Succeeded' || status?.phase === 'Failed'
}

function statusOf(pod: Pod, container: string): ContainerStatus | undefined {
  const { initContainerStatuses, containerStatuses, ephemeralContainerStatuses } = pod.status ?? {}
  const statuses = [initContainerStatuses, containerStatuses, ephemeralContainerStatuses].flatMap(list => list ?? [])
  return statuses.find(({ name }) => name === container)
}

/** Why the kubelet cannot make the container, such as `ErrImagePull` or `CreateContainerConfigError`. */
export function obstacleOf(pod: Pod, container: string): string | undefined {
  return /^\w*(Image|CreateContainer)\w*$/.exec(statusOf(pod, container)?.state?.waiting?.reason ?? '')?.[0]
}

export function livesOf(pod: Pod, container: string): Lives {
  const { containerID, restartCount = 0, state, lastState } = statusOf(pod, container) ?? {}
  const ended = (exit: Terminated | undefined, count: number, isLatest: boolean): Life | undefined => {
    if (!exit?.containerID) return undefined
    const finishedAt = Date.parse(exit.finishedAt ?? '') || 0
    // A container that could not start has the epoch for its start.
    const startedAt = timeAt(Date.parse(exit.startedAt ?? '') || finishedAt)
    const isLast = isLatest && !restarts(pod, container, exit.exitCode)
    const { containerID: id, exitCode: code } = exit
    return { id, restartCount: Math.max(count, 0), startedAt, exit: { code, finishedAt: timeAt(finishedAt), isLast } }
  }
  const phase = hasFinished(pod) ? 'finished' : 'live'
  const last = lastState?.terminated
  const current =
    state?.running && containerID
      ? { id: containerID, restartCount, startedAt: timeAt(Date.parse(state.running.startedAt ?? '') || 0) }
      : ended(state?.terminated, restartCount, true)
  if (current)
    return {
      current,
      previous: last?.containerID === current.id ? undefined : ended(last, restartCount - 1, false),
      pod: phase,
    }
  // A container that waits serves its last life. The count includes the next one as soon as that has an id.
  return { current: ended(last, restartCount - Number(containerID !== last?.containerID), true), pod: phase }
}

function restarts(pod: Pod, container: string, exitCode: number): boolean {
  const { restartPolicy = 'Always', initContainers, containers } = pod.spec ?? {}
  const init = initContainers?.find(({ name }) => name === container)
  const spec = init ?? containers?.find(({ name }) => name === container)
  if (!spec || hasFinished(pod) || pod.metadata.deletionTimestamp) return false
  if (spec.restartPolicy) return true
  return restartPolicy !== 'Never' && (exitCode !== 0 || (restartPolicy === 'Always' && !init))
}
