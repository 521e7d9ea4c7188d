// What a node needs from the machine, beside the Kubernetes binaries.
import { execFileSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { kubernetesBinaries } from '../cluster/tools.js'

export const busybox = '/bin/busybox'
export const cniFolder = '/usr/lib/cni'

/** Debian's packages, each with a file that shows it to be installed. */
const packages = {
  containerd: '/usr/bin/containerd',
  runc: '/usr/sbin/runc',
  'containernetworking-plugins': join(cniFolder, 'ptp'),
  'busybox-static': '/usr/share/doc/busybox-static',
  iproute2: '/bin/ip',
  uidmap: '/usr/bin/newuidmap',
}

/** Installs what is missing if this is root on a system with apt, and otherwise says what to install. */
export function ensurePrograms(): void {
  if (process.platform !== 'linux') throw new Error(`A node needs Linux, and this is ${process.platform}.`)
  kubernetesProgram('kubelet')
  const missing = Object.entries(packages).flatMap(([name, file]) => (existsSync(file) ? [] : name))
  if (missing.length === 0) return
  if (process.getuid!() !== 0 || !existsSync('/usr/bin/apt-get')) {
    throw new Error(`A node needs these Debian packages: ${missing.join(' ')}`)
  }
  const options = {
    stdio: ['ignore', 2, 2] as ['ignore', 2, 2],
    env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive' },
  }
  execFileSync('apt-get', ['update', '-qq'], options)
  execFileSync('apt-get', ['install', '-y', '-qq', '--no-install-recommends', ...missing], options)
}

export function kubernetesProgram(name: string): string {
  const path = join(dirname(kubernetesBinaries().apiserver), name)
  if (existsSync(path)) return path
  throw new Error(`A node needs ${path}. Set KUBEVIGIL_KUBERNETES_VERSION to have conda-forge's release installed.`)
}
