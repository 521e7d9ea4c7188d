// A real control plane on loopback: etcd and one or more kube-apiservers, with no controllers and no nodes.
import { generateKeyPairSync, randomUUID } from 'node:crypto'
import { createAuthority, issueCertificate } from '../../lib/testing/certificates.js'
import { until } from '../../spec/support/until.js'
import { createAdmin } from './admin.js'
import { startEtcd } from './etcd.js'
import { startEtcdRelay } from './etcd-relay.js'
import { freePort, Sandbox } from './sandbox.js'
import { kubernetesBinaries, minorVersionOf } from './tools.js'

/**
 * `flags` are added to kube-apiserver's, and `hosts` to the names in its certificate.
 * `authority` signs that certificate and is trusted for client certificates.
 * The token `admin` may do anything; the token `user` (user name "user") has no rights until `admin.grant()`.
 * With `admitsServiceAccounts`, a pod gets its token volume, and needs a service account that no controller will make.
 * With `relaysEtcd`, each replica has an `etcdRelay` that can fail. `readsFromCache` implies it, and makes the server
 * answer consistent reads and streaming lists from its watch cache, as it does with a current etcd.
 */
export async function startCluster({ version, ...options } = {}) {
  const binaries = kubernetesBinaries(version)
  const sandbox = new Sandbox()
  try {
    return await assemble(sandbox, binaries, options)
  } catch (error) {
    await sandbox.close()
    throw error
  }
}

async function assemble(sandbox, binaries, options) {
  const { replicas: count = 1, flags = [], hosts = [] } = options
  const { readsFromCache = process.env.KUBEVIGIL_READ_FROM_CACHE === '1', relaysEtcd } = options
  const authority = options.authority ?? createAuthority({ commonName: 'kubevigil cluster' })
  const ca = authority.cert
  const tokens = { admin: randomUUID(), user: randomUUID() }
  const caFile = sandbox.write('ca.crt', ca)
  const etcd = await startEtcd(sandbox, binaries.etcd)
  const sharedFlags = [
    `--client-ca-file=${caFile}`,
    ...identityFlags(sandbox, { authority, hosts, tokens }),
    '--bind-address=127.0.0.1',
    '--advertise-address=127.0.0.1',
    '--endpoint-reconciler-type=none',
    '--service-cluster-ip-range=10.96.0.0/16',
    '--authorization-mode=RBAC',
    ...(options.admitsServiceAccounts ? [] : ['--disable-admission-plugins=ServiceAccount']),
    ...flags,
  ]

  const replicas = []
  const isServing = replica => replica.state === 'ready' && !replica.etcdRelay?.isCut
  const chooseUrl = () => (replicas.find(isServing) ?? replicas[0]).url
  const admin = createAdmin({ chooseUrl, ca, token: tokens.admin })
  for (let index = 0; index < count; index++) {
    const port = await freePort()
    const url = `https://127.0.0.1:${port}`
    const etcdRelay =
      relaysEtcd || readsFromCache ? await startEtcdRelay(sandbox, { etcdUrl: etcd.url, readsFromCache }) : undefined
    const program = sandbox.program({
      name: `kube-apiserver-${index}`,
      command: binaries.apiserver,
      args: [`--secure-port=${port}`, `--etcd-servers=${(etcdRelay ?? etcd).url}`, ...sharedFlags],
      isReady: () => admin.request('GET', '/readyz', undefined, { url, timeoutMs: 5000 }),
    })
    replicas.push(Object.assign(program, { port, url, etcdRelay }))
    // One at a time, or they race to create the built-in roles and ranges.
    await program.start()
  }
  await until(() => admin.exists('/api/v1/namespaces/default'), 'the default namespace exists')
  if (readsFromCache) for (const { url } of replicas) await confirmReadsFromCache(admin, url)

  const [{ url, port }] = replicas
  let kubeconfigs = 0
  const writeKubeconfig = ({ server = url, token = tokens.admin, namespace } = {}) =>
    sandbox.write(`kubeconfig-${kubeconfigs++}`, kubeconfigText({ server, ca, token, namespace }))

  return {
    url,
    port,
    ca,
    caFile,
    tokens,
    authority,
    readsFromCache,
    clientOptions: { server: url, ca, token: tokens.admin },
    kubeconfig: writeKubeconfig(),
    writeKubeconfig,
    kubectl: binaries.kubectl,
    get minorVersion() {
      return minorVersionOf(binaries.apiserver)
    },
    folder: sandbox.folder,
    sandbox,
    admin,
    etcd,
    replicas,
    compact: etcd.compact,
    snapshot: etcd.snapshot,

    /** Makes every version so far too old. Compaction alone does not: each replica's watch cache has its own history. */
    async expireHistory() {
      await Promise.all(replicas.map(replica => replica.kill()))
      await etcd.compact()
      await Promise.all(replicas.map(replica => replica.start()))
    },

    /** Takes the cluster back to a snapshot, with the API servers down meanwhile, as Kubernetes requires. */
    async restore(snapshot) {
      await Promise.all(replicas.map(replica => replica.kill()))
      await etcd.restore(snapshot)
      await Promise.all(replicas.map(replica => replica.start()))
    },

    async close() {
      admin.close()
      await sandbox.close()
    },
  }
}

/** The server falls back on etcd in silence, and the specs would then pass in the wrong mode. */
async function confirmReadsFromCache(admin, url) {
  const isCounted = async () => {
    await admin.request('GET', '/api/v1/namespaces/default/configmaps', undefined, { url })
    const metrics = await admin.request('GET', '/metrics', undefined, { url })
    return /^apiserver_watch_cache_consistent_read_total\{(?=.*"configmaps")(?=.*fallback="false").*success="true"/m.test(
      metrics,
    )
  }
  await until(isCounted, `${url} counts a consistent read from its watch cache (Kubernetes 1.31 or later)`, 20_000)
}

function identityFlags(sandbox, { authority, hosts, tokens }) {
  const serving = issueCertificate(authority, {
    commonName: 'kube-apiserver',
    hosts: ['127.0.0.1', '::1', 'localhost', ...hosts],
  })
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' })
  const signingKey = sandbox.write('service-account.key', privateKey.export({ type: 'sec1', format: 'pem' }))
  const users = `${tokens.admin},admin,admin,system:masters\n${tokens.user},user,user\n`
  return [
    `--tls-cert-file=${sandbox.write('serving.crt', serving.cert)}`,
    `--tls-private-key-file=${sandbox.write('serving.key', serving.key)}`,
    `--token-auth-file=${sandbox.write('tokens.csv', users)}`,
    `--service-account-key-file=${signingKey}`,
    `--service-account-signing-key-file=${signingKey}`,
    '--service-account-issuer=https://kubernetes.default.svc',
  ]
}

export function kubeconfigText({ server, ca, token, namespace }) {
  const name = 'loopback'
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
    clusters: [{ name, cluster: { server, 'certificate-authority-data': Buffer.from(ca).toString('base64') } }],
    users: [{ name, user: { token } }],
  }
  return JSON.stringify(config, null, 2)
}
