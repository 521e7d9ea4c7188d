import type { ExecHandler, PortForwardHandler, TestContainer } from './node/types.js'

export interface TestServerOptions {
  /** The bearer token to accept. Random by default. */
  token?: string
  /** Streams on one HTTP/2 connection. Default 100. */
  maxStreams?: number
  /** Offer HTTP/1.1 alone, as `kubectl proxy` and some gateways do. */
  http1Only?: boolean
  /** Send bookmarks this often. By default they go only on `bookmark()`. */
  bookmarkIntervalMs?: number
  /** Changes kept for each resource; older versions expire. Default 10,000. */
  historyLimit?: number
  /** How a watch from an expired version is told: an ERROR frame under HTTP 200 (default), or HTTP 410. */
  expiredWatches?: 'frame' | 'status'
  /** `sendInitialEvents` works (default), gets HTTP 422, gets an in-stream 500, or never sends its end bookmark. */
  streamingLists?: 'supported' | 'rejected' | 'broken' | 'ignored'
  /** `legacy` answers as servers did before aggregated discovery. */
  discovery?: 'aggregated' | 'legacy'
  /** Decimal versions, as etcd gives. By default they neither parse nor sort, to catch code that tries. */
  numericVersions?: boolean
}

export interface ResourceDefinition {
  group: string
  version: string
  /** The plural name. */
  resource: string
  kind: string
  /** Default true. */
  namespaced?: boolean
  shortNames?: string[]
  /** Paths that a field selector may use besides the name and the namespace. */
  selectableFields?: string[]
  /** Default true. */
  watchable?: boolean
}

/** What `create` and `update` take: any object type whose metadata holds a name. */
export interface ObjectInput {
  metadata?: { name?: string; generateName?: string; namespace?: string; resourceVersion?: string }
}

export interface StoredObject {
  apiVersion: string
  kind: string
  metadata: {
    name: string
    namespace?: string
    uid: string
    resourceVersion: string
    labels?: Record<string, string>
    [field: string]: unknown
  }
  [field: string]: unknown
}

/** `page` continues a list; `probe` is a list with `resourceVersionMatch`. */
export type RequestKind = 'discovery' | 'list' | 'page' | 'probe' | 'watch' | 'other'

export interface LoggedRequest {
  kind: RequestKind
  method: string
  /** Without the query. */
  path: string
  query: Record<string, string>
  headers: Record<string, string | string[] | undefined>
  /** The plural name in the path. */
  resource?: string
  namespace?: string
}

/** Chooses open watches. What is left out matches all. */
export interface WatchFilter {
  resource?: string
  namespace?: string
}

/** Chooses coming requests. What is left out matches all. */
export interface RequestFilter extends WatchFilter {
  /** The client's own checks are hit only where `check` is named. */
  kind?: RequestKind | 'check' | (RequestKind | 'check')[]
  /** Such as `log` or `exec`. */
  subresource?: string
  /** How many requests are hit. Default 1; `Infinity` lasts until it is removed. */
  times?: number
}

export interface Failure {
  status: number
  /** By default, the usual one for the status. */
  reason?: string
  message?: string
  /** Reasons for `details.causes`, such as `ResourceVersionTooLarge`. */
  causes?: string[]
  retryAfterSeconds?: number
}

/** The fault holds behind the connections that are open, until `clear()`. */
export interface ReplicaFault {
  /** Behind new ones too, as if no replica were well. */
  newConnections?: boolean
}

export interface LinkSpeed {
  /** For each connection, in each direction. */
  bytesPerSecond?: number
  roundTripMs?: number
}

/** Methods that take a `RequestFilter` return a function that removes the fault. */
export interface Faults {
  /** Open connections silently lose every byte for good; with `newConnections`, so do new ones until `clear()`. */
  blackHole(options?: { newConnections?: boolean }): void
  /** Resets every connection. */
  reset(): void
  /** Resets every connection, and refuses new ones until `clear()`. */
  refuse(): void
  /** A graceful GOAWAY on every connection; with `everyRequest`, again on each request until `clear()`. */
  goAway(options?: { everyRequest?: boolean }): void
  /** Slows open and new connections until `clear()`. */
  slowLink(speed: LinkSpeed): void

