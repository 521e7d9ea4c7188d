import type { Clock } from './clock.js'
import type { VigilError } from './errors.js'
import type { Limits } from './limits.js'
import type { AnyObject, WatchFrame } from './objects.js'
import type { Query } from './paths.js'

/** @internal Where a watch went, for the requests that check it. */
export interface ReadTarget {
  readonly path: string
  /** They keep its selectors, on which its right to ask may depend. */
  readonly query?: Query
  readonly headers?: Record<string, string | string[]>
  /** Undefined until discovery or a 404 has told. */
  namespaced?: boolean
}

/** @internal A consistent read that the server's cache kept up with. Its time is on the transport's clock. */
export interface StoreSample {
  readonly sentAt: number
  readonly resourceVersion: string
}

/** @internal `off` is for a read that is refused or not served. */
export type CheckVerdict = 'passing' | 'failing' | 'off'

/** @internal */
export type Send = (request: TransportRequest) => Promise<RawResponse>

/** @internal Asks for the connection under a request to be checked for as long as the request lasts. */
export interface ConnectionObserver {
  /** Without it, only the server's readiness is checked. */
  readonly target?: ReadTarget
  /** For its checks, since they may hold a credential. They default to those of its request. */
  readonly headers?: ReadTarget['headers']
  /** The wrappers that its request went through, which its checks must pass too. */
  through?(request: TransportRequest, send: Send): Promise<RawResponse>
  /** By when it needs a read of the target's resource. One comes every `readCycleMs` in any case. */
  readDueAt?(): number
  onSample?(sample: StoreSample): void
  /** `failing` comes with a `VIGIL_STALE` error, and `off` with the server's refusal, if there was one. */
  onVerdict?(verdict: CheckVerdict, error?: VigilError): void
  /** Since when bytes of this response may have been queued on the link. Null once it is seen to have caught up. */
  onBacklog?(since: number | null): void
}

/** @internal A connection that was dialled for one upgrade. Nothing has been sent on it. */
export interface Dialled {
  /** A Node stream, with TLS and any proxy already behind it. */
  readonly socket: object
  /** The path and query to ask for, and every header, the credentials among them. */
  readonly target: string
  readonly headers: Record<string, string | string[]>
  /** Where the server's answer goes. After a 101 the body stays open, and the connection with it, until `finish`. */
  readonly response: {
    respond(status: number, headers: RawResponse['headers']): void
    push(chunk: Uint8Array): boolean
    finish(failure?: VigilError): void
  }
}

export interface TransportRequest {
  /** Defaults to GET. */
  method?: string
  path: string
  query?: Query
  headers?: Record<string, string | string[]>
  /** Text and bytes go as they are; anything else goes as JSON. */
  body?: unknown
  signal?: AbortSignal
  /** Fails with `VIGIL_TIMEOUT` unless the whole body has been read by then. A custom transport sees only the signal. */
  timeoutMs?: number
  /**
   * Says that the response may stay open and quiet: a `watch`, a streaming `list`, a followed `log`, or the `upgrade`
   * of exec, attach and port-forward. A transport that passes requests on must pass this on too.
   */
  stream?: 'watch' | 'list' | 'log' | 'upgrade'
  /** Sends it on a connection that carries no list or stream, where the transport has one. For a Lease's renewals. */
  urgent?: boolean
  /** @internal Speaks for an `upgrade`, on the socket that the transport has dialled. */
  upgrade?(dialled: Dialled): void
  /** @internal Only for a transport that has `checkClock`. */
  observer?: ConnectionObserver
}

/** What is known of the connection under a response. */
export interface Link {
  /** How long this connection could be dead before the body fails. `Infinity` for a log with no PING under it. */
  readonly staleBoundMs: number
  /** The time since any byte arrived on it, PING answers included. */
  readonly silentMs?: number
  /** Calls back once when the connection takes no more requests, at once if it already has. The body goes on. */
  onDraining?(listener: () => void): void
  /** @internal The `timeoutSeconds` that the server was given, if the transport lowered it. */
  readonly lifetimeMs?: number
  /** @internal Sends a request on this same connection, or failing that to the same address. */
  request?(request: TransportRequest): Promise<RawResponse>
}

/** The least that a transport must answer with. */
export interface RawResponse {
  readonly status: number
  /** Names are in lower case. */
  readonly headers: Readonly<Record<string, string | undefined>>
  /** Read once. A chunk is never written to again. Leaving the loop cancels the request. */
  readonly body: AsyncIterable<Uint8Array>
  readonly link?: Link
}

export interface TransportResponse extends RawResponse {
  text(): Promise<string>
  /** The parsed body, or on a failure the server's Status as a `VigilError`. */
  json<T = AnyObject>(): Promise<T>
  /** Frees the stream without reading it. */
  discard(): Promise<void>
}

export interface WatchFramesRequest extends Pick<TransportRequest, 'path' | 'query' | 'headers' | 'signal'> {
  /** @internal */
  observer?: ConnectionObserver
  /** Fails with `VIGIL_IDLE` when no byte comes for this long while the reader waits. */
  idleTimeoutMs?: number
}

/** What ties a checkpoint to a cluster: fingerprints of its addresses and of its certificate authorities. */
export interface ClusterIdentity {
  servers: string[]
  authorities: string[]
}

/** @internal What only the runtime can do for the portable code. */
export interface Host {
  warn(error: VigilError): void
  transitions: { readonly hasSubscribers: boolean; publish(message: unknown): void }
}

/** What a watch needs of the network. Only `request` is required. */
export interface Transport {
  /** Resolves for every HTTP status. Aborting the signal fails the request or its body. */
  request(request: TransportRequest): Promise<RawResponse>
  readonly limits?: Readonly<Limits>
  identify?(): Promise<ClusterIdentity>
  /** Calls back when credentials that were refused have been replaced, and returns a function that unsubscribes. */
  onCredentialsChange?(listener: () => void): () => void
  close?(): Promise<void>
  /** @internal */
  readonly host?: Host
  /** @internal Present if the transport checks connections for an `observer`: the clock that it reports by. */
  readonly checkClock?: Clock
}

export interface TransportStatus {
  /** Connections opened or tried so far. */
  readonly dials: number
  /** Requests under way. */
  readonly streams: number
  readonly sessions: readonly {
    readonly server: string
    readonly protocol: 'h2' | 'http/1.1'
    readonly streams: number
    readonly draining: boolean
    /** The last PING's round trip. */
    readonly pingMs: number | null
  }[]
}

/** A transport with everything that `client.transport` offers. */
export interface ClientTransport extends Transport {
  request(request: TransportRequest): Promise<TransportResponse>
  /** One watch attempt as decoded frames, with no retry and no policy. */
  watchFrames<T = AnyObject>(request: WatchFramesRequest): AsyncIterableIterator<WatchFrame<T>>
  readonly status: TransportStatus
  close(): Promise<void>
  [Symbol.asyncDispose](): Promise<void>
}

export const defaultIdleTimeoutMs = 90_000

/** The checks read each resource on a connection at least this often. */
export const readCycleMs = 30_000
/** A backlog on the link that is over sooner was a burst. */
export const longestBurstMs = 5000

/** Where PING cannot vouch for a connection, a watch is cut this short, so that its end proves life. */
export const unguardedWatchMs = 30_000
export const unguardedBoundMs = 35_000
