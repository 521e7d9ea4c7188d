import type { Readable } from 'node:stream'
import type { Clock } from '../api/clock.js'

export interface TerminalSize {
  columns: number
  rows: number
}

export interface AttachOptions {
  /** Defaults to `client.namespace`. */
  namespace?: string
  /** The pod. */
  name: string
  /** Needed if the pod has more than one. */
  container?: string
  /** What the process reads. It is taken no faster than that. Without it, there is no stdin. */
  input?: string | Uint8Array | AsyncIterable<string | Uint8Array>
  /** Whether the end of `input` closes stdin, which leaves a success unconfirmed. True unless there is a terminal. */
  closeStdin?: boolean
  /** Gives the process a terminal, whose output all comes on `stdout`. */
  tty?: boolean | TerminalSize
  /** Disconnects, which does not stop the process. */
  signal?: AbortSignal
  clock?: Clock
}

export interface ExecOptions extends AttachOptions {
  /** The program and its arguments. No shell sees them. */
  command: readonly string[]
}

export interface AttachResult {
  /** False for a success after stdin was to be closed: on that protocol, the server reports some cuts as one. */
  readonly confirmed: boolean
  /** Bytes of stderr that were dropped, from its start, because nothing was reading it. */
  readonly stderrDropped: number
}

export interface ExecResult extends AttachResult {
  readonly exitCode: number
}

export interface Session {
  /** Read it, or call `resume()`: once its buffer is full, the process waits. It fails if the outcome is unknown. */
  readonly stdout: Readable
  /** Until it is first read, it holds nothing up and keeps its last 1 MiB. */
  readonly stderr: Readable
  resize(size: TerminalSize): void
  /** Disconnects, which does not stop the process. */
  close(): Promise<void>
  [Symbol.asyncDispose](): Promise<void>
}

export interface Execution extends Session {
  /** Rejects if the outcome is unknown. The error's `mayHaveApplied` is false only if the command never started. */
  readonly exited: Promise<ExecResult>
}

export interface Attachment extends Session {
  /** Resolves when the container's output ends, and rejects if it was cut. */
  readonly ended: Promise<AttachResult>
}
