import type { Clock } from '../api/clock.js'
import type { VigilError } from '../api/errors.js'

export interface PortForwardOptions {
  /** Defaults to `client.namespace`. */
  namespace?: string
  /** A pod. Give one of this, `service` and `labelSelector`. */
  name?: string
  /** Each connection goes to a pod of this Service that is ready. */
  service?: string
  /** Each connection goes to a pod that matches and is ready. */
  labelSelector?: string
  /** The number or name of the pod's port, or of the Service's. */
  port: number | string
  /** 0 takes a free one. Defaults to `port`, or to 0 if that is a name. */
  localPort?: number
  /** Where to listen. Defaults to 127.0.0.1. Whoever can reach it can reach the pod. */
  address?: string
  /** Closes it. */
  signal?: AbortSignal
  /** Told of each connection that fails. Without it, they are warned of. */
  onError?: (error: VigilError) => void
  clock?: Clock
}

export interface PortForward {
  readonly address: string
  readonly localPort: number
  /** Local connections that are open. */
  readonly connections: number
  /** Resolves once it has been closed, by itself, its signal or its client. */
  readonly closed: Promise<void>
  /** Stops listening, and resets its connections. */
  close(): Promise<void>
  [Symbol.asyncDispose](): Promise<void>
}
