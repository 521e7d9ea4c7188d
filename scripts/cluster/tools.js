// Programs and packages that only development needs, installed on first use.
import { execFileSync, spawnSync } from 'node:child_process'
import { existsSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { ensureInstalled } from '../build/install.js'

const toolsFolder = fileURLToPath(new URL('../../.tools', import.meta.url))
const peersFolder = fileURLToPath(new URL('../peers', import.meta.url))
const defaultKubernetesVersion = '1.34.3'

/** The folder `.tools/<name>`, holding these conda-forge packages. Programs are in its `bin`. */
export function condaPrefix(name, specs, advice = '') {
  const prefix = join(toolsFolder, name)
  const isInstalled = () => existsSync(join(prefix, 'conda-meta'))
  installOnce(name, isInstalled, () => {
    rmSync(prefix, { recursive: true, force: true })
    const args = ['create', '--yes', '--quiet', '--prefix', prefix, '--override-channels', '-c', 'conda-forge']
    const what = `${specs.join(', ')} from conda-forge`
    console.error(`Installing ${what}`)
    // Standard output may be carrying TAP or a benchmark's results.
    const { error, status } = spawnSync('micromamba', [...args, ...specs], { stdio: ['ignore', 2, 2] })
    if (error) {
      throw new Error(
        `Cannot install ${what}. Install micromamba (https://mamba.readthedocs.io) and retry. ${advice}`.trim(),
      )
    }
    if (status !== 0) throw new Error(`micromamba could not install ${what}. Its output above says why.`)
  })
  return prefix
}

/** Paths of etcd, kube-apiserver and kubectl. Naming a version skips KUBEBUILDER_ASSETS and PATH. */
export function kubernetesBinaries(version = process.env.KUBEVIGIL_KUBERNETES_VERSION) {
  if (!version) {
    const assets = process.env.KUBEBUILDER_ASSETS
    const found = binariesIn(assets ? [assets] : (process.env.PATH ?? '').split(delimiter))
    if (found) return found
    if (assets) throw new Error(`KUBEBUILDER_ASSETS (${assets}) must hold etcd, kube-apiserver and kubectl.`)
  }
  version ||= defaultKubernetesVersion
  if (!/^\d+\.\d+(\.\d+)?$/.test(version)) {
    throw new Error(`A Kubernetes version looks like ${defaultKubernetesVersion}, not ${JSON.stringify(version)}.`)
  }
  const prefix = condaPrefix(
    `kubernetes-${version}`,
    [`kubernetes-server=${version}`, `kubernetes-client=${version}`, 'etcd'],
    'Or put etcd, kube-apiserver and kubectl on PATH, or in the folder that KUBEBUILDER_ASSETS names.',
  )
  const installed = binariesIn([join(prefix, 'bin')])
  if (!installed) throw new Error(`${prefix} lacks etcd, kube-apiserver or kubectl. Delete it and run this again.`)
  return installed
}

/** The path of a Node that the peers run on: 22.19 or later. */
export function modernNode() {
  const [major, minor] = process.versions.node.split('.').map(Number)
  if (major > 22 || (major === 22 && minor >= 19)) return process.execPath
  return join(condaPrefix('node-24', ['nodejs=24'], 'Or run this with Node 22.19 or later.'), 'bin', 'node')
}

/** Installs the other Kubernetes clients as their lockfile has them, and returns their folder. */
export function installPeers() {
  installOnce(
    'peers',
    () => false,
    () => ensureInstalled(peersFolder),
  )
  return peersFolder
}

/** The minor version of a kube-apiserver binary: 34 for 1.34.3. */
export function minorVersionOf(apiserver) {
  return Number(/v1\.(\d+)/.exec(execFileSync(apiserver, ['--version'], { encoding: 'utf8' }))?.[1])
}

function binariesIn(folders) {
  const find = name => folders.map(folder => join(folder, name)).find(existsSync)
  const found = { etcd: find('etcd'), apiserver: find('kube-apiserver'), kubectl: find('kubectl') }
  return Object.values(found).every(Boolean) ? found : undefined
}

/** A marker holds the installer's process id until it succeeds, so others wait for a live one and redo a dead one's work. */
function installOnce(name, isInstalled, install) {
  const marker = join(toolsFolder, `${name}.installing`)
  if (isInstalled() && !existsSync(marker)) return
  mkdirSync(toolsFolder, { recursive: true })
  const wasAbandoned = claim(marker)
  try {
    if (wasAbandoned || !isInstalled()) install()
  } catch (error) {
    writeFileSync(marker, 'failed')
    throw error
  }
  rmSync(marker)
}

function claim(marker) {
  // A link appears with its content, where a new file would be empty for a moment.
  const draft = `${marker}.${process.pid}`
  writeFileSync(draft, String(process.pid))
  try {
    for (;;) {
      try {
        linkSync(draft, marker)
        return false
      } catch (error) {
        if (error.code !== 'EEXIST') throw error
      }
      const owner = readIfPresent(marker)
      if (owner !== undefined && !isAlive(Number(owner))) {
        writeFileSync(marker, String(process.pid))
        return true
      }
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 250)
    }
  } finally {
    rmSync(draft)
  }
}

function isAlive(pid) {
  try {
    return pid > 0 && process.kill(pid, 0)
  } catch (error) {
    return error.code === 'EPERM'
  }
}

function readIfPresent(path) {
  try {
    return readFileSync(path, 'utf8')
  } catch (error) {
    if (error.code !== 'ENOENT') throw error
  }
}
