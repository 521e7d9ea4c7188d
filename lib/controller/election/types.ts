import type { Clock } from '../../api/clock.js'
import type { VigilError } from '../../api/errors.js'
import type { WatchStatus } from '../../watch/types.js'

export interface ElectionOptions {
  /** Of the Lease. */
  name: string
  /** Default `client.namespace`. */
  namespace?: string
  /** No two processes may share one. Random by default. */
  identity?: string
  /** How long the others wait for a silent leader. Default 15,000. */
  leaseDurationMs?: number
  /** How long the leader goes on without a renewal. Default 10,000. */
  renewDeadlineMs?: number
  /** Default 2,000. */
  retryPeriodMs?: number
  /** Called each time this process is elected. It must stop its work, and settle, when the signal aborts. */
  lead?: (signal: AbortSignal) => unknown
  onError?: (error: VigilError) => void
  /** Closes the election. */
  signal?: AbortSignal
  clock?: Clock
}

export interface ElectionStatus {
  readonly phase: 'following' | 'leading' | 'stopped'
  readonly identity: string
  /** Who held the Lease when it was last read or written. */
  readonly holder: string | null
  readonly lastError: WatchStatus['lastError']
}

export interface Election {
  /** Not aborted for as long as this process leads; each term has a new one. Reading it looks at the clock. */
  readonly signal: AbortSignal
  readonly status: ElectionStatus
  /** @internal Why it has never been able to read or to write the Lease, if a retry cannot mend that. */
  readonly refusal?: VigilError
  /** Calls back when the phase or the holder changes, and returns a function that unsubscribes. */
  onStatus(listener: (status: ElectionStatus) => void): () => void
  /** Aborts the signal, waits for `lead`, and frees the Lease unless `release` is false. */
  close(options?: { release?: boolean }): Promise<void>
  [Symbol.asyncDispose](): Promise<void>
}
