import { join } from 'node:path'
import { Entry } from './entry.js'
import type { Surroundings } from './surroundings.js'
import { configError, readCredentialFile, showPath, whyUnreadable } from './text.js'

function readIfThere(file: string): string | undefined {
  try {
    return readCredentialFile(file).trim() || undefined
  } catch {
    return undefined
  }
}

function serviceUrl({ env }: Surroundings): string | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env
  if (!host || !port) return undefined
  return `https://${host.includes(':') && !host.startsWith('[') ? `[${host}]` : host}:${port}`
}

/** The pod's API server and service account as kubeconfig entries, or undefined outside a pod. */
export function inCluster(around: Surroundings, needsToken: boolean): { cluster: Entry; user: Entry } | undefined {
  const server = serviceUrl(around)
  if (!server) return undefined
  if (!URL.canParse(server)) {
    throw configError('KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not a host and a port. Correct them.')
  }
  const folder = around.serviceAccountFolder
  const tokenFile = join(folder, 'token')
  try {
    if (needsToken) readCredentialFile(tokenFile)
  } catch (thrown) {
    throw configError(
      `No kubeconfig names a cluster, and this pod's token ${showPath(tokenFile)} cannot be read: ${whyUnreadable(thrown)}. Set automountServiceAccountToken: true, or set KUBECONFIG.`,
    )
  }
  const caFile = join(folder, 'ca.crt')
  const cluster = { server, 'certificate-authority': readIfThere(caFile) && caFile }
  return {
    cluster: new Entry('cluster', 'in-cluster', cluster, folder),
    user: new Entry('user', 'in-cluster', { tokenFile }, folder),
  }
}

export function podNamespace(around: Surroundings): string | undefined {
  const folder = around.serviceAccountFolder
  if (!serviceUrl(around) || !readIfThere(join(folder, 'token'))) return undefined
  return around.env.POD_NAMESPACE || readIfThere(join(folder, 'namespace'))
}