  /** A replica cut off from etcd: watches get bookmarks but no changes, reads and writes hang, `/readyz` fails. */
  loseStore(fault?: ReplicaFault): void
  /** A gateway with nothing behind it: PING is answered, but no request, and open watches never send again. */
  loseUpstream(fault?: ReplicaFault): void
  /** Watches get changes `delayMs` late, or by default at `clear()`; a probe for a version not yet seen gets 504. */
  lagCache(fault?: ReplicaFault & { delayMs?: number }): void
  /** `/readyz` fails while all else is still served, as during a server's shutdown delay. */
  beginShutdown(fault?: ReplicaFault): void

  /** Answers with a Status, with `body` as plain text, or with `inStream` as an ERROR frame under HTTP 200. */
  fail(fault: RequestFilter & Failure & { body?: string; inStream?: boolean }): () => void
  /** Answers HTTP 200, or with `beforeHeaders` not even that, and then nothing. PING is still answered. */
  stall(fault?: RequestFilter & { beforeHeaders?: boolean }): () => void
  /** Holds a watch's headers until its first frame, as some proxies do. */
  holdHeaders(fault?: RequestFilter): () => void
  /** Ends the response cleanly in the middle of its JSON. */
  cut(fault?: RequestFilter): () => void

  /** Ends open watches cleanly. */
  endWatches(filter?: WatchFilter): void
  /** Ends open watches with an ERROR frame. */
  failWatches(fault: WatchFilter & Failure): void
  /** Open watches never send again. PING is still answered. */
  stallWatches(filter?: WatchFilter): void
  /** Ends open watches in the middle of a frame. */
  cutWatches(filter?: WatchFilter): void
  /** Writes any bytes to open watches. */
  writeToWatches(data: string | Uint8Array, filter?: WatchFilter): void

  /** Ends open logs cleanly, after writing `message` into them as the kubelet writes its errors. */
  endLogs(options?: { message?: string }): void
  /** Open logs end cleanly, a command with stdin to close "succeeds", and other sessions are cut. New ones get 500. */
  stopKubelet(): void

  /** The kubelet, replicas, new connections and requests are healthy again. What was black-holed or stalled stays so. */
  clear(): Promise<void>
}

export interface Snapshot {
  /** Puts objects and the version back as an etcd restore does, and drops every connection. */
  restore(): void
}

/** `resource` is a plural name, or `plural.group`. An object's namespace defaults to `default`. */
export interface TestServer {
  readonly url: string
  /** The certificate authority, as PEM. */
  readonly ca: string
  /** The one token accepted. Assign to change it. */
  token: string
  /** To pass to `createClient`. */
  readonly clientOptions: { server: string; ca: string; token: string }
  /** A kubeconfig for this server; as JSON it is a file that kubectl reads. */
  readonly kubeconfig: Record<string, unknown>

  create<T extends ObjectInput>(resource: string, object: T): T & StoredObject
  /** Replaces the object, whatever version it names. */
  update<T extends ObjectInput>(resource: string, object: T): T & StoredObject
  delete(resource: string, name: string, namespace?: string): StoredObject
  get(resource: string, name: string, namespace?: string): StoredObject | undefined
  /** In all namespaces unless one is given. */
  list(resource: string, namespace?: string): StoredObject[]

  readonly resourceVersion: string
  /** Expires every version and `continue` token given out so far. Open watches go on. */
  compact(): void
  /** Sends the current version to the watches that allow bookmarks. */
  bookmark(): void
  snapshot(): Snapshot
  /**
   * Serves a custom resource: one described here, a CustomResourceDefinition, or each that a YAML text holds.
   * Adding one again, in another version say, keeps its objects and ends its watches.
   */
  addResource(definition: ResourceDefinition | { kind?: string; spec?: object } | string): void
  /** Deletes its objects, then ends its watches. */
  removeResource(resource: string): void

  /** A container of a pod that exists. It need not be named if it is the only one. */
  container(pod: string, options?: { container?: string; namespace?: string }): TestContainer
  /** Plays the process of each exec and attach. */
  onExec(handler: ExecHandler): void
  /** Plays the pod's end of each forwarded connection. */
  onPortForward(handler: PortForwardHandler): void

  readonly faults: Faults
  /** The last 1,000 requests, oldest first. */
  readonly requests: LoggedRequest[]
  /** The last 1,000 of the client's own checks, which `requests` and `counts` leave out. */
  readonly checks: LoggedRequest[]
  /** Requests of each kind, and connections accepted, since the start. */
  readonly counts: Record<RequestKind | 'connections', number>
  /** As the server sees it: a black-holed watch counts until `faults.clear()` frees it. */
  readonly openWatches: number

  close(): Promise<void>
  [Symbol.asyncDispose](): Promise<void>
}
