// A cluster of one real node: a kubelet, containerd and runc, with a scheduler and the workload controllers.
import { execFile, execFileSync } from 'node:child_process'
import { chmodSync, chownSync, copyFileSync, mkdirSync, writeFileSync } from 'node:fs'
import { get } from 'node:http'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { createAuthority, issueCertificate } from '../../lib/testing/certificates.js'
import { until } from '../../spec/support/until.js'
import { kubeconfigText, startCluster } from '../cluster/cluster.js'
import { Sandbox } from '../cluster/sandbox.js'
import type { Cluster } from '../cluster/types.js'
import { buildImage } from './image.js'
import { currentNamespaces, type Namespaces, nodeAddress } from './namespaces.js'
import { kubernetesProgram } from './programs.js'
import { containerdSettings, kubeletSettings, podNetwork } from './settings.js'

type Program = ReturnType<Sandbox['program']>

export type RealNode = Cluster & { kubelet: Program; containerd: Program }

const controllers = ['job', 'deployment', 'replicaset', 'statefulset', 'garbagecollector']
const kubeletHealthUrl = 'http://127.0.0.1:10248/healthz'

/** `kubelet` is added to the kubelet's settings. One set of namespaces takes one node. */
export async function startNode({ kubelet = {} }: { kubelet?: object } = {}): Promise<RealNode> {
  const namespaces = currentNamespaces()
  if (!namespaces) throw new Error('A node needs namespaces of its own. Run this under scripts/real-node/enter.ts.')
  const sandbox = new Sandbox()
  const authority = createAuthority({ commonName: 'kubevigil node' })
  const client = issueCertificate(authority, { commonName: 'admin' })
  let cluster: Cluster | undefined
  const close = async (): Promise<void> => void (await Promise.all([sandbox.close(), cluster?.close()]))
  try {
    const flags = [
      '--kubelet-preferred-address-types=InternalIP',
      `--kubelet-client-certificate=${sandbox.write('client.crt', client.cert)}`,
      `--kubelet-client-key=${sandbox.write('client.key', client.key)}`,
      // No controller here would lift the taint of a new node.
      '--disable-admission-plugins=TaintNodesByCondition',
    ]
    cluster = await startCluster({ authority, flags })
    const programs = await startPrograms(sandbox, cluster, namespaces, kubelet)
    return { ...cluster, ...programs, close }
  } catch (error) {
    await close()
    throw error
  }
}

async function startPrograms(
  sandbox: Sandbox,
  cluster: Cluster,
  { inside, rootId }: Namespaces,
  settings: object,
): Promise<Pick<RealNode, 'kubelet' | 'containerd'>> {
  // The node's root may read nothing else of ours, not even the project's folder.
  const folder = join(sandbox.folder, 'node')
  chmodSync(sandbox.folder, 0o711)
  mkdirSync(folder, { mode: 0o700 })
  chownSync(folder, rootId, rootId)
  const share = (name: string, text: string): string => {
    writeFileSync(join(folder, name), text)
    chownSync(join(folder, name), rootId, rootId)
    return join(folder, name)
  }
  const ctr = (...words: string[]): [string, string[]] => {
    const { command, args } = inside(['ctr', '--namespace', 'k8s.io', ...words])
    return [command, args]
  }

  const { kubeconfig, admin } = cluster
  await admin.create('/apis/rbac.authorization.k8s.io/v1/clusterrolebindings', {
    metadata: { name: 'kubelet-client' },
    roleRef: { kind: 'ClusterRole', name: 'system:kubelet-api-admin' },
    subjects: [{ kind: 'User', name: 'admin' }],
  })
  const common = [`--kubeconfig=${kubeconfig}`, '--leader-elect=false', '--secure-port=0']
  const managers = { 'kube-scheduler': [], 'kube-controller-manager': [`--controllers=${controllers.join(',')}`] }
  for (const [name, own] of Object.entries(managers)) {
    await sandbox
      .program({ name, command: kubernetesProgram(name), args: [...common, ...own], isReady: async () => true })
      .start()
  }

  share('pods.conflist', JSON.stringify(podNetwork))
  const containerd = sandbox.program({
    name: 'containerd',
    ...inside(['containerd', '--config', share('containerd.toml', containerdSettings(folder))]),
    isReady: () => promisify(execFile)(...ctr('version')),
  })
  await containerd.start()
  const input = buildImage(join(sandbox.folder, 'image'))
  execFileSync(...ctr('images', 'import', '--snapshotter', 'native', '-'), { input })

  copyFileSync(kubernetesProgram('kubelet'), join(folder, 'kubelet'))
  const all = { ...kubeletSettings(share('ca.crt', cluster.ca)), ...settings }
  const kubelet = sandbox.program({
    name: 'kubelet',
    ...inside([
      join(folder, 'kubelet'),
      `--config=${share('kubelet.yaml', JSON.stringify(all))}`,
      `--kubeconfig=${share('kubeconfig', kubeconfigText({ ...cluster.clientOptions, namespace: undefined }))}`,
      `--node-ip=${nodeAddress}`,
    ]),
    isReady: () =>
      new Promise((resolve, reject) =>
        get(kubeletHealthUrl, { agent: false }, answer => resolve(answer.resume().statusCode === 200)).on(
          'error',
          reject,
        ),
      ),
  })
  await kubelet.start()
  let why = 'it has not registered'
  const isReady = async (): Promise<boolean> => {
    const [node] = await admin.list('/api/v1/nodes')
    const ready = node?.status.conditions.find(({ type }: { type: string }) => type === 'Ready')
    why = ready?.message ?? why
    return ready?.status === 'True'
  }
  await until(isReady, 'the node is ready', 40_000).catch(() => {
    throw new Error(`The node is not ready: ${why}. The kubelet's log ends:\n${kubelet.log().slice(-3000)}`)
  })
  return { kubelet, containerd }
}
