export type { V1Pod as Pod, V1PodSpec as PodSpec } from 'client-node'
