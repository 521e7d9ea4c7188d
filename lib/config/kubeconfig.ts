/** A kubeconfig, with the field names of the file. */
export interface KubeConfig {
  apiVersion?: string
  kind?: string
  'current-context'?: string
  clusters?: { name: string; cluster: KubeConfigCluster }[]
  users?: { name: string; user: KubeConfigUser }[]
  contexts?: { name: string; context: KubeConfigContext }[]
}

export interface KubeConfigCluster {
  server?: string
  'certificate-authority'?: string
  'certificate-authority-data'?: string
  'insecure-skip-tls-verify'?: boolean
  'tls-server-name'?: string
  'proxy-url'?: string
  'disable-compression'?: boolean
  extensions?: { name: string; extension: unknown }[]
}

export interface KubeConfigUser {
  'client-certificate'?: string
  'client-certificate-data'?: string
  'client-key'?: string
  'client-key-data'?: string
  token?: string
  tokenFile?: string
  username?: string
  password?: string
  as?: string
  'as-uid'?: string
  'as-groups'?: string[]
  'as-user-extra'?: Record<string, string[]>
  exec?: {
    apiVersion: string
    command: string
    args?: string[] | null
    env?: { name: string; value: string }[] | null
    installHint?: string
    provideClusterInfo?: boolean
    interactiveMode?: string
  }
  'auth-provider'?: { name: string; config?: Record<string, string> }
}

export interface KubeConfigContext {
  cluster?: string
  user?: string
  namespace?: string
}

/** One file, several files to merge, or a kubeconfig that is already parsed. */
export type KubeConfigSource = string | readonly string[] | KubeConfig

/** What `loadKubeConfig` gives: every section is there. */
export type LoadedKubeConfig = Required<KubeConfig>
