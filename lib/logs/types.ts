import type { Clock } from '../api/clock.js'
import type { ErrorCode, VigilError } from '../api/errors.js'
import type { ClusterIdentity } from '../api/transport.js'

export interface LogOptions {
  /** Defaults to `client.namespace`. */
  namespace?: string
  /** With `labelSelector`, in place of `namespace`. */
  allNamespaces?: boolean
  /** One pod. Give this or `labelSelector`. */
  name?: string
  /** Every pod that matches, now or later. The empty selector matches all. */
  labelSelector?: string
  /** By default every container, init and ephemeral ones too. */
  container?: string
  /** With false, it gives what has been written so far, and ends. */
  follow?: boolean
  /** Leaves out the lines before this time, by the node's clock. */
  since?: Date | string
  /** Starts this many lines from the end, in each container that has started by then. */
  tailLines?: number
  resumeFrom?: LogCheckpoint
  /** A longer line is cut to this many characters, and marked. Defaults to 1,048,576. */
  maxLineLength?: number
  /** Containers read at once. Any more wait, and `status` is stale meanwhile. Defaults to 500. */
  maxStreams?: number
  /** Ends the loop, with no error. */
  signal?: AbortSignal
  /** Told of each failure that is retried. */
  onError?: (error: VigilError) => void
  clock?: Clock
}

export interface LogSource {
  readonly namespace: string
  readonly pod: string
  readonly container: string
}

/**
 * - `rotated`: the kubelet began a new file.
 * - `unseen`: the file begins later than the container did, and nobody was reading, so it may have been rotated.
 * - `restarted`: the container started twice more before a life had been read to its end.
 * - `deleted`: the pod went, or left the selector, before that.
 * - `unavailable`: the node no longer has the log.
 */
export type GapReason = 'rotated' | 'unseen' | 'restarted' | 'deleted' | 'unavailable'

/** Times are the node's, in RFC 3339, in UTC and with nine decimals, so they sort as text. */
export type LogEvent = LogSource &
  (
    | { readonly type: 'STARTED'; readonly time: string; readonly restartCount: number }
    | { readonly type: 'LINE'; readonly time: string; readonly text: string; readonly truncated?: true }
    /** Lines between these times may be missing. Null is an open end. */
    | { readonly type: 'GAP'; readonly reason: GapReason; readonly from: string | null; readonly to: string | null }
    /** `exitCode` is null if the pod's status never gave it. */
    | { readonly type: 'ENDED'; readonly exitCode: number | null; readonly restartCount: number }
  )

export interface LogStatus {
  readonly phase: 'starting' | 'following' | 'stopped'
  /** Since when lines may be held up, in milliseconds since the epoch; null while every log is current. */
  readonly staleSince: number | null
  /** Containers that are being read, and those that wait for a place under `maxStreams`. */
  readonly streams: number
  readonly queued: number
  /** Delivered so far. */
  readonly lines: number
  readonly gaps: number
  /** The latest failure. It stays after recovery. */
  readonly lastError: { readonly code: ErrorCode; readonly message: string; readonly at: number } | null
}

/** The place in each log, safe to store as JSON. Treat it as opaque: any edit breaks its checksum. */
export interface LogCheckpoint {
  kind: 'logs'
  format: 1
  cluster: ClusterIdentity | null
  selection: { namespace: string; name: string; labelSelector: string; container: string }
  containers: (string | number | null)[][]
  checksum: string
}

export interface Logs extends AsyncIterable<LogEvent> {
  [Symbol.asyncIterator](): AsyncIterableIterator<LogEvent>
  /** Takes the event in hand and waits for the next. */
  next(): Promise<IteratorResult<LogEvent, undefined>>
  readonly status: LogStatus
  /** The place to resume from. The event in hand is left out unless it is passed. */
  checkpoint(event?: LogEvent): LogCheckpoint
  close(): Promise<void>
  [Symbol.asyncDispose](): Promise<void>
}
