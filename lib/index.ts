import type { Transport } from './api/transport.js'
import { type ConnectionOptions, kubeconfigRules, resolveConnection } from './auth/connection.js'
import { KubeconfigAuthenticator } from './auth/kubeconfig-authenticator.js'
import { type Client, clientOver, type CommonClientOptions } from './client/client.js'
import { checkClientOptions } from './client/options.js'
import { completeTransport } from './transport/portable/complete.js'
import { nodeHost } from './transport/diagnostics.js'
import { createTransport } from './transport/index.js'
import { buildTransport } from './transport/node-transport.js'
import { type TransportOptions, transportRules } from './transport/options.js'

export type { Credential, CredentialSource, Impersonation } from './api/connection.js'
export * from './client/public.js'
export {
  type KubeConfig,
  type KubeConfigCluster,
  type KubeConfigContext,
  type KubeConfigSource,
  type KubeConfigUser,
  type LoadedKubeConfig,
  loadKubeConfig,
} from './config/load.js'
export { createTransport, type SessionMessage, type TransportOptions, type WarningMessage } from './transport/index.js'
export { type TransportWrapper, wrapTransport } from './transport/portable/wrap.js'

export interface ClientOptions extends TransportOptions, ConnectionOptions, CommonClientOptions {
  /** Used in place of the built-in one. `client.close()` closes it. */
  transport?: Transport
}

/** Reads the settings given, else `$KUBECONFIG`, `~/.kube/config`, then the pod's. It connects on first use. */
export async function createClient(options: ClientOptions = {}): Promise<Client> {
  checkClientOptions(options, { ...transportRules, ...kubeconfigRules })
  const { transport, namespace, maxConcurrentLists, ...connection } = options
  if (transport)
    return clientOver(
      Object.assign(completeTransport(transport), { host: nodeHost }),
      namespace ?? 'default',
      maxConcurrentLists,
    )
  const resolved = await resolveConnection(connection, createTransport)
  const authenticator = resolved.reread && new KubeconfigAuthenticator(resolved.settings, resolved.reread)
  return clientOver(
    buildTransport(resolved.settings, { authenticator }),
    namespace ?? resolved.namespace,
    maxConcurrentLists,
  )
}
