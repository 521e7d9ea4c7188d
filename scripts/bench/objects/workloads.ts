// Pod templates as different teams write them. Pods of one shape would flatter any cache of strings or shapes.
import { Dice, words } from './dice.js'

export interface Container {
  name: string
  image: string
  [field: string]: unknown
}

export interface Workload {
  readonly name: string
  readonly namespace: string
  readonly replicas: number
  readonly metadata: { generateName: string; [field: string]: unknown }
  readonly spec: { containers: Container[]; [field: string]: unknown }
}

export const namespaces = Array.from({ length: 40 }, (_, index) => `team-${index}`)

/** Sizes fall off with rank, as in a real cluster: the largest has 9% of the pods, and most have two or three. */
export function workloadsOf(podCount: number): Workload[] {
  const workloads: Workload[] = []
  for (let left = podCount; left > 0; left -= workloads.at(-1)!.replicas) {
    const rank = workloads.length + 1
    workloads.push(workload(rank, Math.min(left, Math.ceil((0.09 * podCount) / rank ** 0.92))))
  }
  return workloads
}

function workload(rank: number, replicas: number): Workload {
  const dice = new Dice(`workload ${rank}`)
  const name = `${dice.pick(words)}-${dice.pick(words)}-${rank}`
  const hash = dice.hex(10)
  const volumes = dice.several(0, 2, index => volume(dice, `${dice.pick(words)}-${index}`, name))
  const owner = { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: `${name}-${hash}`, uid: dice.uid() }
  const labels = dice.several(0, 3, () => [`example.com/${dice.pick(words)}`, dice.pick(words)])
  const annotations = dice.several(0, 3, () => [`${dice.pick(words)}.example.com/${dice.pick(words)}`, dice.hex(40)])
  const sidecars = dice.pick([0, 0, 0, 0, 1, 1, 2])
  return {
    name,
    namespace: dice.pick(namespaces),
    replicas,
    metadata: {
      generateName: `${name}-${hash}-`,
      labels: { 'app.kubernetes.io/name': name, 'pod-template-hash': hash, ...Object.fromEntries(labels) },
      annotations: Object.fromEntries(annotations),
      ownerReferences: [{ ...owner, controller: true, blockOwnerDeletion: true }],
    },
    spec: {
      containers: Array.from({ length: 1 + sidecars }, (_, index) =>
        container(dice, index === 0 ? name : `${dice.pick(words)}-agent-${index}`, index === 0, volumes),
      ),
      volumes,
      ...(dice.chance(30) && { nodeSelector: { 'example.com/pool': dice.pick(words) } }),
      ...(dice.chance(40) && { securityContext: { runAsUser: 1000 + dice.below(9000), fsGroup: 2000 } }),
      ...(dice.chance(20) && { tolerations: [{ key: 'dedicated', value: dice.pick(words), effect: 'NoSchedule' }] }),
    },
  }
}

function volume(dice: Dice, name: string, owner: string): { name: string } {
  return { name, ...dice.pick([{ configMap: { name: owner } }, { secret: { secretName: owner } }, { emptyDir: {} }]) }
}

function container(dice: Dice, name: string, isMain: boolean, volumes: { name: string }[]): Container {
  const port = 3000 + dice.below(6000)
  const probe = (): object => ({ httpGet: { path: `/${dice.pick(words)}`, port }, periodSeconds: 5 + dice.below(25) })
  const variable = (index: number): object => ({
    name: `${dice.pick(words)}_${dice.pick(words)}_${index}`.toUpperCase(),
    ...dice.pick([
      { value: `https://${dice.pick(words)}.${dice.pick(namespaces)}.svc:${port}` },
      { value: String(dice.below(10_000)) },
      { value: dice.hex(16) },
      { valueFrom: { secretKeyRef: { name, key: dice.pick(words) } } },
      { valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
    ]),
  })
  return {
    name,
    image: `images.example/${name}:${dice.below(5)}.${dice.below(30)}.${dice.below(10)}`,
    env: dice.several(0, isMain ? 10 : 3, variable),
    resources: {
      requests: { cpu: `${10 * (1 + dice.below(50))}m`, memory: `${32 * (1 + dice.below(16))}Mi` },
      ...(dice.chance(60) && { limits: { memory: '1Gi' } }),
    },
    ...(isMain && { volumeMounts: volumes.map(each => ({ name: each.name, mountPath: `/etc/${each.name}` })) }),
    ...(dice.chance(30) && { args: dice.several(1, 4, () => `--${dice.pick(words)}=${dice.hex(6)}`) }),
    ...(dice.chance(70) && { ports: [{ name: `port-${port}`, containerPort: port }] }),
    ...(isMain && dice.chance(70) && { readinessProbe: probe() }),
    ...(isMain && dice.chance(50) && { livenessProbe: probe() }),
    ...(dice.chance(40) && { securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true } }),
  }
}
