import type { Client } from '../client/client.js'
import { RemoteSession } from './session.js'
import type { Attachment, AttachOptions, ExecOptions, Execution } from './types.js'

export type {
  Attachment,
  AttachOptions,
  AttachResult,
  ExecOptions,
  ExecResult,
  Execution,
  Session,
  TerminalSize,
} from './types.js'

/** Runs a command in a container, once. It returns at once. */
export function exec(client: Client, options: ExecOptions): Execution {
  const session = new RemoteSession('exec', client, options)
  return Object.assign(session, { exited: session.result })
}

/** Joins the streams of a container's own process. It returns at once. */
export function attach(client: Client, options: AttachOptions): Attachment {
  const session = new RemoteSession('attach', client, options)
  const ended = session.result.then(({ confirmed, stderrDropped }) => ({ confirmed, stderrDropped }))
  ended.catch(() => {})
  return Object.assign(session, { ended })
}
