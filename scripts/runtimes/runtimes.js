// The runtimes and conditions under test. docs/runtimes.md lists the same versions.
import { createRequire } from 'node:module'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { buildSync } from 'esbuild'
import { condaPrefix } from '../cluster/tools.js'
import { plugin } from '../package/setups.js'
import { tool } from '../package/workspace.js'

function fromConda(name, version, program = name) {
  return join(condaPrefix(`${program}-${version}`, [`${name}=${version}`]), 'bin', program)
}

export const nodeVersions = ['20.1.0', '20.20.2', '22.22.3', '24.16.0', '26.10.0']

export const locateNode = version => fromConda('nodejs', version, 'node')

function node(version, { under, flagsFor = () => [], ...rest } = {}) {
  return {
    name: under ? `Node ${version}, ${under}` : `Node ${version}`,
    under,
    locate: () => locateNode(version),
    argumentsFor: (program, place) => [...flagsFor(place), program],
    ...rest,
  }
}

function permissionModel(...flags) {
  return {
    under: 'permission model',
    flagsFor: ({ project, cluster }) => [
      ...flags,
      '--disable-warning=ExperimentalWarning',
      ...[project, cluster.folder].map(folder => `--allow-fs-read=${folder}/*`),
    ],
    exceptions: { plugin: 'VIGIL_CREDENTIALS' },
  }
}

/** In a mount namespace of its own. The program starts only if its folder really refuses writes. */
function readOnly({ name, locate, argumentsFor }) {
  const script =
    'for at in / "$(stat -c %m .)"; do mount -o remount,bind,ro "$at" || exit; done; test ! -w . && exec "$@"'
  return {
    name: `${name}, read-only file system`,
    locate: () => (locate(), 'unshare'),
    argumentsFor: (...given) => [
      '--map-root-user',
      '--mount',
      'sh',
      '-c',
      script,
      'sh',
      locate(),
      ...argumentsFor(...given),
    ],
  }
}

function bun(version) {
  return {
    name: `Bun ${version}`,
    locate: () => fromConda('bun', version),
    argumentsFor: program => ['--no-install', program],
    lacksUpgrades: true,
    // Its node:http cannot use a socket that it is given, and its node:http2 cannot send CONNECT.
    exceptions: Object.fromEntries(
      ['kubectl proxy', 'http proxy', 'https proxy', 'h2 proxy'].map(name => [name, 'VIGIL_UNSUPPORTED_RUNTIME']),
    ),
  }
}

function deno(version) {
  const grants = ['--allow-net=127.0.0.1', '--allow-env', `--allow-run=${plugin}`]
  return {
    name: `Deno ${version}`,
    locate: () => fromConda('deno', version),
    argumentsFor: (program, { cluster }) => ['run', ...grants, `--allow-read=${cluster.folder},${plugin}`, program],
  }
}

const workerd = {
  name: 'workerd, kubevigil/core',
  // The program itself, not npm's script that starts it, so that signals reach it.
  locate: () => createRequire(tool('workerd'))('workerd').default,
  argumentsFor: (_program, place) => ['test', writeWorker(place)],
  usesFetch: true,
  // workerd logs the test's progress, and each connection that fails.
  expectedStderr: /^.*\[ (TEST|PASS) \].*\n|^.* info: exception = .* disconnected: .*\nstack: .*\n/gm,
}

/**
 * `locate` installs a runtime and returns its path. `exceptions` names the contexts of ../package/setups.js that fail
 * on it, and how. One that `refuses` must say that it is unsupported.
 */
export const runtimes = [
  ...nodeVersions.map(version => node(version)),
  bun('1.3.11'),
  deno('2.8.0'),
  { ...deno('2.7.14'), refuses: true },
  workerd,
  node('20.20.2', permissionModel('--experimental-permission')),
  node('26.10.0', permissionModel('--permission', '--allow-net')),
  readOnly(node('24.16.0')),
  node('24.16.0', { under: '32 MB heap', flagsFor: () => ['--max-old-space-size=32'], takesBulk: true }),
]

/** The worker has no Node compatibility, and can reach nothing but the relay. */
function writeWorker({ project, port, cluster, options }) {
  const outfile = join(project, 'worker.bundle.js')
  buildSync({ entryPoints: [join(project, 'worker.js')], outfile, bundle: true, format: 'esm', platform: 'neutral' })
  const settings = { server: `https://localhost:${port}`, token: cluster.tokens.admin, options }
  const config = `
    using Workerd = import "/workerd/workerd.capnp";
    const config :Workerd.Config = (services = [
      (name = "main", worker = (
        modules = [(name = "worker", esModule = embed "worker.bundle.js")],
        compatibilityDate = "2025-01-01",
        bindings = [(name = "settings", json = ${JSON.stringify(JSON.stringify(settings))})],
        globalOutbound = "cluster")),
      (name = "cluster", external = (
        address = "127.0.0.1:${port}",
        https = (certificateHost = "localhost", tlsOptions = (trustedCertificates = [${JSON.stringify(cluster.ca)}]))))]);`
  const path = join(project, 'workerd.capnp')
  writeFileSync(path, config)
  return path
}
