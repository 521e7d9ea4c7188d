/** What a credential function returns: a token, a client certificate, or both. */
export interface Credential {
  token?: string
  /** PEM. */
  cert?: string
  /** PEM. */
  key?: string
  /** Without it, the credential serves until the server refuses it. */
  expiresAt?: Date | number
}

/** Called for the first request, on expiry and after a 401; one call at a time. The signal aborts on close. */
export type CredentialSource = (context: { signal: AbortSignal; refused: boolean }) => Credential | Promise<Credential>

export interface Impersonation {
  user: string
  uid?: string
  groups?: string[]
  extra?: Record<string, string[]>
}

/** Whom to trust and who we are. Files are read again as they change. */
export interface CredentialSettings {
  ca?: string | Uint8Array
  caFile?: string
  cert?: string | Uint8Array
  certFile?: string
  key?: string | Uint8Array
  keyFile?: string
  token?: string
  tokenFile?: string
  username?: string
  password?: string
  credentials?: CredentialSource
  impersonate?: Impersonation
}

/** How to reach the server. */
export interface RouteSettings {
  /** A URL, which may have a path prefix. */
  server?: string
  /** Replicas of one cluster, in place of `server`. */
  servers?: string[]
  tlsServerName?: string
  insecureSkipTlsVerify?: boolean
  /** Overrides the proxy variables of the environment. */
  proxyUrl?: string
  disableCompression?: boolean
  /** Lets a token or password go to an `http://` server that is not on loopback, or through a proxy. */
  allowPlainHttp?: boolean
}

export type ConnectionSettings = CredentialSettings & RouteSettings

/** What one request presents. It holds secrets: keep it out of errors and public fields. */
export interface Identity {
  /** Authorization and impersonation. */
  readonly headers: Readonly<Record<string, string | string[]>>
  readonly ca?: string
  readonly cert?: string
  readonly key?: string
}

export interface Authenticator {
  /** Cheap while nothing has changed. */
  current(): Promise<Identity>
  /** After a 401 for `identity`: renews what can be renewed, and says whether a retry would present something else. */
  refused(identity: Identity): Promise<boolean>
  /** After a failed handshake: reads the certificate files again on the next `current()`. */
  invalidate(): void
  /** The trusted authorities as PEM, with no plugin run. */
  authorities(): Promise<string | undefined>
  /** Calls back when a refused credential or a client certificate has been replaced. */
  onChange(listener: () => void): () => void
  close(): void
}
