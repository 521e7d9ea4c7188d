import type { Duplex, Readable, Writable } from 'node:stream'

/** One container of a pod. Each call changes the pod's status as a kubelet would. */
export interface TestContainer {
  /** Begins a life. After an exit, that is a restart. */
  start(): void
  /** Writes text as it is, so a line needs its newline. */
  write(text: string): void
  /** Writes each as a line. */
  log(...lines: string[]): void
  /** Begins a new file. Open streams go on, and a new request gets nothing from before. */
  rotate(): void
  /** The pod finishes with its last container, if its `restartPolicy` says so. */
  exit(code?: number): void
}

/** The far end of an exec or an attach. */
export interface TestProcess {
  readonly namespace: string
  readonly pod: string
  readonly container: string
  /** Empty for an attach. */
  readonly command: string[]
  readonly tty: boolean
  /** Ends when the client closes it, or has none. */
  readonly stdin: Readable
  readonly stdout: Writable
  readonly stderr: Writable
  /** Every size that the terminal has been given. */
  readonly sizes: { columns: number; rows: number }[]
}

/** Gives the exit code, by default 0. If it throws, the client is told that the command could not be run. */
export type ExecHandler = (process: TestProcess) => number | void | Promise<number | void>

/** If it throws, the client is told that the port refused the connection. */
export type PortForwardHandler = (connection: Duplex, target: { namespace: string; pod: string; port: number }) => void
