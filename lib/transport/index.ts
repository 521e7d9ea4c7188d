import type { ClientTransport } from '../api/transport.js'
import { buildTransport } from './node-transport.js'
import type { TransportOptions } from './options.js'

export type { Credential, CredentialSource, Impersonation } from '../api/connection.js'
export { type ErrorCode, type ErrorPhase, VigilError } from '../api/errors.js'
export type { Limits } from '../api/limits.js'
export type { AnyObject, Status, WatchFrame } from '../api/objects.js'
export type { Query } from '../api/paths.js'
export type {
  ClientTransport,
  ClusterIdentity,
  Link,
  RawResponse,
  Transport,
  TransportRequest,
  TransportResponse,
  TransportStatus,
  WatchFramesRequest,
} from '../api/transport.js'
export type { SessionMessage, WarningMessage } from './diagnostics.js'
export { type TransportWrapper, wrapTransport } from './portable/wrap.js'
export type { TransportOptions }

/** An authenticated, pooled, PING-guarded way to an API server. It connects on the first request. */
export function createTransport(options: TransportOptions): ClientTransport {
  return buildTransport(options)
}
