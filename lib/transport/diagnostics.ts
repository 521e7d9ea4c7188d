import { channel } from 'node:diagnostics_channel'
import type { VigilError } from '../api/errors.js'
import { withoutValues, writesSecret } from '../api/secrets.js'
import type { Host } from '../api/transport.js'

/** A message on `kubevigil:session`. */
export interface SessionMessage {
  event: 'open' | 'draining' | 'close' | 'dial-failed'
  server: string
  /** The first hop: the server's address, or its proxy's. */
  address?: string
  protocol?: 'h2' | 'http/1.1'
  error?: VigilError
}

/** A message on `kubevigil:warning`: one of the server's `Warning` headers. */
export interface WarningMessage {
  code: number
  agent: string
  text: string
  method: string
  path: string
}

const transitions = /* @__PURE__ */ channel('kubevigil:transition')
const sessions = /* @__PURE__ */ channel('kubevigil:session')
const warnings = /* @__PURE__ */ channel('kubevigil:warning')

/** @internal */
export const nodeHost: Host = {
  warn: error => process.emitWarning(error),
  transitions,
}

export function publishSession(describe: () => SessionMessage): void {
  if (sessions.hasSubscribers) sessions.publish(describe())
}

export function publishWarnings(header: string | undefined, method: string, path: string): void {
  if (!header || !warnings.hasSubscribers) return
  for (const [, code, agent, quoted] of header.matchAll(/(?:^|,)\s*(\d{3}) ([^\s,]+) "((?:[^"\\]|\\.)*)"/g)) {
    // Header bytes arrive as Latin-1, and the API server writes UTF-8.
    const said = Buffer.from(quoted!.replace(/\\(.)/g, '$1'), 'latin1').toString()
    const text = writesSecret(method, path) ? withoutValues(said) : said
    warnings.publish({ code: Number(code), agent: agent!, text, method, path } satisfies WarningMessage)
  }
}
